// Finds what a Redactor has put in place of secrets, so that none of it is sent as a value.
import { usageError } from '../common/errors.ts';
import { exactJson, isObject } from '../common/json.ts';
import { escapeRegExp } from '../common/text.ts';
import { prefixStandIn, REDACTED, type Redactor, WRITE_ONLY_PREFIX } from './redactor.ts';

export function maskPattern(redactor: Redactor): RegExp {
  const named = [...new Set(redactor.learnt.values())].flatMap((name) => [
    `[${name}]`,
    prefixStandIn(name.replace(WRITE_ONLY_PREFIX, '')),
  ]);
  return new RegExp([REDACTED, ...named].map(escapeRegExp).join('|'), 'g');
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (Array.isArray(value)) return value.flatMap(stringsIn);
  return isObject(value) ? Object.entries(value).flatMap(stringsIn) : [];
}

/** Throws if `values` has a mask, as when one was pasted from a result. A value that `schema` itself offers is none. */
export function refuseMasks(values: unknown, schema: unknown, redactor: Redactor): void {
  const pattern = maskPattern(redactor);
  for (const text of stringsIn(values)) {
    const mask = text.match(pattern)?.[0];
    if (mask === undefined || exactJson(schema).includes(exactJson(text))) continue;
    throw usageError(
      'explorer.masked',
      `Nothing was sent, since ${mask} is a mask and not the secret that it stands for.`,
      'Enter the real value in its place. To send that very text, use mcprig probe without -i.',
    );
  }
}
