import type { JsonObject } from '../../common/json.ts';
import type { SubscriptionFilter } from '../../protocol/shapes/base.ts';
import type { Connection } from '../connection/connection.ts';
import type { Silence } from '../connection/silence-watch.ts';
import { abortWith, Backoff, pause, retryTransient, thenUnlessAborted } from '../connection/waiting.ts';
import type { ChangeStream, ChangeStreamOpener } from './change-streams.ts';

export type SubscriptionEvent =
  | { event: 'notification'; method: string; params: JsonObject }
  /** The stream is down, and is being opened again. */
  | { event: 'lost' }
  /**
   * The stream is open again. Changes between these two times may have been missed, so fetch again what you rely on.
   * With `quiet`, no `lost` came first: the stream was replaced because it carried nothing, and may have been healthy.
   */
  | { event: 'gap'; from: string; to: string; quiet?: true };

type OpenChangeStream = ChangeStream & { close(): void };

/** What was sent on the old stream just before the new one opened may still be on its way. */
const OVERLAP_MS = 500;

export const gapSince = (from: Date): Extract<SubscriptionEvent, { event: 'gap' }> => ({
  event: 'gap',
  from: from.toISOString(),
  to: new Date().toISOString(),
});

/** Change notifications, in either era. It reconnects after a broken stream or a lost session. */
export class Subscription {
  /** Resolves after `close()`. Rejects when the server is gone for good, or for longer than the timeout. */
  readonly closed: Promise<void>;
  readonly #connection: Connection;
  readonly #open: ChangeStreamOpener;
  readonly #onEvent: (event: SubscriptionEvent) => void;
  readonly #lifetime = new AbortController();
  readonly #signal = this.#lifetime.signal;
  readonly #backoff = new Backoff();
  #requested: SubscriptionFilter = {};
  #stream: OpenChangeStream | undefined;
  /** Filter changes and reconnections run one at a time. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(connection: Connection, open: ChangeStreamOpener, onEvent: (event: SubscriptionEvent) => void) {
    this.#connection = connection;
    this.#open = open;
    this.#onEvent = onEvent;
    const signal = this.#signal;
    this.closed = new Promise((resolve, reject) =>
      signal.addEventListener('abort', () => {
        const { reason } = signal;
        if (reason.name === 'AbortError' || reason.code === 'client.closed') resolve();
        else reject(reason);
      }),
    );
    this.closed.catch(() => {});
    abortWith(this.#lifetime, connection.channel.ended);
  }

  /** The part of the filter that the server honours. */
  get filter(): SubscriptionFilter {
    return this.#stream?.filter ?? {};
  }

  /** The old filter holds until the new one does, so no event is lost. One may come twice meanwhile. */
  change(filter: SubscriptionFilter): Promise<void> {
    return this.#enqueue(() => this.#handOver(filter));
  }

  close(): void {
    this.#lifetime.abort();
  }

  #enqueue(work: () => Promise<void>): Promise<void> {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  async #handOver(filter: SubscriptionFilter): Promise<void> {
    const old = await this.#replaceStream(filter);
    const isOrdered = this.#connection.channel.transportName === 'stdio';
    if (old && !isOrdered) await pause(OVERLAP_MS, this.#signal).catch(() => {});
    old?.close();
  }

  /** Returns the stream that was replaced, still open. */
  async #replaceStream(filter: SubscriptionFilter): Promise<OpenChangeStream | undefined> {
    const own = new AbortController();
    const close = (): void => own.abort();
    abortWith(own, this.#signal);
    const stream = await this.#open(
      this.#connection,
      filter,
      ({ method, params: { _meta, ...params } }) => this.#onEvent({ event: 'notification', method, params }),
      own.signal,
    ).catch((error) => {
      close();
      throw error;
    });
    const old = this.#stream;
    this.#requested = filter;
    this.#stream = { ...stream, close };
    thenUnlessAborted(stream.ended, own.signal, (silence) => {
      // A client that is closing ends its legacy stream before its channel.
      if (own.signal.aborted || this.#connection.stream?.isClosed) return;
      this.#reconnect(stream, silence).catch((error) => this.#lifetime.abort(error));
    });
    return old;
  }

  /** A change of filter may have opened another stream meanwhile. */
  #isCurrent({ ended }: ChangeStream): boolean {
    return this.#stream?.ended === ended;
  }

  /** Replaces a stream that may be healthy, without an outage. Returns whether that worked. */
  #replaceQuiet(quiet: ChangeStream): Promise<boolean> {
    return this.#enqueue(async () => {
      if (!this.#isCurrent(quiet)) return;
      // A legacy stream has closed already, and an overlap would only deliver events twice.
      if (this.#connection.stream) (await this.#replaceStream(this.#requested))?.close();
      else await this.#handOver(this.#requested);
    }).then(
      () => true,
      () => false,
    );
  }

  async #reconnect(broken: ChangeStream, silence: Silence | undefined): Promise<void> {
    const from = silence?.since ?? new Date();
    const wasQuiet = silence && !silence.missedKeepAlives && (await this.#replaceQuiet(broken));
    if (this.#signal.aborted) return;
    if (wasQuiet) return this.#onEvent({ ...gapSince(from), quiet: true });
    this.#onEvent({ event: 'lost' });
    await this.#enqueue(async () => {
      if (!this.#isCurrent(broken)) return;
      // A silent stream is still open, and the server may allow a caller only one.
      if (!this.#connection.stream) this.#stream?.close();
      await this.#backoff.wait(this.#signal);
      const reopen = () => this.#replaceStream(this.#requested);
      (await retryTransient(reopen, this.#connection.options.timeoutMs, this.#signal))?.close();
    });
    this.#onEvent(gapSince(from));
  }
}
