import type { WireEvent } from '../transport/transport.ts';

/**
 * One thing that crossed the wire, as a link's tap gives it. `sent` is from the client and `received` from the server,
 * whoever did the watching. `end` is the end of an HTTP response: `by` says which side closed it.
 */
export type TranscriptEvent = (WireEvent | { kind: 'end'; by: 'client' | 'server' }) & {
  /** Ties together the events of one HTTP request and its response. Without it, nothing about HTTP is judged. */
  exchange?: number | string | undefined;
  /** Milliseconds on any one clock. Without it, frames that may have crossed on the wire are not judged. */
  at?: number | undefined;
  /** The request is wrong on purpose. If it succeeds, that is the finding, and its result is not judged. */
  provoked?: true | undefined;
};
