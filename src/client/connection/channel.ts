// JSON-RPC over a link: ids, replies, timeouts and cancellation. It knows nothing of eras.

import { setMaxListeners } from 'node:events';
import { usageError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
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
import type { Delivery, SendOptions, Transport } from '../../transport/transport.ts';
import { badReply, excerpt, RemoteError, timedOut } from '../errors.ts';
import { deliver } from './deliver.ts';
import { Inbox } from './inbox.ts';
import type { Stoppable } from './light-signal.ts';
import { type Peer, traceRequest } from './tracing.ts';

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

interface Pending {
  method: string;
  sending: Sending;
  quiet: NodeJS.Timeout | undefined;
  resolve(result: JsonObject): void;
  reject(error: unknown): void;
  /** Rejects, and tells the server to stop. */
  giveUp(reason: unknown): void;
}

/** A stream that stays open after its answer would hold a socket for good. */
const LINGER_MS = 200;
const LEAST_GRACE_MS = 1_000;
const MOST_GRACE_MS = 10_000;

/** As with an `EventTarget`, what a listener throws is uncaught. It must not pass for a broken stream. */
function tell(listener: (notification: Notification) => void, notification: Notification): void {
  try {
    listener(notification);
  } catch (error) {
    process.nextTick(() => {
      throw error;
    });
  }
}

export class Channel {
  readonly link: Transport;
  /** Sent with every frame, such as a session's id. */
  headers: Record<string, string> = {};
  onNotification: (notification: Notification) => void = () => {};
  readonly inbox: Inbox = new Inbox(this, () => {
    for (const { quiet } of this.#pending.values()) quiet?.refresh();
  });
  readonly peer: Peer = {};
  /** How long the opening exchange took. */
  openingMs = 0;
  readonly #warn: (message: string) => void;
  readonly #pending = new Map<number, Pending>();
  readonly #oneWay = new Set<Promise<unknown>>();
  readonly #life = new AbortController();
  #nextId = 1;
  #firstNoise: string | undefined;

  constructor(link: Transport, warn: (message: string) => void) {
    this.link = link;
    this.#warn = warn;
    setMaxListeners(0, this.ended);
    link.onFrame = (frame) => this.#receive(frame);
    link.onLost = (error) => this.#lose(error);
  }

  /** Aborts, with the reason, when the channel is closed or its server is gone. */
  get ended(): AbortSignal {
    return this.#life.signal;
  }

  /** How long to wait for what a server may never send. A slow one gets longer. */
  get graceMs(): number {
    return Math.min(Math.max(5 * this.openingMs, LEAST_GRACE_MS), MOST_GRACE_MS);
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
        if (!this.inbox.isBusy) giveUp(timedOut(method, ms, false, this.#evidence()));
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
      const pending: Pending = { method, sending, quiet, resolve: settle(resolve), reject: settle(reject), giveUp };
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

  #serve(request: Request, owner: number | undefined): void {
    if (this.inbox.hasRoom(this.#pending.size)) void this.inbox.serve(request, this.#find(owner)?.sending.signal);
    else this.#warn(`The server is over the limit of ${limits.owedAnswers} open requests. Further ones are ignored.`);
  }

  #hear(notification: Notification, owner: number | undefined): void {
    const { _meta, progressToken, ...rest } = notification.params;
    if (notification.method === 'notifications/progress') this.#progress(this.#find(progressToken), rest);
    else if (notification.method === 'notifications/cancelled') {
      this.inbox.withdraw(rest.requestId as RequestId);
      // This is also one of the ways in which a server ends a subscription.
      const pending = this.#find(rest.requestId);
      if (pending?.sending.onEvent) pending.resolve({});
    } else {
      tell(this.onNotification, notification);
      const pending = this.#find(dig(_meta, META.subscriptionId) ?? owner);
      if (!pending?.sending.onEvent) return;
      clearTimeout(pending.quiet);
      pending.quiet = undefined;
      tell(pending.sending.onEvent, notification);
    }
  }

  /** Progress that nobody asked for puts off no timeout, since a handshake has no other deadline. */
  #progress(pending: Pending | undefined, params: JsonObject): void {
    if (!pending?.sending.onProgress) return;
    pending.quiet?.refresh();
    try {
      if (isNumeric(params.progress)) pending.sending.onProgress(params as Progress);
    } catch (error) {
      pending.giveUp(error);
    }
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
    this.inbox.withdrawAll(error);
  }
}
