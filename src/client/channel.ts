// JSON-RPC over a link: ids, replies, timeouts and cancellation. It knows nothing of eras.

import { usageError } from '../common/errors.ts';
import { settlesWithin } from '../common/eventually.ts';
import { isObject, type JsonObject } from '../common/json.ts';
import { quote } from '../common/text.ts';
import {
  errorFrame,
  type Frame,
  type Message,
  type Notification,
  notificationFrame,
  parseFrame,
  type Request,
  requestFrame,
  resultFrame,
} from '../protocol/jsonrpc.ts';
import type { ParamsOf } from '../protocol/methods.ts';
import { META, type RequestId } from '../protocol/shapes/base.ts';
import type { Delivery, Link, SendOptions } from '../transport/link.ts';
import { deliver } from './deliver.ts';
import { badReply, excerpt, HttpError, RemoteError, timedOut } from './errors.ts';
import type { Stoppable } from './light-signal.ts';
import { type Peer, traceAnswer, traceRequest } from './tracing.ts';
import { patiently } from './waiting.ts';

export type Progress = Omit<ParamsOf<'notifications/progress'>, 'progressToken' | '_meta'>;

export interface Sending extends Pick<SendOptions, 'headers' | 'onHead'> {
  /** How long the server may stay quiet. Progress starts it again. Without it, there is no limit. */
  timeoutMs: number | undefined;
  signal?: Stoppable | undefined;
  /** Asks for progress, under the request's id as its token. */
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Makes the request a subscription, which may stay quiet for good after its first event. */
  onEvent?: (notification: Notification) => void;
  /** Whether giving up is announced. Over modern HTTP, closing the response says it. */
  announcesCancel?: boolean;
  resumes?: boolean;
}

/**
 * Gives the reply to a server's request, or nothing to leave it open.
 * `signal` aborts when it is withdrawn. `via` is the signal of the request on whose own response it came.
 */
export type Responder = (request: Request, signal: AbortSignal, via?: Stoppable) => Promise<Frame | undefined>;

interface Pending {
  method: string;
  sending: Sending;
  quiet: NodeJS.Timeout | undefined;
  resolve(result: JsonObject): void;
  reject(error: unknown): void;
}

/** A stream that stays open after its answer would hold a socket for good. */
const LINGER_MS = 200;
const ANSWER_PATIENCE_MS = 10_000;

export const refuseRequest: Responder = async ({ id }) =>
  errorFrame(id, { code: -32601, message: 'This client does not serve that method.' });

export class Channel {
  readonly link: Link;
  /** Sent with every frame, such as a session's id. */
  headers: Record<string, string> = {};
  onNotification: (notification: Notification) => void = () => {};
  onRequest = refuseRequest;
  readonly peer: Peer = {};
  readonly #warn: (message: string) => void;
  readonly #pending = new Map<number, Pending>();
  readonly #serving = new Map<RequestId, AbortController>();
  readonly #oneWay = new Set<Promise<unknown>>();
  readonly #life = new AbortController();
  #nextId = 1;
  #firstNoise: string | undefined;

  constructor(link: Link, warn: (message: string) => void) {
    this.link = link;
    this.#warn = warn;
    link.onFrame = (frame) => this.#receive(frame);
    link.onLost = (error) => this.#lose(error);
  }

  /** Aborts, with the reason, when the channel is closed or its server is gone. */
  get ended(): AbortSignal {
    return this.#life.signal;
  }

  request(method: string, params: JsonObject, sending: Sending): Promise<JsonObject> {
    const id = this.#nextId++;
    return traceRequest(this, { id, method, params }, sending, (traced) => this.#request(id, method, traced, sending));
  }

  #request(id: number, method: string, params: JsonObject, sending: Sending): Promise<JsonObject> {
    const { timeoutMs, signal, onProgress, onHead, resumes } = sending;
    // On stdio there is no response to close, and a signal is the dearest part of a request.
    const response = this.link.transport === 'stdio' ? undefined : new AbortController();
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      this.ended.throwIfAborted();
      const _meta = onProgress ? Object.assign({}, params._meta, { progressToken: id }) : params._meta;
      const frame = requestFrame(id, method, { ...params, _meta });

      const giveUp = (reason: unknown): void => {
        pending.reject(reason);
        response?.abort();
        if (sending.announcesCancel) this.sendOneWay(notificationFrame('notifications/cancelled', { requestId: id }));
      };
      const onAbort = (): void => giveUp(signal?.reason);
      const onQuiet = (ms: number): void => {
        // A server that waits for our answer is not the one that is quiet.
        if (this.#serving.size === 0) giveUp(timedOut(method, ms, false, this.#evidence()));
      };
      const settle =
        <T>(finish: (value: T) => void) =>
        (value: T): void => {
          clearTimeout(pending.quiet);
          signal?.removeEventListener('abort', onAbort);
          this.#pending.delete(id);
          finish(value);
          if (response) settlesWithin(LINGER_MS, delivered).then((isOver) => isOver || response.abort());
        };
      const quiet = timeoutMs === undefined ? undefined : setTimeout(onQuiet, timeoutMs, timeoutMs);
      const pending: Pending = { method, sending, quiet, resolve: settle(resolve), reject: settle(reject) };
      this.#pending.set(id, pending);
      signal?.addEventListener('abort', onAbort);
      const delivered: Promise<unknown> = deliver(this.link, frame, {
        id,
        method,
        headers: { ...this.headers, ...sending.headers },
        signal: response?.signal,
        resumes,
        onHead,
        onFrame: (incoming) => this.#receive(incoming, id),
        isAnswered: () => !this.#pending.has(id),
      }).catch(pending.reject);
    });
  }

  /** Sends a notification or a response. Any 2xx will do, since servers differ. */
  sendOneWay(frame: Frame, signal?: AbortSignal): Promise<Delivery | undefined> {
    const sent = this.link.send(frame, { headers: this.headers, signal });
    const done: Promise<unknown> = sent.catch(() => {}).then(() => this.#oneWay.delete(done));
    this.#oneWay.add(done);
    return sent;
  }

  /** Resolves when notifications under way, such as a cancellation, have been delivered. */
  flushed(): Promise<unknown> {
    return Promise.all(this.#oneWay);
  }

  close(): Promise<void> {
    this.#lose(usageError('client.closed', 'The client is closed.', 'Connect again.'));
    return this.link.close();
  }

  /** `owner` is the request on whose own response the frame came. */
  #receive(frame: string, owner?: number): void {
    // A failed parse is slow enough for a flood of text to starve our timers.
    if (!frame.includes('{')) return void this.#noise(frame);
    const messages = [parseFrame(frame)].flat();
    const faulty = messages.find((message) => message.kind === 'malformed');
    if (!faulty) {
      for (const message of messages) this.#handle(message, owner);
      return;
    }
    const asker = /"(result|error)"\s*:/.test(frame) ? this.#find(faulty.id) : undefined;
    // Output with no newline of its own ends up in front of the next message.
    const start = faulty.fault.reason === 'parse' ? frame.search(/\{\s*"(jsonrpc|result|error|id|method)"/) : -1;
    if (asker) asker.reject(badReply(asker.method, faulty.fault.message));
    else this.#noise(start > 0 ? frame.slice(0, start) : frame);
    if (start > 0) this.#receive(frame.slice(start), owner);
  }

  /** Some servers turn a numeric id into a string. */
  #find(id: unknown): Pending | undefined {
    return typeof id === 'object' ? undefined : this.#pending.get(Number(id));
  }

  #handle(message: Message, owner: number | undefined): void {
    if (message.kind === 'request') this.#serve(message, owner);
    else if (message.kind === 'notification') this.#hear(message, owner);
    else if (message.kind === 'result') this.#find(message.id)?.resolve(message.result);
    else if (message.kind === 'error') {
      const pending = this.#find(message.id ?? owner);
      pending?.reject(new RemoteError(pending.method, message.error));
    }
  }

  #hear(notification: Notification, owner: number | undefined): void {
    const { _meta, progressToken, ...rest } = notification.params;
    if (notification.method === 'notifications/progress') {
      const pending = this.#find(progressToken);
      pending?.quiet?.refresh();
      if (typeof rest.progress === 'number') pending?.sending.onProgress?.(rest as Progress);
    } else if (notification.method === 'notifications/cancelled') {
      this.#serving.get(rest.requestId as RequestId)?.abort();
      // This is also one of the ways in which a server ends a subscription.
      const pending = this.#find(rest.requestId);
      if (pending?.sending.onEvent) pending.resolve({});
    } else {
      this.onNotification(notification);
      const pending = this.#find((isObject(_meta) ? _meta[META.subscriptionId] : undefined) ?? owner);
      if (!pending?.sending.onEvent) return;
      clearTimeout(pending.quiet);
      pending.quiet = undefined;
      pending.sending.onEvent(notification);
    }
  }

  async #serve(request: Request, owner: number | undefined): Promise<void> {
    if (request.method === 'ping') return void this.sendOneWay(resultFrame(request.id, '{}'));
    // A resumed stream can bring a request a second time.
    if (this.#serving.has(request.id)) return;
    const withdrawal = new AbortController();
    this.#serving.set(request.id, withdrawal);
    const reply = await traceAnswer(this, request, () =>
      this.onRequest(request, withdrawal.signal, this.#find(owner)?.sending.signal),
    );
    this.#serving.delete(request.id);
    for (const { quiet } of this.#pending.values()) quiet?.refresh();
    if (!reply || withdrawal.signal.aborted) return;
    // A lost answer would leave its call waiting, and one that arrives twice is ignored.
    await patiently(() => this.#answer(request.method, reply), ANSWER_PATIENCE_MS, this.ended).catch(() => {});
  }

  async #answer(method: string, reply: Frame): Promise<void> {
    const delivery = await this.sendOneWay(reply);
    if (delivery && delivery.status >= 300) throw new HttpError(`our reply to ${method}`, delivery);
  }

  #noise(text: string): void {
    if (this.#firstNoise !== undefined || text.trim() === '') return;
    this.#firstNoise = excerpt(text.trim(), 110);
    this.#warn(
      `The server sent something that is not an MCP message, which breaks many hosts: ${quote(this.#firstNoise)}. Logs belong on stderr.`,
    );
  }

  #evidence(): Record<string, unknown> {
    return { ...this.link.evidence?.(), stdout: this.#firstNoise };
  }

  #lose(error: unknown): void {
    this.#life.abort(error);
    for (const pending of this.#pending.values()) pending.reject(error);
    for (const withdrawal of this.#serving.values()) withdrawal.abort(error);
  }
}
