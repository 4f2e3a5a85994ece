/** A set of things under way that can be waited for. */
export class InFlight<T> {
  readonly #members = new Set<T>();
  #waiting: { remaining: Set<T>; resolve(): void }[] = [];

  get size(): number {
    return this.#members.size;
  }

  [Symbol.iterator](): Iterator<T> {
    return this.#members.values();
  }

  add(member: T): void {
    this.#members.add(member);
  }

  delete(member: T): void {
    this.#members.delete(member);
    if (this.#waiting.length === 0) return;
    for (const { remaining, resolve } of this.#waiting) if (remaining.delete(member) && remaining.size === 0) resolve();
    this.#waiting = this.#waiting.filter(({ remaining }) => remaining.size > 0);
  }

  /** Resolves when the present members that pass `test` are gone. Later ones are not waited for. */
  settled(test: (member: T) => boolean = () => true): Promise<void> {
    const remaining = new Set([...this.#members].filter(test));
    return new Promise((resolve) => (remaining.size === 0 ? resolve() : this.#waiting.push({ remaining, resolve })));
  }
}
