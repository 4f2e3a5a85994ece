/**
 * A map from rising integer ids to entries that live briefly. In a `Map`, each table that V8 has outgrown keeps its
 * entries and the next table until a full collection, so every entry would reach the old generation.
 */
export class IdMap<Value> {
  size = 0;
  readonly #entries: Record<number, Value> = Object.create(null);

  get(id: number): Value | undefined {
    return this.#entries[id];
  }

  /** The id must be new. */
  add(id: number, value: Value): void {
    this.#entries[id] = value;
    this.size++;
  }

  delete(id: number): void {
    if (this.#entries[id] === undefined) return;
    delete this.#entries[id];
    this.size--;
  }

  values(): Value[] {
    return Object.values(this.#entries);
  }
}
