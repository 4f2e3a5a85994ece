// Masks the secrets in what a server sent, and leaves its structure and its binary data as they are.
import { isObject, own } from '../../../common/json.ts';
import type { Redactor } from '../../../secrets/redactor.ts';

/** Masks only within strings, since in a schema a name such as `password` says nothing about its value. */
export function maskStrings<T>(value: T, redactor: Redactor): T {
  if (typeof value === 'string') return redactor.text(value) as T;
  if (Array.isArray(value)) return value.map((item) => maskStrings(item, redactor)) as T;
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, maskStrings(item, redactor)])) as T;
}

/** The members of a result that lead to its content blocks. */
const CONTAINERS = ['content', 'contents', 'messages', 'resource'];

export function maskResult<T>(value: T, redactor: Redactor): T {
  if (Array.isArray(value)) return value.map((item) => maskResult(item, redactor)) as T;
  if (!isObject(value)) return redactor.json(value) as T;
  const binary = value.type === 'image' || value.type === 'audio' ? 'data' : 'uri' in value ? 'blob' : undefined;
  const isApart = (key: string): boolean => key === binary || CONTAINERS.includes(key);
  const entries = Object.entries(value);
  const masked = redactor.json(Object.fromEntries(entries.map(([key, item]) => [key, isApart(key) ? null : item])));
  for (const [key, item] of entries)
    if (isApart(key)) Object.assign(masked as object, { [key]: key === binary ? item : maskResult(item, redactor) });
  return masked as T;
}

/** Puts back each secret of `original` where `edited` still has what it was masked with. */
export function unmask(edited: unknown, masked: unknown, original: unknown): unknown {
  if (edited === masked) return original;
  if (Array.isArray(edited) && Array.isArray(masked) && Array.isArray(original))
    return edited.map((item, at) => unmask(item, masked[at], original[at]));
  if (!isObject(edited) || !isObject(masked) || !isObject(original)) return edited;
  return Object.fromEntries(
    Object.entries(edited).map(([key, item]) => [key, unmask(item, own(masked, key), own(original, key))]),
  );
}
