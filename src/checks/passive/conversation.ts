// Tracks one conversation: which request each frame belongs to, and which revision applies to it.

import { BoundedMap } from '../../common/bounded-map.ts';
import { dig, isObject, type JsonObject, objectOr } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { isLoopback, parseUrl } from '../../common/network.ts';
import { isRevisionOf, MODERN, NEWEST_LEGACY, type Revision } from '../../protocol/revisions.ts';
import type { TransportName } from '../../transport/transport.ts';
import { readFrame } from '../frame.ts';
import type { TranscriptEvent } from '../transcript.ts';
import type { Exchange, FrameKind, PendingRequest, ServerFrame } from './server-frame.ts';
import { ServerState } from './server-state.ts';

export const metaOf = (body: unknown, name: string): unknown => dig(body, '_meta', `io.modelcontextprotocol/${name}`);

const isId = (id: unknown): id is string | number => typeof id === 'string' || typeof id === 'number';

/** An empty batch counts as one malformed message. */
export const messagesIn = (value: unknown): unknown[] => (Array.isArray(value) && value.length > 0 ? value : [value]);

export function kindOf(value: unknown): FrameKind {
  if (!isObject(value)) return 'noise';
  if (typeof value.method === 'string')
    return 'id' in value && !value.method.startsWith('notifications/') ? 'request' : 'notification';
  // Many loggers write JSON with an "error" key.
  if (!('jsonrpc' in value || 'id' in value)) return 'noise';
  return value.error !== undefined && value.error !== null ? 'error' : 'result' in value ? 'result' : 'noise';
}

/** A legacy server may answer `server/discover` to say that it is one. */
export const isModernResult = (result: JsonObject): boolean =>
  Array.isArray(result.supportedVersions)
    ? result.supportedVersions.includes(MODERN)
    : 'resultType' in result || 'supportedVersions' in result;

/**
 * The revision for frames that arrive before one is negotiated, so that noise and a handshake response with a wrong id
 * are still checked.
 */
function revisionOfStray(kind: FrameKind, body: JsonObject): Revision | undefined {
  if (kind === 'noise') return NEWEST_LEGACY;
  if (kind !== 'result') return undefined;
  if (isRevisionOf('legacy', body.protocolVersion)) return body.protocolVersion;
  return 'supportedVersions' in body && isModernResult(body) ? MODERN : undefined;
}

export class Conversation {
  readonly transport: TransportName;
  readonly serverState = new ServerState();
  readonly open = new BoundedMap<unknown, PendingRequest>(limits.rememberedRequests);
  /** The ids of answered requests. */
  readonly answered = new BoundedMap<unknown, true>(limits.rememberedRequests);
  /** Each progress token that the client sent, and when its request ended. */
  readonly tokens = new BoundedMap<unknown, { request?: PendingRequest; endedAt?: number | undefined }>(
    limits.rememberedRequests,
  );
  /** The last notification that the client sent. */
  notified: string | undefined;
  /** The client has sent something that a server may answer with an error without an id. */
  sentMalformed = false;
  initialized = false;
  /** What the client declared in its handshake, if that was seen. */
  clientCapabilities: JsonObject | undefined;
  readonly #exchanges = new BoundedMap<unknown, Exchange>(limits.rememberedRequests);
  readonly #onFrame: (observed: ServerFrame) => void;
  #legacy: Revision | undefined;
  #supportsModern: boolean;
  #lastWasModern: boolean;

  /** Pass `revision` if it is already known. */
  constructor(transport: TransportName, onFrame: (observed: ServerFrame) => void, revision?: Revision) {
    this.transport = transport;
    this.#onFrame = onFrame;
    this.#supportsModern = this.#lastWasModern = revision === MODERN;
    this.#legacy = isRevisionOf('legacy', revision) ? revision : undefined;
  }

  add(event: TranscriptEvent): void {
    if (event.kind === 'request' && event.exchange !== undefined) {
      const { method, headers: sentHeaders } = event;
      const isLocal = isLoopback(parseUrl(event.url)?.hostname ?? '');
      this.#exchanges.set(event.exchange, {
        method,
        isLocal,
        sentHeaders,
        requests: [],
        headers: {},
        frames: 0,
        responses: 0,
      });
    }
    const exchange = this.#exchanges.get(event.exchange);
    if (event.kind === 'sent') {
      const value = readFrame(event.frame);
      for (const message of messagesIn(value)) this.#sent(message, event, exchange);
      this.sentMalformed ||= Array.isArray(value);
    } else if (event.kind === 'received') {
      for (const message of messagesIn(readFrame(event.frame))) this.#received(message, event, exchange);
    } else if (event.kind === 'response' && exchange) {
      Object.assign(exchange, { status: event.status, headers: event.headers });
      this.#emitHttp('head', exchange, event.at);
    } else if (event.kind === 'end' && exchange) {
      if (event.by === 'server') this.#emitHttp('end', exchange, event.at);
      // A legacy request outlives its connection.
      for (const request of exchange.requests) if (request.modern) this.#close(request, event.at);
      this.#exchanges.delete(event.exchange);
    }
  }

  #sent(
    value: unknown,
    { frame, provoked }: TranscriptEvent & { frame: string },
    exchange: Exchange | undefined,
  ): void {
    const message = objectOr(value);
    const { id, method } = message;
    const params = objectOr(message.params);
    const kind = kindOf(value);
    const legal = message.jsonrpc === '2.0' && kind !== 'noise' && (message.params ?? params) === params;
    const isResponse = kind === 'result' || kind === 'error';
    const carried = !legal || ('id' in message && !isId(id)) ? 'malformed' : isResponse ? 'response' : kind;
    this.sentMalformed ||= carried === 'malformed';
    if (exchange && exchange.carried !== 'request') Object.assign(exchange, { carried, frame });
    if (carried === 'notification') {
      this.notified = frame;
      this.initialized ||= method === 'notifications/initialized';
    }
    if (isResponse || !isId(id)) return;

    const modern = metaOf(params, 'protocolVersion') !== undefined || (!this.#legacy && method !== 'initialize');
    if (method === 'initialize' && !modern) {
      this.clientCapabilities = objectOr(params.capabilities);
      this.serverState.requestIds.clear();
    }
    const capabilities = objectOr(modern ? metaOf(params, 'clientCapabilities') : this.clientCapabilities);
    const request: PendingRequest = {
      id,
      method: legal ? String(method) : '',
      params,
      frame,
      modern,
      capabilities,
      provoked,
    };
    this.#lastWasModern = modern;
    this.open.set(id, request);
    exchange?.requests.push(request);
    const token = dig(params, '_meta', 'progressToken');
    if (token !== undefined) this.tokens.set(token, { request });
  }

  #received(value: unknown, event: TranscriptEvent & { kind: 'received' }, exchange: Exchange | undefined): void {
    const kind = kindOf(value);
    const message = objectOr(value);
    const isResponse = kind === 'result' || kind === 'error';
    const body = objectOr(isResponse ? message[kind] : message.params);
    const request = isResponse ? this.#answeredBy(message.id, exchange) : this.#ownerOf(body, exchange);
    if (isResponse && request) this.#updateRevision(request, body, kind);
    const revision = this.#revisionOf(request) ?? (isResponse && request ? undefined : revisionOfStray(kind, body));
    // The specification does not define the body of an HTTP error.
    const isRefusal = (exchange?.status ?? 200) >= 300 && !(kind === 'error' && request);
    const acceptedInvalidInput =
      request?.provoked &&
      kind === 'result' &&
      (request.method !== 'tools/call' || (Array.isArray(body.content) && body.isError !== true));
    if (revision && !isRefusal && !acceptedInvalidInput) {
      const method = String((isResponse ? request?.method : message.method) ?? '');
      const { frame, notUtf8, at } = event;
      const observed = { kind, frame, notUtf8, message, method, body, request, exchange, at, revision };
      this.#onFrame(observed);
      this.serverState.update(observed);
    }
    if (exchange) exchange.frames++;
    if (exchange && isResponse) exchange.responses++;
    if (isResponse && request) {
      this.#close(request, event.at);
      this.answered.set(request.id, true);
    }
  }

  #emitHttp(kind: 'head' | 'end', exchange: Exchange, at: number | undefined): void {
    const [request] = exchange.requests;
    const revision = this.#revisionOf(request);
    if (!revision) return;
    const frame = `HTTP ${exchange.status}${Object.entries(exchange.headers)
      .map(([name, value]) => `\n${name}: ${value}`)
      .join('')}`;
    const method = request?.method ?? '';
    this.#onFrame({ kind, frame, message: {}, method, body: {}, request, exchange, at, revision });
  }

  /** A response with the wrong id is still matched if possible, so that the id is its only finding. */
  #answeredBy(id: unknown, exchange: Exchange | undefined): PendingRequest | undefined {
    const { requests = [], responses = 0, status = 200 } = exchange ?? {};
    if (requests.length === 0)
      return this.open.get(id) ?? this.open.get(typeof id === 'string' ? Number(id) : String(id));
    if (responses >= requests.length) return undefined;
    const isItsOwn = requests.length === 1 && (status < 300 || requests[0]?.modern);
    return requests.find((request) => request.id === id) ?? (isItsOwn ? requests[0] : undefined);
  }

  #ownerOf(params: JsonObject, exchange: Exchange | undefined): PendingRequest | undefined {
    if (exchange?.requests.length === 1) return exchange.requests[0];
    const subscription = metaOf(params, 'subscriptionId');
    return subscription === undefined ? this.tokens.get(params.progressToken)?.request : this.open.get(subscription);
  }

  #updateRevision(request: PendingRequest, body: JsonObject, kind: FrameKind): void {
    if (kind !== 'result') return;
    if (request.modern) this.#supportsModern ||= isModernResult(body);
    else if (request.method === 'initialize')
      this.#legacy = isRevisionOf('legacy', body.protocolVersion) ? body.protocolVersion : undefined;
  }

  /** Undefined for an era that the server does not support: no rule covers how it rejects one. */
  #revisionOf(request: PendingRequest | undefined): Revision | undefined {
    if (request?.modern ?? this.#lastWasModern) return this.#supportsModern ? MODERN : undefined;
    return this.#legacy;
  }

  #close(request: PendingRequest, at: number | undefined): void {
    if (this.open.get(request.id) === request) this.open.delete(request.id);
    const token = dig(request.params, '_meta', 'progressToken');
    if (this.tokens.get(token)?.request === request) this.tokens.set(token, { endedAt: at });
  }
}
