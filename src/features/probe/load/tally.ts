// The latencies and failures of a load test, in a fixed amount of memory.
import { createHistogram } from 'node:perf_hooks';
import { limits } from '../../../common/limits.ts';

export interface Failure {
  code: string;
  /** The message of the first such failure. */
  message: string;
  count: number;
}

export interface Bucket {
  /** The inclusive upper bound. The previous bucket's is the lower bound. */
  upToMs: number;
  count: number;
}

/** 0.1, 0.2, 0.5, 1, 2 and so on, to past the longest deadline. */
const BOUNDS_MS = Array.from({ length: 11 }, (_, power) => [1, 2, 5].map((step) => (step * 10 ** power) / 10)).flat();

export class Latencies {
  /** In microseconds, to three digits. */
  readonly #micros = createHistogram();
  readonly #buckets: Bucket[] = BOUNDS_MS.map((upToMs) => ({ upToMs, count: 0 }));

  get count(): number {
    return this.#micros.count;
  }

  record(ms: number): void {
    this.#micros.record(Math.max(1, Math.round(ms * 1_000)));
    const bucket = this.#buckets.find(({ upToMs }) => ms <= upToMs);
    if (bucket) bucket.count++;
  }

  /** A statistic such as `mean` or `p99.9`, in milliseconds. Null if there were no calls. */
  figure(name: string): number | null {
    if (this.count === 0) return null;
    if (name === 'min' || name === 'mean' || name === 'max') return Math.round(this.#micros[name]) / 1_000;
    // Node rounds the rank to the nearest, which would understate the tail of a short load.
    const rank = Math.ceil((this.count * Number(name.slice(1))) / 100);
    return this.#micros.percentile((100 * rank) / this.count) / 1_000;
  }

  /** From the first bucket that holds a call to the last. */
  get histogram(): Bucket[] {
    const isUsed = this.#buckets.map(({ count }) => count > 0);
    return this.#buckets.slice(isUsed.indexOf(true), isUsed.lastIndexOf(true) + 1);
  }
}

export class Failures {
  count = 0;
  readonly #kinds = new Map<string, Failure>();
  readonly #others: Failure = { code: 'other', message: 'Failures of further kinds.', count: 0 };

  add(code: string, message: string, count = 1): void {
    this.count += count;
    // Ids and times make each message differ, so words with a digit are ignored, other than a status or an error code.
    const key = `${code} ${message.replace(/(HTTP \d+|-32\d+)|[\w-]+/g, (word, kept) => (kept || !/\d/.test(word) ? word : '#'))}`;
    if (!this.#kinds.has(key) && this.#kinds.size < limits.loadFailureKinds)
      this.#kinds.set(key, { code, message, count: 0 });
    (this.#kinds.get(key) ?? this.#others).count += count;
  }

  /** The commonest first. */
  get kinds(): Failure[] {
    return [...this.#kinds.values(), this.#others].filter(({ count }) => count > 0).sort((a, b) => b.count - a.count);
  }
}
