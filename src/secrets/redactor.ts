import { isSecretName } from './names.ts';
import { TOKEN_SHAPES } from './shapes.ts';

/** Shorter values would match ordinary words and numbers. */
const SHORTEST_SECRET = 4;
const SHORTEST_SETTING = 8;

/** Replaces known secret values, and anything shaped like a token, in text that is about to leave. */
export class Redactor {
  /** Each value that it has learnt, with its name, oldest first. */
  readonly learnt = new Map<string, string>();
  readonly #names = new Map<string, string>();
  #longestFirst: [value: string, name: string][] = [];

  /** Learns a configured value. Its name stands in for it, so the reader still knows what was there. */
  add(name: string, given: string): void {
    // Code usually trims a value that was read from a file before it uses it.
    const value = given.trim();
    if (value.length < (isSecretName(name) ? SHORTEST_SECRET : SHORTEST_SETTING)) return;
    if (value === 'true' || value === 'false') return;
    if (!this.learnt.has(value)) this.learnt.set(value, name);
    const spellings = [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(Buffer.from(value).toString())];
    for (const spelling of spellings) this.#names.set(spelling, name);
    this.#longestFirst = [...this.#names].sort(([a], [b]) => b.length - a.length);
  }

  /** Learns only the values whose names say that they are secret. */
  addSecretsOf(settings: Readonly<Record<string, string | undefined>>): void {
    for (const [name, value] of Object.entries(settings)) if (value && isSecretName(name)) this.add(name, value);
  }

  text(text: string): string {
    let safe = text;
    for (const [value, name] of this.#longestFirst) safe = safe.replaceAll(value, () => `[${name}]`);
    return safe.replace(TOKEN_SHAPES, '[redacted]');
  }

  /** A JSON copy of `value` without its secret strings and secret-named fields. */
  json(value: unknown): unknown {
    const safe = this.#member.bind(this);
    const ancestors: unknown[] = [];
    const text = JSON.stringify(value, function (this: unknown, key, item: unknown) {
      ancestors.length = ancestors.indexOf(this) + 1;
      if (ancestors.includes(item)) return '[circular]';
      const member = safe(key, item);
      if (typeof member === 'object' && member !== null) ancestors.push(member);
      return member;
    });
    return text === undefined ? null : JSON.parse(text);
  }

  #member(key: string, item: unknown): unknown {
    if (typeof item === 'bigint') return String(item);
    if (item instanceof Error) return this.text(item.message);
    if (Array.isArray(item) && isSecretName(key)) return item.map(() => '[redacted]');
    if (typeof item !== 'string') return item;
    return isSecretName(key) ? '[redacted]' : this.text(item);
  }
}
