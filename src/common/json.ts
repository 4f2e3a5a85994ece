export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The objects in what should be an array of them. */
export const objectsIn = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);

export const objectOr = (value: unknown): JsonObject => (isObject(value) ? value : {});

/** Reads a key that a peer chose, so that `constructor` or `__proto__` finds nothing inherited. */
export const own = <T>(table: Readonly<Record<string, T>>, key: string): T | undefined =>
  Object.hasOwn(table, key) ? table[key] : undefined;

/** What lies at `path` inside someone else's JSON. */
export const dig = (value: unknown, ...path: readonly string[]): unknown =>
  path.reduce((parent, key) => (isObject(parent) ? own(parent, key) : undefined), value);

// An escaped backslash is matched too, so that the text after it is not taken for an escape.
const ESCAPED_HALF_CHARACTER = /\\(?:\\|ud[89a-f][\da-f]{2})/g;

/**
 * `JSON.stringify` for the wire. It escapes the two separators on which some line readers break, and writes U+FFFD
 * for half a surrogate pair, as `slice` leaves of an emoji: strict parsers refuse the whole message over one.
 */
export function stringify(value: unknown): string {
  let text = JSON.stringify(value);
  if (text.includes('\\ud'))
    text = text.replace(ESCAPED_HALF_CHARACTER, (found) => (found === '\\\\' ? found : '\\ufffd'));
  return text.includes('\u2028') || text.includes('\u2029')
    ? text.replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029')
    : text;
}

/** The value of a JSON text, or `undefined` if it is not one. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  if (Array.isArray(value)) return value.some((item) => isDeeperThan(item, levels - 1));
  for (const key in value) if (isDeeperThan((value as JsonObject)[key], levels - 1)) return true;
  return false;
}
