import { runThatThrew } from './attribution/attribution.ts';
import type { Server } from './server.ts';

/** An error thrown from a timer, or a promise that nobody awaits, fails the call that caused it and nothing else. */
export function containStrayErrors(server: Server): void {
  const contain = (error: unknown): void => {
    const run = runThatThrew(error);
    if (run && !run.ended) run.abort(error);
    else server.log.error('An error was thrown outside any running call', error);
  };
  process.on('uncaughtException', contain);
  process.on('unhandledRejection', contain);
  // Otherwise a closed stderr would raise an error for each attempt to log the last one.
  process.stderr.on('error', () => {});
}
