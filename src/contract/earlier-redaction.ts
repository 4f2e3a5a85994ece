// A format 1 lock may have `[redacted]` for text that is no longer treated as a secret, such as `Basic Subscription`.
import type { Redactor } from '../secrets/redactor.ts';

const SHAPES = new RegExp(
  [
    /(?<=\b(?:[Bb]earer|Basic) )(?=[a-z]{0,15}[A-Z\d._~+/-])[\w.~+/-]{12,}=*/,
    /(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/,
    /\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_|AIza)[\w-]{16,}/,
    /\bAKIA[A-Z\d]{16}\b/,
    /(?<=:\/\/[^\s:/@]{0,128}:)[^\s/"]{1,256}(?=@)/,
    /(?<=[?&](?:(?:access_|refresh_|id_)?token|api_?key|apiKey|key|(?:client_)?secret|password)=)[^\s&"'#]+/,
  ]
    .map((shape) => shape.source)
    .join('|'),
  'g',
);

/** `text` as such a lock stores it. Used only to recognise pinned text, never to write a lock. */
export const redactedEarlier = (text: string, { learnt }: Redactor): string =>
  [...learnt]
    .sort(([a], [b]) => b.length - a.length)
    .reduce((safe, [value, name]) => safe.replaceAll(value, () => `[${name}]`), text)
    .replace(SHAPES, '[redacted]');
