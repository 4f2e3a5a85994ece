// A raw connection to the server under test. It sends any frame, valid or not, and matches responses to requests.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Target } from '../../client/connect.ts';
import { asToolkitError, ToolkitError } from '../../common/errors.ts';
import { type JsonObject, objectsIn, stringify } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { hasTrait, MODERN, type Revision } from '../../protocol/revisions.ts';
import { HttpSseTransport } from '../../transport/http-sse.ts';
import { StdioTransport } from '../../transport/stdio.ts';
import type { Transport, TransportName } from '../../transport/transport.ts';
import { readFrame } from '../frame.ts';
import { metaOf } from '../passive/conversation.ts';
import type { TranscriptEvent } from '../transcript.ts';
import { CLIENT_INFO, modernHeaders, modernMeta } from './envelope.ts';
import { HttpWire } from './http-wire.ts';
import { decline, type InputResponder } from './input-responses.ts';
import { Reply } from './reply.ts';
import type { RunningProcess } from './running-process.ts';

export const FLOOD = 'server.floods';
/**
 * Each response earns this many other messages, so thousands of calls that each log a little do not count as a flood.
 */
const MESSAGES_PER_ANSWER = 100;
const INPUT_CAPABILITIES = ['roots', 'sampling', 'elicitation'];

/** Changes to a valid request. A header or `_meta` key set to `undefined` is omitted. */
export interface RequestOverrides {
  id?: string | number;
  meta?: JsonObject;
  headers?: Record<string, string | undefined>;
  /** The request is invalid on purpose. */
  provoked?: true;
}

export interface ConnectionOptions {
  target: Target;
  transportName: TransportName;
  revision: Revision;
  capabilities: JsonObject;
  observe(event: TranscriptEvent): void;
  transport?: Transport | undefined;
  process?: RunningProcess | undefined;
  /** Closes the connection. Nothing more is sent on it. */
  signal?: AbortSignal | undefined;
}

export class RawConnection {
  readonly capabilities: JsonObject;
  readonly transport: Transport | undefined;
  session: string | undefined;
  lost: ToolkitError | undefined;
  /** It has started to send frames that no correct client would. */
  isScratch = false;
  hasCalledTools = false;
  /** The number of responses that matched no pending request. */
  unmatchedResponses = 0;
  lastUnmatchedId: unknown;
  /** Responds to a legacy server's input requests. */
  answer: InputResponder = decline;
  /** How many notifications and requests the server has sent, by method. */
  readonly receivedCounts = new Map<unknown, number>();
  readonly #revision: Revision;
  readonly #http: HttpWire | undefined;
  readonly #observe: ConnectionOptions['observe'];
  readonly #pending = new Map<string, Reply>();
  /** The reply that receives an error response without an id. */
  #awaitingNullId: Reply | undefined;
  /** A split write in progress. Our responses wait for it, so that they do not land in the middle of its line. */
  #writing: Promise<unknown> = Promise.resolve();
  #getStream: Reply | undefined;
  #sendingInvalid = false;
  #lastId = 0;
  #unsolicited = 0;
  #initialized = false;
  #closed = false;
  readonly #signal: AbortSignal | undefined;

  constructor({
    target,
    transportName,
    revision,
    capabilities,
    observe: show,
    transport,
    process,
    signal,
  }: ConnectionOptions) {
    this.#signal = signal;
    signal?.addEventListener('abort', this.#abort);
    this.#revision = revision;
    this.capabilities = capabilities;
    const observe = (event: TranscriptEvent): void => {
      if (!this.lost) show({ ...event, at: performance.now(), provoked: this.#sendingInvalid || undefined });
    };
    this.#observe = observe;
    if ('command' in target)
      this.transport = transport ?? process?.handOver(observe) ?? new StdioTransport(target, observe);
    else if (transportName === 'sse') this.transport = new HttpSseTransport(target, observe);
    else this.#http = new HttpWire(target, observe, (frame, reply) => this.#receive(frame, reply));
    if (this.transport) {
      this.transport.onFrame = (frame) => this.#receive(frame);
      this.transport.onLost = (error) => this.#lose(error);
    }
  }

  get isClosed(): boolean {
    return this.#closed;
  }

  /** Builds a valid request without sending it. */
  message(method: string, params: JsonObject = {}, { id = ++this.#lastId, meta }: RequestOverrides = {}): JsonObject {
    const _meta = this.#revision === MODERN ? { ...modernMeta(this.capabilities), ...meta } : meta;
    return { jsonrpc: '2.0', id, method, params: { ...params, _meta } };
  }

  request(method: string, params: JsonObject = {}, overrides: RequestOverrides = {}): Reply {
    const message = this.message(method, params, overrides);
    this.#sendingInvalid = overrides.provoked ?? false;
    const reply = this.send(stringify(message), [message.id], {
      ...this.headersFor(method, params),
      ...overrides.headers,
    });
    this.#sendingInvalid = false;
    return reply;
  }

  /** Resolves on delivery, so that later messages cannot overtake this one. */
  async notify(method: string, params: unknown, ms: number): Promise<Reply> {
    const reply = this.send(stringify({ jsonrpc: '2.0', method, params }), undefined, this.headersFor(method));
    if (this.transport?.transport !== 'stdio') await reply.until(() => false, ms);
    return reply;
  }

  headersFor(method: string, params?: JsonObject): Record<string, string | undefined> {
    if (this.#revision === MODERN) return modernHeaders(method, params);
    const isDue = this.#initialized && hasTrait(this.#revision, 'versionHeader');
    return { 'mcp-session-id': this.session, 'mcp-protocol-version': isDue ? this.#revision : undefined };
  }

  /** `ids` are the response ids to expect. `null` stands for an error without an id. */
  send(frame: string, ids: unknown[] | undefined, headerOverrides: RequestOverrides['headers'] = {}): Reply {
    const headers = withoutUndefined({
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      ...headerOverrides,
    });
    const reply = this.#expect(new Reply(frame, this.#http && headers), ids);
    if (this.lost) reply.end(this.lost);
    else if (this.#http) this.#http.send({ method: 'POST', headers, body: frame }, reply);
    else
      this.transport?.send(frame).then(
        (refusal) => {
          if (refusal)
            Object.assign(reply, { status: refusal.status, headers: refusal.headers, body: refusal.body ?? '' });
          if (refusal || !ids) reply.end();
        },
        (error) => this.#lose(error),
      );
    return reply;
  }

  /**
   * Writes requests to stdio in one write, or in two: the second starts at the byte offset `at`, after `between`
   * resolves.
   */
  async write(
    ids: string[],
    method: string,
    cut?: { at(bytes: Buffer): number; between(reply: Reply): Promise<unknown> },
  ) {
    const frames = ids.map((id) => JSON.stringify(this.message(method, {}, { id })));
    const reply = this.#expect(new Reply(frames.join('\n')), ids);
    for (const frame of frames) this.#observe({ kind: 'sent', frame });
    const [transport, bytes] = [this.transport as StdioTransport, Buffer.from(`${reply.sent}\n`)];
    const at = cut?.at(bytes);
    transport.write(bytes.subarray(0, at));
    if (cut) this.#writing = cut.between(reply).then(() => transport.write(bytes.subarray(at)));
    await this.#writing;
    return reply;
  }

  #expect(reply: Reply, ids: unknown[] | undefined): Reply {
    reply.id = ids?.[0];
    for (const id of ids ?? []) if (id !== null) this.#pending.set(String(id), reply);
    if (ids) this.#awaitingNullId = ids.includes(null) ? reply : undefined;
    return reply;
  }

  /** A GET or DELETE on the endpoint. */
  fetch(method: 'GET' | 'DELETE', headerOverrides: RequestOverrides['headers'] = {}, into?: Reply): Reply {
    const headers = withoutUndefined({
      accept: 'text/event-stream',
      ...this.headersFor(''),
      'mcp-method': undefined,
      ...headerOverrides,
    });
    const reply = into ?? new Reply(method, headers);
    if (this.#signal?.aborted && method === 'GET') reply.end(this.lost);
    else this.#http?.send({ method, headers }, reply);
    return reply;
  }

  /** Sends a request, waits for its response, and resumes a legacy stream that the server closed for polling. */
  async ask(method: string, ms: number, params?: JsonObject, overrides?: RequestOverrides): Promise<Reply> {
    const reply = this.request(method, params, overrides);
    const deadline = performance.now() + ms;
    const left = (): number => deadline - performance.now();
    while (!(await reply.until(() => reply.isAnswered, left())) && reply.ended && this.#revision !== MODERN) {
      const lastId = reply.events.findLast(({ id }) => id)?.id;
      if (lastId === undefined || this.lost || left() <= 0) break;
      reply.resumed = true;
      await sleep(Math.min(reply.retryMs ?? 100, left()));
      this.fetch('GET', { 'last-event-id': lastId }, reply);
    }
    return reply;
  }

  /** Sends `server/discover` or `initialize`, depending on the revision. */
  sendOpeningRequest(ms: number): Promise<Reply> {
    return this.#revision === MODERN ? this.ask('server/discover', ms) : this.initialize(ms);
  }

  /** The legacy handshake. `notifications/initialized` is sent only if the server agrees to our revision. */
  async initialize(ms: number, protocolVersion: string = this.#revision): Promise<Reply> {
    const params = { protocolVersion, capabilities: this.capabilities, clientInfo: CLIENT_INFO };
    const reply = await this.ask('initialize', ms, params);
    this.session = reply.headers['mcp-session-id']?.toString();
    this.#initialized = reply.result?.protocolVersion === this.#revision;
    if (!this.#initialized) return reply;
    await this.notify('notifications/initialized', undefined, ms);
    // A server may use the GET stream to request what we declared, and answer nothing until we respond.
    if (this.#http && INPUT_CAPABILITIES.some((name) => name in this.capabilities)) this.getStream();
    return reply;
  }

  /** The GET stream of a legacy HTTP session, opened at first use. A session may have only one. */
  getStream(): Reply {
    this.#getStream ??= this.fetch('GET');
    return this.#getStream;
  }

  /** Cancels a request in the way that its era and transport require. */
  async cancel(reply: Reply, ms: number): Promise<void> {
    if (this.#revision !== MODERN || !this.#http)
      await this.notify('notifications/cancelled', { requestId: reply.id }, ms);
    else reply.abort();
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#signal?.removeEventListener('abort', this.#abort);
    if (this.session !== undefined && !this.lost) await this.fetch('DELETE').until(() => false, 1_000);
    await Promise.all([this.transport?.close(), this.#http?.close()]);
    for (const reply of this.#pending.values()) reply.end();
  }

  #receive(frame: string, own?: Reply): void {
    if (this.lost) return;
    const messages = objectsIn([readFrame(frame.replace(/^\ufeff/, ''))].flat());
    let isAwaited = false;
    for (const message of messages) {
      const { id, method, params } = message;
      if (
        method === undefined &&
        ('result' in message || 'error' in message) &&
        ('id' in message || 'jsonrpc' in message)
      ) {
        const reply =
          this.#pending.get(String(id)) ?? own ?? (id === undefined || id === null ? this.#awaitingNullId : undefined);
        isAwaited ||= this.#pending.delete(String(id));
        if (reply) reply.add(message);
        else this.#noteUnmatched(id);
      } else if (typeof method === 'string') {
        if (this.receivedCounts.size < limits.walkedItems)
          this.receivedCounts.set(method, (this.receivedCounts.get(method) ?? 0) + 1);
        if (id !== undefined && !method.startsWith('notifications/')) void this.#respond(message);
        else (own ?? this.#pending.get(String(metaOf(params, 'subscriptionId'))))?.add(message);
      }
    }
    this.#unsolicited = Math.max(0, this.#unsolicited + (isAwaited ? -MESSAGES_PER_ANSWER : 1));
    if (this.#unsolicited > limits.floodMessages) {
      const message = `The server sent more than ${limits.floodMessages} messages that were not responses to a request.`;
      this.#lose(new ToolkitError({ code: FLOOD, blame: 'peer', message, fix: '', details: { last: frame } }));
      void this.close();
    }
  }

  #noteUnmatched(id: unknown): void {
    this.unmatchedResponses++;
    this.lastUnmatchedId = id;
    for (const reply of this.#pending.values()) reply.changed();
  }

  /** A modern server must not send requests, but they are answered anyway so that the call can finish. */
  async #respond({ id, method, params }: JsonObject): Promise<void> {
    const result = method === 'ping' ? {} : this.answer({ method, params });
    const outcome = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
    await this.#writing;
    if (!this.#closed) this.send(stringify({ jsonrpc: '2.0', id, ...outcome }), undefined, this.headersFor(''));
  }

  readonly #abort = (): void => {
    void this.close();
    this.#lose(asToolkitError(this.#signal?.reason));
  };

  #lose(error: ToolkitError): void {
    this.lost ??= error;
    for (const reply of [...this.#pending.values(), this.#awaitingNullId]) reply?.end(this.lost);
  }
}

export const withoutUndefined = (headers: Record<string, string | undefined>): Record<string, string> =>
  Object.fromEntries(Object.entries(headers).filter((header): header is [string, string] => header[1] !== undefined));
