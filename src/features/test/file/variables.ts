// References in the texts of a test file: `${name}`, `${name.path}` and `${env:NAME}`. Before a `{`, `$$` is a `$`.
import { isObject, valueAt } from '../../../common/json.ts';
import { textOf } from '../../../common/text.ts';
import type { Path } from './description.ts';

const OPEN = '${';
const TOKEN = /\$\$(?=\$*\{)|\$\{([^}]*)(\}?)/g;
const WHOLE = /^\$\{([^}]*)\}$/;

export const ENV = 'env:';
export const VARIABLE_NAME = /^[A-Za-z_][\w-]*$/;

export const isReference = (value: unknown): value is string => typeof value === 'string' && WHOLE.test(value);

/** `a.0.b` or `a[0].b`. A backslash keeps the next character in the key. */
export const keysOf = (path: string): string[] =>
  (path.match(/(?:\\.|[^.[\]\\])+/gs) ?? []).map((key) => key.replace(/\\(.)/gs, '$1'));

/** A copy with `change` applied to each text. Keys stay as they are. */
export function mapTexts(value: unknown, change: (text: string) => unknown): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]));
}

/** Calls `visit` with what is between the braces of each reference, or with `undefined` for one that is not closed. */
export function eachReference(
  value: unknown,
  path: Path,
  visit: (reference: string | undefined, path: Path) => void,
): void {
  if (typeof value === 'string') {
    if (!value.includes(OPEN)) return;
    for (const [, reference, end] of value.matchAll(TOKEN))
      if (reference !== undefined) visit(end ? reference : undefined, path);
  } else if (Array.isArray(value))
    for (const [index, item] of value.entries()) eachReference(item, [...path, index], visit);
  else if (isObject(value)) for (const key in value) eachReference(value[key], [...path, key], visit);
}

/** The value of a reference, or `undefined` to leave it as it is written. */
export type LookUp = (reference: string) => unknown;

/** A text that is only a reference becomes its value, of any type. `asText` writes a value into a longer text. */
export function fillText(text: string, lookUp: LookUp, asText = textOf): unknown {
  if (!text.includes(OPEN)) return text;
  const whole = isReference(text) ? lookUp(text.slice(2, -1)) : undefined;
  if (whole !== undefined) return whole;
  return text.replace(TOKEN, (token, reference?: string) => {
    if (reference === undefined) return '$';
    const value = lookUp(reference);
    return value === undefined ? token : asText(value);
  });
}

export const fill = (value: unknown, lookUp: LookUp): unknown => mapTexts(value, (text) => fillText(text, lookUp));

/** Puts in a row of a table. Other references and escapes stay, and a cell may hold some too. */
export function withRow(value: unknown, row: unknown): unknown {
  const cell = (reference: string | undefined): unknown => (reference ? valueAt(row, keysOf(reference)) : undefined);
  return mapTexts(value, (text) => {
    const whole = isReference(text) ? cell(text.slice(2, -1)) : undefined;
    if (whole !== undefined) return whole;
    return text.replace(TOKEN, (token, reference?: string) =>
      cell(reference) === undefined ? token : textOf(cell(reference)),
    );
  });
}

/** Arguments or answers as a test file must hold them to send them unchanged. */
export const literalValue = <T>(value: T): T => mapTexts(value, (text) => text.replace(/\$+(?=\{)/g, '$&$&')) as T;

/** An expectation that this value meets, with no part of it taken for a matcher or a reference. */
export function literalPattern(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(literalPattern);
  if (!isObject(value)) return literalValue(value);
  const members = Object.entries(value).map(([key, item]) => [
    key.startsWith('$') ? `$${key}` : key,
    literalPattern(item),
  ]);
  return members.length > 0 ? Object.fromEntries(members) : { $type: 'object' };
}
