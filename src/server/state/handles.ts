import type { Eventually } from '../../common/eventually.ts';
import { limits } from '../../common/limits.ts';
import * as s from '../../protocol/shape.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import { isUnguessableId, unguessableId } from '../../store/ids.ts';
import type { Table } from '../../store/table.ts';
import { type Caller, ownerOf } from '../caller.ts';
import { storable } from './values.ts';

export const handleRecord = s.object({ value: s.anything, expiresAt: s.integer });
export type HandleRecord = s.Infer<typeof handleRecord>;

const remainingMs = ({ expiresAt }: HandleRecord): number => Math.max(1, expiresAt - Date.now());

// The same error for another caller's handle as for a missing one, so that handles cannot be probed.
function unknown(): never {
  throw new ToolError('INPUT_INVALID', 'The handle is unknown, expired or revoked. Make a new one.');
}

/** State that lasts across calls, under an opaque name that only its caller can use. */
export class Handles {
  readonly #table: Table<HandleRecord>;
  readonly #caller: () => Caller;

  constructor(table: Table<HandleRecord>, caller: () => Caller) {
    this.#table = table;
    this.#caller = caller;
  }

  async create(value: unknown, { ttlMs = limits.handleMs }: { ttlMs?: number } = {}): Promise<string> {
    if (!Number.isSafeInteger(ttlMs) || ttlMs <= 0) throw new RangeError('ttlMs must be a whole number above 0.');
    const handle = unguessableId();
    await this.#table.create(this.#key(handle), { value: storable(value), expiresAt: Date.now() + ttlMs }, ttlMs);
    return handle;
  }

  async get<T = unknown>(handle: string): Promise<T> {
    return ((await this.#table.get(this.#key(handle))) ?? unknown()).value as T;
  }

  /** Atomic across instances. `change` may run more than once, so it should only compute. */
  async update<T>(handle: string, change: (current: T) => Eventually<T>): Promise<T> {
    const changed = await this.#table.update(
      this.#key(handle),
      async (record = unknown()) => ({ ...record, value: storable(await change(record.value as T)) }),
      remainingMs,
    );
    return changed?.value as T;
  }

  /** Returns whether the handle existed. */
  async revoke(handle: string): Promise<boolean> {
    return isUnguessableId(handle) && this.#table.put(this.#key(handle), undefined);
  }

  #key(handle: string): string {
    return isUnguessableId(handle) ? `${ownerOf(this.#caller())}:${handle}` : unknown();
  }
}
