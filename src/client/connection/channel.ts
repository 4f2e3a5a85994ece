// JSON-RPC over a transport: ids, replies, timeouts and cancellation. It is the same in every era.

import { setMaxListeners } from 'node:events';
import { usageError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
import { IdMap } from '../../common/id-map.ts';
import { dig, type JsonObject } from '../../common/json.ts';
import { isNumeric } from '../../common/large-integer.ts';
import { limits } from '../../common/limits.ts';
import { quote } from '../../common/text.ts';
import {
  type Frame,
  type Message,
  type Notification,
  notificationFrame,
  parseFrame,
  type Request,
  requestFrame,
} from '../../protocol/jsonrpc.ts';
import type { ParamsOf } from '../../protocol/methods.ts';
import { META, type RequestId } from '../../protocol/shapes/base.ts';
import type { Delivery, SendOptions, Transport, TransportName } from '../../transport/transport.ts';
import { badReply, excerpt, RemoteError, timedOut } from '../errors.ts';
import { IncomingRequests } from './incoming-requests.ts';
import type { AbortSignalLike } from './light-signal.ts';
import { sendRequest } from './send-request.ts';
import { type Peer, traceRequest } from './tracing.ts';

export type Progress = Omit<ParamsOf<'notifications/progress'>, 'progressToken' | '_meta'>;

/** `via` is the signal of our request on whose response stream it came. */
export type NotificationListener = (notification: Notification, via?: AbortSignalLike) => void;

export interface ChannelRequestOptions extends Pick<SendOptions, 'headers' | 'onHead' | 'onActivity'> {
  /** The idle timeout, which progress restarts. Without it, there is no limit. */
  timeoutMs: number | undefined;
  signal?: AbortSignalLike | undefined;
  /** Asks for progress, under the request's id as its token. */
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Makes the request a subscription, which has no timeout after its first event. */
  onEvent?: (notification: Notification) => void;
  /** Whether aborting sends `notifications/cancelled`. Over modern HTTP, closing the response is enough. */
  announcesCancel?: boolean;
  resumes?: boolean;
}

interface Pending {
  method: string;
  options: ChannelRequestOptions;
  idleTimer: NodeJS.Timeout | undefined;
  resolve(result: JsonObject): void;
  reject(error: unknown): void;
  /** Rejects, and tells the server to stop. */
  abort(reason: unknown): void;
}

/** A stream that stays open after its answer is closed after this long, to free its socket. */
const LINGER_MS = 200;
const LEAST_GRACE_MS = 1_000;
const MOST_GRACE_MS = 10_000;

/** As with an `EventTarget`, a listener's error becomes an uncaught exception, so it is not mistaken for a broken stream. */
function callListener(listener: NotificationListener, notification: Notification, via?: AbortSignalLike): void {
  try {
    listener(notification, via);
  } catch (error) {
    process.nextTick(() => {
      throw error;
    });
  }
}

export class Channel {
  readonly transport: Transport;
  readonly transportName: TransportName;
  /** Sent with every frame, such as a session's id. */
  headers: Record<string, string> = {};
  onNotification: NotificationListener = () => {};
  /** Takes the progress for a token that no request's `onProgress` stands for. */
  onOtherProgress: NotificationListener | undefined;
  readonly incoming: IncomingRequests = new IncomingRequests(this, () => {
    for (const { idleTimer } of this.#pending.values()) idleTimer?.refresh();
  });
  readonly peer: Peer = {};
  /** How long `initialize` or `server/discover` took. */
  openingMs = 0;
  readonly #warn: (message: string) => void;
  readonly #pending = new IdMap<Pending>();
  readonly #oneWay = new Set<Promise<unknown>>();
  readonly #lifetime = new AbortController();
  #nextId = 1;
  #firstNonJson: string | undefined;

  constructor(transport: Transport, warn: (message: string) => void) {
    this.transport = transport;
    this.transportName = transport.transport;
    this.#warn = warn;
    setMaxListeners(0, this.ended);
    transport.onFrame = (frame) => this.#receive(frame);
    transport.onLost = (error) => this.#fail(error);
  }

  /** Aborts, with the reason, when the channel is closed or its server is gone. */
  get ended(): AbortSignal {
    return this.#lifetime.signal;
  }

  /** How long to wait for something optional. It is longer for a slow server. */
  get graceMs(): number {
    return Math.min(Math.max(5 * this.openingMs, LEAST_GRACE_MS), MOST_GRACE_MS);
  }

  request(method: string, params: JsonObject, options: ChannelRequestOptions): Promise<JsonObject> {
    const id = this.#nextId++;
    return traceRequest(this, { id, method, params }, options, (traced) => this.#request(id, method, traced, options));
  }

  #request(id: number, method: string, params: JsonObject, options: ChannelRequestOptions): Promise<JsonObject> {
    const { timeoutMs, signal, onProgress, onHead, onActivity, resumes } = options;
    // On stdio there is no response to close, and an AbortController is the costliest part of a request.
    const response = this.transportName === 'stdio' ? undefined : new AbortController();
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      this.ended.throwIfAborted();
      const _meta = onProgress ? Object.assign({}, params._meta, { progressToken: id }) : params._meta;
      const frame = requestFrame(id, method, { ...params, _meta });

      const abort = (reason: unknown): void => {
        pending.reject(reason);
        response?.abort();
        if (options.announcesCancel) this.sendOneWay(notificationFrame('notifications/cancelled', { requestId: id }));
      };
      const onAbort = (): void => abort(signal?.reason);
      const onIdle = (ms: number): void => {
        // The server is not idle if it is waiting for our response.
        if (!this.incoming.isBusy) abort(timedOut(method, ms, false, this.#evidence()));
      };
      const settle =
        <T>(finish: (value: T) => void) =>
        (value: T): void => {
          clearTimeout(pending.idleTimer);
          signal?.removeEventListener('abort', onAbort);
          this.#pending.delete(id);
          finish(value);
          if (response) settlesWithin(LINGER_MS, delivered).then((isOver) => isOver || response.abort());
        };
      const idleTimer = timeoutMs === undefined ? undefined : setTimeout(onIdle, timeoutMs, timeoutMs);
      const pending: Pending = { method, options, idleTimer, resolve: settle(resolve), reject: settle(reject), abort };
      this.#pending.add(id, pending);
      signal?.addEventListener('abort', onAbort);
      const delivered: Promise<unknown> = sendRequest(this.transport, frame, {
        id,
        method,
        headers: { ...this.headers, ...options.headers },
        signal: response?.signal,
        resumes,
        onHead,
        onActivity,
        onFrame: (incoming) => this.#receive(incoming, id),
        isAnswered: () => !this.#pending.get(id),
      }).catch(pending.reject);
    });
  }

  /** Sends a notification or a response. Any 2xx will do, since servers differ. */
  sendOneWay(frame: Frame, signal?: AbortSignal): Promise<Delivery | undefined> {
    const sent = this.transport.send(frame, { headers: this.headers, signal });
    const done: Promise<unknown> = sent.catch(() => {}).then(() => this.#oneWay.delete(done));
    this.#oneWay.add(done);
    return sent;
  }

  /** Resolves when notifications under way, such as a cancellation, have been delivered. */
  flushed(): Promise<unknown> {
    return Promise.all(this.#oneWay);
  }

  close(): Promise<void> {
    this.#fail(usageError('client.closed', 'The client is closed.', 'Connect again.'));
    return this.transport.close();
  }

  /** `owner` is the request on whose own response the frame came. */
  #receive(frame: string, owner?: number): void {
    // A failed parse is slow enough for a flood of text to starve our timers.
    if (!frame.includes('{')) return void this.#onNonJson(frame);
    const messages = [parseFrame(frame)].flat();
    const faulty = messages.find((message) => message.kind === 'malformed');
    if (!faulty) {
      for (const message of messages) this.#handle(message, owner);
      return;
    }
    const waiting = /"(result|error)"\s*:/.test(frame) ? this.#find(faulty.id) : undefined;
    // Output with no newline of its own ends up in front of the next message.
    const start = faulty.fault.reason === 'parse' ? frame.search(/\{\s*"(jsonrpc|result|error|id|method)"/) : -1;
    if (waiting) waiting.reject(badReply(waiting.method, faulty.fault.message));
    else this.#onNonJson(start > 0 ? frame.slice(0, start) : frame);
    if (start > 0) this.#receive(frame.slice(start), owner);
  }

  /** Some servers turn a numeric id into a string. */
  #find(id: unknown): Pending | undefined {
    return typeof id === 'object' ? undefined : this.#pending.get(Number(id));
  }

  #handle(message: Message, owner: number | undefined): void {
    if (message.kind === 'request') this.#serve(message, owner);
    else if (message.kind === 'notification') this.#onNotification(message, owner);
    else if (message.kind === 'result') this.#find(message.id)?.resolve(message.result);
    else if (message.kind === 'error') {
      const pending = this.#find(message.id ?? owner);
      pending?.reject(new RemoteError(pending.method, message.error));
    }
  }

  #serve(request: Request, owner: number | undefined): void {
    if (this.incoming.hasRoom(this.#pending.size)) void this.incoming.serve(request, this.#find(owner)?.options.signal);
    else this.#warn(`The server is over the limit of ${limits.owedAnswers} open requests. Further ones are ignored.`);
  }

  #onNotification(notification: Notification, owner: number | undefined): void {
    const { _meta, progressToken, ...rest } = notification.params;
    if (notification.method === 'notifications/progress') {
      const pending = this.#find(progressToken);
      if (pending?.options.onProgress) this.#progress(pending, rest);
      else this.onOtherProgress?.(notification);
    } else if (notification.method === 'notifications/cancelled') {
      this.incoming.cancel(rest.requestId as RequestId);
      // This is also one of the ways in which a server ends a subscription.
      const pending = this.#find(rest.requestId);
      if (pending?.options.onEvent) pending.resolve({});
    } else {
      callListener(this.onNotification, notification, this.#find(owner)?.options.signal);
      const pending = this.#find(dig(_meta, META.subscriptionId) ?? owner);
      if (!pending?.options.onEvent) return;
      clearTimeout(pending.idleTimer);
      pending.idleTimer = undefined;
      callListener(pending.options.onEvent, notification);
    }
  }

  /** Progress that was not requested does not extend the timeout, since a handshake has no other deadline. */
  #progress(pending: Pending, params: JsonObject): void {
    pending.idleTimer?.refresh();
    try {
      if (isNumeric(params.progress)) pending.options.onProgress?.(params as Progress);
    } catch (error) {
      pending.abort(error);
    }
  }

  #onNonJson(text: string): void {
    if (this.#firstNonJson !== undefined || text.trim() === '') return;
    this.#firstNonJson = excerpt(text.trim(), 110);
    this.#warn(
      `The server sent something that is not an MCP message, which breaks many hosts: ${quote(this.#firstNonJson)}. Logs belong on stderr.`,
    );
  }

  #evidence(): Record<string, unknown> {
    return { ...this.transport.evidence?.(), stdout: this.#firstNonJson };
  }

  #fail(error: unknown): void {
    this.#lifetime.abort(error);
    for (const pending of this.#pending.values()) pending.reject(error);
    this.incoming.cancelAll(error);
  }
}
