export interface InFlightEntry {
  /** Its index in the one `InFlight` that it can be in, or -1. */
  slot: number;
}

/** Running work that can be waited for. An array, because adding to and deleting from a `Set` costs a tenth of a call. */
export class InFlight<T extends InFlightEntry> {
  readonly #members: T[] = [];
  #waiting: { remaining: Set<T>; resolve(): void }[] = [];

  get size(): number {
    return this.#members.length;
  }

  /** Iterates over a copy, so that a loop may delete members. */
  [Symbol.iterator](): Iterator<T> {
    return this.#members.slice().values();
  }

  add(member: T): void {
    member.slot = this.#members.push(member) - 1;
  }

  /** Does nothing to one that is not a member. */
  delete(member: T): void {
    if (member.slot === -1) return;
    const last = this.#members.pop() as T;
    if (last !== member) this.#members[member.slot] = last;
    last.slot = member.slot;
    member.slot = -1;
    if (this.#waiting.length === 0) return;
    for (const { remaining, resolve } of this.#waiting) if (remaining.delete(member) && remaining.size === 0) resolve();
    this.#waiting = this.#waiting.filter(({ remaining }) => remaining.size > 0);
  }

  /** Resolves when the current members that pass `test` are gone. Later ones are not waited for. */
  settled(test: (member: T) => boolean = () => true): Promise<void> {
    const remaining = new Set(this.#members.filter(test));
    return new Promise((resolve) => (remaining.size === 0 ? resolve() : this.#waiting.push({ remaining, resolve })));
  }
}
