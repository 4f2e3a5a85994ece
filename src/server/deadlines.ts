export interface Expiring {
  /** On the clock of `performance.now()`. */
  readonly expiresAt: number;
  expire(): void;
}

/** Keeps a burst of staggered deadlines from costing one scan each. */
const SHORTEST_WAIT_MS = 5;
const LONGEST_WAIT_MS = 2 ** 31 - 1;

/** Many deadlines on one timer: a timer for each would cost more than the rest of a call. */
export class Deadlines {
  readonly #pending = new Set<Expiring>();
  #timer: NodeJS.Timeout | undefined;
  #next = Number.POSITIVE_INFINITY;

  add(item: Expiring): void {
    this.#pending.add(item);
    if (item.expiresAt < this.#next) this.#wakeAt(item.expiresAt);
  }

  delete(item: Expiring): void {
    this.#pending.delete(item);
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#next = Number.POSITIVE_INFINITY;
  }

  #wakeAt(time: number): void {
    clearTimeout(this.#timer);
    this.#next = time;
    const wait = Math.min(Math.max(time - performance.now(), SHORTEST_WAIT_MS), LONGEST_WAIT_MS);
    this.#timer = setTimeout(() => this.#expireDue(), wait);
  }

  #expireDue(): void {
    this.#next = Number.POSITIVE_INFINITY;
    const now = performance.now();
    let next = Number.POSITIVE_INFINITY;
    for (const item of this.#pending) {
      if (item.expiresAt > now) next = Math.min(next, item.expiresAt);
      else if (this.#pending.delete(item)) item.expire();
    }
    if (next < this.#next) this.#wakeAt(next);
  }
}
