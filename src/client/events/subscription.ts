// One subscription to an event type, whatever its delivery mode.
import { BoundedMap } from '../../common/bounded-map.ts';
import { formatDuration } from '../../common/duration.ts';
import { ToolkitError } from '../../common/errors.ts';
import { deferred } from '../../common/eventually.ts';
import { limits } from '../../common/limits.ts';
import { plural, quote } from '../../common/text.ts';
import type { DeliveryMode, EventOccurrence } from '../../protocol/events.ts';
import { abortWith, unlessAborted } from '../connection/waiting.ts';
import { TIMED_OUT } from '../errors.ts';
import { timeLimit } from '../options.ts';

export type EventNotice =
  /** Events were skipped, so fetch again what you rely on. */
  | { notice: 'gap' }
  /** The server cannot be reached, and is being tried again. */
  | { notice: 'lost' }
  | { notice: 'resumed' }
  /** A failure from which the server expects to recover. */
  | { notice: 'error'; message: string };

interface Delivered {
  event?: EventOccurrence | undefined;
  notice?: EventNotice | undefined;
  /** The position after this. Absent if it has not moved. */
  cursor?: string | null | undefined;
}

/** What a delivery mode has received and the program has yet to take. */
export class Inbox {
  /** The position after all that has been received, from which a mode resumes. */
  cursor: string | null;
  /** The position at which the server accepted the subscription, once it has. */
  start: string | null | undefined;
  readonly lifetime = new AbortController();
  readonly signal: AbortSignal = this.lifetime.signal;
  readonly established = deferred();
  readonly #seen = new BoundedMap<string, true>(limits.seenEvents);
  #queue: Delivered[] = [];
  #taken = 0;
  #arrived = deferred();
  #emptied = deferred();

  constructor(cursor: string | null) {
    this.cursor = cursor;
    this.signal.addEventListener('abort', () => this.#arrived.resolve());
  }

  get isFull(): boolean {
    return this.#queue.length - this.#taken >= limits.queuedEvents;
  }

  establish(): void {
    if (this.start === undefined) this.start = this.cursor;
    this.established.resolve();
  }

  add({ event, notice, cursor }: Delivered): void {
    if (this.signal.aborted) return;
    const isNew = event !== undefined && !this.#seen.get(event.eventId);
    if (isNew) this.#seen.set(event.eventId, true);
    if (cursor !== undefined) this.cursor = cursor;
    const last = this.#queue.at(-1);
    if (isNew || notice || !last) this.#queue.push({ event: isNew ? event : undefined, notice, cursor });
    else if (cursor !== undefined) last.cursor = cursor;
    this.#arrived.resolve();
  }

  take(): Delivered | undefined {
    const next = this.#queue[this.#taken++];
    if (this.#taken < this.#queue.length) {
      if (this.#taken >= limits.queuedEvents) [this.#queue, this.#taken] = [this.#queue.slice(this.#taken), 0];
      return next;
    }
    [this.#queue, this.#taken] = [[], 0];
    this.#emptied.resolve();
    this.#arrived = deferred();
    return next;
  }

  /** Call this when `take` has given nothing. */
  arrival(): Promise<void> {
    return this.#arrived.promise;
  }

  /** Resolves at once unless the inbox is full, and otherwise when it has been emptied. */
  async room(): Promise<void> {
    if (!this.isFull) return;
    this.#emptied = deferred();
    await unlessAborted(this.signal, this.#emptied.promise);
  }
}

interface Settings {
  name: string;
  mode: DeliveryMode;
  timeoutMs: number;
  onNotice: ((notice: EventNotice) => void) | undefined;
}

/** Iterate over it for the events. It ends at `close()`, and throws if the server ends it or stays unreachable. */
export class EventSubscription implements AsyncIterable<EventOccurrence>, AsyncDisposable {
  readonly mode: DeliveryMode;
  readonly #settings: Settings;
  readonly #inbox: Inbox;
  readonly #finished: Promise<void>;
  #cursor: string | null;

  private constructor(settings: Settings, inbox: Inbox, finished: Promise<void>) {
    this.mode = settings.mode;
    this.#settings = settings;
    this.#inbox = inbox;
    this.#finished = finished;
    this.#cursor = inbox.cursor;
  }

  /** Resolves when the server has accepted the subscription. `run` fills the inbox until that is aborted. */
  static async open(
    settings: Settings,
    cursor: string | null,
    signals: (AbortSignal | undefined)[],
    run: (inbox: Inbox) => Promise<void>,
  ): Promise<EventSubscription> {
    const inbox = new Inbox(cursor);
    for (const signal of signals) if (signal) abortWith(inbox.lifetime, signal);
    const finished = run(inbox).catch((error) => inbox.lifetime.abort(error));
    const subscription = new EventSubscription(settings, inbox, finished);
    await Promise.race([inbox.established.promise, finished]);
    if (inbox.start === undefined) throw inbox.signal.reason;
    subscription.#cursor = cursor ?? inbox.start;
    return subscription;
  }

  /** The position after the events that you have taken. Keep it to resume from there. It is `null` if the type has no replay. */
  get cursor(): string | null {
    return this.#cursor;
  }

  async *[Symbol.asyncIterator](): AsyncIterator<EventOccurrence> {
    try {
      for (let event = await this.#next(); event; event = await this.#next()) yield event;
    } finally {
      await this.close();
    }
  }

  /** The next `count` events. It throws unless they all come in time, which by default is the client's timeout. */
  async take(count: number, { timeoutMs = this.#settings.timeoutMs } = {}): Promise<EventOccurrence[]> {
    const events: EventOccurrence[] = [];
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), timeLimit('timeoutMs', timeoutMs));
    try {
      while (events.length < count) {
        const event = await this.#next(late.signal);
        if (!event) throw this.#inbox.signal.reason;
        events.push(event);
      }
      return events;
    } catch (error) {
      if (!late.signal.aborted) throw error;
      throw new ToolkitError({
        code: TIMED_OUT,
        blame: 'peer',
        message: `${events.length} of ${plural(count, `${quote(this.#settings.name)} event`)} came within ${formatDuration(timeoutMs)}.`,
        fix: "Subscribe before the event is published, and check that it matches the subscription's arguments.",
        details: { events },
      });
    } finally {
      clearTimeout(timer);
    }
  }

  /** Resolves when the server has been told. */
  close(): Promise<void> {
    this.#inbox.lifetime.abort();
    return this.#finished;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** What arrived before a failure is still delivered. */
  async #next(signal?: AbortSignal): Promise<EventOccurrence | undefined> {
    const ended = this.#inbox.signal;
    for (;;) {
      if (ended.reason?.name === 'AbortError' || ended.reason?.code === 'client.closed') return undefined;
      const delivered = this.#inbox.take();
      if (!delivered) {
        ended.throwIfAborted();
        await unlessAborted(signal, this.#inbox.arrival());
        continue;
      }
      if (delivered.cursor !== undefined) this.#cursor = delivered.cursor;
      if (delivered.notice) this.#settings.onNotice?.(delivered.notice);
      if (delivered.event) return delivered.event;
    }
  }
}
