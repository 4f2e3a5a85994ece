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

/** A result that is already fitted to its revision. `kind` is its `resultType`, where the era has one. */
export interface Answer {
  kind: 'complete' | 'input_required' | 'task';
  result: JsonObject;
  cache?: CacheHint | undefined;
}

/** All that differs between the eras in the way a message is written. */
export interface EraAdapter {
  readonly faults: FaultCodes;
  /** Makes the function that turns this server's results into JSON. */
  resultWriter(server: Implementation): (method: Method, answer: Answer) => ResultJson;
  readonly tasks: {
    readonly notification: string;
    created(task: TaskState): Answer;
    /** `details` gives the task's questions, result or error. */
    state(task: TaskState, details: () => JsonObject): JsonObject;
    cancelled(task: TaskState, wasOver: boolean): Answer | Fault;
  };
  /** The `_meta` that a client adds to every request. */
  requestMeta(client: ClientProfile): JsonObject | undefined;
}
