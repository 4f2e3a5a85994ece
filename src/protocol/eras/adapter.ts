import type { JsonObject } from '../../common/json.ts';
import type { Fault, FaultCodes } from '../faults.ts';
import type { ResultJson } from '../jsonrpc.ts';
import type { LogLevel } from '../log-levels.ts';
import type { Method } from '../methods.ts';
import type { CacheHint, TaskState } from '../outcome.ts';
import type { Revision } from '../revisions.ts';
import type { ClientCapabilities, Implementation } from '../shapes/base.ts';

/** What a client says about itself: in every modern request, or once in a legacy session. */
export interface ClientProfile {
  readonly revision: Revision;
  readonly capabilities: ClientCapabilities;
  readonly info?: Implementation | undefined;
  /** No log messages are sent without one. */
  readonly logLevel?: LogLevel | undefined;
}

/** A result that is already converted to its revision. `kind` is its `resultType`, in the era that has one. */
export interface RevisionResult {
  kind: 'complete' | 'input_required' | 'task';
  result: JsonObject;
  cache?: CacheHint | undefined;
}

/** Everything that differs between the eras in how a message is encoded. */
export interface EraAdapter {
  readonly faults: FaultCodes;
  /** Makes the function that turns this server's results into JSON. */
  resultWriter(server: Implementation): (method: Method, answer: RevisionResult) => ResultJson;
  readonly tasks: {
    readonly notification: string;
    created(task: TaskState): RevisionResult;
    /** `details` gives the task's input requests, result or error. */
    state(task: TaskState, details: () => JsonObject): JsonObject;
    cancelled(task: TaskState, wasOver: boolean): RevisionResult | Fault;
  };
  /** The `_meta` that a client adds to every request. */
  requestMeta(client: ClientProfile): JsonObject | undefined;
}
