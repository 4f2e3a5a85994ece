// Detects secrets, for printing, errors, logs, locks, reports and recordings.
import { unescape as percentDecode } from 'node:querystring';
import { BoundedMap } from '../common/bounded-map.ts';
import { holdsWords, kindOfName, NAME_HINT, type NameKind } from './names.ts';
import { findPairs, type Names } from './pairs.ts';
import { findShapes } from './shapes.ts';
import type { Found } from './spans.ts';
import { isPath, isPlaceholder, isSecretUnder, isUrl, looksGenerated, looksLikePassword } from './values.ts';

const PLACEHOLDER = /\{\{secret:[\w:]{1,90}\}\}/g;
const CACHED_NAMES = 4_096;
const LONGEST_CACHED_NAME = 200;
const SHORTEST_TEXT = 5;
/** A shorter setting is a secret only by its name. */
const SHORTEST_SETTING = 8;

/** A region, a host, or a number such as a size or a version. */
const PLACE_OR_NUMBER =
  /^(?:[a-z]{2,12}(?:-[a-z]+){1,2}-?\d[a-z]?|localhost(?::\d+)?|(?:[a-z\d-]+\.)+(?:[a-z]{2,8}|\d+)(?::\d+)?|v?\d{1,10}(?:\.\d+)*)$/;

/**
 * Where a setting comes from. A `file` holds all kinds of settings, so plain words in it are not secrets. A value
 * `given` on a command line or in a host's config is a secret unless its name or its format shows otherwise.
 */
export type Source = 'file' | 'given' | 'credential';

export class Detector implements Names {
  readonly hints: RegExp;
  /** The names that the user added, in lower case. */
  readonly #added: ReadonlySet<string>;
  readonly #kinds = new BoundedMap<string, NameKind | undefined>(CACHED_NAMES);

  constructor(addedNames: readonly string[] = []) {
    this.#added = new Set(addedNames.map((name) => name.toLowerCase()));
    const added = [...this.#added].filter((name) => /^[\w-]+$/.test(name));
    this.hints = new RegExp([NAME_HINT.source, 'sig|appid', ...added].join('|'), 'gi');
  }

  isAdded(name: string): boolean {
    return this.#added.size > 0 && this.#added.has(name.toLowerCase());
  }

  kindOf(name: string): NameKind | undefined {
    if (this.#kinds.has(name)) return this.#kinds.get(name);
    const kind = this.isAdded(name) ? 'secret' : kindOfName(name);
    if (name.length < LONGEST_CACHED_NAME) this.#kinds.set(name, kind);
    return kind;
  }

  /** The secrets in a text. They may overlap. It takes time in proportion to the text's length. */
  find(text: string, isLog = false): Found[] {
    const found: Found[] = [];
    if (text.length < SHORTEST_TEXT) return found;
    // A recording's placeholders would otherwise match as `secret: value`.
    const plain = text.includes('{{secret:') ? text.replace(PLACEHOLDER, ({ length }) => '*'.repeat(length)) : text;
    findPairs(plain, found, this, isLog);
    findShapes(plain, found);
    return found;
  }

  /** The secrets in a setting: all of it, a part such as the password in a URL, or none. */
  inSetting(name: string, value: string, source: Source): [name: string, value: string][] {
    const named = this.kindOf(name);
    const kind = named === 'ambiguous' && source === 'credential' ? 'variable' : named;
    const parts = this.find(value).flatMap((part): [string, string][] => {
      const text = value.slice(part.start, part.end);
      const partName = text === value ? name : `${name}_${part.name.toUpperCase().replace(/\W+/g, '_')}`;
      return [...new Set([text, isUrl(value) ? percentDecode(text) : text])].map((each) => [partName, each]);
    });
    if (isSecretUnder(kind, value)) {
      // Each key in a list may appear alone.
      const listed = value.split(/\s*,\s*/).filter((each) => each.length >= 16 && looksGenerated(each));
      return [[name, value], ...parts, ...listed.map((each): [string, string] => [name, each])];
    }
    if (parts.length > 0 || value.length < SHORTEST_SETTING || isPlaceholder(value) || isPath(value)) return parts;
    // A webhook has its secret in its path.
    if (isUrl(value)) {
      const pieces = value.replace(/^[^/]*\/\/[^/?]*/, '').split(/[/?&=#]/);
      return pieces.filter((piece) => piece.length >= 12 && looksGenerated(piece)).map((piece) => [name, piece]);
    }
    if (PLACE_OR_NUMBER.test(value)) return [];
    const looksSecret = looksGenerated(value) || looksLikePassword(value);
    const hidesWords = kind !== 'ambiguous' && !holdsWords(name);
    const isSecret = source === 'file' ? looksSecret && kind !== 'descriptive' : looksSecret || hidesWords;
    return isSecret ? [[name, value]] : [];
  }
}
