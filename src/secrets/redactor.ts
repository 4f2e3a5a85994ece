import { exactJson, parseExact } from '../common/json.ts';
import { isNumeric } from '../common/large-integer.ts';
import { limits } from '../common/limits.ts';
import { Detector, type Source } from './detector.ts';
import { KnownValues, prefixesIn } from './known-values.ts';
import { isParamHeader, isSecretName } from './names.ts';
import { RecentValues } from './recent-values.ts';
import { type Replacement, replaceSpans } from './spans.ts';
import { SHORTEST_ECHO } from './values.ts';
import { SecretWalk } from './walk.ts';

export const REDACTED = '[redacted]';

/** A value whose name has this prefix is always a secret. */
export const WRITE_ONLY_PREFIX = 'secret ';

export const prefixStandIn = (name: string): string => `[start of ${name}]`;

const PARAM_HEADER_LINE = /^([ \t<>]{0,16}mcp-param-[^\s:]{1,200}: ).+/gim;
/** A depth limit, since the walk is recursive. */
const MAX_DEPTH = 500;

/** Replaces known secret values, and whatever the detector finds, in text and values that are about to be shown. */
export class Redactor {
  readonly #learnt = new Map<string, string>();
  readonly #known = new KnownValues();
  /** The names of the values whose prefixes are masked too. */
  readonly #withPrefixes = new Map<string, string>();
  #tokens: RecentValues | undefined;
  /** Settings are classified at first use, to keep start-up fast. */
  #unclassified: [name: string, value: string, source: Source | 'by name'][] = [];
  readonly #detector = new Detector();
  readonly #walk = new SecretWalk(this.#detector, {
    secret: () => REDACTED,
    other: (value, key) => (typeof value !== 'string' ? value : isParamHeader(key) ? REDACTED : this.text(value)),
    key: (key) => (key.length < 12 ? key : this.text(key)),
    digitsOf: (value) => (isNumeric(value) ? String(value) : undefined),
  });

  /** Each secret that it has learnt, with its name, oldest first. */
  get learnt(): ReadonlyMap<string, string> {
    if (this.#unclassified.length > 0) this.#classify();
    return this.#learnt;
  }

  /**
   * Adds a value that was given for a server, as with `--env` or `--arg`. It is a secret unless it is clearly a plain
   * setting, such as a region, a folder or a URL. It is replaced by its name, so the reader knows what was there.
   */
  add(name: string, value: string): void {
    this.#unclassified.push([name, value, 'given']);
  }

  /** Adds a value that is always a secret, also where a text has only a long prefix of it. */
  addWithPrefixes(name: string, value: string): void {
    this.add(WRITE_ONLY_PREFIX + name, value);
    this.#withPrefixes.set(value.trim(), name);
  }

  /** Adds a header, a flag or a part of a URL. There, unlike in a tool's arguments, a `token` is always a credential. */
  addCredential(name: string, value: string): void {
    this.#unclassified.push([name, value, 'credential']);
  }

  /** Adds a variable from a `.env` file. It is a secret only if its name or its value says so. */
  addSetting(name: string, value: string): void {
    this.#unclassified.push([name, value, 'file']);
  }

  /** Adds only the values whose names say that they are secret. */
  addSecretsOf(settings: Readonly<Record<string, string | undefined>>): void {
    for (const [name, value] of Object.entries(settings)) if (value) this.#unclassified.push([name, value, 'by name']);
  }

  /** Adds a token that was obtained for a caller. There is no end to those, so only the latest are kept. */
  addToken(token: string): void {
    this.#tokens ??= new RecentValues(limits.maskedTokens);
    this.#tokens.add(token, REDACTED);
  }

  /** `standIn` gives the replacement for what the detector finds. */
  text(text: string, standIn: (found: string) => string = () => REDACTED): string {
    const replacements = this.#knownIn(text);
    for (const { start, end } of this.#detector.find(text))
      replacements.push({ start, end, standIn: standIn(text.slice(start, end)) });
    for (const prefix of this.#prefixesIn(text)) replacements.push(prefix);
    return replaceSpans(text, replacements).replace(PARAM_HEADER_LINE, `$1${REDACTED}`);
  }

  /** Replaces only known values. For code and data that a program must still be able to use. */
  knownOnly(text: string): string {
    return replaceSpans(text, [...this.#knownIn(text), ...this.#prefixesIn(text)]);
  }

  /** A JSON copy of `value` without its secrets. */
  json(value: unknown): unknown {
    return this.#walk.value(asJson(value), '', { depth: 0 });
  }

  #knownIn(text: string): Replacement[] {
    const known = this.learnt.size > 0 ? this.#known.find(text) : [];
    return this.#tokens ? known.concat(this.#tokens.find(text)) : known;
  }

  #prefixesIn(text: string): Replacement[] {
    const found: Replacement[] = [];
    for (const [value, name] of this.#withPrefixes)
      for (const span of prefixesIn(text, value)) found.push({ ...span, standIn: prefixStandIn(name) });
    return found;
  }

  #classify(): void {
    for (const [name, given, source] of this.#unclassified.splice(0)) {
      if (source === 'by name' && !isSecretName(name)) continue;
      // Code usually trims a value that was read from a file before it uses it.
      const value = given.trim();
      if (name.startsWith(WRITE_ONLY_PREFIX)) this.#learn(name, value);
      else
        for (const secret of this.#detector.inSetting(name, value, source === 'by name' ? 'given' : source))
          this.#learn(...secret);
    }
  }

  #learn(name: string, value: string): void {
    if (value.length < SHORTEST_ECHO || this.#learnt.has(value)) return;
    this.#learnt.set(value, name);
    this.#known.add(value, () => `[${name}]`);
  }
}

/** Anything that code may log, as plain JSON. */
export function asJson(value: unknown): unknown {
  const ancestors: unknown[] = [];
  const text = exactJson(value, undefined, function (this: unknown, _key, item: unknown) {
    if (typeof item === 'bigint') return String(item);
    if (item instanceof Error) return item.message;
    if (typeof item !== 'object' || item === null) return item;
    ancestors.length = ancestors.lastIndexOf(this) + 1;
    if (ancestors.includes(item)) return '[circular]';
    return ancestors.push(item) > MAX_DEPTH ? '[too deep]' : item;
  });
  return text === undefined ? null : parseExact(text);
}
