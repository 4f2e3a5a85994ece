// Answers a server from the command line, and turns to a person only for what is left.

import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { pathToFileURL } from 'node:url';
import type {
  Asking,
  ElicitationAnswer,
  FormQuestion,
  QuestionHandlers,
  SamplingAnswer,
  SamplingQuestion,
  UrlQuestion,
} from '../../client/index.ts';
import { usageError } from '../../common/errors.ts';
import { isObject, type JsonObject, own, tryParseExact } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { learnSecrets, parsePairs } from './arguments.ts';
import { type Field, fieldsOf, readField } from './form-fields.ts';
import type { Sampler } from './sampling.ts';
import { declinedSampling, unansweredForm, unansweredSampling, unansweredUrl } from './unanswered.ts';

/** Someone at a terminal. */
export interface Person {
  /** `known` holds the fields that the command line has already given. */
  form(question: FormQuestion, known: JsonObject, asking: Asking): Promise<ElicitationAnswer>;
  url(question: UrlQuestion, asking: Asking): Promise<ElicitationAnswer>;
  /** The reply's text, or nothing to refuse. */
  sampling(question: SamplingQuestion, asking: Asking): Promise<string | undefined>;
}

export interface AnswerFlags {
  answer?: readonly string[] | undefined;
  decline?: boolean | undefined;
  root?: readonly string[] | undefined;
}

const ACTIONS = ['accept', 'decline', 'cancel'] as const;

export function rootOf(folder: string): { uri: string; name: string } {
  if (!existsSync(folder)) throw usageError('usage', `There is no folder ${folder}.`, 'Correct the path of that root.');
  const url = pathToFileURL(folder);
  return { uri: url.href, name: basename(decodeURIComponent(url.pathname)) };
}

export class Answers {
  readonly handlers: QuestionHandlers;
  readonly #texts: Record<string, string>;
  readonly #unused: Set<string>;
  readonly #declines: boolean;
  readonly #secrets: Redactor;
  readonly #person: Person | undefined;
  readonly #sampler: Sampler | undefined;

  constructor(
    { answer = [], decline = false, root }: AnswerFlags,
    secrets: Redactor,
    person?: Person,
    sampler?: Sampler,
  ) {
    const roots = root?.map(rootOf);
    this.#texts = parsePairs('--answer', answer);
    this.#unused = new Set(Object.keys(this.#texts));
    this.#declines = decline;
    this.#secrets = secrets;
    this.#person = person;
    this.#sampler = sampler;
    this.handlers = {
      form: (question, asking) => this.#form(question, asking),
      url: (question, asking) => this.#url(question, asking),
      sampling: (question, asking) => this.#sampling(question, asking),
      // Some servers put roots in the place of their own settings, so none are offered unasked.
      roots: roots && (() => ({ roots })),
    };
  }

  /** The names that no question wanted, which are often misspelt. */
  get unused(): string[] {
    return [...this.#unused];
  }

  /** The first of these names that has an answer. */
  #take(...names: (string | undefined)[]): string | undefined {
    const name = names.find((candidate) => candidate !== undefined && Object.hasOwn(this.#texts, candidate));
    if (name === undefined) return undefined;
    this.#unused.delete(name);
    return own(this.#texts, name);
  }

  /** A legacy question may have no key. Then any key will do, once, as long as only one names this field. */
  #qualified(key: string | undefined, { name }: Field): string | undefined {
    if (key !== undefined) return `${key}.${name}`;
    const candidates = this.unused.filter((candidate) => candidate.endsWith(`.${name}`));
    return candidates.length === 1 ? candidates[0] : undefined;
  }

  /** What the command line says of a form; nothing if it does not mention it. */
  #contentFor(fields: Field[], key: string | undefined): JsonObject | undefined {
    const single = fields.flatMap((field) => {
      const text = this.#take(this.#qualified(key, field), field.name);
      return text === undefined ? [] : [[field.name, readField(field, text)] as const];
    });
    const whole = this.#take(...[key, 'form'].filter((name) => !fields.some((field) => field.name === name)));
    if (whole === undefined) return single.length > 0 ? Object.fromEntries(single) : undefined;
    const json = tryParseExact(whole);
    const [only, another] = fields;
    if (isObject(json)) return { ...json, ...Object.fromEntries(single) };
    if (only && !another) return { [only.name]: readField(only, whole), ...Object.fromEntries(single) };
    throw usageError(
      'question.bad-answer',
      `The question ${quote(key ?? 'form')} has ${fields.length} fields, so one value cannot answer it.`,
      'Answer each field by its name, or give a JSON object.',
    );
  }

  async #form(question: FormQuestion, asking: Asking): Promise<ElicitationAnswer> {
    const fields = fieldsOf(question.requestedSchema);
    const content = this.#contentFor(fields, asking.key);
    const isKnown = ({ name, required, schema }: Field): boolean =>
      !required || 'default' in schema || Object.hasOwn(content ?? {}, name);
    let answer: ElicitationAnswer;
    if (content && fields.every(isKnown))
      answer = { action: 'accept', content: content as ElicitationAnswer['content'] };
    else if (this.#declines && !content) answer = { action: 'decline' };
    else if (this.#person) answer = await this.#person.form(question, content ?? {}, asking);
    else
      throw unansweredForm(
        question,
        asking,
        fields,
        fields.filter((field) => !isKnown(field)),
      );
    learnSecrets(answer.content, question.requestedSchema, this.#secrets);
    return answer;
  }

  async #url(question: UrlQuestion, asking: Asking): Promise<ElicitationAnswer> {
    const text = this.#take(asking.key, 'url') ?? (this.#declines ? 'decline' : undefined);
    const action = ACTIONS.find((candidate) => candidate === text);
    if (action) return { action };
    if (text !== undefined)
      throw usageError(
        'question.bad-answer',
        `A request to open a page cannot be answered with ${quote(text)}.`,
        'Answer accept, decline or cancel.',
      );
    if (!this.#person) throw unansweredUrl(question, asking);
    return this.#person.url(question, asking);
  }

  async #sampling(question: SamplingQuestion, asking: Asking): Promise<SamplingAnswer> {
    let text = this.#take(asking.key, 'sampling');
    if (text === undefined && this.#sampler) return this.#sampler(question, asking);
    if (text === undefined && !this.#declines) {
      if (!this.#person) throw unansweredSampling(question, asking);
      text = await this.#person.sampling(question, asking);
    }
    if (text === undefined) throw declinedSampling();
    return { role: 'assistant', content: { type: 'text', text }, model: 'mcprig-probe', stopReason: 'endTurn' };
  }
}
