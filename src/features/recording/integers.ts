// JSON inside recordings and texts, with its large integers exact.
import { exactJson as indentedJson, isDeeperThan, tryParseExact } from '../../common/json.ts';
import { isNumeric, numberFrom } from '../../common/large-integer.ts';
import { limits } from '../../common/limits.ts';

export { stringify as exactJson } from '../../common/json.ts';

export const digitsOf = (value: unknown): string | undefined => (isNumeric(value) ? String(value) : undefined);

/** Typed as message shapes type a JSON number, although it may be a `LargeInteger`. */
export const numberOf = (digits: string): number => numberFrom(digits) as number;

/** The object or array that a text holds, unless it is too deep to walk. */
export function structureIn(text: string, levels: number = limits.jsonDepth): object | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  const value = tryParseExact(text) as object | undefined;
  return text.length > 2 * levels && isDeeperThan(value, levels) ? undefined : value;
}

/** `value` as JSON, indented as `model` is. */
export const jsonLike = (model: string, value: unknown): string =>
  indentedJson(value, /^\s*[[{]\r?\n([ \t]+)/.exec(model)?.[1]);
