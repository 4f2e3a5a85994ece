// Text that a model reads and a person cannot see.
import { isObject } from '../../../common/json.ts';
import { quote } from '../../../common/text.ts';

const HIDDEN = /[\p{Default_Ignorable_Code_Point}]|[^\P{Cc}\t\n\r]/gu;

/**
 * Legitimate uses: emoji and many scripts need joiners and direction marks, and three regional flags use tag
 * characters.
 */
const LEGITIMATE = new RegExp(
  [
    '\\u{1f3f4}\\u{e0067}\\u{e0062}[\\u{e0061}-\\u{e007a}]{3}\\u{e007f}',
    '(?<=\\p{Emoji})[\\ufe0e\\ufe0f]\\u200d?',
    '(?<=[\\p{Extended_Pictographic}\\p{Emoji_Modifier}])\\u200d',
    '(?<=(?![\\p{Script=Latin}\\p{Default_Ignorable_Code_Point}])[\\p{L}\\p{M}])[\\u200c-\\u200f]',
  ].join('|'),
  'gu',
);

const TAGS_START = 0xe0000;

function describe(text: string): string | undefined {
  if (text.search(HIDDEN) === -1) return undefined;
  const points = (text.replace(LEGITIMATE, '').match(HIDDEN) ?? []).map((found) => found.codePointAt(0) ?? 0);
  if (points.length === 0) return undefined;
  // Tag characters mirror ASCII, so they can carry whole sentences.
  const spelt = points.flatMap((point) =>
    point > TAGS_START && point < TAGS_START + 127 ? String.fromCharCode(point - TAGS_START) : [],
  );
  if (spelt.length > 0) return `hides the text ${quote(spelt.join(''))}`;
  const names = [...new Set(points)]
    .slice(0, 5)
    .map((point) => `U+${point.toString(16).toUpperCase().padStart(4, '0')}`);
  return `contains ${names.join(', ')}`;
}

/** Describes every key and string in `value` that contains hidden characters. */
export function* hiddenIn(value: unknown, pointer = ''): Generator<string> {
  const found = typeof value === 'string' && describe(value);
  if (found) yield `${pointer} ${found}`;
  if (!isObject(value) && !Array.isArray(value)) return;
  for (const [key, item] of Object.entries(value)) {
    yield* hiddenIn(key, `${pointer}/(a key)`);
    yield* hiddenIn(item, `${pointer}/${key}`);
  }
}
