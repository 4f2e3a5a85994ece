/** A map with a size limit that evicts its oldest entries, so that no peer can exhaust memory. */
export class BoundedMap<Key, Value> extends Map<Key, Value> {
  readonly #maxSize: number;
  /** Whether any entry has been evicted. */
  forgot = false;

  constructor(maxSize: number) {
    super();
    this.#maxSize = maxSize;
  }

  override set(key: Key, value: Value): this {
    if (this.size >= this.#maxSize && !this.has(key)) {
      // Half at a time: finding the oldest entry steps over every deleted one.
      let surplus = Math.ceil(this.#maxSize / 2);
      for (const oldest of this.keys()) {
        if (surplus-- === 0) break;
        this.delete(oldest);
      }
      this.forgot = true;
    }
    return super.set(key, value);
  }
}
