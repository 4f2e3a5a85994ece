import type { JsonObject } from '../../common/json.ts';
import type { FaultCodes } from '../faults.ts';
import type { LogLevel } from '../log-levels.ts';
import type { Method } from '../methods.ts';
import type { Complete } from '../outcome.ts';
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

/** All that differs between the eras in the way a message is written. */
export interface EraAdapter {
  readonly faults: FaultCodes;
  /** Makes the function that turns this server's results, already fitted to a revision, into JSON. */
  resultWriter(server: Implementation): (method: Method, result: JsonObject, cache: Complete['cache']) => string;
  /** The `_meta` that a client adds to every request. */
  requestMeta(client: ClientProfile): JsonObject | undefined;
}
