// A client reconnects to any stream that closes without a result. SDK 1.x does so even after an error response or its
// own cancellation, and with no Last-Event-ID if the connection had no event. So it must be told that a stream is over.
import { unguessableId } from '../../store/ids.ts';
import { type OutgoingResponse, sendError } from '../../transport/http-adapter.ts';

const PREFIX = 'end.';

/** For the last event of a stream. Any instance then knows that there is nothing to resume. */
export const finalEventId = (): string => `${PREFIX}${unguessableId()}`;

export const isFinalEvent = (eventId: string): boolean => eventId.startsWith(PREFIX);

/** The specification allows a GET only a stream or 405, and an empty stream would be resumed again. */
export function refuseEndedStream(response: OutgoingResponse): void {
  response.setHeader('allow', 'POST, DELETE');
  sendError(response, 405, 'The stream of that Last-Event-ID has ended, and has no more events.');
}
