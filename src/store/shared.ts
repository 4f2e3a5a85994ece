import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, ToolkitError } from '../common/errors.ts';
import { exactJson } from '../common/json.ts';
import { ToolError } from '../protocol/tool-error.ts';
import { prefixOf } from './ids.ts';
import { openDefaultStore, openStore } from './open.ts';
import { NO_SQLITE, NO_STORE, RESTORE_MS, type Store, type Subscriber } from './store.ts';

/** A project's entry in a store's list of projects. */
export interface Registration {
  /** The project's keys and channels are kept under this. */
  namespace: string;
  /** Adds the entry again, after the store has lost the list. */
  restore(): Promise<void>;
}

/** Where a project keeps its keys and channels. Other projects may use the same store. */
export interface StoreLocation {
  /** A file path, or a redis:// or rediss:// URL. */
  address: string;
  /** The project's namespace, unless `register` gives another. */
  name: string;
  /** Throws a `ToolkitError` if it cannot tell which namespace is the project's. */
  register?(store: Store, shared: SharedStore): Promise<Registration>;
  /** Set if the user named no store. */
  isDefault?: boolean;
  /** Whether `check` opens the store. */
  isCheckedAtStart?: boolean;
}

/** The store is unreachable or holds something unreadable. Whatever needed it fails, and nothing else does. */
export class StoreError extends ToolError {
  constructor(message: string, cause?: unknown, retryable = true) {
    super('DEPENDENCY_UNAVAILABLE', message, { cause, retryable });
  }
}

export const needsStore = (what: string, fix = ''): StoreError =>
  new StoreError(`${what} needs a store, and this server has none. ${fix}`.trim(), undefined, false);

const NEEDS_NAME = 'The server cannot tell which state in its store is its own. Its log says how to use --name.';
const RESUBSCRIBE_MS = 250;
const MAX_BACKOFF_MS = 500;

/** One project's namespace in a store. It opens at first use, and retries at the next use if that fails. */
export class SharedStore {
  readonly location: StoreLocation;
  readonly warn: (message: string) => void;
  /** There is no store, and each request may reach another instance. */
  readonly isAbsent: boolean;
  #prefix: string | undefined;
  #registering: Promise<Registration> | undefined;
  #opening: Promise<Store> | undefined;
  #store: Store | undefined;
  #closed = false;

  constructor(location: StoreLocation, warn: (message: string) => void = () => {}) {
    this.location = location;
    this.warn = warn;
    this.isAbsent = location.address === NO_STORE;
  }

  get connectedAt(): number {
    return this.#store?.connectedAt ?? Number.NEGATIVE_INFINITY;
  }

  get emptiedAt(): number {
    return this.#store?.emptiedAt ?? Number.NEGATIVE_INFINITY;
  }

  /** Waits for live instances to restore what the store has just lost. Returns whether it had to wait. */
  async restored(): Promise<boolean> {
    const remainingMs = this.emptiedAt + RESTORE_MS - performance.now();
    return remainingMs > 0 && sleep(remainingMs, true);
  }

  /**
   * Called at start-up: throws if the settings are wrong. An outage does not throw, and fails only the calls that need
   * the store.
   */
  async check(): Promise<void> {
    if (!this.location.isCheckedAtStart) return;
    try {
      const store = await this.#open();
      await store.checkSettings?.(this.warn);
      await this.#register(store);
    } catch (error) {
      if (!(error instanceof ToolkitError)) return;
      await this.close();
      throw error;
    }
  }

  /** What the project's keys are kept under. */
  namespace(): Promise<string> {
    return this.use(async (store) => (await this.#register(store)).namespace);
  }

  /** Runs `work` with the store and the prefix that keeps this project's keys and channels apart. */
  async use<T>(work: (store: Store, prefix: string) => Promise<T>): Promise<T> {
    if (this.isAbsent) throw needsStore('Keeping memory, a handle, a lock or an idempotency key');
    try {
      const store = this.#store ?? (await this.#open());
      this.#prefix ??= prefixOf((await this.#register(store)).namespace);
      return await work(store, this.#prefix);
    } catch (error) {
      if (error instanceof ToolkitError && error.code === NO_SQLITE)
        throw new StoreError(`${error.message} ${error.fix}`, undefined, false);
      // The reason can name a host or a path, so it goes only to the log, as the cause.
      if (error instanceof ToolkitError) throw new StoreError(NEEDS_NAME, `${error.message}\n${error.fix}`, false);
      throw new StoreError("The server's store is unavailable.", messageOf(error));
    }
  }

  /** Retries a write that must survive an outage, such as a result, until it succeeds or the store is closed. */
  async persistently<T>(write: () => Promise<T>): Promise<T> {
    for (let pause = 25; ; pause = Math.min(2 * pause, MAX_BACKOFF_MS)) {
      try {
        return await write();
      } catch (error) {
        if (!(error instanceof StoreError && error.retryable) || this.#closed) throw error;
        await sleep(pause);
      }
    }
  }

  /** Like `persistently`, but waits only for the first attempt, so that an outage delays no reply. */
  async writeEventually(write: () => Promise<unknown>): Promise<void> {
    await write().catch(() => void this.persistently(write).catch(() => {}));
  }

  publish(channel: string, message: unknown): Promise<void> {
    return this.use((store, prefix) => store.publish(prefix + channel, exactJson(message)));
  }

  /**
   * Returns a function that subscribes when first called, and rejects while the store is unavailable. After a failure
   * it retries in the background, and reports a gap once it succeeds.
   */
  subscription(channel: string, subscriber: Subscriber): () => Promise<void> {
    let attempt: Promise<void> | undefined;
    let retry: NodeJS.Timeout | undefined;
    const { gap } = subscriber;
    // An error thrown into the driver would stop all later messages, so a damaged one counts as a gap.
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
          if (!this.#closed && !this.isAbsent)
            retry = setTimeout(() => subscribe().catch(() => {}), RESUBSCRIBE_MS).unref();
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

  #register(store: Store): Promise<Registration> {
    const { name, register } = this.location;
    this.#registering ??=
      register?.(store, this).catch((error) => {
        this.#registering = undefined;
        throw error;
      }) ?? Promise.resolve({ namespace: name, restore: async () => {} });
    return this.#registering;
  }

  #recover(reason: string): void {
    this.warn(`The store has lost data: ${reason}. Live sessions, tasks and locks are being restored.`);
    this.#registering?.then(({ restore }) => this.persistently(() => this.use(restore))).catch(() => {});
  }

  async #open(): Promise<Store> {
    if (this.#closed) throw new Error('it is closed');
    const { address, isDefault } = this.location;
    this.#opening ??= isDefault ? openDefaultStore(address, this.warn) : openStore(address);
    try {
      this.#store = await this.#opening;
      this.#store.onLoss ??= (reason) => this.#recover(reason);
      return this.#store;
    } catch (error) {
      this.#opening = undefined;
      throw error;
    }
  }
}
