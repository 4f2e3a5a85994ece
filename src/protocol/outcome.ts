import type { Fault } from './faults.ts';
import type { InputRequest } from './input-requests.ts';
import type { TaskStatus } from './shapes/tasks.ts';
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
  /** This outcome object answers many requests, so its JSON is cached. */
  shared?: true;
  /** That of a result which another server wrote in the modern era. */
  resultType?: string | undefined;
}

/** How a call or task ended. */
export type FinalOutcome =
  | Complete
  | { kind: 'toolFailed'; failure: Failure }
  /** The arguments failed the tool's input schema, so it never ran. */
  | { kind: 'argumentsRefused'; failure: Failure }
  | Fault;

/** A task, independent of the era. Times are milliseconds since the epoch. */
export interface TaskState {
  id: string;
  /** `completed` even when the tool reported an error; `failed` only for a JSON-RPC error. */
  status: TaskStatus;
  statusMessage?: string | undefined;
  createdAt: number;
  updatedAt: number;
  ttlMs: number;
  pollMs: number;
  questions?: Record<string, InputRequest> | undefined;
  outcome?: FinalOutcome | undefined;
}

/** How a request ended, independent of the revision. It is plain JSON, so it can be stored and forwarded. */
export type Outcome =
  | FinalOutcome
  | { kind: 'needsInput'; questions: Record<string, InputRequest>; state: string }
  | { kind: 'taskCreated'; task: TaskState }
  | { kind: 'taskState'; task: TaskState }
  | { kind: 'taskCancelled'; task: TaskState; wasOver: boolean }
  | { kind: 'taskResult'; task: TaskState; outcome: FinalOutcome }
  | { kind: 'taskList'; tasks: TaskState[]; nextCursor: string | undefined };

export const complete = (result: object, cache?: CacheHint): Complete => ({ kind: 'complete', result, cache });

export const isToolFailure = (outcome: FinalOutcome): boolean =>
  outcome.kind === 'complete'
    ? 'isError' in outcome.result && outcome.result.isError === true
    : outcome.kind !== 'fault';

export const commonTaskFields = ({ id, status, statusMessage, createdAt, updatedAt }: TaskState) => ({
  taskId: id,
  status,
  statusMessage,
  createdAt: new Date(createdAt).toISOString(),
  lastUpdatedAt: new Date(updatedAt).toISOString(),
});
