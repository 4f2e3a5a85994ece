import type { Fault } from './faults.ts';
import type { Failure } from './tool-error.ts';

export interface CacheHint {
  ttlMs: number;
  cacheScope: 'public' | 'private';
}

export interface Complete {
  kind: 'complete';
  result: object;
  /** For a cacheable method. Without it the result is private and stale at once. */
  cache?: CacheHint;
  /** The same outcome object answers many requests, so its JSON is worth keeping. */
  shared?: true;
}

/** How a request ended, in terms that know nothing of revisions. */
export type Outcome =
  | Complete
  | { kind: 'toolFailed'; failure: Failure }
  /** The arguments broke the tool's schema, so it never ran. */
  | { kind: 'argumentsRefused'; failure: Failure }
  | Fault;

export const complete = (result: object, cache?: CacheHint): Complete => ({ kind: 'complete', result, cache });
