import type { ToolkitError } from '../common/errors.ts';

export interface Subscriber {
  message(text: string): void;
  /** Messages may have been missed, as after a lost connection. */
  gap(): void;
}

/** The state that server instances share. Every method rejects promptly when the store cannot be reached. */
export interface Store {
  /** When the present connection was made, on the clock of `performance.now()`, for a store that has one. */
  readonly connectedAt?: number;
  /**
   * When the store was last found new or emptied, on the same clock. The read or write that detects it sets this before
   * resolving.
   */
  readonly emptiedAt?: number;
  /** Set if this store only stands in for one that is shared and durable. It is the error for what needs that one. */
  readonly refusal?: ToolkitError | undefined;
  /** Called with the reason when records may have been lost. Subscribers are then told of a gap. */
  onLoss?: ((reason: string) => void) | undefined;
  get(key: string): Promise<string | undefined>;
  /** Writes `next` only if the key now holds `expected`, and says whether it did. `undefined` means absent. */
  swap(key: string, expected: string | undefined, next: string | undefined, ttlMs?: number): Promise<boolean>;
  /** Resolves when earlier writes would survive a power cut, for a store whose own settings do not decide that. */
  sync?(): Promise<void>;
  /** In no particular order. */
  keys(prefix: string): Promise<string[]>;
  /** Delivered at most once to every subscriber, including this instance's. */
  publish(channel: string, text: string): Promise<void>;
  /** Lasts as long as the store is open. */
  subscribe(channel: string, subscriber: Subscriber): Promise<void>;
  /** Delivers pending messages now, for a store that polls. */
  catchUp?(): void;
  /** Throws a `ToolkitError` for a misconfiguration. It does not throw for an outage. */
  checkSettings?(warn: (message: string) => void): Promise<void>;
  close(): Promise<void>;
}

/** How long instances get to restore what the store has lost. */
export const RESTORE_MS = 1_000;

/** How often expired records are deleted, where that is up to us. */
export const SWEEP_MS = 10_000;

/** The code of the error for a Node that has no SQLite. */
export const NO_SQLITE = 'store.no-sqlite';

/** The address of a store that nothing else can reach, and that keeps nothing. */
export const IN_MEMORY = ':memory:';

/** Stands for no store at all: nothing is kept between requests, and whatever needs that fails. */
export const NO_STORE = ':none:';

/** Redis, or Valkey: the only store that several machines can share. */
export const isRemoteStore = (address: string): boolean => /^(redis|valkey)s?:\/\//.test(address);

/** The address without its credentials. */
export function printableAddress(address: string): string {
  if (!isRemoteStore(address)) return address;
  const { protocol, host, pathname } = new URL(address);
  return `${protocol}//${host}${pathname}`;
}
