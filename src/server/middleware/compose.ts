import type { Eventually } from '../../common/eventually.ts';
import type { Run, RunBody } from '../execution/run.ts';

/**
 * One step around an author's code. It returns what `next` returns, or a `Settled` outcome in its place.
 * A step that has nothing to do calls `next` synchronously, so that a plain call makes no promise.
 */
export type RunMiddleware = (run: Run, next: RunBody) => Eventually<unknown>;

/** The first is the outermost. A run that has ended meanwhile, as by its deadline, goes no further. */
export const compose = (list: readonly RunMiddleware[], innermost: RunBody): RunBody =>
  list.reduceRight<RunBody>((inner, middleware) => {
    const next: RunBody = (run) => (run.ended ? undefined : inner(run));
    return (run) => middleware(run, next);
  }, innermost);
