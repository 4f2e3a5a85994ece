// Replaces a conversation's secrets with placeholders.

import { messageOf, usageError } from '../../../common/errors.ts';
import {
  dig,
  exactJsonIndentedLike,
  isObject,
  type JsonObject,
  objectsIn,
  parseStructure,
} from '../../../common/json.ts';
import { numberText } from '../../../common/large-integer.ts';
import { limits } from '../../../common/limits.ts';
import { textOf } from '../../../common/text.ts';
import { LOG_LEVELS } from '../../../protocol/log-levels.ts';
import { registry } from '../../../protocol/methods.ts';
import { REVISIONS } from '../../../protocol/revisions.ts';
import { Detector } from '../../../secrets/detector.ts';
import { isSecretKind } from '../../../secrets/names.ts';
import { type Redactor, WRITE_ONLY_PREFIX } from '../../../secrets/redactor.ts';
import { replaceSpans } from '../../../secrets/spans.ts';
import { SHORTEST_ECHO } from '../../../secrets/values.ts';
import { mapMembers, type Place, SecretWalk } from '../../../secrets/walk.ts';
import { hasPlaceholder, placeholder, variableName } from './placeholders.ts';
import { Vault } from './vault.ts';
import { EVERY_FIELD, fieldsOf } from './write-only.ts';

/** A password that happens to be one of these must not break the messages that use the word. */
const PROTOCOL_WORDS = [
  ...[...registry.all.map(({ name }) => name), ...REVISIONS, ...LOG_LEVELS],
  ...'text image audio resource resource_link user assistant accept decline cancel form public private'.split(' '),
  ...'complete task working input_required completed failed cancelled required optional forbidden'.split(' '),
  ...'object array string number integer boolean null password'.split(' '),
];
/** These pair a message with another. */
const PAIRING = /^(id|progressToken|requestId|code|io\.modelcontextprotocol\/subscriptionId)$/;
const SCHEME = /^(Bearer|Basic|Token|DPoP) (\S+)$/i;

const SHORTEST_TOKEN = 16;

/** The name of the values that are masked only because the schema of their tool is unknown. */
export const UNLISTED = 'UNLISTED';

export const isWord = (text: string): boolean => /^[a-z]{1,11}$/i.test(text);
const isShort = (text: string): boolean => text.length < 8;

export class Masker {
  readonly vault = new Vault();
  /** How many things the user added to mask. */
  readonly additions: number;
  readonly #configured: Redactor;
  readonly #detector: Detector;
  readonly #walk: SecretWalk;
  readonly #patterns: RegExp[] = [];
  readonly #words = new Set(PROTOCOL_WORDS);
  /** The hidden fields of each tool that has been listed. */
  readonly #tools = new Map<string, Set<string>>();
  readonly #eventTypes = new Map<string, Set<string>>();
  readonly #formFields = new Set<string>();
  /** The configured secrets, by placeholder name. */
  readonly #configuredValues = new Map<string, string[]>();
  #configuredCount = 0;

  /** Each of `more` is a `/pattern/`, or else is taken as a field's name, a variable's name and a value all at once. */
  constructor(configured: Redactor, more: readonly string[] = []) {
    this.#configured = configured;
    this.additions = new Set(more).size;
    const fields: string[] = [];
    for (const word of more) {
      const [, source, flags = ''] = /^\/(.+)\/([isu]*)$/s.exec(word) ?? [];
      if (word === '') throw usageError('usage', '--redact is empty.', 'Check the variable that it comes from.');
      try {
        if (source) this.#patterns.push(new RegExp(source, `g${flags}`));
      } catch (error) {
        throw usageError('usage', `--redact: ${messageOf(error)}`, 'Write a JavaScript pattern between slashes.');
      }
      if (source) continue;
      fields.push(word, word.replace(/^.*[./]/, ''));
      if (process.env[word]) this.learn(word, process.env[word]);
      else if (word.length >= SHORTEST_ECHO) this.vault.add('redacted', word);
    }
    this.#detector = new Detector(fields);
    this.#walk = new SecretWalk(this.#detector, {
      secret: (name, value) => this.#secret(name, value),
      other: (value, key, place) => this.#other(value, key, place),
      key: (key) => this.#key(key),
      digitsOf: numberText,
      hiddenIn: (key, item) => {
        if (key === 'requestedSchema' && isObject(item)) this.#learnSchema(item, this.#formFields);
        return key === 'inputResponses' ? this.#formFields : undefined;
      },
    });
  }

  knowsTool(name: unknown): boolean {
    return this.#tools.has(textOf(name));
  }

  /** Whether this name may hold a secret. */
  isSecretName(name: string): boolean {
    return isSecretKind(this.#detector.kindOf(name));
  }

  /** The target's own secrets of this placeholder name, such as one in its `.env`. */
  configuredValues(name: string): readonly string[] | undefined {
    this.catchUp();
    return this.#configuredValues.get(name);
  }

  /** Returns the placeholder for `value`. A token is the same secret with or without its scheme. */
  learn(name: string, value: string): string {
    if (value.trim() === '' || (hasPlaceholder(value) && /^(\w+ )?\{\{[\w:]+\}\}$/.test(value))) return value;
    const [, scheme, token = value] = SCHEME.exec(value) ?? [];
    const standIn = placeholder(this.vault.add(name, token));
    const password = /^basic$/i.test(scheme ?? '') && /:(.+)/.exec(Buffer.from(token, 'base64').toString())?.[1];
    if (password) this.vault.add('password', password);
    return scheme ? `${scheme} ${standIn}` : standIn;
  }

  /** Records the secret fields of the tools and event types in a server's message. */
  learnTools(message: unknown): void {
    for (const { name, inputSchema, outputSchema } of objectsIn(dig(message, 'result', 'tools'))) {
      const hidden = this.#tools.get(textOf(name)) ?? new Set();
      for (const schema of [inputSchema, outputSchema].filter(isObject)) this.#learnSchema(schema, hidden);
      this.#tools.set(textOf(name), hidden);
      this.#words.add(textOf(name));
    }
    for (const { name, inputSchema } of objectsIn(dig(message, 'result', 'events'))) {
      if (!isObject(inputSchema)) continue;
      const hidden = this.#eventTypes.get(textOf(name)) ?? new Set();
      this.#learnSchema(inputSchema, hidden);
      this.#eventTypes.set(textOf(name), hidden);
      this.#words.add(textOf(name));
    }
  }

  /** A JSON-RPC message or batch, the same object if it holds no secret. Any argument of an `unlisted` tool is one. */
  message(message: unknown, unlisted?: ReadonlySet<string>): unknown {
    if (Array.isArray(message)) return message.map((each) => this.message(each, unlisted));
    if (!isObject(message)) return this.value(message);
    this.catchUp();
    const ofArguments =
      message.method === 'tools/call'
        ? this.#argumentsOf(this.#tools, message.params, unlisted)
        : textOf(message.method).startsWith('events/') && this.#argumentsOf(this.#eventTypes, message.params);
    return mapMembers(message, (key, item) => {
      const isEnvelope = key === 'jsonrpc' || (key === 'id' && 'jsonrpc' in message);
      if (isEnvelope && typeof item !== 'object') return [key, item];
      if (key === 'params' && isObject(item) && ofArguments) {
        const around = (name: string): Place => (name === 'arguments' ? ofArguments : { depth: 1 });
        return [key, mapMembers(item, (name, part) => this.#walk.member(item, name, part, around(name)))];
      }
      const isAnswer = key === 'result' && dig(item, 'action') !== undefined;
      return this.#walk.member(message, key, item, { hidden: isAnswer ? this.#formFields : undefined, depth: 0 });
    });
  }

  value(value: unknown, key = ''): unknown {
    this.catchUp();
    return this.#walk.member({}, key, value, { depth: 0 })[1];
  }

  /** `isLog` says that the text is no part of a message, so that `password: …` in it is not just prose. */
  text(text: string, isLog = false): string {
    this.catchUp();
    const found = this.#detector.find(text, isLog);
    for (const pattern of this.#patterns)
      for (const { 0: value, index } of text.matchAll(pattern))
        found.push({ name: 'redacted', start: index, end: index + value.length });
    // They are learnt first, since the same text may repeat them.
    const learnt = found.flatMap(({ name, start, end }) => {
      const value = text.slice(start, end);
      if (hasPlaceholder(value) || value.trim() === '' || this.vault.hasEncoding(value)) return [];
      return { start, end, standIn: this.learn(name, value) };
    });
    return replaceSpans(text, learnt.concat(this.vault.find(text)));
  }

  /** Adds the secrets that became known since the last call, such as a token after signing in. */
  catchUp(): void {
    const { learnt } = this.#configured;
    if (learnt.size === this.#configuredCount) return;
    for (const [value, given] of [...learnt].slice(this.#configuredCount)) {
      const name = given.startsWith(WRITE_ONLY_PREFIX) ? given.slice(WRITE_ONLY_PREFIX.length) : given;
      this.learn(name, value);
      const key = variableName(name);
      this.#configuredValues.set(key, [...(this.#configuredValues.get(key) ?? []), value]);
    }
    this.#configuredCount = learnt.size;
  }

  /** Which of a call's arguments are secret, if any are. */
  #argumentsOf(known: Map<string, Set<string>>, params: unknown, unlisted?: ReadonlySet<string>): Place | undefined {
    const [name, args] = [textOf(dig(params, 'name')), dig(params, 'arguments')];
    const hidden = known.get(name);
    if (!hidden) return unlisted?.has(name) ? { holder: { name: UNLISTED, kind: 'always' }, depth: 1 } : undefined;
    if (hidden.size === 0) return undefined;
    return { hidden: hidden.has(EVERY_FIELD) && isObject(args) ? new Set(Object.keys(args)) : hidden, depth: 1 };
  }

  #learnSchema(schema: JsonObject, hidden: Set<string>): void {
    for (const [name, isHidden] of fieldsOf(schema)) {
      if (isHidden) hidden.add(name);
      // This --redact word is the name of a field, so stop treating it as a secret value.
      if (this.#detector.isAdded(name)) this.vault.forget(name);
    }
  }

  /** A map may be keyed by secrets. But a key that is a plain word is a field's name, whatever else it equals. */
  #key(key: string): string {
    if (key.startsWith('io.modelcontextprotocol/') || (this.#detector.isAdded(key) && /^[a-z_.-]+$/i.test(key)))
      return key;
    if (key.length >= SHORTEST_TOKEN || this.#patterns.length > 0) this.text(key);
    return this.vault.replace(key, isWord);
  }

  #secret(holder: string, value: unknown): unknown {
    // The key of a map may be a secret too.
    const name = this.#key(holder) === holder ? holder : 'secret';
    const digits = numberText(value);
    return digits === undefined ? this.learn(name, String(value)) : placeholder(this.vault.add(name, digits), 'number');
  }

  /** A value that is no secret itself may repeat one, or have one inside. */
  #other(item: unknown, key: string, { depth, hidden }: Place): unknown {
    const digits = numberText(item);
    if (digits !== undefined) {
      const name = digits.length >= SHORTEST_ECHO && !(depth < 3 && PAIRING.test(key)) && this.vault.nameOf(digits);
      return name ? placeholder(name, 'number') : item;
    }
    if (typeof item !== 'string' || this.#words.has(item)) return item;
    // A few characters are bound to turn up in any long run of base64.
    if ((key === 'blob' || key === 'data') && item.length > 256 && !/[^A-Za-z\d+/=]/.test(item))
      return this.vault.replace(item, isShort);
    const structure = this.vault.nameOf(item) ? undefined : parseStructure(item, limits.jsonDepth - depth);
    if (structure === undefined) return this.text(item);
    const masked = this.#walk.value(structure, '', { hidden, depth: depth + 1 });
    return this.vault.replace(masked === structure ? item : exactJsonIndentedLike(item, masked), isWord);
  }
}
