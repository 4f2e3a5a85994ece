// JSON-RPC over a link: ids, replies, deadlines and cancellation. It knows nothing of eras.
import { setTimeout as sleep } from 'node:timers/promises';
import { type ToolkitError, usageError } from '../common/errors.ts';
import { settlesWithin } from '../common/eventually.ts';
import type { JsonObject } from '../common/json.ts';
import { clip, quote } from '../common/text.ts';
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
import type { RequestId } from '../protocol/shapes/base.ts';
import type { Delivery, Link, SendOptions } from '../transport/link.ts';
import { badReply, excerpt, HttpError, isGateStatus, RemoteError, streamBroke, timedOut } from './errors.ts';

export type Progress = Omit<ParamsOf<'notifications/progress'>, 'progressToken' | '_meta'>;

export interface Sending extends Pick<SendOptions, 'headers' | 'onHead'> {
  /** How long the server may stay quiet. Progress starts it again. */
  timeoutMs: number;
  /** How long the request may take in all. */
  maxTimeMs?: number;
  signal?: AbortSignal | undefined;
  /** Asks for progress, under the request's id as its token. */
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Whether giving up is announced. Over modern HTTP, closing the response says it. */
  announcesCancel?: boolean;
  /** Whether a cut stream can be taken up again with `Last-Event-ID`. */
  resumes?: boolean;
}

interface Pending {
  method: string;
  progress(progress: Progress): void;
  resolve(result: JsonObject): void;
  reject(error: unknown): void;
}

const DEFAULT_RETRY_MS = 1_000;
const LINGER_MS = 200;
const MOST_FRUITLESS_RESUMES = 3;

export class Channel {
  readonly link: Link;
  /** Sent with every frame, such as a session's id. */
  headers: Record<string, string> = {};
  onNotification: (notification: Notification) => void = () => {};
  readonly #warn: (message: string) => void;
  readonly #pending = new Map<RequestId, Pending>();
  readonly #oneWay = new Set<Promise<unknown>>();
  #nextId = 1;
  #lost: ToolkitError | undefined;
  #firstNoise: string | undefined;

  constructor(link: Link, warn: (message: string) => void) {
    this.link = link;
    this.#warn = warn;
    link.onFrame = (frame) => this.#receive(frame);
    link.onLost = (error) => this.#lose(error);
  }

  get isLost(): boolean {
    return this.#lost !== undefined;
  }

  request(method: string, params: JsonObject, sending: Sending): Promise<JsonObject> {
    const { timeoutMs, maxTimeMs, signal, onProgress } = sending;
    const id = this.#nextId++;
    const response = new AbortController();
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.#lost) throw this.#lost;
      const frame = requestFrame(
        id,
        method,
        onProgress ? { ...params, _meta: { ...(params._meta as JsonObject), progressToken: id } } : params,
      );

      const giveUp = (reason: unknown): void => {
        pending.reject(reason);
        response.abort();
        if (sending.announcesCancel) this.sendOneWay(notificationFrame('notifications/cancelled', { requestId: id }));
      };
      const expireAfter = (ms: number, isTotal: boolean) =>
        setTimeout(() => giveUp(timedOut(method, ms, isTotal, this.#evidence())), ms);
      const quiet = expireAfter(timeoutMs, false);
      const total = maxTimeMs === undefined ? undefined : expireAfter(maxTimeMs, true);
      let delivered: Promise<unknown>;
      const onAbort = (): void => giveUp(signal?.reason);
      const settle =
        <T>(finish: (value: T) => void) =>
        (value: T): void => {
          clearTimeout(quiet);
          clearTimeout(total);
          signal?.removeEventListener('abort', onAbort);
          this.#pending.delete(id);
          finish(value);
          // A stream that stays open after its answer would hold a socket for good.
          settlesWithin(LINGER_MS, delivered).then((ended) => ended || response.abort());
        };
      const pending: Pending = {
        method,
        resolve: settle(resolve),
        reject: settle(reject),
        progress(progress) {
          quiet.refresh();
          onProgress?.(progress);
        },
      };
      this.#pending.set(id, pending);
      signal?.addEventListener('abort', onAbort);
      delivered = this.#deliver(id, method, frame, sending, response.signal).catch(pending.reject);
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

  /** Sends a request and, where it has a response of its own, follows that until it is answered. */
  async #deliver(
    id: RequestId,
    method: string,
    frame: string,
    { headers, onHead, resumes }: Sending,
    signal: AbortSignal,
  ): Promise<void> {
    const onFrame = (incoming: string): void => this.#receive(incoming, id);
    let delivery = await this.link.send(frame, { headers: { ...this.headers, ...headers }, signal, onHead, onFrame });
    let lastEventId: string | undefined;
    let retryMs = DEFAULT_RETRY_MS;
    let fruitless = 0;
    while (delivery && this.#pending.has(id)) {
      if (delivery.body !== undefined) return this.#readBody(id, method, delivery);
      fruitless = delivery.lastEventId === undefined || delivery.lastEventId === lastEventId ? fruitless + 1 : 0;
      lastEventId = delivery.lastEventId ?? lastEventId;
      retryMs = delivery.retryMs ?? retryMs;
      if (!resumes || !lastEventId || fruitless > MOST_FRUITLESS_RESUMES) throw streamBroke(method);
      await sleep(retryMs, undefined, { signal });
      const resumed = this.link.fetch?.('GET', {
        headers: { ...this.headers, 'last-event-id': lastEventId },
        signal,
        onFrame,
      });
      delivery = await resumed?.catch(() => undefined);
      // The request itself was taken, so whatever went wrong now, it may have run.
      if (delivery?.status !== 200) throw streamBroke(method);
    }
  }

  /** A JSON-RPC error counts whatever its status, unless the status is a gatekeeper's and the error is not for us. */
  #readBody(id: RequestId, method: string, delivery: Delivery): void {
    const { status, body = '' } = delivery;
    const messages = [parseFrame(body)].flat();
    const refusal = messages.find((message) => message.kind === 'error');
    if (refusal && (!isGateStatus(status) || (status === 500 && refusal.id === id)))
      throw new RemoteError(method, refusal.error, status);
    if (status < 300 && /^\s*[[{]/.test(body)) this.#receive(body, id);
    if (this.#pending.has(id)) throw new HttpError(method, delivery, refusal?.error);
  }

  /** `owner` is the request on whose own response the frame came. */
  #receive(frame: string, owner?: RequestId): void {
    const messages = [parseFrame(frame)].flat();
    const faulty = messages.find((message) => message.kind === 'malformed');
    if (!faulty) {
      for (const message of messages) this.#handle(message, owner);
      return;
    }
    const asker = /"(result|error)"\s*:/.test(frame) ? this.#pending.get(Number(faulty.id)) : undefined;
    // Output with no newline of its own ends up in front of the next message.
    const start = faulty.fault.reason === 'parse' ? frame.search(/\{\s*"(jsonrpc|result|error|id|method)"/) : -1;
    if (asker) asker.reject(badReply(asker.method, faulty.fault.message));
    else this.#noise(start > 0 ? frame.slice(0, start) : frame);
    if (start > 0) this.#receive(frame.slice(start), owner);
  }

  #handle(message: Message, owner: RequestId | undefined): void {
    if (message.kind === 'request') this.#answer(message);
    else if (message.kind === 'notification') {
      const { progressToken, _meta, ...progress } = message.params;
      if (message.method !== 'notifications/progress') this.onNotification(message);
      else if (typeof progress.progress === 'number')
        this.#pending.get(progressToken as RequestId)?.progress(progress as Progress);
    } else if (message.kind !== 'malformed') {
      // Some servers turn a numeric id into a string.
      const pending = this.#pending.get(Number(message.id ?? (message.kind === 'error' ? owner : undefined)));
      if (message.kind === 'result') pending?.resolve(message.result);
      else pending?.reject(new RemoteError(pending.method, message.error));
    }
  }

  #answer({ id, method }: Request): void {
    this.sendOneWay(
      method === 'ping'
        ? resultFrame(id, '{}')
        : errorFrame(id, { code: -32601, message: `This client does not serve ${clip(method)}.` }),
    );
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

  #lose(error: ToolkitError): void {
    this.#lost ??= error;
    for (const pending of this.#pending.values()) pending.reject(error);
  }
}
