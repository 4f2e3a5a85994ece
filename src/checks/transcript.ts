import type { Ending, WireEvent } from '../transport/transport.ts';

/**
 * One wire event, as a transport's tap reports it. `sent` is from the client and `received` is from the server,
 * whichever side recorded it. `end` is the end of an HTTP response, or with a `reason` that of the connection.
 */
export type TranscriptEvent = (WireEvent | Omit<Ending, 'exchange'>) & {
  /** Groups the events of one HTTP request and its response. Without it, the HTTP checks do not run. */
  exchange?: number | string | undefined;
  /** Milliseconds on any one clock. Without it, frames that may have crossed on the wire are not checked. */
  at?: number | undefined;
  /** The request is invalid on purpose. If it succeeds, that is the finding, and its result is not checked. */
  provoked?: true | undefined;
};
