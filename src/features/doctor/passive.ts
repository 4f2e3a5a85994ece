import { PASSIVE_CHECKS } from '../../checks/passive/checks.ts';
import { PassiveJudge } from '../../checks/passive/judge.ts';
import type { CheckResult } from '../../checks/report/report.ts';

/** The passive conformance checks whose faults make hosts drop a connection or a list, by section. */
const WATCHED = {
  adapter: [
    ...['stdio.clean-stdout', 'stdio.utf8', 'jsonrpc.envelope', 'jsonrpc.response-id', 'jsonrpc.one-response'],
    ...['jsonrpc.notification-unanswered', 'lifecycle.greeting-shape', 'result.type', 'caching.hints'],
    ...['http.content-type', 'http.accepted', 'http.no-buffering'],
  ],
  capability: ['tools.list-shape', 'tools.schema-valid', 'tools.header-marks', 'prompts.shape', 'resources.shape'],
};

export const newJudge = (): PassiveJudge =>
  new PassiveJudge({
    checks: PASSIVE_CHECKS.filter(({ id }) => Object.values(WATCHED).some((ids) => ids.includes(id))),
  });

/** A check that no frame concerned is left out: it is for conformance to say what else could be tried. */
export const passiveResults = (judge: PassiveJudge): CheckResult[] =>
  judge
    .results()
    .filter(({ status }) => status !== 'untested')
    .map((result) => ({ ...result, section: WATCHED.adapter.includes(result.id) ? 'adapter' : 'capability' }));

/** A fault for which a client drops an answer, so that the server seems to have given none. */
export const losesAnswers = ({ id, status }: CheckResult): boolean =>
  status === 'fail' && (id === 'jsonrpc.response-id' || id === 'jsonrpc.envelope');
