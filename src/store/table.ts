import { setTimeout as sleep } from 'node:timers/promises';
import { type Eventually, isThenable, settlesWithin } from '../common/eventually.ts';
import { exactJson, tryParseExact } from '../common/json.ts';
import { MODERN } from '../protocol/revisions.ts';
import type { Shape } from '../protocol/shape.ts';
import { KeyedQueue } from './keyed-queue.ts';
import { type SharedStore, StoreError } from './shared.ts';
import type { Store } from './store.ts';

/** A record is stored as `[FORMAT, value]`. */
const FORMAT = 1;
const MAX_ATTEMPTS = 100;
const SLOW_CHANGE_MS = 250;
/** Replaces a damaged record, with an expiry. */
const DAMAGED_MARKER = 'damaged';

/** Returned by an update that wants no change. */
export const KEEP = Symbol('keep');

/** How long a record lasts from now; for ever without one. */
type Lifetime<T> = number | ((value: T) => number) | undefined;

/** A store, and the prefix of a table's keys in it. */
export type KeySpace = Pick<SharedStore, 'use' | 'restored'>;

interface TableOptions {
  /** For records that cannot be recreated: a write resolves only once it is on disk. */
  isDurable?: boolean;
  /** For records that one process can keep by itself, and lose when it ends, where there is no store to share. */
  mayBeLocal?: boolean;
  /** For records that live instances restore after a data loss: `get` waits for them to do so. */
  isRestorable?: boolean;
  /** For records that can be recreated: how long reads of a damaged one keep failing before it expires. */
  damagedLastsMs?: number;
}

/** One kind of record, checked against its shape when read. */
export class Table<T> {
  readonly #shared: KeySpace;
  readonly #name: string;
  readonly #shape: Shape;
  readonly #options: TableOptions;
  readonly #queue = new KeyedQueue();

  constructor(shared: KeySpace, name: string, shape: Shape, options: TableOptions = {}) {
    this.#options = options;
    this.#shared = shared;
    this.#name = name;
    this.#shape = shape;
  }

  async get(key: string): Promise<T | undefined> {
    const text = await this.#read(key);
    const mayBeRestored = text === undefined && this.#options.isRestorable && (await this.#shared.restored());
    return this.#decode(key, mayBeRestored ? await this.#read(key) : text);
  }

  /** Writes only if the key is absent, and returns whether it was. */
  async create(key: string, value: T, lifetime?: Lifetime<T>): Promise<boolean> {
    const wasFree = await this.#write(key, undefined, value, lifetime);
    if (wasFree) await this.#sync();
    return wasFree;
  }

  /** Writes or deletes whatever is there, even a damaged record. Says whether there was one. */
  async put(key: string, value: T | undefined, lifetime?: Lifetime<T>): Promise<boolean> {
    const { before } = await this.#change(key, () => value, lifetime);
    return before !== undefined;
  }

  /** Changes a record atomically and returns what it then is. `change` may run more than once; `undefined` deletes. */
  async update(
    key: string,
    change: (current: T | undefined) => Eventually<T | undefined | typeof KEEP>,
    lifetime?: Lifetime<T>,
  ): Promise<T | undefined> {
    const { before, after } = await this.#change(key, (text) => change(this.#decode(key, text)), lifetime);
    return after === KEEP ? this.#decode(key, before) : after;
  }

  /** The keys that start with `prefix`, without it, sorted. */
  keys(prefix: string): Promise<string[]> {
    return this.#use(async (store, project) => {
      const start = `${project}${this.#name}:${prefix}`;
      return (await store.keys(start)).map((key) => key.slice(start.length)).sort();
    });
  }

  /** This instance's changes to one key are queued, so only other instances can cause a retry. */
  async #change(
    key: string,
    change: (text: string | undefined) => Eventually<T | undefined | typeof KEEP>,
    lifetime: Lifetime<T>,
  ): Promise<{ before: string | undefined; after: T | undefined | typeof KEEP }> {
    const leaveQueue = await this.#queue.enter(key);
    try {
      for (let attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
        const before = await this.#read(key);
        const changing = change(before);
        // An author's callback may never finish, or may wait for a change that is queued behind it.
        if (isThenable(changing) && !(await settlesWithin(SLOW_CHANGE_MS, Promise.resolve(changing)))) leaveQueue();
        const after = await changing;
        if (after === KEEP) return { before, after };
        if (await this.#write(key, before, after, lifetime)) {
          leaveQueue();
          await this.#sync();
          return { before, after };
        }
        await sleep(Math.random() * attempts);
      }
      throw new StoreError(`A stored ${this.#name} record is changing too fast to be updated.`);
    } finally {
      leaveQueue();
    }
  }

  #use<R>(work: (store: Store, prefix: string) => Promise<R>): Promise<R> {
    return this.#shared.use((store, prefix) =>
      store.refusal && !this.#options.mayBeLocal ? Promise.reject(store.refusal) : work(store, prefix),
    );
  }

  async #sync(): Promise<void> {
    if (this.#options.isDurable) await this.#use(async (store) => store.sync?.());
  }

  #read(key: string): Promise<string | undefined> {
    return this.#use((store, project) => store.get(`${project}${this.#name}:${key}`));
  }

  #write(key: string, before: string | undefined, value: T | undefined, lifetime: Lifetime<T>): Promise<boolean> {
    const next = value === undefined ? undefined : exactJson([FORMAT, value]);
    const ttlMs = typeof lifetime !== 'function' ? lifetime : value === undefined ? undefined : lifetime(value);
    return this.#swap(key, before, next, ttlMs);
  }

  #swap(key: string, before: string | undefined, next: string | undefined, ttlMs?: number): Promise<boolean> {
    return this.#use((store, project) => store.swap(`${project}${this.#name}:${key}`, before, next, ttlMs));
  }

  #decode(key: string, text: string | undefined): T | undefined {
    if (text === undefined) return undefined;
    const record = tryParseExact(text);
    const [format, value] = Array.isArray(record) ? record : [];
    if (typeof format === 'number' && format > FORMAT) {
      throw new StoreError(
        `A stored ${this.#name} record has format version ${format}, and this server reads up to ${FORMAT}.`,
      );
    }
    if (format === FORMAT && value !== undefined && !this.#shape.at(MODERN).check(value)) return value;
    const { damagedLastsMs } = this.#options;
    if (damagedLastsMs !== undefined && text !== DAMAGED_MARKER)
      this.#swap(key, text, DAMAGED_MARKER, damagedLastsMs).catch(() => {});
    throw new StoreError(`A stored ${this.#name} record is damaged.`, undefined, false);
  }
}
