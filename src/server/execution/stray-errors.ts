// Keeps one call's mistake from ending the process, which serves every other call too.

import { examinable } from '../../common/errors.ts';
import { replaceProcessExit } from '../../patches/process-exit.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import type { ServerLog } from '../log.ts';
import { certainRun, currentAttribution, runThatThrew } from './attribution/attribution.ts';
import { callSite } from './call-site.ts';

/** Thrown by `process.exit()`, since the code after that call does not expect to run. */
class ExitCalled extends ToolError {
  /** Set only outside any call, where a module may intend to stop the server. */
  status: number | undefined;
}

function containProcessExit(log: Pick<ServerLog, 'error'>, mayExit: boolean): void {
  const exit = process.exit.bind(process);
  replaceProcessExit((status) => {
    const what = `process.exit(${status ?? ''})`;
    const attribution = currentAttribution();
    if (!attribution && mayExit) return exit(status);
    const run = certainRun(attribution);
    const advice = attribution ? ' Return a result or throw an error instead.' : '';
    const error = new ExitCalled('EXECUTION_FAILED', `The code called ${what}.${advice}`, { cause: callSite() });
    if (!attribution) error.status = Number(status ?? process.exitCode ?? 0);
    else if (run && !run.ended) run.abort(error);
    else log.error('The server ignored a request to exit', error);
    throw error;
  });
}

/**
 * An error thrown from a timer, a promise that nobody awaits and `process.exit()` each fail the call that caused them.
 * Resolves with the status if a module calls `process.exit()` outside any call. With `mayExit` such a call ends the
 * process as usual, since it may be that of an application around the server.
 */
export function containStrayErrors(log: Pick<ServerLog, 'error'>, { mayExit = false } = {}): Promise<number> {
  containProcessExit(log, mayExit);
  // Otherwise a closed stderr would raise an error for each attempt to log the last one.
  process.stderr.on('error', () => {});
  return new Promise((stop) => {
    const contain = (thrown: unknown): void => {
      const error = examinable(thrown);
      if (error instanceof ExitCalled) {
        if (error.status === undefined) return;
        log.error('A module is stopping the server', error);
        stop(error.status);
        return;
      }
      const run = runThatThrew(thrown);
      if (run && !run.ended) run.abort(error);
      else log.error('An error was thrown outside any running call', error);
    };
    process.on('uncaughtException', contain);
    process.on('unhandledRejection', contain);
  });
}
