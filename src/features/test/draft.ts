// A test that a command has made, and how its values are spelled in a test file.
import { isObject, type JsonObject } from '../../common/json.ts';
import { numberText } from '../../common/large-integer.ts';
import { Detector } from '../../secrets/detector.ts';
import { KnownValues } from '../../secrets/known-values.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { mapMembers, SecretWalk } from '../../secrets/walk.ts';
import { ENV, literalValue } from './file/variables.ts';

export const DEFAULT_TEST_FILE = 'server.mcptest.yaml';

export interface TestDraft {
  /** With the keys of a test file. Its values are plain data, apart from `Template` and `Matchers`. */
  test: JsonObject;
  /** Written above the test. */
  comment?: string | undefined;
  /** Why it must not run yet. It is commented out, or has `skip` in JSON, which has no comments. */
  disabled?: string | undefined;
  /** The names of the fields that a schema marks as write-only. Their values are secrets. */
  writeOnly?: ReadonlySet<string> | undefined;
}

export type Part = string | { variable: string };

/** Text with variables in it, such as `tickets/${id}`. */
export class Template {
  // Private, so that the search for secrets does not walk into it.
  readonly #parts: readonly Part[];

  constructor(...parts: Part[]) {
    // Texts are joined, since an escape or a secret may span them.
    this.#parts = parts.reduce<Part[]>((joined, part) => {
      joined.push(typeof part === 'string' && typeof joined.at(-1) === 'string' ? `${joined.pop()}${part}` : part);
      return joined;
    }, []);
  }

  get parts(): readonly Part[] {
    return this.#parts;
  }
}

/** An object whose `$` keys are matchers, such as `{ $contains: 'Printer' }`. */
export class Matchers {
  readonly #operands: JsonObject;

  constructor(operands: JsonObject) {
    this.#operands = operands;
  }

  get operands(): JsonObject {
    return this.#operands;
  }
}

/** A `$` just before a variable is doubled too, or it would escape the variable. */
const escapeText = (text: string, isBeforeVariable: boolean): string =>
  isBeforeVariable ? literalValue(text).replace(/\$+$/, '$&$&') : literalValue(text);

/** A path as `save` takes it. */
export const savedPathText = (path: readonly string[]): string =>
  path.map((key) => key.replace(/[.[\]\\]/g, '\\$&')).join('.');

const escapeKey = (key: string): string => (key.startsWith('$') ? `$${key}` : key);

/** The keys whose values may hold variables. */
const WITH_VARIABLES = ['call', 'read', 'prompt', 'skill', 'args', 'answers', 'expect'];

/** Spells drafts as a test file holds them: data is escaped, and each secret becomes `${env:NAME}`. */
export class DraftEncoder {
  /** The environment variable for each secret. */
  readonly #variables = new Map<string, string>();
  /** Those that the drafts themselves name. */
  readonly #given = new Set<string>();
  readonly #detector = new Detector();
  readonly #known = new KnownValues();
  readonly #walk = new SecretWalk(this.#detector, {
    secret: (name, value) => new Template(this.#variableFor(name, String(value))),
    other: (value) => (typeof value === 'string' ? new Template(value) : value),
    key: (key) => this.#redactor.text(key),
    digitsOf: numberText,
  });
  readonly #redactor: Redactor;

  constructor(redactor: Redactor) {
    this.#redactor = redactor;
    for (const [value, name] of redactor.learnt) this.#known.add(value, (form) => (form ? `${name}_${form}` : name));
  }

  /** The environment variables that the tests so far need. */
  get variables(): string[] {
    return [...new Set([...this.#variables.values(), ...this.#given])];
  }

  /** A test, or one of its steps. */
  encode(test: JsonObject, hidden?: ReadonlySet<string>): JsonObject {
    return mapMembers(test, (key, item) => {
      if (key === 'steps') return [key, (item as JsonObject[]).map((step) => this.encode(step, hidden))];
      if (WITH_VARIABLES.includes(key)) return [key, this.#data(item, key === 'expect', hidden)];
      return [key, key === 'name' ? this.#redactor.text(String(item)) : item];
    });
  }

  #data(value: unknown, isExpected: boolean, hidden?: ReadonlySet<string>): unknown {
    const spell = (part: unknown): unknown => {
      if (part instanceof Template) return this.#text(part.parts.flatMap((each) => this.#withoutSecrets(each)));
      if (part instanceof Matchers)
        return mapMembers(part.operands, (key, operand) => [key, this.#data(operand, true, hidden)]);
      if (Array.isArray(part)) return part.map(spell);
      return isObject(part) ? mapMembers(part, (key, item) => [isExpected ? escapeKey(key) : key, spell(item)]) : part;
    };
    return spell(this.#walk.value(value, '', { depth: 0, hidden }));
  }

  #text(given: readonly Part[]): string {
    const parts = given.filter((part) => part !== '');
    const spell = (part: Part, index: number): string =>
      typeof part === 'string' ? escapeText(part, index < parts.length - 1) : `\${${part.variable}}`;
    return parts.map(spell).join('');
  }

  #withoutSecrets(text: Part): Part[] {
    if (typeof text !== 'string') {
      if (text.variable.startsWith(ENV)) this.#given.add(text.variable.slice(ENV.length));
      return [text];
    }
    const known = this.#known.find(text).map(({ standIn, ...span }) => ({ ...span, name: standIn }));
    const secrets = [...known, ...this.#detector.find(text)].sort((a, b) => a.start - b.start || b.end - a.end);
    const parts: Part[] = [];
    let copied = 0;
    for (const { start, end, name } of secrets) {
      if (end <= copied) continue;
      parts.push(text.slice(copied, start), this.#variableFor(name, text.slice(Math.max(copied, start), end)));
      copied = end;
    }
    return [...parts, text.slice(copied)];
  }

  #variableFor(label: string, secret: string): Part {
    const words = (this.#redactor.learnt.get(secret) ?? label).replace(/([a-z])([A-Z])/g, '$1_$2');
    const base =
      words
        .toUpperCase()
        .match(/[A-Z][A-Z\d]*/g)
        ?.join('_') ?? 'SECRET';
    // A field named `pwd` must not get the shell's PWD.
    const isTaken = (name: string): boolean =>
      this.variables.includes(name) || (process.env[name] ?? secret) !== secret;
    let name = this.#variables.get(secret);
    if (name === undefined) {
      name = base;
      for (let count = 2; isTaken(name); count++) name = `${base}_${count}`;
      this.#variables.set(secret, name);
    }
    return { variable: ENV + name };
  }
}
