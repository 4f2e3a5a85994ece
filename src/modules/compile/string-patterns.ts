// Regular expressions for the types that stand for some strings.

import type { Type } from 'typescript';
import { own } from '../../common/json.ts';
import { escapeRegExp } from '../../common/text.ts';
import { ts } from './typescript.ts';

const { TypeFlags: Flags } = ts;
const ANY_TEXT = '[\\s\\S]*';

/** Only for ASCII letters, since not every host reads `\p{…}`. */
const CASES: Record<string, string> = {
  Uppercase: '[^a-z]*',
  Lowercase: '[^A-Z]*',
  Capitalize: `(?:[^a-z]${ANY_TEXT})?`,
  Uncapitalize: `(?:[^A-Z]${ANY_TEXT})?`,
};

function sourceOf(type: Type): string {
  if (type.isIntersection())
    return sourceOf(type.types.find(({ flags }) => !(flags & Flags.Object)) ?? (type.types[0] as Type));
  if (type.flags & Flags.Number) return '-?\\d+(?:\\.\\d+)?(?:[eE][+-]?\\d+)?';
  if (type.flags & Flags.BigInt) return '-?(?:0|[1-9]\\d*)';
  if (type.flags & Flags.StringMapping) return own(CASES, type.symbol.name) ?? ANY_TEXT;
  if (!(type.flags & Flags.TemplateLiteral)) return ANY_TEXT;
  const { texts, types } = type as Type & { texts: string[]; types: Type[] };
  const holes = types.map(sourceOf);
  return texts.map((text, index) => escapeRegExp(text) + (holes[index] ?? '')).join('');
}

/** For a template literal type, or one like `Uppercase<string>`. */
export const stringPattern = (type: Type): string => `^${sourceOf(type)}$`;

/** A number as JavaScript prints it. No other text finds the entry `record[1]`. */
const NUMBER_KEY = '^(?:0|-?(?:[1-9]\\d*(?:\\.\\d*[1-9])?|0\\.\\d*[1-9])(?:e[+-]\\d+)?)$';

/** For the key of an index signature; `undefined` if it is any string. */
export function keyPattern(key: Type): string | undefined {
  const parts = key.isIntersection() ? key.types : [key];
  if (parts.some(({ flags }) => flags & Flags.NumberLike)) return NUMBER_KEY;
  return sourceOf(key) === ANY_TEXT ? undefined : stringPattern(key);
}
