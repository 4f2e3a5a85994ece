// Examines a server in each revision that it speaks.

import { blockedBy, type Check, Decided, type Rule, runChecks, type Verdict } from '../../checks/check.ts';
import { checkAllowedNames } from '../../checks/harness/calls.ts';
import { type ActiveCheck, CheckContext } from '../../checks/harness/check-context.ts';
import { RESPONSE_ID, type Settings, Subject } from '../../checks/harness/subject.ts';
import { PASSIVE_CHECKS } from '../../checks/passive/checks.ts';
import { metaOf } from '../../checks/passive/conversation.ts';
import { PassiveJudge } from '../../checks/passive/judge.ts';
import { type CheckResult, type Findings, STATUSES } from '../../checks/report/report.ts';
import { exemption, mergeRevisions, resultIn, ruleIn, TRANSPORT_NAMES } from '../../checks/rule.ts';
import { ToolkitError, usageError } from '../../common/errors.ts';
import { objectOr } from '../../common/json.ts';
import { displayUrl } from '../../common/network.ts';
import { eraOf, MODERN, NEWEST_LEGACY, type Revision } from '../../protocol/revisions.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import { ACTIVE_CHECKS, TROUBLE_CHECKS } from './active/checks.ts';
import { areaOf, chosenIds } from './registry.ts';
import { type Scope, type Survey, survey } from './survey.ts';

export interface Progress {
  onRevision?(revision: Revision, checks: number): void;
  onStart?(rule: Rule): void;
  onResult?(result: CheckResult): void;
}

export interface Options extends Partial<Settings>, Scope, Progress {
  only?: readonly string[] | undefined;
}

const DEFAULTS = { patienceMs: 10_000, startMs: 60_000, callMs: 10_000, seed: 'mcprig' };

async function examine(exam: CheckContext, checks: readonly ActiveCheck[], progress: Progress): Promise<CheckResult[]> {
  const { revision, subject } = exam;
  const runnable = checks.map((check): Check<CheckContext> => {
    const exempt: Verdict | undefined = exemption(check, {
      revision,
      transport: subject.transport,
      capabilities: exam.capabilities,
    });
    return {
      ...ruleIn(revision, check),
      needs: exempt ? undefined : check.needs,
      run: exempt ? () => exempt : check.run,
    };
  });
  progress.onRevision?.(revision, runnable.length);
  if (exam.isFirst)
    await checkAllowedNames(exam).catch((thrown) => {
      if (!(thrown instanceof Decided)) throw thrown;
    });
  return (await runChecks(runnable, exam, progress)).map((result) => ({ ...result, revision }));
}

const notSpoken = (what: string): ToolkitError =>
  new ToolkitError({
    code: 'era.mismatch',
    blame: 'unreachable',
    message: `The server does not speak ${what}.`,
    fix: 'Leave out --era and --protocol, and the revisions that it does speak will be found.',
  });

const worstFirst = (a: CheckResult, b: CheckResult): number =>
  STATUSES.indexOf(a.status) - STATUSES.indexOf(b.status) || (a.id < b.id ? -1 : 1);

export async function conformance(target: ParsedTarget, options: Options = {}): Promise<Findings> {
  const { era, protocol, only, allowCalls = [], allowMalformed = false, cases = [] } = options;
  if (protocol && (era === 'modern' || era === 'legacy') && eraOf(protocol) !== era)
    throw usageError('usage', `${protocol} is not a ${era} revision.`, 'Leave out --era: the revision implies it.');
  const {
    patienceMs = DEFAULTS.patienceMs,
    startMs = DEFAULTS.startMs,
    callMs = DEFAULTS.callMs,
    seed = DEFAULTS.seed,
  } = options;
  const settings = { ...options, allowCalls, allowMalformed, cases, seed, patienceMs, startMs, callMs };

  const chosen = chosenIds(only);
  const passive = PASSIVE_CHECKS.filter(({ id }) => chosen.has(id));
  const active = ACTIVE_CHECKS.filter(
    (check) =>
      chosen.has(check.id) ||
      TROUBLE_CHECKS.includes(check) ||
      (check.exercises && passive.some(({ id }) => areaOf(id) !== 'auth' || allowCalls.length > 0)),
  );
  const isReported = ({ id, status }: CheckResult): boolean =>
    chosen.has(id) || (status !== 'pass' && TROUBLE_CHECKS.some((check) => check.id === id));
  const onResult = (result: CheckResult): void =>
    options.onResult?.(isReported(result) ? result : { ...result, status: 'skip' });

  const judge = new PassiveJudge({ checks: passive });
  let isAuthOnly = false;
  const { subject, speaksModern, candidates, failure } = await survey(target, settings, judge, options).catch(
    (error): Survey => {
      // How a server turns a client away can be judged from outside its door, though not which revisions it speaks.
      isAuthOnly =
        error instanceof ToolkitError && error.blame === 'sign-in' && [...chosen].every((id) => areaOf(id) === 'auth');
      if (!isAuthOnly) throw error;
      const candidates = [protocol ?? (era === 'legacy' ? NEWEST_LEGACY : MODERN)];
      return {
        subject: new Subject(target, 'http', settings, judge),
        speaksModern: true,
        candidates,
        failure: undefined,
      };
    },
  );
  const results: CheckResult[] = [];
  const exams: CheckContext[] = [];
  const unreached: Revision[] = [];
  for (const revision of candidates) {
    const exam = new CheckContext(subject, revision);
    exam.isFirst = exams.length === 0;
    try {
      if (!isAuthOnly && !(await exam.begin())) {
        const { isAnswered, status, turnedAway } = exam.greeting ?? {};
        if (turnedAway || (!isAnswered && (status ?? 500) >= 500)) unreached.push(revision);
        if (!failure || isAnswered || !subject.misnumbers) continue;
        // No answer can be matched to its request, so every other handshake would be waited out too.
        results.push(...active.map((check) => resultIn(revision, check, blockedBy(RESPONSE_ID))));
        break;
      }
      exams.push(exam);
      results.push(...(await examine(exam, active, { ...options, onResult })));
    } finally {
      await exam.close();
    }
  }
  if (exams.length === 0 && results.length === 0)
    throw (
      failure ?? notSpoken(protocol ?? (era === 'modern' || era === 'legacy' ? `the ${era} era` : 'any known revision'))
    );

  const greeting = exams[0]?.greeting?.result;
  const { name = 'Unnamed server', version = '' } = objectOr(greeting?.serverInfo ?? metaOf(greeting, 'serverInfo'));
  const isNarrowed = protocol !== undefined || era === 'legacy';
  const facts = {
    transport: TRANSPORT_NAMES[subject.transport] + ('url' in target ? ` at ${displayUrl(new URL(target.url))}` : ''),
    revisions: exams.map(({ revision }) => revision).join(', ') || 'none could be examined',
    ...(!speaksModern &&
      !isNarrowed &&
      exams.length > 0 && { era: `legacy only: the server does not speak ${MODERN}` }),
    ...(unreached.length > 0 && { 'not reached': `${unreached.join(', ')}: the handshake did not go through` }),
    calls: allowCalls.length > 0 ? `${allowCalls.join(', ')} (seed ${seed})` : 'none allowed',
  };
  const checks = [...mergeRevisions(results.filter(isReported)), ...judge.results()].sort(worstFirst);
  return { title: `Conformance of ${`${name} ${version}`.trim()}`, facts, checks };
}
