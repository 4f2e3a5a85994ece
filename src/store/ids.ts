import { crypto } from '../common/crypto.ts';
import { isObject } from '../common/json.ts';

const pool = Buffer.alloc(4_096);
let used = pool.length;

/** Pooled random bytes for ids and nonces. A system call for each would cost more than the rest of a tool call. */
export function fewRandomBytes(count: number): Buffer {
  if (used + count > pool.length) {
    crypto().randomFillSync(pool);
    used = 0;
  }
  used += count;
  return Buffer.from(pool.subarray(used - count, used));
}

/** 144 random bits: enough for the id alone to grant access. */
export const unguessableId = (): string => fewRandomBytes(18).toString('hex');

export const isUnguessableId = (text: string): boolean => /^[\da-f]{36}$/.test(text);

/** Stored keys depend on these exact bytes. `sortKeys` would differ: an object always lists key `9` before `10`. */
function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson)}]`;
  if (!isObject(value)) return JSON.stringify(value) ?? 'null';
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys.sort().map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`)}}`;
}

/** The same for equal JSON values, whatever the order of their keys. */
export const digestOf = (value: unknown): string => crypto().hash('sha256', canonicalJson(value), 'hex').slice(0, 32);

/** The start of every key and channel of one project. */
export const prefixOf = (namespace: string): string => `mcprig:${digestOf(namespace)}:`;
