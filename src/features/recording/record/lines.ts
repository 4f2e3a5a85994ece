// Turns a transport's events into the masked lines of a recording.
import { randomBytes } from 'node:crypto';
import type { TranscriptEvent } from '../../../checks/transcript.ts';
import { parseStructure } from '../../../common/json.ts';
import type { TransportName } from '../../../transport/transport.ts';
import { type ConversationHeader, type Event, FORMAT_VERSION, type RecordedFrame } from '../file/format.ts';
import { maskHeaders } from '../secrets/headers.ts';
import type { Masker } from '../secrets/masker.ts';

/** `began` is on the clock of `performance.now()`. */
export const openingOf = (transport: TransportName, began: number, masker: Masker): ConversationHeader => ({
  recording: FORMAT_VERSION,
  conversation: randomBytes(4).toString('hex'),
  transport,
  startedAt: new Date(Date.now() - (performance.now() - began)).toISOString(),
  redacted: masker.additions || undefined,
});

/** Not masked yet. */
export function eventOf({ conversation }: ConversationHeader, event: TranscriptEvent, at: number): Event {
  const line: Event = { in: conversation, at: Math.round(at * 10) / 10, http: Number(event.exchange) || undefined };
  if (event.kind === 'sent') line.client = parseStructure(event.frame) ?? event.frame;
  else if (event.kind === 'received') {
    line.server = parseStructure(event.frame) ?? event.frame;
    line.notUtf8 = event.notUtf8;
  } else if (event.kind === 'request') line.request = { method: event.method, headers: event.headers };
  else if (event.kind === 'response') line.response = { status: event.status, headers: event.headers };
  else if (event.kind === 'end') Object.assign(line, { end: event.by, reason: event.reason });
  return line;
}

/** All the arguments of the `unlisted` tools are masked. */
export function masked(event: Event, masker: Masker, unlisted?: ReadonlySet<string>): Event {
  const { client, server, request, response } = event;
  const frame = (kept: RecordedFrame): RecordedFrame =>
    typeof kept === 'string' ? masker.text(kept, true) : (masker.message(kept, unlisted) as object);
  if (client !== undefined) return { ...event, client: frame(client) };
  if (server !== undefined) return { ...event, server: frame(server) };
  if (request) return { ...event, request: { ...request, headers: maskHeaders(request.headers, masker) } };
  if (response) return { ...event, response: { ...response, headers: maskHeaders(response.headers, masker) } };
  return event.reason === undefined ? event : { ...event, reason: masker.text(event.reason) };
}

/** Masks again if the first pass found a new secret, which may also appear earlier, as in a header that repeats the body. */
export function maskAll<T>(masker: Masker, mask: () => T): T {
  const known = masker.vault.learnt.length;
  const first = mask();
  return masker.vault.learnt.length > known ? mask() : first;
}
