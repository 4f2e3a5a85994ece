// `serve --workers`. Each worker is this same command line, run again by node:cluster.
import { usageError } from '../../../common/errors.ts';
import { limits } from '../../../common/limits.ts';
import { otherRuntime } from '../../../common/runtime.ts';
import type { HttpSettings } from '../http-settings.ts';
import { usableCores } from './cores.ts';
import { Primary } from './primary.ts';
import { WORKER_VARIABLE } from './protocol.ts';
import { runWorker, type Serve } from './worker.ts';

type WorkerCount = number | 'auto';

interface Options {
  http?: HttpSettings | undefined;
  watch?: boolean | undefined;
}

function checkedSettings({ http, watch }: Options, count: WorkerCount): HttpSettings {
  const refuse = (message: string, fix: string) => usageError('usage', message, fix);
  if (!http)
    throw refuse(
      '--workers shares a port, but the server would speak stdio.',
      'Add --http. On stdio, mark a CPU-bound tool @isolated.',
    );
  if (otherRuntime === 'Deno')
    throw refuse(
      '--workers does not work on Deno, where a worker cannot start a thread, and so could outlive the server.',
      'Run the server on Node or Bun, or start several instances behind a load balancer.',
    );
  if (watch)
    throw refuse(
      '--workers cannot be used with --watch: each worker would compile every edit, and reload at its own time.',
      'Leave out --workers while you edit.',
    );
  if (http.localIssuer)
    throw refuse(
      "--workers cannot be used with --local-issuer, whose keys are in one process's memory.",
      'Leave out --workers to try signing in, or give a real --issuer.',
    );
  if (count !== 'auto' && count > limits.workers)
    throw refuse(`--workers is over the limit of ${limits.workers}.`, 'Write --workers auto for one on each core.');
  return http;
}

/** Wraps `serve`, which then runs only in the workers. */
export const withWorkers =
  <O extends Options>(count: WorkerCount, serve: Serve<O>): Serve<O> =>
  async (options, signalled) => {
    const http = checkedSettings(options, count);
    const assignment = process.env[WORKER_VARIABLE];
    // A tool may start another mcprig.
    delete process.env[WORKER_VARIABLE];
    if (assignment) return runWorker<O>(JSON.parse(assignment), serve, options, http, signalled);
    const workers = count === 'auto' ? Math.min(usableCores(), limits.workers) : count;
    return new Primary(workers).run(http.address, signalled());
  };
