// The secret values that are known, and the search for them, which takes no longer with thousands than with one.
import { hasPlaceholder, placeholder, SPELLINGS, splitAtPlaceholders, variableName } from './placeholders.ts';

/** A shorter value is replaced in its own field only: elsewhere it would match ordinary words and numbers. */
export const SHORTEST_ECHO = 4;
const SHORTEST_FRAGMENT = 8;

const hashAt = (text: string, at: number): number =>
  (text.charCodeAt(at) * 29_791 +
    text.charCodeAt(at + 1) * 961 +
    text.charCodeAt(at + 2) * 31 +
    text.charCodeAt(at + 3)) &
  0xffff;

/** The characters that `value` alone decides inside a longer base64 text, for each of the three places it can start. */
function base64Fragments(value: string): string[] {
  const bytes = Buffer.from(value);
  return [0, 1, 2].flatMap((shift) =>
    (['base64', 'base64url'] as const).map((alphabet) =>
      Buffer.concat([Buffer.alloc(shift), bytes])
        .toString(alphabet)
        .slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3)),
    ),
  );
}

export class Vault {
  /** Oldest first. */
  readonly learnt: [name: string, value: string][] = [];
  /** The name of each value. */
  readonly #names = new Map<string, string>();
  readonly #taken = new Set<string>();
  readonly #counts = new Map<string, number>();
  /** The placeholder of each spelling. */
  readonly #spellings = new Map<string, string>();
  /** The lengths of the spellings, longest first, by the hash of their first characters. */
  readonly #lengths: (number[] | undefined)[] = new Array(0x10000);

  nameOf(value: string): string | undefined {
    return this.#names.get(value);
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
    if (value.length < SHORTEST_ECHO) return name;
    for (const [form, spell] of Object.entries(SPELLINGS)) this.#spell(spell(value), placeholder(name, form));
    if (value.trim().length >= SHORTEST_ECHO) this.#spell(value.trim(), placeholder(name, 'part'));
    for (const fragment of base64Fragments(value))
      if (fragment.length >= SHORTEST_FRAGMENT) this.#spell(fragment, placeholder(name, 'part'));
    return name;
  }

  forget(value: string): void {
    this.#spellings.delete(value);
  }

  /** Replaces each spelling that `spares` does not. */
  replace(text: string, spares?: (found: string) => boolean): string {
    if (this.#spellings.size === 0) return text;
    if (!hasPlaceholder(text)) return this.#replacePlain(text, spares);
    return splitAtPlaceholders(text)
      .map((part, index) => (index % 2 ? part : this.#replacePlain(part, spares)))
      .join('');
  }

  #replacePlain(text: string, spares: ((found: string) => boolean) | undefined): string {
    let safe = '';
    let copied = 0;
    for (let at = 0; at <= text.length - SHORTEST_ECHO; at++) {
      const lengths = this.#lengths[hashAt(text, at)];
      if (lengths === undefined) continue;
      for (const length of lengths) {
        const found = text.slice(at, at + length);
        const standIn = this.#spellings.get(found);
        if (standIn === undefined || spares?.(found)) continue;
        // One that starts inside the last is replaced too, if it reaches further.
        if (at + found.length > copied) {
          safe += text.slice(copied, Math.max(copied, at)) + standIn;
          copied = at + found.length;
        }
        break;
      }
    }
    return copied === 0 ? text : safe + text.slice(copied);
  }

  #spell(spelling: string, standIn: string): void {
    if (this.#spellings.has(spelling)) return;
    this.#spellings.set(spelling, standIn);
    const hash = hashAt(spelling, 0);
    const lengths = this.#lengths[hash] ?? [];
    if (!lengths.includes(spelling.length)) this.#lengths[hash] = [...lengths, spelling.length].sort((a, b) => b - a);
  }
}
