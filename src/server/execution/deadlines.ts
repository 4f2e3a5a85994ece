import { LONGEST_MS } from '../../common/duration.ts';

/** Monotonic milliseconds. The first use of `performance` would add over 0.5 ms to the start. */
export const now = (): number => process.uptime() * 1_000;

interface Expiring {
  /** On the clock of `now()`. */
  readonly expiresAt: number;
  expire(): void;
}

/** Keeps a burst of staggered deadlines from costing one scan each. */
const SHORTEST_WAIT_MS = 5;

const waitUntil = (time: number): number => Math.min(Math.max(time - now(), SHORTEST_WAIT_MS), LONGEST_MS);

export interface Deadlines {
  /** Call this whenever an item's deadline changes. */
  schedule(item: Expiring): void;
  close(): void;
}

/** A timer for each deadline, for a platform where a timer ends with the request that started it. */
export class SeparateDeadlines implements Deadlines {
  readonly #timers = new Map<Expiring, NodeJS.Timeout>();

  schedule(item: Expiring): void {
    clearTimeout(this.#timers.get(item));
    if (item.expiresAt === Number.POSITIVE_INFINITY) this.#timers.delete(item);
    else
      this.#timers.set(
        item,
        setTimeout(() => item.expire(), waitUntil(item.expiresAt)),
      );
  }

  close(): void {
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }
}

/** Many deadlines on one timer: a timer for each would cost more than the rest of a call. */
export class SharedDeadlines implements Deadlines {
  readonly #items: Iterable<Expiring>;
  #timer: NodeJS.Timeout | undefined;
  #next = Number.POSITIVE_INFINITY;

  /** `items` is live: whatever is in it when the timer fires is looked at. */
  constructor(items: Iterable<Expiring>) {
    this.#items = items;
  }

  schedule({ expiresAt: time }: Pick<Expiring, 'expiresAt'>): void {
    if (time >= this.#next) return;
    clearTimeout(this.#timer);
    this.#next = time;
    this.#timer = setTimeout(() => this.#expireDue(), waitUntil(time));
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#next = Number.POSITIVE_INFINITY;
  }

  #expireDue(): void {
    this.#next = Number.POSITIVE_INFINITY;
    const time = now();
    let next = Number.POSITIVE_INFINITY;
    for (const item of this.#items) {
      if (item.expiresAt > time) next = Math.min(next, item.expiresAt);
      else item.expire();
    }
    this.schedule({ expiresAt: next });
  }
}
