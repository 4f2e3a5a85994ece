// Finds the secrets in a conversation, and puts placeholders in their place.

import { messageOf, usageError } from '../../common/errors.ts';
import { dig, isObject, type JsonObject, objectsIn } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { Recent } from '../../common/recent.ts';
import { textOf } from '../../common/text.ts';
import { LOG_LEVELS } from '../../protocol/log-levels.ts';
import { METHODS } from '../../protocol/methods.ts';
import { REVISIONS } from '../../protocol/revisions.ts';
import { isSecretName } from '../../secrets/names.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { TOKEN_SHAPES } from '../../secrets/shapes.ts';
import { digitsOf, jsonLike, structureIn } from '../integers.ts';
import { hasPlaceholder, placeholder } from './placeholders.ts';
import { SHORTEST_ECHO, Vault } from './vault.ts';
import { EVERY_FIELD, fieldsOf } from './write-only.ts';

/** A password that happens to be one of these must not break the messages that use the word. */
const PROTOCOL_WORDS = [
  ...[...Object.keys(METHODS), 'tasks/update', 'notifications/tasks', ...REVISIONS, ...LOG_LEVELS],
  ...'text image audio resource resource_link user assistant accept decline cancel form public private'.split(' '),
  ...'complete task working input_required completed failed cancelled required optional forbidden'.split(' '),
  ...'object array string number integer boolean null password'.split(' '),
];
/** These pair a message with another. */
const PAIRING = /^(id|progressToken|requestId|code|io\.modelcontextprotocol\/subscriptionId)$/;
const SCHEMA_DATA = ['default', 'const', 'examples', 'enum'];

/** `"name": "value"`, `name=value` and `name: value`, in text that is not JSON. */
const PAIRS =
  /(?<![\w-])([\w-]{3,64})(?:\\?["']\s*[:=]\s*\\?["']([^"\\]*(?:\\[^"][^"\\]*)*?)(?=\\?"|'[,}\s]|'?$)|["']?(=|: ?)["']?(?=((?:Bearer |Basic )?[^\s"'&;,]{1,4096})))/g;
const SCHEME = /^(Bearer|Basic|Token|DPoP) (\S+)$/i;

const SHORTEST_TOKEN = 16;

/** The name of the values that are masked only because the schema of their tool is unknown. */
export const UNLISTED = 'UNLISTED';

export const isWord = (text: string): boolean => /^[a-z]{1,11}$/i.test(text);
const isShort = (text: string): boolean => text.length < 8;

interface Surroundings {
  /** The fields that the schema of this message hides. */
  hidden?: ReadonlySet<string> | undefined;
  /** The name of the secret that all of this belongs to. */
  secret?: string | undefined;
  isWriteOnly?: boolean | undefined;
  /** Inside a schema, the name of the secret property that it describes, or else ''. */
  schemaOf?: string | undefined;
  depth: number;
}

export class Masker {
  readonly vault = new Vault();
  /** How many things the user added to mask. */
  readonly additions: number;
  readonly #configured: Redactor;
  readonly #fields = new Set<string>();
  readonly #patterns: RegExp[] = [];
  readonly #words = new Set(PROTOCOL_WORDS);
  readonly #verdicts = new Recent<string, boolean>(limits.rememberedRequests);
  /** The hidden fields of each tool that has been listed. */
  readonly #tools = new Map<string, Set<string>>();
  readonly #formFields = new Set<string>();
  #configuredCount = 0;

  /** Each of `more` is a `/pattern/`, or else is taken as a field's name, a variable's name and a value all at once. */
  constructor(configured: Redactor, more: readonly string[] = []) {
    this.#configured = configured;
    this.additions = new Set(more).size;
    for (const word of more) {
      const [, source, flags = ''] = /^\/(.+)\/([isu]*)$/s.exec(word) ?? [];
      if (word === '') throw usageError('usage', '--redact is empty.', 'Check the variable that it comes from.');
      try {
        if (source) this.#patterns.push(new RegExp(source, `g${flags}`));
      } catch (error) {
        throw usageError('usage', `--redact: ${messageOf(error)}`, 'Write a JavaScript pattern between slashes.');
      }
      if (source) continue;
      for (const field of [word, word.replace(/^.*[./]/, '')]) this.#fields.add(field.toLowerCase());
      if (process.env[word]) this.learn(word, process.env[word]);
      else if (word.length >= SHORTEST_ECHO) this.vault.add('redacted', word);
    }
  }

  knowsTool(name: unknown): boolean {
    return this.#tools.has(textOf(name));
  }

  isSecretName(name: string): boolean {
    let verdict = this.#verdicts.get(name);
    if (verdict === undefined) {
      verdict = this.#fields.has(name.toLowerCase()) || (name.length < 200 && isSecretName(name));
      this.#verdicts.set(name, verdict);
    }
    return verdict;
  }

  /** Gives what stands in for `value`. A token is the same secret with its scheme as without it. */
  learn(name: string, value: string): string {
    if (value.trim() === '' || (hasPlaceholder(value) && /^(\w+ )?\{\{[\w:]+\}\}$/.test(value))) return value;
    const [, scheme, token = value] = SCHEME.exec(value) ?? [];
    const standIn = placeholder(this.vault.add(name, token));
    const password = /^basic$/i.test(scheme ?? '') && /:(.+)/.exec(Buffer.from(token, 'base64').toString())?.[1];
    if (password) this.vault.add('password', password);
    return scheme ? `${scheme} ${standIn}` : standIn;
  }

  /** Takes note of the tools in a message from a server. */
  learnTools(message: unknown): void {
    for (const { name, inputSchema, outputSchema } of objectsIn(dig(message, 'result', 'tools'))) {
      const hidden = this.#tools.get(textOf(name)) ?? new Set();
      for (const schema of [inputSchema, outputSchema].filter(isObject)) this.#learnSchema(schema, hidden);
      this.#tools.set(textOf(name), hidden);
      this.#words.add(textOf(name));
    }
  }

  /** A JSON-RPC message or batch, the same object if it holds no secret. Any argument of an `unlisted` tool is one. */
  message(message: unknown, unlisted?: ReadonlySet<string>): unknown {
    if (Array.isArray(message)) return message.map((each) => this.message(each, unlisted));
    if (!isObject(message)) return this.value(message);
    this.catchUp();
    const ofArguments = message.method === 'tools/call' && this.#argumentsOf(message.params, unlisted);
    return mapMembers(message, (key, item) => {
      const isEnvelope = key === 'jsonrpc' || (key === 'id' && 'jsonrpc' in message);
      if (isEnvelope && typeof item !== 'object') return [key, item];
      if (key === 'params' && isObject(item) && ofArguments) {
        const around = (name: string): Surroundings => (name === 'arguments' ? ofArguments : { depth: 1 });
        return [key, mapMembers(item, (name, part) => this.#member(item, name, part, around(name)))];
      }
      const isAnswer = key === 'result' && dig(item, 'action') !== undefined;
      return this.#member(message, key, item, { hidden: isAnswer ? this.#formFields : undefined, depth: 0 });
    });
  }

  value(value: unknown, key = ''): unknown {
    this.catchUp();
    return this.#member({}, key, value, { depth: 0 })[1];
  }

  /** `isLog` says that the text is no part of a message, so that `password: …` in it is not just prose. */
  text(text: string, isLog = false): string {
    this.catchUp();
    if (text.length < SHORTEST_ECHO && this.#patterns.length === 0) return text;
    // Most text needs none of the searches below, which are slow to start.
    if (this.#patterns.length === 0 && !/[:=]/.test(text) && text.search(TOKEN_SHAPES) === -1)
      return this.vault.replace(text);
    // Too short to be replaced anywhere but after the same few characters.
    const short = new Map<string, [name: string, before: string, value: string]>();
    const found = (name: string, value: string, at: number): void => {
      if (hasPlaceholder(value) || value.trim() === '') return;
      const before = text.slice(Math.max(0, at - 3), at);
      if (value.length >= SHORTEST_ECHO) this.learn(name, value);
      else short.set(before + value, [name, before, value]);
    };
    if (/[:=]/.test(text)) {
      let covered = 0;
      for (const { 0: whole, 1: name = '', 2: quoted, 3: sign, 4: bare = '', index } of text.matchAll(PAIRS)) {
        if (index < covered || !this.isSecretName(name) || /^(true|false|null|none)\W*$/i.test(quoted ?? bare))
          continue;
        const end = index + whole.length;
        if (quoted !== undefined) found(name, quoted, end - quoted.length);
        else if (isLog || ((sign === '=' || /\d/.test(bare)) && !/^\d{1,3}\W*$/.test(bare))) {
          found(name, bare, end);
          covered = end + bare.length;
        }
      }
    }
    for (const { 0: value, index } of text.matchAll(TOKEN_SHAPES)) found('token', value, index);
    for (const pattern of this.#patterns)
      for (const { 0: value, index } of text.matchAll(pattern)) found('redacted', value, index);
    return [...short.values()].reduce(
      (safe, [name, before, value]) => safe.replaceAll(before + value, () => before + this.learn(name, value)),
      this.vault.replace(text),
    );
  }

  /** More is configured as a command goes on, such as a token after signing in. */
  catchUp(): void {
    const { learnt } = this.#configured;
    if (learnt.size === this.#configuredCount) return;
    for (const [value, name] of [...learnt].slice(this.#configuredCount))
      this.learn(name.replace(/^secret /, ''), value);
    this.#configuredCount = learnt.size;
  }

  /** What a call's tool makes of its arguments, if it hides any. */
  #argumentsOf(params: unknown, unlisted: ReadonlySet<string> | undefined): Surroundings | undefined {
    const [name, args] = [textOf(dig(params, 'name')), dig(params, 'arguments')];
    const hidden = this.#tools.get(name);
    if (!hidden) return unlisted?.has(name) ? { secret: UNLISTED, isWriteOnly: true, depth: 1 } : undefined;
    if (hidden.size === 0) return undefined;
    return { hidden: hidden.has(EVERY_FIELD) && isObject(args) ? new Set(Object.keys(args)) : hidden, depth: 1 };
  }

  #learnSchema(schema: JsonObject, hidden: Set<string>): void {
    for (const [name, isHidden] of fieldsOf(schema)) {
      if (isHidden) hidden.add(name);
      // What --redact gave has turned out to be the name of a field, and so no value.
      if (this.#fields.has(name.toLowerCase())) this.vault.forget(name);
    }
  }

  /** A map may be keyed by secrets. But a key that is a plain word is a field's name, whatever else it equals. */
  #key(key: string): string {
    if (key.startsWith('io.modelcontextprotocol/') || (this.#fields.has(key.toLowerCase()) && /^[a-z_.-]+$/i.test(key)))
      return key;
    if (key.length >= SHORTEST_TOKEN || this.#patterns.length > 0) this.text(key);
    return this.vault.replace(key, isWord);
  }

  #member(parent: JsonObject, key: string, item: unknown, outer: Surroundings): [string, unknown] {
    if (key === 'requestedSchema' && isObject(item)) this.#learnSchema(item, this.#formFields);
    const safeKey = this.#key(key);
    if (key === 'progressToken' && typeof item !== 'object') return [key, item];

    const label = key === 'value' ? (parent.name ?? parent.key) : undefined;
    const name = typeof label === 'string' && this.isSecretName(label) ? label : key;
    const isWriteOnly = outer.hidden?.has(key) === true;
    const isNamed = isWriteOnly || this.isSecretName(name);
    const inner: Surroundings = { ...outer, depth: outer.depth + 1 };
    if (key === 'inputResponses') inner.hidden = this.#formFields;
    if (
      isObject(item) &&
      (/^(input|output|requested)Schema$/.test(key) || (key === 'properties' && parent.type === 'object'))
    )
      inner.schemaOf ??= '';
    // A schema or a question that is named for a secret describes it, and does not hold it.
    if (
      isObject(item) &&
      (outer.schemaOf !== undefined || typeof item.method === 'string') &&
      !SCHEMA_DATA.includes(key)
    ) {
      const isHidden = isNamed || item.writeOnly === true || item.format === 'password';
      if (isHidden && outer.schemaOf !== undefined) inner.schemaOf = safeKey === key ? key : 'secret';
    } else if (isNamed)
      Object.assign(inner, {
        secret: this.#key(name) === name ? name : 'secret',
        isWriteOnly: isWriteOnly || outer.isWriteOnly,
      });
    else if (outer.schemaOf && SCHEMA_DATA.includes(key)) inner.secret = outer.schemaOf;
    return [safeKey, this.#mask(item, key, inner, isNamed)];
  }

  #mask(item: unknown, key: string, where: Surroundings, isNamed: boolean): unknown {
    if (Array.isArray(item)) {
      const items = item.map((each) => this.#mask(each, key, where, isNamed));
      return items.some((each, index) => each !== item[index]) ? items : item;
    }
    if (isObject(item)) return mapMembers(item, (name, part) => this.#member(item, name, part, where));
    const digits = digitsOf(item);
    if (digits !== undefined) {
      // Under a name such as `pass`, a small number is a count.
      const isLong = digits.length >= SHORTEST_ECHO;
      const isAsked =
        where.secret !== undefined && (isLong || where.isWriteOnly || this.#fields.has(key.toLowerCase()));
      const name = isAsked
        ? this.vault.add(where.secret as string, digits)
        : isLong && !(where.depth < 3 && PAIRING.test(key)) && this.vault.nameOf(digits);
      return name ? placeholder(name, 'number') : item;
    }
    if (typeof item !== 'string') return item;
    if (!isNamed && !where.isWriteOnly && this.#words.has(item)) return item;
    if (where.secret !== undefined) return this.learn(where.secret, item);
    // A few characters are bound to turn up in any long run of base64.
    if ((key === 'blob' || key === 'data') && item.length > 256 && !/[^A-Za-z\d+/=]/.test(item))
      return this.vault.replace(item, isShort);
    const structure = this.vault.nameOf(item) ? undefined : structureIn(item, limits.jsonDepth - where.depth);
    if (structure === undefined) return this.text(item);
    const masked = this.#mask(structure, '', { hidden: where.hidden, depth: where.depth + 1 }, false);
    return this.vault.replace(masked === structure ? item : jsonLike(item, masked), isWord);
  }
}

/** The same object if nothing in it changes. */
function mapMembers(object: JsonObject, change: (key: string, item: unknown) => [string, unknown]): JsonObject {
  const members = Object.keys(object).map((key) => change(key, object[key]));
  const isSame = members.every(([key, item]) => Object.hasOwn(object, key) && object[key] === item);
  return isSame ? object : Object.fromEntries(members);
}
