import { hash, randomBytes } from 'node:crypto';
import { isObject } from '../common/json.ts';

/** 144 random bits: enough to stand as the only proof of a right to something. */
export const unguessableId = (): string => randomBytes(18).toString('hex');

export const isUnguessableId = (text: string): boolean => /^[\da-f]{36}$/.test(text);

const sortKeys = (_key: string, value: unknown): unknown =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** The same for equal JSON values, whatever the order of their keys. */
export const digestOf = (value: unknown): string => hash('sha256', JSON.stringify(value, sortKeys), 'hex').slice(0, 32);
