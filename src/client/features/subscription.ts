import type { JsonObject } from '../../common/json.ts';
import type { SubscriptionFilter } from '../../protocol/shapes/base.ts';
import type { Connection } from '../connection/connection.ts';
import { Backoff, patiently, pause } from '../connection/waiting.ts';
import type { Feed, FeedOpener } from './feeds.ts';

export type SubscriptionEvent =
  | { event: 'notification'; method: string; params: JsonObject }
  /** The stream is down, and is being opened again. */
  | { event: 'lost' }
  /** It is back. Changes between these two times may have gone untold, so fetch again what you rely on. */
  | { event: 'gap'; from: string; to: string };

type OpenFeed = Feed & { close(): void };

/** What was sent on the old stream just before the new one opened may still be on its way. */
const OVERLAP_MS = 500;

export const gapSince = (from: Date): SubscriptionEvent => ({
  event: 'gap',
  from: from.toISOString(),
  to: new Date().toISOString(),
});

/** Notifications of change, in either era. It outlives broken streams and lost sessions. */
export class Subscription {
  /** Resolves after `close()`. Rejects when the server is gone for good, or for longer than the timeout. */
  readonly closed: Promise<void>;
  readonly #connection: Connection;
  readonly #open: FeedOpener;
  readonly #onEvent: (event: SubscriptionEvent) => void;
  readonly #life = new AbortController();
  readonly #signal: AbortSignal;
  readonly #backoff = new Backoff();
  #asked: SubscriptionFilter = {};
  #feed: OpenFeed | undefined;
  /** Changes and repairs take turns. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(connection: Connection, open: FeedOpener, onEvent: (event: SubscriptionEvent) => void) {
    this.#connection = connection;
    this.#open = open;
    this.#onEvent = onEvent;
    const signal = AbortSignal.any([this.#life.signal, connection.channel.ended]);
    this.#signal = signal;
    this.closed = new Promise((resolve, reject) =>
      signal.addEventListener('abort', () => {
        const { reason } = signal;
        if (reason.name === 'AbortError' || reason.code === 'client.closed') resolve();
        else reject(reason);
      }),
    );
    this.closed.catch(() => {});
  }

  /** The part of the filter that the server honours. */
  get filter(): SubscriptionFilter {
    return this.#feed?.filter ?? {};
  }

  /** The old filter holds until the new one does, so no event is lost. One may come twice meanwhile. */
  change(filter: SubscriptionFilter): Promise<void> {
    return this.#inTurn(async () => {
      const old = await this.#replaceFeed(filter);
      const isOrdered = this.#connection.channel.link.transport === 'stdio';
      if (old && !isOrdered) await pause(OVERLAP_MS, this.#signal).catch(() => {});
      old?.close();
    });
  }

  close(): void {
    this.#life.abort();
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  /** Gives the feed that was replaced, still open. */
  async #replaceFeed(filter: SubscriptionFilter): Promise<OpenFeed | undefined> {
    const own = new AbortController();
    const close = (): void => own.abort();
    const feed = await this.#open(
      this.#connection,
      filter,
      ({ method, params: { _meta, ...params } }) => this.#onEvent({ event: 'notification', method, params }),
      AbortSignal.any([this.#signal, own.signal]),
    ).catch((error) => {
      close();
      throw error;
    });
    const old = this.#feed;
    this.#asked = filter;
    this.#feed = { ...feed, close };
    feed.ended.then(() => {
      // A client that is closing ends its legacy stream before its channel.
      if (own.signal.aborted || this.#signal.aborted || this.#connection.stream?.isClosed) return;
      this.#repair(feed).catch((error) => this.#life.abort(error));
    });
    return old;
  }

  async #repair(broken: Feed): Promise<void> {
    const from = new Date();
    this.#onEvent({ event: 'lost' });
    await this.#inTurn(async () => {
      // A change of filter may have opened another meanwhile.
      if (this.#feed?.ended !== broken.ended) return;
      await this.#backoff.wait(this.#signal);
      const reopen = () => this.#replaceFeed(this.#asked);
      (await patiently(reopen, this.#connection.options.timeoutMs, this.#signal))?.close();
    });
    this.#onEvent(gapSince(from));
  }
}
