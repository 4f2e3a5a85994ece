// The secret values of a recording, each with the name of its placeholder.
import { KnownValues } from '../../../secrets/known-values.ts';
import { type Replacement, replaceSpans } from '../../../secrets/spans.ts';
import { hasPlaceholder, placeholder, splitAtPlaceholders, variableName } from './placeholders.ts';

export class Vault {
  /** Oldest first. */
  readonly learnt: [name: string, value: string][] = [];
  /** The name of each value. */
  readonly #names = new Map<string, string>();
  readonly #taken = new Set<string>();
  readonly #counts = new Map<string, number>();
  readonly #values = new Map<string, string>();
  readonly #known = new KnownValues();

  nameOf(value: string): string | undefined {
    return this.#names.get(value);
  }

  /** The latest value of this name. */
  get(name: string): string | undefined {
    return this.#values.get(name);
  }

  /** Whether this is a secret, or an encoding of one. */
  hasEncoding(text: string): boolean {
    return this.#known.has(text);
  }

  /** Keeps a name from being given to another value. */
  reserve(name: string): void {
    this.#taken.add(name);
  }

  /** A value keeps the first name that it gets. Other values of that name are numbered. */
  add(wanted: string, value: string): string {
    const known = this.#names.get(value);
    if (known) return known;
    const stem = variableName(wanted);
    let count = this.#counts.get(stem) ?? 1;
    const numbered = (): string => (count === 1 ? stem : `${stem}_${count}`);
    while (this.#taken.has(numbered())) count++;
    this.#counts.set(stem, count);
    return this.set(numbered(), value);
  }

  /** Under exactly this name. */
  set(name: string, value: string): string {
    this.#taken.add(name);
    if (!this.#names.has(value)) this.learnt.push([name, value]);
    this.#names.set(value, name);
    this.#values.set(name, value);
    this.#known.add(value, (form) => placeholder(name, form));
    return name;
  }

  forget(value: string): void {
    this.#known.delete(value);
  }

  /** Replaces each secret, in any encoding, except those for which `keeps` returns true. */
  replace(text: string, keeps?: (found: string) => boolean): string {
    return replaceSpans(text, this.find(text, keeps));
  }

  /** Finds the secrets, in any encoding, outside placeholders. */
  find(text: string, keeps?: (found: string) => boolean): Replacement[] {
    if (!hasPlaceholder(text)) return this.#known.find(text, keeps);
    let end = 0;
    return splitAtPlaceholders(text).flatMap((part, index) => {
      const offset = end;
      end += part.length;
      const found = index % 2 ? [] : this.#known.find(part, keeps);
      return found.map((each) => ({ ...each, start: each.start + offset, end: each.end + offset }));
    });
  }
}
