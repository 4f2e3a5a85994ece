// A tool, prompt or resource as something to invoke: the arguments to fill in, and the request that they make.

import type { Prompt, Resource, ResourceTemplate, Tool } from '../../client/index.ts';
import { isObject, type JsonObject, objectOr } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import { isReadOnly } from '../../contract/effects.ts';
import { expandTemplate, templateVariables } from '../../protocol/expand-template.ts';
import { alternativesOf } from '../../schema/from-text.ts';
import { type Field, fieldsOf } from './form-fields.ts';

export type Action =
  | { kind: 'call'; name: string; args: JsonObject; tool: Tool }
  | { kind: 'prompt'; name: string; args: JsonObject }
  | { kind: 'read'; name: string };

export interface Callable {
  name: string;
  description: unknown;
  /** The schema of its arguments. */
  schema: JsonObject;
  actionFor(values: JsonObject): Action;
}

export const schemaOf = ({ inputSchema }: Tool): JsonObject => objectOr(inputSchema);

export const isDestructive = (action: Action): boolean =>
  action.kind === 'call' && action.tool.annotations?.destructiveHint === true && !isReadOnly(action.tool);

function schemaOfTexts(parameters: { name: string; description?: unknown; required?: unknown }[]): JsonObject {
  return {
    properties: Object.fromEntries(parameters.map(({ name, description }) => [name, { type: 'string', description }])),
    required: parameters.filter(({ required }) => required).map(({ name }) => name),
  };
}

export const asTexts = (values: JsonObject): Record<string, string> =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, textOf(value)]));

export const callableTool = (tool: Tool): Callable => ({
  name: tool.name,
  description: tool.description,
  schema: schemaOf(tool),
  actionFor: (args) => ({ kind: 'call', name: tool.name, args, tool }),
});

export const callablePrompt = ({ name, description, arguments: declared }: Prompt): Callable => ({
  name,
  description,
  schema: schemaOfTexts((Array.isArray(declared) ? declared : []).filter((each) => typeof each?.name === 'string')),
  actionFor: (values) => ({ kind: 'prompt', name, args: asTexts(values) }),
});

export function callableResource(item: Resource | ResourceTemplate): Callable {
  const isPlain = 'uri' in item && typeof item.uri === 'string';
  const name = isPlain ? item.uri : (item as ResourceTemplate).uriTemplate;
  return {
    name,
    description: item.description,
    schema: schemaOfTexts(isPlain ? [] : templateVariables(name)),
    actionFor: (values) => ({ kind: 'read', name: isPlain ? name : expandTemplate(name, asTexts(values)) }),
  };
}

/** Whether the listed values are all that the schema allows, apart from null. */
export const isClosedSet = (root: JsonObject, schema: unknown): boolean =>
  alternativesOf(root, schema).every(
    (each) =>
      each.enum || 'const' in each || [each.type ?? []].flat().every((type) => /^(boolean|null)$/.test(String(type))),
  );

/** An argument may have any JSON Schema, unlike an elicitation field. Anything but a simple choice is entered as JSON. */
export function argumentFields(root: JsonObject): Field[] {
  return fieldsOf(root).map((field) => {
    const { name, schema } = field;
    const items = field.multiple ? schema.items : undefined;
    const choices = isClosedSet(root, items ?? schema) ? field.choices : [];
    const multiple = field.multiple && (choices.length > 0 || (isObject(items) && items.type === 'string'));
    return { ...field, label: name, choices, multiple };
  });
}
