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

/** One project's part of a store. It opens at first use, and again after a failure to. */
export class SharedStore {
  readonly name: string;
  /** When the connection last came back, on the clock of `performance.now()`. */
  recoveredAt = Number.NEGATIVE_INFINITY;
  readonly #address: string;
  #prefix: string | undefined;
  #opening: Promise<Store> | undefined;
  #store: Store | undefined;
  #closed = false;

  constructor({ address, name }: StoreLocation) {
    this.#address = address;
    this.name = name;
  }

  /** Runs `work` with the store and the prefix that keeps this project's keys and channels apart. */
  async use<T>(work: (store: Store, prefix: string) => Promise<T>): Promise<T> {
    try {
      this.#prefix ??= `mcprig:${digestOf(this.name)}:`;
      return await work(this.#store ?? (await this.#open()), this.#prefix);
    } catch (error) {
      // The reason can name a host or a path, so it goes only to the log, as the cause.
      throw new StoreError("The server's store is unavailable.", messageOf(error));
    }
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
    const gap = (): void => {
      this.recoveredAt = performance.now();
      subscriber.gap();
    };
    const subscribe = (): Promise<void> => {
      attempt ??= this.use((store, prefix) =>
        store.subscribe(prefix + channel, { message: subscriber.message, gap }),
      ).then(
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
    this.#opening ??= openStore(this.#address);
    try {
      this.#store = await this.#opening;
      return this.#store;
    } catch (error) {
      this.#opening = undefined;
      throw error;
    }
  }
}
