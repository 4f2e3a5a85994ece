// A placeholder for a secret: `{{secret:NAME}}`, or `{{secret:NAME:form}}` where the secret was encoded.

import { type LargeInteger, numberFrom, numberText } from '../../../common/large-integer.ts';
import { ENCODINGS } from '../../../secrets/known-values.ts';
import { snakeCase } from '../../../secrets/names.ts';

/** Only variables with this prefix fill placeholders, so that a recording cannot ask for just any variable. */
export const FILL_PREFIX = 'MCPRIG_SECRET_';

const PLACEHOLDER = /(\{\{secret:[A-Z\d_]{1,80}(?::[a-z\d]{1,8})?\}\})/;

export const hasPlaceholder = (text: string): boolean => text.includes('{{secret:');

export const placeholder = (name: string, form = ''): string => `{{secret:${name}${form && `:${form}`}}}`;

/** `API_KEY` for `apiKey`. */
export const variableName = (name: string): string => snakeCase(name.slice(-60)).toUpperCase() || 'VALUE';

/** Plain text at the even positions, and placeholders at the odd ones. */
export const splitAtPlaceholders = (text: string): string[] => text.split(PLACEHOLDER);

function partsOf(written: string): { name: string; form: string } {
  const [, name = '', form = ''] = written.slice(2, -2).split(':');
  return { name, form };
}

export const namesIn = (text: string): string[] =>
  hasPlaceholder(text) ? splitAtPlaceholders(text).flatMap((part, index) => (index % 2 ? partsOf(part).name : [])) : [];

export type Values = Pick<ReadonlyMap<string, string>, 'get'>;

/** `text` with the secrets that are known put back. A number comes back as a number. */
export function fill(text: string, values: Values): string | number | LargeInteger {
  if (!hasPlaceholder(text)) return text;
  const parts = splitAtPlaceholders(text);
  for (let index = 1; index < parts.length; index += 2) {
    const { name, form } = partsOf(parts[index] as string);
    const value = values.get(name);
    if (value === undefined) continue;
    if (form === 'number' && parts[index] === text && /^-?\d+(\.\d+)?$/.test(value)) return numberFrom(value);
    if (Object.hasOwn(ENCODINGS, form)) parts[index] = ENCODINGS[form]?.(value) as string;
  }
  return parts.join('');
}

/** Matches `live` against `recorded`, with any value for each placeholder. Returns the values that are not encoded. */
export function match(recorded: string, live: unknown): [name: string, value: string][] | undefined {
  const text = numberText(live) ?? live;
  if (typeof text !== 'string' || !hasPlaceholder(recorded)) return undefined;
  const [head = '', ...parts] = splitAtPlaceholders(recorded);
  if (!text.startsWith(head)) return undefined;
  const found: [string, string][] = [];
  let start = head.length;
  for (let index = 0; index < parts.length; index += 2) {
    const after = parts[index + 1] as string;
    const end = index + 2 === parts.length ? text.length - after.length : text.indexOf(after, start + 1);
    // A secret is never empty.
    if (end <= start || !text.startsWith(after, end)) return undefined;
    const { name, form } = partsOf(parts[index] as string);
    if (form === '' || form === 'number') found.push([name, text.slice(start, end)]);
    start = end + after.length;
  }
  return start === text.length ? found : undefined;
}

/** The values that the user gave for placeholders: in the environment, or to the server with `--env`. */
export function givenValues(serverEnv: Readonly<Record<string, string | undefined>> = {}): Map<string, string> {
  const values = new Map(
    Object.entries(serverEnv).flatMap(([name, value]) => (value ? [[variableName(name), value.trim()]] : [])),
  );
  for (const [name, value] of Object.entries(process.env))
    if (name.startsWith(FILL_PREFIX) && value) values.set(name.slice(FILL_PREFIX.length), value);
  return values;
}
