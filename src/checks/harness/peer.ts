// One connection to the server under test. It sends whatever it is told to, and pairs up whatever comes back.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Target } from '../../client/connect.ts';
import { ToolkitError } from '../../common/errors.ts';
import { type JsonObject, objectsIn, stringify } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { hasTrait, MODERN, type Revision } from '../../protocol/revisions.ts';
import { HttpSseTransport } from '../../transport/http-sse.ts';
import { StdioTransport } from '../../transport/stdio.ts';
import type { Transport, TransportName } from '../../transport/transport.ts';
import { readFrame } from '../frame.ts';
import { metaOf } from '../passive/conversation.ts';
import type { TranscriptEvent } from '../transcript.ts';
import { type Answerer, decline } from './answers.ts';
import { CLIENT_INFO, modernHeaders, modernMeta } from './envelope.ts';
import { HttpWire } from './http-wire.ts';
import { Reply } from './reply.ts';

export const FLOOD = 'server.floods';
/** Thousands of calls that each log a little are no flood. */
const MESSAGES_PER_ANSWER = 100;

/** Departures from a correct request. A header or `_meta` key that is `undefined` is left out. */
export interface RequestOverrides {
  id?: string | number;
  meta?: JsonObject;
  headers?: Record<string, string | undefined>;
  /** Its arguments are wrong on purpose. */
  provoked?: true;
}

export interface PeerPlan {
  target: Target;
  transport: TransportName;
  revision: Revision;
  capabilities: JsonObject;
  observe(event: TranscriptEvent): void;
  link?: Transport | undefined;
}

export class Peer {
  readonly capabilities: JsonObject;
  readonly link: Transport | undefined;
  session: string | undefined;
  lost: ToolkitError | undefined;
  /** Responses that belong to no open request. */
  strays = 0;
  lastStrayId: unknown;
  /** How a legacy server's own requests are answered. */
  answer: Answerer = decline;
  /** How often each notification or request has come from the server. */
  readonly heard = new Map<unknown, number>();
  readonly #revision: Revision;
  readonly #http: HttpWire | undefined;
  readonly #observe: PeerPlan['observe'];
  readonly #pending = new Map<string, Reply>();
  /** Takes an error that has no id. */
  #unnumbered: Reply | undefined;
  /** An answer of ours must not land in the middle of a line that is being written. */
  #writing: Promise<unknown> = Promise.resolve();
  #provoking = false;
  #lastId = 0;
  #unasked = 0;
  #greeted = false;
  #closed = false;

  constructor({ target, transport, revision, capabilities, observe: show, link }: PeerPlan) {
    this.#revision = revision;
    this.capabilities = capabilities;
    const observe = (event: TranscriptEvent): void => {
      if (!this.lost) show({ ...event, at: performance.now(), provoked: this.#provoking || undefined });
    };
    this.#observe = observe;
    if ('command' in target) this.link = link ?? new StdioTransport(target, observe);
    else if (transport === 'sse') this.link = new HttpSseTransport(target, observe);
    else this.#http = new HttpWire(target, observe, (frame, reply) => this.#receive(frame, reply));
    if (this.link) {
      this.link.onFrame = (frame) => this.#receive(frame);
      this.link.onLost = (error) => this.#lose(error);
    }
  }

  /** A correct request, not yet sent. */
  message(method: string, params: JsonObject = {}, { id = ++this.#lastId, meta }: RequestOverrides = {}): JsonObject {
    const _meta = this.#revision === MODERN ? { ...modernMeta(this.capabilities), ...meta } : meta;
    return { jsonrpc: '2.0', id, method, params: { ...params, _meta } };
  }

  request(method: string, params: JsonObject = {}, twist: RequestOverrides = {}): Reply {
    const message = this.message(method, params, twist);
    this.#provoking = twist.provoked ?? false;
    const reply = this.send(stringify(message), [message.id], { ...this.headersFor(method, params), ...twist.headers });
    this.#provoking = false;
    return reply;
  }

  /** Resolves once it is delivered, so that what follows cannot overtake it. */
  async notify(method: string, params: unknown, ms: number): Promise<Reply> {
    const reply = this.send(stringify({ jsonrpc: '2.0', method, params }), undefined, this.headersFor(method));
    if (this.link?.transport !== 'stdio') await reply.until(() => false, ms);
    return reply;
  }

  headersFor(method: string, params?: JsonObject): Record<string, string | undefined> {
    if (this.#revision === MODERN) return modernHeaders(method, params);
    const isDue = this.#greeted && hasTrait(this.#revision, 'versionHeader');
    return { 'mcp-session-id': this.session, 'mcp-protocol-version': isDue ? this.#revision : undefined };
  }

  /** `ids` are those that may be answered. `null` among them stands for an error with no id. */
  send(frame: string, ids: unknown[] | undefined, twisted: RequestOverrides['headers'] = {}): Reply {
    const given = { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...twisted };
    const headers = withoutUndefined(given);
    const reply = this.#expect(new Reply(frame, this.#http && headers), ids);
    if (this.lost) reply.end(this.lost);
    else if (this.#http) this.#http.send({ method: 'POST', headers, body: frame }, reply);
    else
      this.link?.send(frame).then(
        (refusal) => {
          if (refusal)
            Object.assign(reply, { status: refusal.status, headers: refusal.headers, body: refusal.body ?? '' });
          if (refusal || !ids) reply.end();
        },
        (error) => this.#lose(error),
      );
    return reply;
  }

  /** Writes requests to stdio in one piece, or in two: the second starts `at` a byte and waits for `between`. */
  async write(
    ids: string[],
    method: string,
    cut?: { at(bytes: Buffer): number; between(reply: Reply): Promise<unknown> },
  ) {
    const frames = ids.map((id) => JSON.stringify(this.message(method, {}, { id })));
    const reply = this.#expect(new Reply(frames.join('\n')), ids);
    for (const frame of frames) this.#observe({ kind: 'sent', frame });
    const [link, bytes] = [this.link as StdioTransport, Buffer.from(`${reply.sent}\n`)];
    const at = cut?.at(bytes);
    link.write(bytes.subarray(0, at));
    if (cut) this.#writing = cut.between(reply).then(() => link.write(bytes.subarray(at)));
    await this.#writing;
    return reply;
  }

  #expect(reply: Reply, ids: unknown[] | undefined): Reply {
    reply.id = ids?.[0];
    for (const id of ids ?? []) if (id !== null) this.#pending.set(String(id), reply);
    if (ids) this.#unnumbered = ids.includes(null) ? reply : undefined;
    return reply;
  }

  /** A GET or DELETE on the endpoint. */
  fetch(method: 'GET' | 'DELETE', twisted: RequestOverrides['headers'] = {}, into?: Reply): Reply {
    const headers = withoutUndefined({
      accept: 'text/event-stream',
      ...this.headersFor(''),
      'mcp-method': undefined,
      ...twisted,
    });
    const reply = into ?? new Reply(method, headers);
    this.#http?.send({ method, headers }, reply);
    return reply;
  }

  /** Waits for the response, and follows a legacy stream that the server closes in order to be polled. */
  async settle(reply: Reply, ms: number): Promise<Reply> {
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

  /** Discovery or the handshake, as the revision has it. */
  greet(ms: number): Promise<Reply> {
    return this.#revision === MODERN ? this.settle(this.request('server/discover'), ms) : this.initialize(ms);
  }

  /** The legacy handshake. It is finished only if the server agrees to our revision. */
  async initialize(ms: number, protocolVersion: string = this.#revision): Promise<Reply> {
    const params = { protocolVersion, capabilities: this.capabilities, clientInfo: CLIENT_INFO };
    const reply = await this.settle(this.request('initialize', params), ms);
    this.session = reply.headers['mcp-session-id']?.toString();
    this.#greeted = reply.result?.protocolVersion === this.#revision;
    if (this.#greeted) await this.notify('notifications/initialized', undefined, ms);
    return reply;
  }

  /** Gives up on a request, as its era and transport prescribe. */
  async cancel(reply: Reply, ms: number): Promise<void> {
    if (this.#revision !== MODERN || !this.#http)
      await this.notify('notifications/cancelled', { requestId: reply.id }, ms);
    else reply.abort();
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    if (this.session !== undefined && !this.lost) await this.fetch('DELETE').until(() => false, 1_000);
    await Promise.all([this.link?.close(), this.#http?.close()]);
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
          this.#pending.get(String(id)) ?? own ?? (id === undefined || id === null ? this.#unnumbered : undefined);
        isAwaited ||= this.#pending.delete(String(id));
        if (reply) reply.add(message);
        else this.#noteStray(id);
      } else if (typeof method === 'string') {
        if (this.heard.size < limits.walkedItems) this.heard.set(method, (this.heard.get(method) ?? 0) + 1);
        if (id !== undefined && !method.startsWith('notifications/')) void this.#respond(message);
        else (own ?? this.#pending.get(String(metaOf(params, 'subscriptionId'))))?.add(message);
      }
    }
    this.#unasked = Math.max(0, this.#unasked + (isAwaited ? -MESSAGES_PER_ANSWER : 1));
    if (this.#unasked > limits.floodMessages) {
      const message = `The server sent over ${limits.floodMessages} messages that answered nothing.`;
      this.#lose(new ToolkitError({ code: FLOOD, blame: 'peer', message, fix: '', details: { last: frame } }));
      void this.close();
    }
  }

  #noteStray(id: unknown): void {
    this.strays++;
    this.lastStrayId = id;
    for (const reply of this.#pending.values()) reply.changed();
  }

  /** Even a modern server's request, which is a finding, is answered, so that the call that made it can end. */
  async #respond({ id, method, params }: JsonObject): Promise<void> {
    const result = method === 'ping' ? {} : this.answer({ method, params });
    const outcome = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
    await this.#writing;
    if (!this.#closed) this.send(stringify({ jsonrpc: '2.0', id, ...outcome }), undefined, this.headersFor(''));
  }

  #lose(error: ToolkitError): void {
    this.lost ??= error;
    for (const reply of [...this.#pending.values(), this.#unnumbered]) reply?.end(this.lost);
  }
}

const withoutUndefined = (headers: Record<string, string | undefined>): Record<string, string> =>
  Object.fromEntries(Object.entries(headers).filter((header): header is [string, string] => header[1] !== undefined));
