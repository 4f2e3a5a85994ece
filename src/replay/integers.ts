// JSON.parse rounds integers past 2^53, such as many database ids. Here they travel as marked strings instead.
import { isDeeperThan, stringify, tryParseJson } from '../common/json.ts';
import { limits } from '../common/limits.ts';

const MARK = '\ue000';
const MAY_HOLD_ONE = /[:,[]\s*-?\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi;
const MARKED = /(?<!\\)"\ue000(-?\d+)"/g;

const isUnsafe = (token: string): boolean => /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));

export const markIntegers = (json: string): string =>
  MAY_HOLD_ONE.test(json) && tryParseJson(json) !== undefined
    ? json.replace(STRING_OR_NUMBER, (token) => (isUnsafe(token) ? `"${MARK}${token}"` : token))
    : json;

export const unmarkIntegers = (json: string): string => (json.includes(MARK) ? json.replace(MARKED, '$1') : json);

/** The digits of a number, whether it is marked or not. */
export function digitsOf(value: unknown): string | undefined {
  if (typeof value === 'number') return String(value);
  return typeof value === 'string' && value.startsWith(MARK) ? value.slice(1) : undefined;
}

export const numberOf = (digits: string): number | string => (isUnsafe(digits) ? MARK + digits : Number(digits));

/** The object or array that a text holds, unless it is too deep to walk. */
export function structureIn(text: string, levels: number = limits.jsonDepth): object | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  const value = tryParseJson(markIntegers(text)) as object | undefined;
  return text.length > 2 * levels && isDeeperThan(value, levels) ? undefined : value;
}

export const exactJson = (value: unknown): string => unmarkIntegers(stringify(value));

/** `value` as JSON, indented as `model` is. */
export const jsonLike = (model: string, value: unknown): string =>
  unmarkIntegers(JSON.stringify(value, null, /^\s*[[{]\r?\n([ \t]+)/.exec(model)?.[1]));
