import { setTimeout as sleep } from 'node:timers/promises';
import type { Eventually } from '../common/eventually.ts';
import { tryParseJson } from '../common/json.ts';
import { MODERN } from '../protocol/revisions.ts';
import type { Shape } from '../protocol/shape.ts';
import { type SharedStore, StoreError } from './shared.ts';

/** A record is stored as `[FORMAT, value]`. */
const FORMAT = 1;
const MOST_ATTEMPTS = 100;

/** Returned by an update that wants no change. */
export const KEEP = Symbol('keep');

/** How long a record lasts from now; for ever without one. */
type Lifetime<T> = number | ((value: T) => number) | undefined;

/** One kind of record, checked against its shape when read. */
export class Table<T> {
  readonly #shared: SharedStore;
  readonly #name: string;
  readonly #shape: Shape;
  readonly #queues = new Map<string, Promise<unknown>>();

  constructor(shared: SharedStore, name: string, shape: Shape) {
    this.#shared = shared;
    this.#name = name;
    this.#shape = shape;
  }

  async get(key: string): Promise<T | undefined> {
    return this.#decode(await this.#read(key));
  }

  /** Says whether the key was free. */
  create(key: string, value: T, lifetime?: Lifetime<T>): Promise<boolean> {
    return this.#swap(key, undefined, value, lifetime);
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
    const { before, after } = await this.#change(key, (text) => change(this.#decode(text)), lifetime);
    return after === KEEP ? this.#decode(before) : after;
  }

  /** The keys that start with `prefix`, without it, sorted. */
  keys(prefix: string): Promise<string[]> {
    return this.#shared.use(async (store, project) => {
      const start = `${project}${this.#name}:${prefix}`;
      return (await store.keys(start)).map((key) => key.slice(start.length)).sort();
    });
  }

  /** Our own changes to one key take turns, so that only other instances can make one start again. */
  #change(
    key: string,
    change: (text: string | undefined) => Eventually<T | undefined | typeof KEEP>,
    lifetime: Lifetime<T>,
  ) {
    const attempt = async (): Promise<{ before: string | undefined; after: T | undefined | typeof KEEP }> => {
      for (let attempts = 0; attempts < MOST_ATTEMPTS; attempts++) {
        const before = await this.#read(key);
        const after = await change(before);
        if (after === KEEP || (await this.#swap(key, before, after, lifetime))) return { before, after };
        await sleep(Math.random() * attempts);
      }
      throw new StoreError(`A stored ${this.#name} record is changing too fast to be updated.`);
    };
    const turn = this.#queues.get(key)?.then(attempt, attempt) ?? attempt();
    const leave = (): boolean => this.#queues.get(key) === turn && this.#queues.delete(key);
    this.#queues.set(key, turn);
    turn.then(leave, leave);
    return turn;
  }

  #read(key: string): Promise<string | undefined> {
    return this.#shared.use((store, project) => store.get(`${project}${this.#name}:${key}`));
  }

  #swap(key: string, before: string | undefined, value: T | undefined, lifetime: Lifetime<T>): Promise<boolean> {
    const next = value === undefined ? undefined : JSON.stringify([FORMAT, value]);
    const ttlMs = typeof lifetime !== 'function' ? lifetime : value === undefined ? undefined : lifetime(value);
    return this.#shared.use((store, project) => store.swap(`${project}${this.#name}:${key}`, before, next, ttlMs));
  }

  #decode(text: string | undefined): T | undefined {
    if (text === undefined) return undefined;
    const record = tryParseJson(text);
    const [format, value] = Array.isArray(record) ? record : [];
    if (typeof format === 'number' && format > FORMAT) {
      throw new StoreError(
        `A stored ${this.#name} record has format version ${format}, and this server reads up to ${FORMAT}.`,
      );
    }
    if (format !== FORMAT || this.#shape.at(MODERN).check(value))
      throw new StoreError(`A stored ${this.#name} record is damaged.`, undefined, false);
    return value;
  }
}

const LONGEST_PAUSE_MS = 500;

/** For a write that must not be lost to an outage, such as a result or the release of a lock. */
export async function persistently<T>(write: () => Promise<T>, giveUp: () => boolean): Promise<T> {
  for (let pause = 25; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    try {
      return await write();
    } catch (error) {
      if (!(error instanceof StoreError && error.retryable) || giveUp()) throw error;
      await sleep(pause);
    }
  }
}
