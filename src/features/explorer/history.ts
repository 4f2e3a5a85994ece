import { limits } from '../../common/limits.ts';

/** The most recent items of a log, limited by count and by total size. */
export class History<Item> {
  readonly items: Item[] = [];
  isWhole = true;
  readonly #sizes: number[] = [];
  #size = 0;

  add(item: Item, size: number): void {
    this.items.push(item);
    this.#sizes.push(size);
    this.#size += size;
    while (this.items.length > 1 && (this.items.length > limits.explorerEntries || this.#size > limits.explorerBytes)) {
      // Drop a tenth at a time, since each removal shifts the whole array.
      const count = Math.ceil(this.items.length / 10);
      this.items.splice(0, count);
      for (const dropped of this.#sizes.splice(0, count)) this.#size -= dropped;
      this.isWhole = false;
    }
  }
}
