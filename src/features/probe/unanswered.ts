// Errors for an input request that nobody can answer. Each shows the request and the flags that would answer it.

import type { Asking, FormQuestion, SamplingQuestion, UrlQuestion } from '../../client/index.ts';
import { ToolkitError } from '../../common/errors.ts';
import { exactJson } from '../../common/json.ts';
import { clip, oneLine, shellWord, textOf } from '../../common/text.ts';
import type { Field } from './form-fields.ts';

const unanswered = (lines: string[], flags: string, request: object, { key }: Asking): ToolkitError =>
  new ToolkitError({
    code: 'question.unanswered',
    blame: 'peer',
    message: lines.map((line) => clip(oneLine(line), 4_000)).join('\n    '),
    fix: `Run it on a terminal, or add ${flags}`,
    details: { key, question: request },
  });

const flag = (name: string, value: string): string => `--answer ${shellWord(name)}=${value}`;

function describeField({ name, description, required, choices, multiple, schema }: Field): string {
  const values = choices.map(({ value }) => textOf(value));
  const type = values.length > 0 ? `${multiple ? 'any of ' : ''}${values.join(multiple ? ', ' : ' | ')}` : schema.type;
  const fallback = 'default' in schema ? ` = ${exactJson(schema.default)}` : '';
  return `${name}${required ? '' : '?'}: ${type}${fallback}${description && ` (${description})`}`;
}

export function unansweredForm(
  request: FormQuestion,
  context: Asking,
  fields: Field[],
  missing: Field[],
): ToolkitError {
  const flags = missing.map(({ name, schema }) => flag(name, schema.type === 'boolean' ? 'true' : 'VALUE'));
  return unanswered(
    [`The server asks: ${request.message}`, ...fields.map(describeField)],
    `${flags.join(' ') || flag(context.key ?? 'form', "'{}'")}, or --decline.`,
    request,
    context,
  );
}

export const unansweredUrl = (request: UrlQuestion, context: Asking): ToolkitError =>
  unanswered(
    [`The server asks you to open a page: ${request.message}`, new URL(request.url).href],
    `${flag(context.key ?? 'url', 'accept')}, or --decline.`,
    request,
    context,
  );

/** One line for each message that the model would be given. */
export function samplingLines({ systemPrompt, messages }: SamplingQuestion): string[] {
  const turns = messages.map(({ role, content }) => {
    const parts = [content].flat().map((block) => (block.type === 'text' ? block.text : `[${block.type}]`));
    return `${role}: ${parts.join(' ')}`;
  });
  return systemPrompt ? [`system: ${systemPrompt}`, ...turns] : turns;
}

export const unansweredSampling = (request: SamplingQuestion, context: Asking): ToolkitError =>
  unanswered(
    ["The server asks for a model's reply to:", ...samplingLines(request)],
    `${flag(context.key ?? 'sampling', 'TEXT')}, or --sample to pay a model provider for it.`,
    request,
    context,
  );

export const declinedSampling = (): ToolkitError =>
  new ToolkitError({
    code: 'question.declined',
    blame: 'peer',
    message: "The server's request for a model's reply was declined, so the call cannot go on.",
    fix: 'To reply, add --answer sampling=TEXT',
  });
