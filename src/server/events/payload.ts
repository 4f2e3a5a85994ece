// A payload as text, for the store or another thread. Clients get a `Date` as a string, and `match` as a `Date` again.
import { type JsonObject, parseExact } from '../../common/json.ts';
import { toJson } from '../execution/to-json.ts';

export interface EncodedPayload {
  json: string;
  /** The path of each `Date`. */
  dates?: string[][];
}

const MAY_HAVE_DATES = /T\d\d:\d\d:\d\d\.\d{3}Z"/;

function datesIn(value: unknown, path: string[]): string[][] {
  if (value instanceof Date) return [path];
  if (typeof value !== 'object' || value === null || 'toJSON' in value) return [];
  return Object.entries(value).flatMap(([key, item]) => datesIn(item, [...path, key]));
}

export function encodePayload(payload: unknown): EncodedPayload {
  const json = toJson(payload, (problem) => new TypeError(`The payload cannot be published: ${problem}.`));
  const dates = MAY_HAVE_DATES.test(json) ? datesIn(payload, []) : [];
  return dates.length > 0 ? { json, dates } : { json };
}

export function decodePayload({ json, dates = [] }: EncodedPayload): JsonObject {
  const payload = parseExact(json) as JsonObject;
  for (const path of dates) {
    const holder = path.slice(0, -1).reduce<JsonObject | undefined>((at, key) => at?.[key] as JsonObject, payload);
    const key = path.at(-1) ?? '';
    const text = holder && Object.hasOwn(holder, key) ? holder[key] : undefined;
    if (holder && typeof text === 'string') holder[key] = new Date(text);
  }
  return payload;
}
