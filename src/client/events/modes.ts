// The loop of each delivery mode. Each fills an inbox until that is aborted.
import { LONGEST_MS } from '../../common/duration.ts';
import { ToolkitError } from '../../common/errors.ts';
import { type JsonObject, objectOr } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { textOf } from '../../common/text.ts';
import { type DeliveryMode, EVENTS, occurrence } from '../../protocol/events.ts';
import type { Notification } from '../../protocol/jsonrpc.ts';
import type { Shape } from '../../protocol/shape.ts';
import { META, type RpcError } from '../../protocol/shapes/base.ts';
import { abortWith, Backoff, pause } from '../connection/waiting.ts';
import { badReply, excerpt, isTransient, RemoteError, streamEnded } from '../errors.ts';
import { checked } from '../features/results.ts';
import type { EventNotice, Inbox } from './subscription.ts';
import type { WebhookReceiver } from './webhook-receiver.ts';

export interface FollowOptions {
  arguments?: JsonObject | undefined;
  /** By default `webhook` if there is a `receiver`, and otherwise `push` or else `poll`, as the type offers. */
  delivery?: DeliveryMode | undefined;
  /** Resumes from an earlier subscription's `cursor`. By default it starts from now. */
  cursor?: string | null | undefined;
  /** With a `cursor`: replays no event older than this. */
  maxAgeMs?: number | undefined;
  /** For `poll`: the shortest wait between polls, whatever the server suggests. The default is a second. */
  minPollMs?: number | undefined;
  /** For `push`: the heartbeat interval to suggest. */
  heartbeatMs?: number | undefined;
  /** For `webhook`: where the server posts. */
  receiver?: WebhookReceiver | undefined;
  /** For `webhook`: the lifetime to suggest for each refresh. */
  ttlMs?: number | undefined;
  /** How long to keep trying an unreachable server. The default is the client's timeout. */
  maxOutageMs?: number | undefined;
  /** Called in order with the events, while you take those. */
  onNotice?: ((notice: EventNotice) => void) | undefined;
  /** Closes the subscription. */
  signal?: AbortSignal | undefined;
}

export type Send = (
  method: string,
  params: JsonObject,
  signal?: AbortSignal,
  onEvent?: (notification: Notification) => void,
) => Promise<JsonObject>;

const MIN_POLL_MS = 1_000;
const HEARTBEAT_MS = 30_000;
const MISSED_HEARTBEATS = 3;
const MIN_REFRESH_MS = 1_000;
/** A subscription with no expiry is still refreshed, which moves its cursor on. */
const MAX_REFRESH_MS = 60 * 60_000;
const INTERNAL_ERROR = -32603;
const GAP = { notice: 'gap' } as const;
const { methods } = EVENTS;

const terminated = (rpc: RpcError): ToolkitError =>
  new ToolkitError({
    code: 'events.terminated',
    blame: 'peer',
    message: `The server ended the subscription: ${excerpt(rpc.message, 2_000)} (${rpc.code})`,
    fix: 'List the event types again, and check that you may still use this one.',
    details: { rpc },
  });

/** An internal error of a subscription that has worked is most often an outage behind the server. */
const isInternal = (error: unknown): error is RemoteError =>
  error instanceof RemoteError && error.rpc.code === INTERNAL_ERROR;

export class Follower {
  readonly #send: Send;
  readonly #inbox: Inbox;
  readonly #options: FollowOptions & { maxOutageMs: number };
  readonly #subscription: JsonObject;
  readonly #backoff = new Backoff();
  #lostAt: number | undefined;
  #hasFailed = false;

  constructor(send: Send, inbox: Inbox, name: string, options: FollowOptions & { maxOutageMs: number }) {
    this.#send = send;
    this.#inbox = inbox;
    this.#options = options;
    this.#subscription = { name, arguments: options.arguments ?? {} };
  }

  poll(): Promise<void> {
    const inbox = this.#inbox;
    const { minPollMs = MIN_POLL_MS } = this.#options;
    return this.#repeat(async () => {
      const from = inbox.cursor;
      const { events, cursor = null, ...rest } = await this.#request('events/poll', methods['events/poll'].result);
      this.#reached(rest.truncated, events.length === 0 ? cursor : undefined);
      // Only the whole batch has a cursor, so one that is kept halfway repeats events and skips none.
      for (const event of events) inbox.add({ event });
      inbox.add({ cursor });
      if (!rest.hasMore || cursor === from)
        await pause(Math.min(Math.max(Number(rest.nextPollMs ?? 0), minPollMs), LONGEST_MS), inbox.signal);
    });
  }

  push(): Promise<void> {
    return this.#repeat(() => this.#stream());
  }

  async webhook(): Promise<void> {
    const inbox = this.#inbox;
    const { receiver, ttlMs } = this.#options;
    const { url, secret, close } = (receiver as WebhookReceiver).open((body) => {
      if (inbox.isFull) return false;
      if (!('type' in body)) inbox.add({ event: body, cursor: body.cursor });
      else if (body.type === 'gap') inbox.add({ notice: GAP, cursor: body.cursor });
      else inbox.lifetime.abort(terminated(body.error));
      return true;
    });
    const extra = { delivery: { mode: 'webhook', url, secret }, ttlMs };
    try {
      await this.#repeat(async () => {
        const granted = await this.#request('events/subscribe', methods['events/subscribe'].result, extra);
        this.#reached(granted.truncated, granted.cursor ?? null);
        const { lastError } = granted.deliveryStatus ?? {};
        if (lastError) inbox.add({ notice: { notice: 'error', message: `A delivery failed: ${lastError}.` } });
        const leftMs = granted.refreshBefore ? Date.parse(granted.refreshBefore) - Date.now() : Infinity;
        if (Number.isNaN(leftMs)) throw badReply('events/subscribe', 'result/refreshBefore is not a time', granted);
        await pause(Math.min(Math.max(leftMs / 2, MIN_REFRESH_MS), MAX_REFRESH_MS), inbox.signal);
      });
    } finally {
      // If this fails, the subscription expires by itself.
      if (inbox.start !== undefined)
        await this.#send('events/unsubscribe', { ...this.#subscription, delivery: { url } }).catch(() => {});
      close();
    }
  }

  get #params(): JsonObject {
    return { ...this.#subscription, cursor: this.#inbox.cursor, maxAgeMs: this.#options.maxAgeMs };
  }

  async #request<T>(method: string, shape: Shape<T>, extra?: JsonObject): Promise<T> {
    return checked(method, shape, await this.#send(method, { ...this.#params, ...extra }, this.#inbox.signal));
  }

  /** The server has accepted the subscription, for the first time or again. */
  #reached(isTruncated: boolean | undefined, cursor: string | null | undefined): void {
    const inbox = this.#inbox;
    const hadFailed = this.#hasFailed;
    this.#hasFailed = false;
    this.#answered();
    // A type with no replay has nothing to truncate, and loses what happened during an outage.
    if (inbox.cursor === null ? hadFailed : isTruncated) inbox.add({ notice: GAP });
    inbox.add({ cursor });
    inbox.establish();
  }

  #answered(): void {
    if (this.#lostAt !== undefined) this.#inbox.add({ notice: { notice: 'resumed' } });
    this.#lostAt = undefined;
  }

  async #repeat(step: () => Promise<void>): Promise<never> {
    const inbox = this.#inbox;
    for (;;) {
      await inbox.room();
      await step().catch((error) => {
        inbox.signal.throwIfAborted();
        if (inbox.start === undefined || !(isInternal(error) || isTransient(error))) throw error;
        this.#hasFailed = true;
        // The same as an error on a stream: the server can be reached, and expects to recover.
        if (isInternal(error)) {
          this.#answered();
          inbox.add({ notice: { notice: 'error', message: error.rpc.message } });
          return this.#backoff.wait(inbox.signal);
        }
        if (this.#lostAt === undefined) inbox.add({ notice: { notice: 'lost' } });
        this.#lostAt ??= performance.now();
        if (performance.now() - this.#lostAt > this.#options.maxOutageMs) throw error;
        return this.#backoff.wait(inbox.signal);
      });
    }
  }

  /** One `events/stream` request. A stream cannot be paused, so a full inbox closes it, and a new one resumes. */
  async #stream(): Promise<void> {
    const method = 'events/stream';
    const inbox = this.#inbox;
    const stream = new AbortController();
    abortWith(stream, inbox.signal);
    let silence: NodeJS.Timeout | undefined;
    let isOverflowing = false;
    const handle = ({ method: kind, params }: Notification): void => {
      silence?.refresh();
      if (kind === 'notifications/events/active') {
        const { cursor = null, truncated, heartbeatMs } = checked(kind, methods[kind].params, params);
        const silentMs = MISSED_HEARTBEATS * Math.max(Number(heartbeatMs ?? HEARTBEAT_MS), limits.minHeartbeatMs);
        clearTimeout(silence);
        silence = setTimeout(() => stream.abort(streamEnded(method)), Math.min(silentMs, LONGEST_MS));
        this.#reached(truncated, cursor);
      } else if (kind === 'notifications/events/event') {
        const { _meta, ...event } = checked(kind, occurrence, params);
        inbox.add({ event: withOwnMeta(event, _meta), cursor: event.cursor ?? null });
      } else if (kind === 'notifications/events/heartbeat')
        inbox.add({ cursor: checked(kind, methods[kind].params, params).cursor ?? null });
      else if (kind === 'notifications/events/error')
        inbox.add({ notice: { notice: 'error', message: textOf(objectOr(params.error).message) } });
      else if (kind === 'notifications/events/terminated')
        throw terminated(checked(kind, methods[kind].params, params).error);
      isOverflowing = inbox.isFull;
      if (isOverflowing) stream.abort();
    };
    const onEvent = (notification: Notification): void => {
      try {
        handle(notification);
      } catch (error) {
        stream.abort(error);
      }
    };
    try {
      await this.#send(method, { ...this.#params, heartbeatMs: this.#options.heartbeatMs }, stream.signal, onEvent);
      throw streamEnded(method);
    } catch (error) {
      if (!isOverflowing) throw error;
      if (inbox.cursor === null) inbox.add({ notice: GAP });
    } finally {
      clearTimeout(silence);
      stream.abort();
    }
  }
}

/** The subscription's id belongs to the stream, not to the event. */
function withOwnMeta<E extends object>(event: E, meta: JsonObject = {}): E {
  const { [META.subscriptionId]: _, ..._meta } = meta;
  return Object.keys(_meta).length > 0 ? { ...event, _meta } : event;
}
