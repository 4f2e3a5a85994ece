import { isObject, own } from '../common/json.ts';
import { hasLargeInteger, LargeInteger } from '../common/large-integer.ts';
import type { Redactor } from '../secrets/redactor.ts';

function unquoted(copy: unknown, original: unknown): unknown {
  if (original instanceof LargeInteger) return copy === original.text ? original : copy;
  if (Array.isArray(copy) && Array.isArray(original)) return copy.map((item, index) => unquoted(item, original[index]));
  if (!isObject(copy) || !isObject(original)) return copy;
  return Object.fromEntries(Object.entries(copy).map(([key, item]) => [key, unquoted(item, own(original, key))]));
}

/** `secrets.json`, in whose copy a large integer is still a number and not a string. */
export function redactedJson(secrets: Redactor, value: unknown): unknown {
  const copy = secrets.json(value);
  return hasLargeInteger(value) ? unquoted(copy, value) : copy;
}
