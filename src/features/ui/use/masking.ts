// Masks the secrets in what a server sent, and leaves its structure and its binary data as they are.
import { dig, isObject, type JsonObject } from '../../../common/json.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import { ambiguous, maskUsesIn, unmaskText } from './unmask-text.ts';

/** Masks only within strings, since in a schema a name such as `password` says nothing about its value. */
export function maskStrings<T>(value: T, redactor: Pick<Redactor, 'text'>): T {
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

/** Adds each string of `masked` that differs from its original, with the originals that it stands for. */
function collectStandIns(masked: unknown, original: unknown, standIns: Map<unknown, Set<unknown>>): void {
  if (typeof masked === 'string' && masked !== original)
    standIns.set(masked, (standIns.get(masked) ?? new Set()).add(original));
  if ((Array.isArray(masked) || isObject(masked)) && typeof original === 'object' && original !== null)
    for (const [key, item] of Object.entries(masked)) collectStandIns(item, Reflect.get(original, key), standIns);
}

/**
 * Puts back the secrets of `original` where `edited` still has what they were masked with, also inside a string that
 * was edited. `masked` is what the page was shown: an earlier call's arguments, or a schema with its defaults.
 */
export function unmask(edited: JsonObject, masked: unknown, original: unknown): JsonObject {
  const standIns = new Map<unknown, Set<unknown>>();
  collectStandIns(masked, original, standIns);
  const usesIn = (shown: unknown, real: unknown) =>
    typeof shown === 'string' && typeof real === 'string' ? maskUsesIn(shown, real) : [];
  const uses = [...standIns].flatMap(([shown, reals]) => [...reals].flatMap((real) => usesIn(shown, real)));
  function restore(value: unknown, shown: unknown, real: unknown): unknown {
    if (Array.isArray(value)) {
      // Once an item is added or removed, a position no longer says which secret it is.
      const isAligned = Array.isArray(shown) && Array.isArray(real) && shown.length === value.length;
      return value.map((item, at) => (isAligned ? restore(item, shown[at], real[at]) : restore(item, null, null)));
    }
    if (isObject(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [
          key,
          shown === null ? restore(item, null, null) : restore(item, dig(shown, key), dig(real, key)),
        ]),
      );
    if (typeof value !== 'string') return value;
    if (value === shown && real !== undefined) return real;
    const candidates = standIns.get(value);
    const own = usesIn(shown, real);
    // A mask in a field that had none may have been pasted from a result. Only an item of a list may have moved.
    if (!candidates) return own.length > 0 || shown === null ? unmaskText(value, own, uses) : value;
    if (candidates.size === 1) return [...candidates][0];
    throw ambiguous(value);
  }
  return standIns.size > 0 ? (restore(edited, masked, original) as JsonObject) : edited;
}

/** For values from a form whose schema went through `maskStrings`. */
export const unmaskFor = (schema: JsonObject, values: JsonObject, redactor: Redactor): JsonObject =>
  unmask(values, [maskStrings(schema, redactor)], [schema]);
