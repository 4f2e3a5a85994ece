import { setImmediate as nextTurn } from 'node:timers/promises';
import type { EventRecord } from './event.ts';
import type { EventLog, Head } from './log.ts';

/** One event type on this instance: it writes events in batches, and tells subscribers when the log has grown. */
export class Topic {
  readonly log: EventLog;
  readonly #announce: () => void;
  readonly #listeners = new Set<() => void>();
  #batch: { events: EventRecord[]; written: Promise<void> } | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();
  #head: Head | undefined;
  /** Numbers the reads of the head, so that a slow one does not replace a later one. */
  #reads = 0;
  #newestRead = 0;
  #isRefreshing = false;
  #isStale = false;

  /** `announce` tells the other instances of a write. */
  constructor(log: EventLog, announce: () => void) {
    this.log = log;
    this.#announce = announce;
  }

  /** Resolves when every earlier event has been written or has failed. */
  get written(): Promise<unknown> {
    return this.#lastWrite;
  }

  /** Events that are published during a write share the next one, in their order. */
  append(event: EventRecord): Promise<void> {
    if (!this.#batch) {
      const events: EventRecord[] = [];
      const written = this.#lastWrite
        .then(() => nextTurn())
        .then(async () => {
          this.#batch = undefined;
          await this.log.append(events);
          this.#announce();
          this.refresh();
        });
      this.#batch = { events, written };
      this.#lastWrite = written.catch(() => {});
    }
    this.#batch.events.push(event);
    return this.#batch.written;
  }

  /** The head that was read last. All listeners share it. */
  get knownHead(): Head | undefined {
    return this.#head;
  }

  async readHead(): Promise<Head> {
    const read = ++this.#reads;
    const head = await this.log.head();
    if (read < this.#newestRead) return this.#head ?? head;
    const hasMoved = head.epoch !== this.#head?.epoch || head.newest !== this.#head.newest;
    [this.#head, this.#newestRead] = [head, read];
    if (hasMoved) this.wake();
    return head;
  }

  /** Returns the function that stops listening. */
  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  wake(): void {
    for (const listener of this.#listeners) listener();
  }

  /** Looks for new events, if anyone listens. A failure is left to the next look. */
  async refresh(): Promise<void> {
    this.#isStale = this.#listeners.size > 0;
    if (this.#isRefreshing) return;
    this.#isRefreshing = true;
    while (this.#isStale) {
      this.#isStale = false;
      await this.readHead().catch(() => {});
    }
    this.#isRefreshing = false;
  }
}
