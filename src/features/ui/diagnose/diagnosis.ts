// Starts and cancels `doctor` and `conformance`, and gives their reports.
import { isFinding } from '../../../checks/report/report.ts';
import { usageError } from '../../../common/errors.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import * as s from '../../../protocol/shape.ts';
import { idOf, method, type Part, shownError, type UiContext } from '../part.ts';
import { CheckRun, COMMANDS, type Command, runsOf } from './check-run.ts';

const command = s.literal(...COMMANDS);

/** How long closing waits for a run to end its processes. */
const STOP_MS = 5_000;

export function diagnosisPart({ workspace, secrets, connection, changed }: UiContext) {
  let latest: CheckRun | undefined;
  const runOf = (name: Command) => workspace.current && runsOf(workspace.current.session)[name];

  function describe(run: CheckRun | undefined) {
    if (!run) return undefined;
    const { at, status, progress, tookMs, wasSecondCopy, error, report, timeline } = run;
    return {
      ...{ id: idOf(run), at, status, progress, tookMs, wasSecondCopy, version: timeline.version },
      error: status === 'failed' ? shownError(error, secrets) : undefined,
      findings: report?.checks.filter(isFinding).length,
    };
  }

  return {
    state() {
      // Its server was exchanged for another.
      if (!COMMANDS.some((name) => runOf(name) === latest)) latest?.cancel();
      return { doctor: describe(runOf('doctor')), conformance: describe(runOf('conformance')) };
    },
    methods: {
      /** With `isAlone`, the page's own copy of the server is stopped for the time of the run. */
      start: method({ command, allowCalls: s.array(s.string), isAlone: s.boolean }, (params) => {
        const { session, words } = workspace.opened;
        if (latest && !latest.isOver)
          throw usageError('ui.busy', 'Other checks are still running.', 'Wait for them, or cancel them.');
        if (params.isAlone && session.status === 'connecting')
          throw usageError('ui.busy', 'The server is still starting.', 'Try again in a moment.');
        const run = new CheckRun(changed);
        run.wasSecondCopy = 'command' in session.target && session.status !== 'lost' && !params.isAlone;
        runsOf(session)[params.command] = latest = run;
        const settings = { run, words, secrets, connection, allowCalls: params.allowCalls };
        const perform = () =>
          run.perform(async () => (await import('./run-checks.ts')).runChecks(params.command, settings));
        run.ended = params.isAlone ? session.reconnect(perform) : perform();
      }),
      cancel: method({}, () => latest?.cancel()),
      report: method({ command }, (params) => {
        const { report, timeline } = runOf(params.command) ?? {};
        /** For each check, how many entries show it, and the first of them. */
        const frames = new Map<string, { count: number; first: number }>();
        for (const { id, findings = [] } of timeline?.entries ?? [])
          for (const finding of findings) {
            const { count = 0, first = id } = frames.get(finding.id) ?? {};
            frames.set(finding.id, { count: count + 1, first });
          }
        return report && { report, frames: Object.fromEntries(frames) };
      }),
    },
    async close() {
      latest?.cancel();
      if (latest) await settlesWithin(STOP_MS, latest.ended);
    },
  } satisfies Part;
}
