// Answers input requests from the command-line flags, and prompts the user for the rest.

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
import { type Field, type Filled, type FormSpec, fieldsOf, readField } from './form-fields.ts';
import type { Sampler } from './sampling.ts';
import { declinedSampling, samplingLines, unansweredForm, unansweredSampling, unansweredUrl } from './unanswered.ts';

/** Shows an input request to the user as a form. */
export type Prompter = (spec: FormSpec, context: Asking) => Promise<Filled>;

export interface AnswerFlags {
  answer?: readonly string[] | undefined;
  decline?: boolean | undefined;
  root?: readonly string[] | undefined;
}

const REPLY_FORM = { properties: { reply: { type: 'string', title: 'Reply as the model' } }, required: ['reply'] };
const ACTIONS = ['accept', 'decline', 'cancel'] as const;

export function rootOf(folder: string): { uri: string; name: string } {
  if (!existsSync(folder)) throw usageError('usage', `There is no folder ${folder}.`, 'Correct the path of that root.');
  const url = pathToFileURL(folder);
  return { uri: url.href, name: basename(decodeURIComponent(url.pathname)) };
}

function urlForm({ message, url }: UrlQuestion): FormSpec {
  const { href, host } = new URL(url);
  const caution = host.includes('xn--') ? ' (its name has non-ASCII letters that may imitate another site)' : '';
  const title = `The server asks you to open a page on ${host}${caution}:`;
  return { kind: 'url', title, body: `${message}\n${href}`, url: href, fields: [] };
}

function samplingForm(request: SamplingQuestion): FormSpec {
  const body = samplingLines(request).join('\n');
  return { kind: 'sampling', title: "The server asks for a model's reply to:", body, fields: fieldsOf(REPLY_FORM) };
}

export class Answers {
  readonly handlers: QuestionHandlers;
  readonly #texts: Record<string, string>;
  readonly #unused: Set<string>;
  readonly #declines: boolean;
  readonly #secrets: Redactor;
  readonly #prompter: Prompter | undefined;
  readonly #sampler: Sampler | undefined;

  constructor(
    { answer = [], decline = false, root }: AnswerFlags,
    secrets: Redactor,
    prompter?: Prompter,
    sampler?: Sampler,
  ) {
    const roots = root?.map(rootOf);
    this.#texts = parsePairs('--answer', answer);
    this.#unused = new Set(Object.keys(this.#texts));
    this.#declines = decline;
    this.#secrets = secrets;
    this.#prompter = prompter;
    this.#sampler = sampler;
    this.handlers = {
      form: (request, context) => this.#form(request, context),
      url: (request, context) => this.#url(request, context),
      sampling: (request, context) => this.#sampling(request, context),
      // Some servers replace their own settings with the client's roots, so roots are offered only with --root.
      roots: roots && (() => ({ roots })),
    };
  }

  /** The `--answer` names that no input request used. They are often misspelt. */
  get unused(): string[] {
    return [...this.#unused];
  }

  /** The answer for the first of these names that has one. */
  #take(...names: (string | undefined)[]): string | undefined {
    const name = names.find((candidate) => candidate !== undefined && Object.hasOwn(this.#texts, candidate));
    if (name === undefined) return undefined;
    this.#unused.delete(name);
    return own(this.#texts, name);
  }

  /**
   * The `key.field` name for a field. A legacy request may have no key: then any key matches once, if only one names
   * this field.
   */
  #qualified(key: string | undefined, { name }: Field): string | undefined {
    if (key !== undefined) return `${key}.${name}`;
    const candidates = this.unused.filter((candidate) => candidate.endsWith(`.${name}`));
    return candidates.length === 1 ? candidates[0] : undefined;
  }

  /** The form's values from the command line, or undefined if it gives none. */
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
      `The elicitation ${quote(key ?? 'form')} has ${fields.length} fields, so one value cannot answer it.`,
      'Answer each field by its name, or give a JSON object.',
    );
  }

  async #form(request: FormQuestion, context: Asking): Promise<ElicitationAnswer> {
    const fields = fieldsOf(request.requestedSchema);
    const content = this.#contentFor(fields, context.key);
    const missing = fields.filter(
      ({ name, required, schema }) => required && !('default' in schema) && !Object.hasOwn(content ?? {}, name),
    );
    let answer: ElicitationAnswer;
    if (content && missing.length === 0)
      answer = { action: 'accept', content: content as ElicitationAnswer['content'] };
    else if (this.#declines && !content) answer = { action: 'decline' };
    else if (this.#prompter) {
      const spec: FormSpec = { kind: 'form', title: 'The server asks:', body: request.message, fields, known: content };
      const { action, values } = await this.#prompter(spec, context);
      answer = action === 'accept' ? { action, content: values as ElicitationAnswer['content'] } : { action };
    } else throw unansweredForm(request, context, fields, missing);
    learnSecrets(answer.content, request.requestedSchema, this.#secrets);
    return answer;
  }

  async #url(request: UrlQuestion, context: Asking): Promise<ElicitationAnswer> {
    const text = this.#take(context.key, 'url') ?? (this.#declines ? 'decline' : undefined);
    const action = ACTIONS.find((candidate) => candidate === text);
    if (action) return { action };
    if (text !== undefined)
      throw usageError(
        'question.bad-answer',
        `A request to open a page cannot be answered with ${quote(text)}.`,
        'Answer accept, decline or cancel.',
      );
    if (!this.#prompter) throw unansweredUrl(request, context);
    return { action: (await this.#prompter(urlForm(request), context)).action };
  }

  async #sampling(request: SamplingQuestion, context: Asking): Promise<SamplingAnswer> {
    let text = this.#take(context.key, 'sampling');
    if (text === undefined && this.#sampler) return this.#sampler(request, context);
    if (text === undefined && !this.#declines) {
      if (!this.#prompter) throw unansweredSampling(request, context);
      const { action, values } = await this.#prompter(samplingForm(request), context);
      if (action === 'accept') text = String(values.reply);
    }
    if (text === undefined) throw declinedSampling();
    return { role: 'assistant', content: { type: 'text', text }, model: 'mcprig-probe', stopReason: 'endTurn' };
  }
}
