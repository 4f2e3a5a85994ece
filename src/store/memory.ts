import type { ToolkitError } from '../common/errors.ts';
import { type Store, type Subscriber, SWEEP_MS } from './store.ts';

/** A store that only this process has. */
export class MemoryStore implements Store {
  readonly refusal: ToolkitError | undefined;
  readonly #records = new Map<string, { value: string; expires: number }>();
  readonly #subscribers = new Map<string, Subscriber[]>();
  readonly #sweeper = setInterval(() => this.#liveKeys(), SWEEP_MS).unref();
  #closed = false;

  constructor(refusal?: ToolkitError) {
    this.refusal = refusal;
  }

  async get(key: string): Promise<string | undefined> {
    this.#checkOpen();
    return this.#read(key);
  }

  async swap(key: string, expected: string | undefined, next: string | undefined, ttlMs = Infinity): Promise<boolean> {
    this.#checkOpen();
    if (this.#read(key) !== expected) return false;
    if (next === undefined) this.#records.delete(key);
    else this.#records.set(key, { value: next, expires: Date.now() + ttlMs });
    return true;
  }

  async keys(prefix: string): Promise<string[]> {
    this.#checkOpen();
    return this.#liveKeys().filter((key) => key.startsWith(prefix));
  }

  async publish(channel: string, text: string): Promise<void> {
    this.#checkOpen();
    for (const subscriber of this.#subscribers.get(channel) ?? []) queueMicrotask(() => subscriber.message(text));
  }

  async subscribe(channel: string, subscriber: Subscriber): Promise<void> {
    this.#subscribers.set(channel, [...(this.#subscribers.get(channel) ?? []), subscriber]);
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    this.#closed = true;
  }

  #checkOpen(): void {
    if (this.#closed) throw new Error('it is closed');
  }

  /** Deletes the record if it has expired. */
  #read(key: string): string | undefined {
    const record = this.#records.get(key);
    if (record && record.expires > Date.now()) return record.value;
    this.#records.delete(key);
    return undefined;
  }

  #liveKeys(): string[] {
    return [...this.#records.keys()].filter((key) => this.#read(key) !== undefined);
  }
}
