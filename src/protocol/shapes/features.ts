import type { JsonObject } from '../../common/json.ts';
import { CORE_TASKS, LEGACY_ONLY, MODERN } from '../revisions.ts';
import * as s from '../shape.ts';
import { flag, icons, itemMeta, named, role, text } from './base.ts';
import { contentBlock } from './content.ts';

const dialect = { $schema: s.since('2025-11-25', text) };

/** Validated like any shape but never fitted, since an author's schema must not be rewritten. */
const verbatim = (shape: s.Shape): s.Shape<JsonObject, false> => ({
  at: (revision) => ({ check: shape.at(revision).check }),
  span: {},
  optional: false,
});

const objectSchema = verbatim(
  s.object({
    ...dialect,
    type: s.literal('object'),
    properties: s.during(LEGACY_ONLY, s.optional(s.record(s.anyObject))),
    required: s.during(LEGACY_ONLY, s.optional(s.array(s.string))),
  }),
);

const toolAnnotations = s.object({
  title: text,
  readOnlyHint: flag,
  destructiveHint: flag,
  idempotentHint: flag,
  openWorldHint: flag,
});

export const tool = s.object({
  ...named,
  description: text,
  inputSchema: objectSchema,
  outputSchema: s.since('2025-06-18', s.optional(s.widened(MODERN, objectSchema, verbatim(s.object(dialect))))),
  annotations: s.since('2025-03-26', s.optional(toolAnnotations)),
  execution: s.during(
    CORE_TASKS,
    s.optional(s.object({ taskSupport: s.optional(s.literal('forbidden', 'optional', 'required')) })),
  ),
  icons,
  _meta: itemMeta,
});

export const toolResult = s.object({
  content: s.array(contentBlock),
  structuredContent: s.since('2025-06-18', s.optional(s.widened(MODERN, s.anyObject, s.anything))),
  isError: flag,
});

export const TOOL_RESULT_KEYS: readonly string[] = [...Object.keys(toolResult.fields), '_meta', 'resultType'];

const promptArgument = s.object({ ...named, description: text, required: flag });

export const prompt = s.object({
  ...named,
  description: text,
  arguments: s.optional(s.array(promptArgument)),
  icons,
  _meta: itemMeta,
});

export const promptResult = s.object({
  description: text,
  messages: s.array(s.object({ role, content: contentBlock })),
});

export const completionParams = s.object({
  ref: s.tagged('type', { 'ref/prompt': s.object(named), 'ref/resource': s.object({ uri: s.string }) }),
  argument: s.object({ name: s.string, value: s.string }),
  context: s.since('2025-06-18', s.optional(s.object({ arguments: s.optional(s.record(s.string)) }))),
});

export const completionResult = s.object({
  completion: s.object({ values: s.array(s.string, 100), total: s.optional(s.integer), hasMore: flag }),
});

export type Tool = s.Infer<typeof tool>;
export type ToolResult = s.Infer<typeof toolResult> & { _meta?: JsonObject };
export type Prompt = s.Infer<typeof prompt>;
export type PromptResult = s.Infer<typeof promptResult>;
