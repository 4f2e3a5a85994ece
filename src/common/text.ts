import { isUtf8 } from 'node:buffer';
import { exactJson } from './json.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Drops a byte order mark, and throws on bytes that are not UTF-8. */
export const decodeUtf8 = (bytes: Uint8Array): string => utf8.decode(bytes);

export const isText = (bytes: Uint8Array): boolean => isUtf8(bytes) && !bytes.includes(0);

/** A JSON value as text, a string with no quotes. `String` would throw on a member named `toString`. */
export const textOf = (value: unknown): string => (typeof value === 'object' ? exactJson(value) : String(value));

/** Strict JSON parsers refuse a whole message over a lone surrogate. */
const TRAILING_SURROGATE = /[\ud800-\udbff]$/;

export const clip = (text: string, length = 120): string =>
  text.length > length ? `${text.slice(0, length).replace(TRAILING_SURROGATE, '')}…` : text;

/** Untrusted text, shortened and quoted, for use in a message. */
export const quote = (text: string): string => JSON.stringify(clip(text));

/** Escapes control characters and direction overrides, so that the text cannot control a terminal. */
export const printable = (text: string): string =>
  text
    .replaceAll('\r\n', '\n')
    .replace(
      /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );

/** Do this before masking, since a colour code may be in the middle of a secret. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour code starts with ESC
export const withoutColours = (text: string): string => text.replace(/\x1b\[[\d;:]*m/g, '');

/** Characters that a reviewer could not see. */
const INVISIBLE = /[\p{Default_Ignorable_Code_Point}\p{Cf}\u007f-\u009f\u2028\u2029]/gu;

export const showInvisible = (text: string): string =>
  text.replace(INVISIBLE, (found) =>
    found.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );

export const oneLine = (text: string): string => printable(text).replace(/\s+/g, ' ').trim();

/** Quotes text as one shell argument, for a command that we suggest. */
export const shellWord = (text: string): string =>
  /^\w[\w./:-]*$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

/** With commas between them. A long list ends with how many more there are. */
export const listed = (items: readonly string[], most = 20): string =>
  `${items.slice(0, most).join(', ')}${items.length > most ? ` and ${items.length - most} more` : ''}`;

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** A whole number with thousands separators. `toLocaleString` would load the locale data, which takes milliseconds. */
export const withCommas = (count: number): string => String(count).replace(/(?<!\.\d*)\B(?=(\d{3})+(?!\d))/g, ',');

/** Standard and padded. One anchored pattern would run out of stack on a few megabytes. */
export const isBase64 = (text: string): boolean => text.length % 4 === 0 && !/[^A-Za-z\d+/=]|=[^=]|===/.test(text);

export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** Adds a full stop to someone else's message, so that a sentence can follow it. */
export const withFullStop = (text: string): string => text.trimEnd().replace(/(?<![.!?\u2026])$/, '.');
