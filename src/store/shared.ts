import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../common/errors.ts';
import { ToolError } from '../protocol/tool-error.ts';
import { digestOf } from './ids.ts';
import { openStore, type Store, type StoreLocation, type Subscriber } from './store.ts';

/** The store is unreachable or holds something unreadable. Whatever needed it fails, and nothing else does. */
export class StoreError extends ToolError {
  constructor(message: string, cause?: unknown, retryable = true) {
    super('DEPENDENCY_UNAVAILABLE', message, { cause, retryable });
  }
}

const RESUBSCRIBE_MS = 250;
const LONGEST_PAUSE_MS = 500;

/** One project's part of a store. It opens at first use, and again after a failure to. */
export class SharedStore {
  readonly location: StoreLocation;
  #prefix: string | undefined;
  #opening: Promise<Store> | undefined;
  #store: Store | undefined;
  #closed = false;

  constructor(location: StoreLocation) {
    this.location = location;
  }

  get connectedAt(): number {
    return this.#store?.connectedAt ?? Number.NEGATIVE_INFINITY;
  }

  /** Runs `work` with the store and the prefix that keeps this project's keys and channels apart. */
  async use<T>(work: (store: Store, prefix: string) => Promise<T>): Promise<T> {
    try {
      this.#prefix ??= `mcprig:${digestOf(this.location.name)}:`;
      return await work(this.#store ?? (await this.#open()), this.#prefix);
    } catch (error) {
      // The reason can name a host or a path, so it goes only to the log, as the cause.
      throw new StoreError("The server's store is unavailable.", messageOf(error));
    }
  }

  /** Repeats a write that must not be lost to an outage, such as a result, until it is made or we close. */
  async persistently<T>(write: () => Promise<T>): Promise<T> {
    for (let pause = 25; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      try {
        return await write();
      } catch (error) {
        if (!(error instanceof StoreError && error.retryable) || this.#closed) throw error;
        await sleep(pause);
      }
    }
  }

  /** The same, but only the first attempt is waited for, so that an outage delays no answer. */
  async writeEventually(write: () => Promise<unknown>): Promise<void> {
    await write().catch(() => void this.persistently(write).catch(() => {}));
  }

  publish(channel: string, message: unknown): Promise<void> {
    return this.use((store, prefix) => store.publish(prefix + channel, JSON.stringify(message)));
  }

  /**
   * Makes a function that subscribes at its first call and rejects while that is not possible.
   * Once called it keeps trying by itself, and reports the wait as a gap.
   */
  subscription(channel: string, subscriber: Subscriber): () => Promise<void> {
    let attempt: Promise<void> | undefined;
    let retry: NodeJS.Timeout | undefined;
    const { gap } = subscriber;
    // A damaged message must not reach the driver as an error, where it would stop all later ones.
    const message = (text: string): void => {
      try {
        subscriber.message(text);
      } catch {
        gap();
      }
    };
    const subscribe = (): Promise<void> => {
      attempt ??= this.use((store, prefix) => store.subscribe(prefix + channel, { message, gap })).then(
        () => (retry ? gap() : undefined),
        (error) => {
          attempt = undefined;
          clearTimeout(retry);
          if (!this.#closed) retry = setTimeout(() => subscribe().catch(() => {}), RESUBSCRIBE_MS).unref();
          throw error;
        },
      );
      return attempt;
    };
    return subscribe;
  }

  catchUp(): void {
    this.#store?.catchUp?.();
  }

  async close(): Promise<void> {
    this.#closed = true;
    const store = await this.#opening?.catch(() => undefined);
    this.#store = undefined;
    await store?.close();
  }

  async #open(): Promise<Store> {
    if (this.#closed) throw new Error('it is closed');
    this.#opening ??= openStore(this.location.address);
    try {
      this.#store = await this.#opening;
      return this.#store;
    } catch (error) {
      this.#opening = undefined;
      throw error;
    }
  }
}
