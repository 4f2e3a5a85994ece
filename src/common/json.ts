import { requireNow } from './installation.ts';
import { LargeInteger, numberFrom, quotedLargeIntegers } from './large-integer.ts';
import { limits } from './limits.ts';

export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof LargeInteger);

/** The objects in what should be an array of them. */
export const objectsIn = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);

export const objectOr = (value: unknown): JsonObject => (isObject(value) ? value : {});

/** Reads a key that a peer chose, so that `constructor` or `__proto__` finds nothing inherited. */
export const own = <T>(table: Readonly<Record<string, T>>, key: string): T | undefined =>
  Object.hasOwn(table, key) ? table[key] : undefined;

/** The value at `path` in untrusted JSON. */
export const dig = (value: unknown, ...path: readonly string[]): unknown =>
  path.reduce((parent, key) => (isObject(parent) ? own(parent, key) : undefined), value);

/** Like `dig`, but a key can also be an array's index, counted from the end if it is negative. */
export const valueAt = (root: unknown, keys: readonly string[]): unknown =>
  keys.reduce(
    (value, key) => (Array.isArray(value) && /^-?\d+$/.test(key) ? value.at(Number(key)) : dig(value, key)),
    root,
  );

type Replacer = (key: string, value: unknown) => unknown;

const LARGE_INTEGERS = [{ test: (value: unknown) => value instanceof LargeInteger, stringify: String }];

function writeExactly(value: unknown, replacer?: Replacer, indent?: string | number): string {
  const lossless = requireNow('lossless-json') as typeof import('lossless-json');
  return lossless.stringify(value, replacer, indent, LARGE_INTEGERS) as string;
}

/** `JSON.stringify` that writes a `LargeInteger` as a number. */
export function exactJson(value: unknown, indent?: string | number, replacer?: Replacer): string {
  const before = quotedLargeIntegers();
  const text = JSON.stringify(value, replacer, indent);
  return quotedLargeIntegers() === before ? text : writeExactly(value, replacer, indent);
}

// An escaped backslash is matched too, so that the text after it is not taken for an escape.
const ESCAPED_SURROGATE = /\\(?:\\|ud[89a-f][\da-f]{2})/g;

/** JSON text from `JSON.stringify`, with U+FFFD for each half of a surrogate pair. */
export const withWholeCharacters = (json: string): string =>
  json.includes('\\ud') ? json.replace(ESCAPED_SURROGATE, (found) => (found === '\\\\' ? found : '\\ufffd')) : json;

/**
 * `exactJson` for the wire, where a `bigint` is an integer too.
 * It escapes the two separators on which some line readers break, and writes U+FFFD
 * for half a surrogate pair, as `slice` leaves of an emoji: strict parsers refuse the whole message over one.
 */
export function stringify(value: unknown): string {
  let text: string;
  try {
    text = exactJson(value);
  } catch (error) {
    if (!(error instanceof TypeError && error.message.includes('BigInt'))) throw error;
    text = writeExactly(value);
  }
  text = withWholeCharacters(text);
  return text.includes('\u2028') || text.includes('\u2029')
    ? text.replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029')
    : text;
}

/** The value of a JSON text, or `undefined` if it is not one. It rounds large integers: see `tryParseExact`. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return !(value instanceof LargeInteger);
  if (Array.isArray(value)) return value.some((item) => isDeeperThan(item, levels - 1));
  for (const key in value) if (isDeeperThan((value as JsonObject)[key], levels - 1)) return true;
  return false;
}

const isPastSafeRange = (value: unknown): value is number =>
  typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;

/** Whether a value from `JSON.parse` nests no deeper than `levels` and has no number that it may have rounded. */
export function isShallowAndExact(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return !isPastSafeRange(value);
  if (levels === 0) return false;
  if (Array.isArray(value)) return value.every((item) => isShallowAndExact(item, levels - 1));
  for (const key in value) if (!isShallowAndExact((value as JsonObject)[key], levels - 1)) return false;
  return true;
}

interface Place {
  parent: unknown;
  key: string | number;
}

const valueIn = ({ parent, key }: Place): unknown =>
  typeof parent === 'object' && parent !== null && Object.hasOwn(parent, key) ? (parent as JsonObject)[key] : undefined;

/**
 * Puts back the integers that `JSON.parse(text)` rounded in `parsed`, which it changes in place.
 * The parser of lossless-json is not used, since it takes 30 bytes of memory for each character of a string.
 */
export function restoreIntegers(text: string, parsed: unknown): unknown {
  const root = [parsed];
  // Where the next value of the text lies in `parsed`, and the same for each level around it.
  let place: Place = { parent: root, key: 0 };
  const outer: Place[] = [];
  const advance = (): void => {
    if (typeof place.key === 'number') place.key++;
  };
  const enter = (key: Place['key']): void => {
    outer.push(place);
    place = { parent: valueIn(place), key };
  };
  const leave = (): void => {
    place = outer.pop() as Place;
    advance();
  };
  (requireNow('jsonc-parser') as typeof import('jsonc-parser')).visit(text, {
    onArrayBegin: () => enter(0),
    onObjectBegin: () => enter(''),
    onArrayEnd: leave,
    onObjectEnd: leave,
    onObjectProperty(key) {
      place.key = key;
    },
    onLiteralValue(number, offset, length) {
      if (isPastSafeRange(number)) {
        // Of a repeated key, the value that was parsed is the last one.
        const held = valueIn(place);
        if ((held instanceof LargeInteger ? Number(held.text) : held) === number)
          (place.parent as JsonObject)[place.key] = numberFrom(text.slice(offset, offset + length));
      }
      advance();
    },
  });
  return root[0];
}

/** `JSON.parse` that gives a `LargeInteger` for an integer that it would round. */
export function parseExact(text: string): unknown {
  const parsed: unknown = JSON.parse(text);
  // Every reader refuses what is this deep, and a walk of it could run out of stack.
  const levels = 4 * limits.jsonDepth;
  return isShallowAndExact(parsed, levels) || isDeeperThan(parsed, levels) ? parsed : restoreIntegers(text, parsed);
}

/** The exact value of a JSON text, or `undefined` if it is not one. */
export function tryParseExact(text: string): unknown {
  try {
    return parseExact(text);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** The object or array that a text holds as JSON, unless it is too deep to walk. */
export function parseStructure(text: string, levels: number = limits.jsonDepth): object | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  const value = tryParseExact(text) as object | undefined;
  return text.length > 2 * levels && isDeeperThan(value, levels) ? undefined : value;
}

/** `value` as JSON, with the indentation of the JSON text `model`. */
export const exactJsonIndentedLike = (model: string, value: unknown): string =>
  exactJson(value, /^\s*[[{]\r?\n([ \t]+)/.exec(model)?.[1]);

export const inOrder = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** A copy with its keys sorted at every level, and without members that are undefined. */
export function sortKeys<T>(value: T): T {
  if (Array.isArray(value)) return value.map(sortKeys) as T;
  if (!isObject(value)) return value;
  const members = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(members.sort(([a], [b]) => inOrder(a, b)).map(([key, item]) => [key, sortKeys(item)])) as T;
}
