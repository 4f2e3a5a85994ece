// The lines of a recording. docs/record.md specifies them.

import type { TranscriptEvent } from '../../../checks/transcript.ts';
import { isObject, type JsonObject, objectsIn, stringify } from '../../../common/json.ts';
import type { Headers } from '../../../protocol/headers.ts';
import type { TransportName } from '../../../transport/transport.ts';

export const FORMAT_VERSION = 1;

/** Opens a conversation. */
export interface ConversationHeader {
  recording: number;
  conversation: string;
  transport: TransportName;
  startedAt?: string;
  /** How many times `--redact` was given. What was given may itself be secret. */
  redacted?: number | undefined;
  /** The line before this one was cut short by a crash. */
  afterCut?: true | undefined;
}

/** A frame that is a JSON object or array is kept as that. Any other is kept as its text. */
export type RecordedFrame = object | string;

export interface Event {
  in: string;
  /** Milliseconds since the conversation began. */
  at: number;
  /** The number of the HTTP request that this is part of. */
  http?: number | undefined;
  client?: RecordedFrame;
  server?: RecordedFrame;
  notUtf8?: true | undefined;
  request?: { method: string; headers: Headers };
  response?: { status: number; headers: Headers };
  end?: 'client' | 'server';
  /** With `end`: the whole conversation has ended, and this says how. */
  reason?: string | undefined;
}

export type Entry = ConversationHeader | Event | { ignore: string };

const isKept = (value: unknown): boolean => typeof value === 'string' || (typeof value === 'object' && value !== null);

const isHead = (head: unknown, key: string, type: 'string' | 'number'): boolean =>
  isObject(head) &&
  typeof head[key] === type &&
  isObject(head.headers) &&
  Object.values(head.headers).every((value) => [value].flat().every((part) => typeof part === 'string'));

/** Why a line is not a valid entry, if it is not. */
export function problemOf(line: JsonObject): string | undefined {
  if ('recording' in line) {
    if (line.recording !== FORMAT_VERSION) return `"recording" must be ${FORMAT_VERSION}`;
    if (typeof line.conversation !== 'string') return '"conversation" must be a string';
    return ['stdio', 'http', 'sse'].some((name) => name === line.transport)
      ? undefined
      : '"transport" must be stdio, http or sse';
  }
  if ('ignore' in line) return typeof line.ignore === 'string' ? undefined : '"ignore" must be a string';
  if (typeof line.in !== 'string') return 'it has none of "recording", "in" and "ignore"';
  if (!Number.isFinite(line.at)) return '"at" must be a number';
  if (line.http !== undefined && typeof line.http !== 'number') return '"http" must be a number';
  const kinds = {
    client: isKept(line.client),
    server: isKept(line.server),
    request: isHead(line.request, 'method', 'string'),
    response: isHead(line.response, 'status', 'number'),
    end: line.end === 'client' || line.end === 'server',
  };
  const present = Object.entries(kinds).filter(([kind]) => kind in line);
  return present.length === 1 && present[0]?.[1]
    ? undefined
    : 'it needs one well-formed "client", "server", "request", "response" or "end"';
}

/** The messages in a frame, even a malformed one. */
export const messagesOf = (frame: RecordedFrame | undefined): JsonObject[] =>
  isObject(frame) ? [frame] : objectsIn(frame);

const textOf = (kept: RecordedFrame): string => (typeof kept === 'string' ? kept : stringify(kept));

/** An event as the passive checks take it. */
export function transcriptEventOf(event: Event): TranscriptEvent {
  const { at, http: exchange, client, server, notUtf8 } = event;
  if (client !== undefined) return { at, exchange, kind: 'sent', frame: textOf(client) };
  if (server !== undefined) return { at, exchange, kind: 'received', frame: textOf(server), notUtf8 };
  const common = { at, exchange };
  if (event.request) return { ...event.request, ...common, kind: 'request', url: '' };
  if (event.response) return { ...event.response, ...common, kind: 'response' };
  const reason = typeof event.reason === 'string' ? event.reason : undefined;
  return { ...common, kind: 'end', by: event.end ?? 'server', reason };
}

/** A secret number became a string, and that is no fault of the server's. */
export function withNumbers(event: TranscriptEvent): TranscriptEvent {
  if (!('frame' in event) || !event.frame.includes(':number}}')) return event;
  return { ...event, frame: event.frame.replace(/\\*"\{\{secret:\w+:number\}\}\\*"/g, '1') };
}
