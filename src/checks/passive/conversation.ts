// Follows one conversation: which request each frame belongs to, and in which revision it is to be read.
import { dig, isObject, type JsonObject, objectOr } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { isLoopback, parseUrl } from '../../common/network.ts';
import { Recent } from '../../common/recent.ts';
import { isRevisionOf, MODERN, NEWEST_LEGACY, type Revision } from '../../protocol/revisions.ts';
import type { TransportName } from '../../transport/transport.ts';
import { readFrame } from '../frame.ts';
import type { TranscriptEvent } from '../transcript.ts';
import { Knowledge } from './knowledge.ts';
import type { Asked, Exchange, Seen, Sort } from './seen.ts';

export const metaOf = (body: unknown, name: string): unknown => dig(body, '_meta', `io.modelcontextprotocol/${name}`);

const isId = (id: unknown): id is string | number => typeof id === 'string' || typeof id === 'number';

/** An empty batch is one message, and a malformed one. */
const messagesIn = (value: unknown): unknown[] => (Array.isArray(value) && value.length > 0 ? value : [value]);

function sortOf(value: unknown): Sort {
  if (!isObject(value)) return 'noise';
  if (typeof value.method === 'string')
    return 'id' in value && !value.method.startsWith('notifications/') ? 'request' : 'notification';
  // Many a logger writes JSON with an "error" in it.
  if (!('jsonrpc' in value || 'id' in value)) return 'noise';
  return value.error !== undefined && value.error !== null ? 'error' : 'result' in value ? 'result' : 'noise';
}

/** Before any greeting has been matched to its request, noise and a greeting with a wrong id are judged all the same. */
function revisionOfStray(sort: Sort, body: JsonObject): Revision | undefined {
  if (sort === 'noise') return NEWEST_LEGACY;
  if (sort !== 'result') return undefined;
  if (isRevisionOf('legacy', body.protocolVersion)) return body.protocolVersion;
  return 'supportedVersions' in body ? MODERN : undefined;
}

export class Conversation {
  readonly transport: TransportName;
  readonly known = new Knowledge();
  readonly open = new Recent<unknown, Asked>(limits.rememberedRequests);
  /** The ids of answered requests. */
  readonly answered = new Recent<unknown, true>(limits.rememberedRequests);
  /** Each progress token given, and when its request ended. */
  readonly tokens = new Recent<unknown, { request?: Asked; endedAt?: number | undefined }>(limits.rememberedRequests);
  /** The last notification that the client sent. */
  notified: string | undefined;
  /** The client has sent something that a server may answer with an error of no id. */
  sentMalformed = false;
  initialized = false;
  /** What the client declared in its handshake, if that was seen. */
  clientCapabilities: JsonObject | undefined;
  readonly #exchanges = new Recent<unknown, Exchange>(limits.rememberedRequests);
  readonly #show: (seen: Seen) => void;
  #legacy: Revision | undefined;
  #speaksModern: boolean;
  #lastWasModern: boolean;

  /** `revision` is for a caller that already knows what the server speaks. */
  constructor(transport: TransportName, show: (seen: Seen) => void, revision?: Revision) {
    this.transport = transport;
    this.#show = show;
    this.#speaksModern = this.#lastWasModern = revision === MODERN;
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
      this.#showHttp('head', exchange, event.at);
    } else if (event.kind === 'end' && exchange) {
      if (event.by === 'server') this.#showHttp('end', exchange, event.at);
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
    const sort = sortOf(value);
    const legal = message.jsonrpc === '2.0' && sort !== 'noise' && (message.params ?? params) === params;
    const answers = sort === 'result' || sort === 'error';
    const carried = !legal || ('id' in message && !isId(id)) ? 'malformed' : answers ? 'response' : sort;
    this.sentMalformed ||= carried === 'malformed';
    if (exchange && exchange.carried !== 'request') Object.assign(exchange, { carried, frame });
    if (carried === 'notification') {
      this.notified = frame;
      this.initialized ||= method === 'notifications/initialized';
    }
    if (answers || !isId(id)) return;

    const modern = metaOf(params, 'protocolVersion') !== undefined || (!this.#legacy && method !== 'initialize');
    if (method === 'initialize' && !modern) {
      this.clientCapabilities = objectOr(params.capabilities);
      this.known.requestIds.clear();
    }
    const capabilities = objectOr(modern ? metaOf(params, 'clientCapabilities') : this.clientCapabilities);
    const request: Asked = { id, method: legal ? String(method) : '', params, frame, modern, capabilities, provoked };
    this.#lastWasModern = modern;
    this.open.set(id, request);
    exchange?.requests.push(request);
    const token = dig(params, '_meta', 'progressToken');
    if (token !== undefined) this.tokens.set(token, { request });
  }

  #received(value: unknown, event: TranscriptEvent & { kind: 'received' }, exchange: Exchange | undefined): void {
    const sort = sortOf(value);
    const message = objectOr(value);
    const answers = sort === 'result' || sort === 'error';
    const body = objectOr(answers ? message[sort] : message.params);
    const request = answers ? this.#answeredBy(message.id, exchange) : this.#ownerOf(body, exchange);
    if (answers && request) this.#learnRevision(request, body, sort);
    const revision = this.#revisionOf(request) ?? (answers && request ? undefined : revisionOfStray(sort, body));
    // The specification leaves open what the body of an HTTP refusal holds.
    const isRefusal = (exchange?.status ?? 200) >= 300 && !(sort === 'error' && request);
    const isGarbageOut = request?.provoked && sort === 'result' && Array.isArray(body.content) && body.isError !== true;
    if (revision && !isRefusal && !isGarbageOut) {
      const method = String((answers ? request?.method : message.method) ?? '');
      const { frame, notUtf8, at } = event;
      const seen = { sort, frame, notUtf8, message, method, body, request, exchange, at, revision, conversation: this };
      this.#show(seen);
      this.known.learn(seen);
    }
    if (exchange) exchange.frames++;
    if (exchange && answers) exchange.responses++;
    if (answers && request) {
      this.#close(request, event.at);
      this.answered.set(request.id, true);
    }
  }

  #showHttp(sort: 'head' | 'end', exchange: Exchange, at: number | undefined): void {
    const [request] = exchange.requests;
    const revision = this.#revisionOf(request);
    if (!revision) return;
    const frame = `HTTP ${exchange.status}${Object.entries(exchange.headers)
      .map(([name, value]) => `\n${name}: ${value}`)
      .join('')}`;
    const method = request?.method ?? '';
    this.#show({ sort, frame, message: {}, method, body: {}, request, exchange, at, revision, conversation: this });
  }

  /** A response with the wrong id is still matched where it can be, so that the id is its only finding. */
  #answeredBy(id: unknown, exchange: Exchange | undefined): Asked | undefined {
    const { requests = [], responses = 0, status = 200 } = exchange ?? {};
    if (requests.length === 0)
      return this.open.get(id) ?? this.open.get(typeof id === 'string' ? Number(id) : String(id));
    if (responses >= requests.length) return undefined;
    const isItsOwn = requests.length === 1 && (status < 300 || requests[0]?.modern);
    return requests.find((request) => request.id === id) ?? (isItsOwn ? requests[0] : undefined);
  }

  #ownerOf(params: JsonObject, exchange: Exchange | undefined): Asked | undefined {
    if (exchange?.requests.length === 1) return exchange.requests[0];
    const subscription = metaOf(params, 'subscriptionId');
    return subscription === undefined ? this.tokens.get(params.progressToken)?.request : this.open.get(subscription);
  }

  #learnRevision(request: Asked, body: JsonObject, sort: Sort): void {
    if (sort !== 'result') return;
    if (request.modern) this.#speaksModern ||= 'resultType' in body || 'supportedVersions' in body;
    else if (request.method === 'initialize')
      this.#legacy = isRevisionOf('legacy', body.protocolVersion) ? body.protocolVersion : undefined;
  }

  /** How a server turns down an era that it does not speak is its own affair, so that has no revision. */
  #revisionOf(request: Asked | undefined): Revision | undefined {
    if (request?.modern ?? this.#lastWasModern) return this.#speaksModern ? MODERN : undefined;
    return this.#legacy;
  }

  #close(request: Asked, at: number | undefined): void {
    if (this.open.get(request.id) === request) this.open.delete(request.id);
    const token = dig(request.params, '_meta', 'progressToken');
    if (this.tokens.get(token)?.request === request) this.tokens.set(token, { endedAt: at });
  }
}
