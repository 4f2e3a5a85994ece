/** A map that forgets its oldest entries, so that no peer can fill the memory. */
export class Recent<Key, Value> extends Map<Key, Value> {
  readonly #most: number;
  /** Whether something absent may once have been here. */
  forgot = false;

  constructor(most: number) {
    super();
    this.#most = most;
  }

  override set(key: Key, value: Value): this {
    if (this.size >= this.#most && !this.has(key)) {
      // Half at a time: finding the oldest entry steps over every deleted one.
      let surplus = Math.ceil(this.#most / 2);
      for (const oldest of this.keys()) {
        if (surplus-- === 0) break;
        this.delete(oldest);
      }
      this.forgot = true;
    }
    return super.set(key, value);
  }
}
