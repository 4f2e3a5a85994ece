import { messageOf } from '../common/errors.ts';
import {
  isDeeperThan,
  isObject,
  isShallowAndExact,
  type JsonObject,
  restoreIntegers,
  stringify,
  tryParseJson,
} from '../common/json.ts';
import { limits } from '../common/limits.ts';
import { decodeUtf8 } from '../common/text.ts';
import { Fault } from './faults.ts';
import { MODERN } from './revisions.ts';
import { type RequestId, type RpcError, rpcError } from './shapes/base.ts';

/** One JSON text, ready to send. */
export type Frame = string | Buffer;

export interface Request {
  kind: 'request';
  id: RequestId;
  method: string;
  params: JsonObject;
  /** The frame that it was read from, unless that was a batch. */
  frame?: string | Uint8Array | undefined;
}

export interface Notification {
  kind: 'notification';
  method: string;
  params: JsonObject;
}

export type Response =
  { kind: 'result'; id: RequestId; result: JsonObject } | { kind: 'error'; id: RequestId | undefined; error: RpcError };

export interface Malformed {
  kind: 'malformed';
  id: RequestId | undefined;
  fault: Fault;
  /** False for a malformed response or notification, which is never answered. */
  expectsAnswer: boolean;
}

export type Message = Request | Notification | Response | Malformed;

const malformed = (fault: Fault, id?: RequestId, expectsAnswer = true): Malformed => ({
  kind: 'malformed',
  id,
  fault,
  expectsAnswer,
});
const invalid = (message: string): Fault => new Fault('invalidRequest', message);

export const isRequestId = (id: unknown): id is RequestId => typeof id === 'string' || Number.isSafeInteger(id);

/** Reads a frame as one message or a batch. It never throws: what is wrong comes back as `malformed`. */
export function parseFrame(frame: string | Uint8Array): Message | Message[] {
  let text: string;
  let value: unknown;
  try {
    text = typeof frame === 'string' ? frame : decodeUtf8(frame);
    value = JSON.parse(text);
  } catch (error) {
    // The parser's own message quotes the input, which may hold a secret.
    const position = /at position \d+/.exec(messageOf(error))?.[0];
    return malformed(new Fault('parse', `The message is not valid UTF-8 JSON${position ? ` (${position})` : ''}.`));
  }
  // One walk finds both deep nesting and large integers. It costs less than scanning the text, which may hold long
  // strings.
  if (!isShallowAndExact(value, limits.jsonDepth)) {
    if (isDeeperThan(value, limits.jsonDepth)) return tooDeep(classify(value));
    value = restoreIntegers(text, value);
  }
  if (!Array.isArray(value)) return classify(value, frame);
  if (value.length === 0) return malformed(invalid('A batch must not be empty.'));
  if (value.length > limits.batchMessages) {
    return malformed(new Fault('tooLarge', `The batch is over the limit of ${limits.batchMessages} messages.`));
  }
  return value.map((message) => classify(message));
}

function tooDeep(message: Message): Malformed {
  const fault = invalid(`The message nests deeper than the limit of ${limits.jsonDepth} levels.`);
  if (message.kind === 'malformed') return { ...message, fault };
  return malformed(fault, 'id' in message ? message.id : undefined, message.kind === 'request');
}

function classify(value: unknown, frame?: Request['frame']): Message {
  if (!isObject(value)) return malformed(invalid('A message must be a JSON object.'));
  const { method, params = {} } = value;
  const id = isRequestId(value.id) ? value.id : undefined;
  const isResponse = method === undefined && ('result' in value || 'error' in value);
  if (value.jsonrpc !== '2.0') return malformed(invalid('"jsonrpc" must be "2.0".'), id, !isResponse);
  if (isResponse) return classifyResponse(value, id);
  if (typeof method !== 'string') return malformed(invalid('"method" must be a string.'), id);
  if (id === undefined && value.id !== undefined) return malformed(invalid('"id" must be a string or an integer.'));
  if (!isObject(params)) return malformed(invalid('"params" must be an object.'), id, id !== undefined);
  return id === undefined ? { kind: 'notification', method, params } : { kind: 'request', id, method, params, frame };
}

function classifyResponse({ result, error }: JsonObject, id: RequestId | undefined): Message {
  // Some servers send the unused member as null.
  if (error !== undefined && error !== null) {
    if (!rpcError.at(MODERN).check(error)) return { kind: 'error', id, error: error as RpcError };
    return malformed(invalid('"error" needs an integer code and a message.'), id, false);
  }
  if (id !== undefined && isObject(result)) return { kind: 'result', id, result };
  return malformed(invalid('A result needs an id and must be an object.'), id, false);
}

const ID_MEMBER = String.raw`"id"\s*:\s*(-?\d+|"[^"\\]*")`;

/** The id of a frame too large to parse, so that its sender is not left waiting. SDKs write it before or after `params`. */
export function idAtEdges(start: Buffer, end: Buffer): RequestId | undefined {
  const found =
    new RegExp(`^\\s*\\{[^{[]*?${ID_MEMBER}`).exec(start.toString()) ??
    new RegExp(`${ID_MEMBER}[^}\\]]*\\}\\s*$`).exec(end.toString());
  const id = tryParseJson(found?.[1] ?? '');
  return isRequestId(id) ? id : undefined;
}

export const requestFrame = (id: RequestId, method: string, params: JsonObject): string =>
  stringify({ jsonrpc: '2.0', id, method, params });

export const notificationFrame = (method: string, params?: JsonObject): string =>
  stringify({ jsonrpc: '2.0', method, params });

/** Adds `_meta` to a frame from `notificationFrame` that has no params, or some but no `_meta`. */
export const withMeta = (frame: string, metaJson: string): string =>
  frame.endsWith('}}')
    ? `${frame.slice(0, -2)},"_meta":${metaJson}}}`
    : `${frame.slice(0, -1)},"params":{"_meta":${metaJson}}}`;

export const errorFrame = (id: RequestId | null | undefined, error: RpcError): string =>
  stringify({ jsonrpc: '2.0', id, error });

const resultHead = (id: RequestId): string =>
  `{"jsonrpc":"2.0","id":${typeof id === 'number' ? id : stringify(id)},"result":`;

export const resultFrame = (id: RequestId, resultJson: string): string => `${resultHead(id)}${resultJson}}`;

/** From this length on, a separate write costs less than copying the text into one frame. */
export const LONG_TEXT = 16 * 1024;

/** A result's JSON in two parts, of which only the first can be long. */
export type ResultJson<Body = string> = readonly [body: Body, end: string];

/** A frame that is sent in pieces, since joining them would copy a long result. */
export class LongFrame {
  readonly pieces: readonly [head: string, ...ResultJson<string | Buffer>];

  constructor(id: RequestId, [body, end]: ResultJson<string | Buffer>) {
    this.pieces = [resultHead(id), body, `${end}}`];
  }

  toString(): string {
    return this.pieces.join('');
  }
}
