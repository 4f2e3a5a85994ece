// Input requests: elicitation, sampling and roots.
import { MODERN } from '../revisions.ts';
import * as s from '../shape.ts';
import { flag, itemMeta, role, taskRequest, text } from './base.ts';
import { modelBlocks } from './content.ts';
import { tool, toolResult } from './features.ts';

const strings = s.array(s.string);
const count = s.optional(s.integer);
const labelled = { title: text, description: text };
const defaultOf = <T>(value: s.Shape<T>) => s.since('2025-11-25', s.optional(value));
const titledOptions = s.array(s.object({ const: s.string, title: s.string }));
const textField = { type: s.literal('string'), ...labelled, default: defaultOf(s.string) };

const formField = s.either(
  s.object({
    ...textField,
    minLength: count,
    maxLength: count,
    format: s.optional(s.literal('email', 'uri', 'date', 'date-time')),
  }),
  s.object({
    type: s.literal('number', 'integer'),
    ...labelled,
    minimum: s.optional(s.number),
    maximum: s.optional(s.number),
    default: defaultOf(s.number),
  }),
  s.object({ type: s.literal('boolean'), ...labelled, default: flag }),
  s.object({ ...textField, enum: strings, enumNames: s.optional(strings) }),
  s.since('2025-11-25', s.object({ ...textField, enum: strings })),
  s.since('2025-11-25', s.object({ ...textField, oneOf: titledOptions })),
  s.since(
    '2025-11-25',
    s.object({
      type: s.literal('array'),
      ...labelled,
      minItems: count,
      maxItems: count,
      items: s.either(s.object({ type: s.literal('string'), enum: strings }), s.object({ anyOf: titledOptions })),
      default: s.optional(strings),
    }),
  ),
);

/** Before `oneOf`, a choice with titles was two parallel lists. */
function withEnumNames(field: s.Infer<typeof formField>): unknown {
  if (!('oneOf' in field) || titledOptions.at(MODERN).check(field.oneOf)) return field;
  const { oneOf, ...rest } = field;
  return { ...rest, enum: oneOf.map((option) => option.const), enumNames: oneOf.map((option) => option.title) };
}

export const formElicitation = s.object({
  mode: s.since('2025-11-25', s.optional(s.literal('form'))),
  message: s.string,
  requestedSchema: s.object({
    $schema: s.since('2025-11-25', text),
    type: s.literal('object'),
    properties: s.record(s.reworded('2025-11-25', formField, withEnumNames)),
    required: s.optional(strings),
  }),
  task: taskRequest,
});

export const urlElicitation = s.object({
  mode: s.literal('url'),
  message: s.string,
  url: s.string,
  elicitationId: s.during({ until: '2025-11-25' }, s.string),
  task: taskRequest,
});

export const elicitationParams = s.either(formElicitation, s.since('2025-11-25', urlElicitation));

export const elicitationResult = s.object({
  action: s.literal('accept', 'decline', 'cancel'),
  content: s.optional(s.record(s.either(s.string, s.number, s.boolean, s.since('2025-11-25', strings)))),
});

const samplingBlock = s.tagged('type', {
  ...modelBlocks,
  tool_use: s.since('2025-11-25', s.object({ id: s.string, name: s.string, input: s.anyObject, _meta: itemMeta })),
  tool_result: s.since('2025-11-25', s.object({ toolUseId: s.string, ...toolResult.fields, _meta: itemMeta })),
});

const samplingMessage = s.object({
  role,
  content: s.either(samplingBlock, s.since('2025-11-25', s.array(samplingBlock))),
  _meta: s.since('2025-11-25', s.optional(s.anyObject)),
});

const priority = s.optional(s.fraction);

export const samplingParams = s.object({
  messages: s.array(samplingMessage),
  maxTokens: s.integer,
  systemPrompt: text,
  includeContext: s.optional(s.literal('none', 'thisServer', 'allServers')),
  temperature: s.optional(s.number),
  stopSequences: s.optional(strings),
  metadata: s.optional(s.anyObject),
  modelPreferences: s.optional(
    s.object({
      hints: s.optional(s.array(s.object({ name: text }))),
      costPriority: priority,
      speedPriority: priority,
      intelligencePriority: priority,
    }),
  ),
  tools: s.since('2025-11-25', s.optional(s.array(tool))),
  toolChoice: s.since('2025-11-25', s.optional(s.object({ mode: s.optional(s.literal('auto', 'required', 'none')) }))),
  task: taskRequest,
});

export const samplingResult = s.object({ ...samplingMessage.fields, model: s.string, stopReason: text });

export const rootsParams = s.object({ _meta: s.optional(s.anyObject) });
export const rootsResult = s.object({ roots: s.array(s.object({ uri: s.string, name: text, _meta: itemMeta })) });

export const inputRequest = s.tagged('method', {
  'elicitation/create': s.object({ params: elicitationParams }),
  'sampling/createMessage': s.object({ params: samplingParams }),
  'roots/list': s.object({ params: s.optional(rootsParams) }),
});

export const inputRequestsByKey = s.record(inputRequest);

/** What a modern server answers when it needs more from the client. */
export const inputRequired = s.object({ inputRequests: s.optional(inputRequestsByKey), requestState: text });

/** What the client adds when it sends that request again. */
export const retryParams = {
  inputResponses: s.since(MODERN, s.optional(s.record(s.either(elicitationResult, samplingResult, rootsResult)))),
  requestState: s.since(MODERN, text),
};
