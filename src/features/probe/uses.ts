// What it takes to use each thing that a server lists: the fields to fill in, and the request that they make.

import type { Prompt, Resource, ResourceTemplate, Tool } from '../../client/index.ts';
import { isObject, type JsonObject, objectOr } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import { alternativesOf } from '../../schema/from-text.ts';
import { expandTemplate, templateVariables } from './expand-template.ts';
import { type Field, fieldsOf } from './form-fields.ts';

export type Action =
  | { kind: 'call'; name: string; args: JsonObject; tool: Tool }
  | { kind: 'prompt'; name: string; args: JsonObject }
  | { kind: 'read'; name: string };

export interface Use {
  name: string;
  description: unknown;
  /** Of all the values together. */
  schema: JsonObject;
  actionFor(values: JsonObject): Action;
}

export const schemaOf = ({ inputSchema }: Tool): JsonObject => objectOr(inputSchema);

export const isDestructive = (action: Action): boolean =>
  action.kind === 'call' && action.tool.annotations?.destructiveHint === true && !action.tool.annotations.readOnlyHint;

function schemaOfTexts(parameters: { name: string; description?: unknown; required?: unknown }[]): JsonObject {
  return {
    properties: Object.fromEntries(parameters.map(({ name, description }) => [name, { type: 'string', description }])),
    required: parameters.filter(({ required }) => required).map(({ name }) => name),
  };
}

export const asTexts = (values: JsonObject): Record<string, string> =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, textOf(value)]));

export const toolUse = (tool: Tool): Use => ({
  name: tool.name,
  description: tool.description,
  schema: schemaOf(tool),
  actionFor: (args) => ({ kind: 'call', name: tool.name, args, tool }),
});

export const promptUse = ({ name, description, arguments: declared }: Prompt): Use => ({
  name,
  description,
  schema: schemaOfTexts((Array.isArray(declared) ? declared : []).filter((each) => typeof each?.name === 'string')),
  actionFor: (values) => ({ kind: 'prompt', name, args: asTexts(values) }),
});

export function resourceUse(item: Resource | ResourceTemplate): Use {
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
const isClosedSet = (root: JsonObject, schema: unknown): boolean =>
  alternativesOf(root, schema).every(
    (each) =>
      each.enum || 'const' in each || [each.type ?? []].flat().every((type) => /^(boolean|null)$/.test(String(type))),
  );

/** Unlike a question's, an argument's schema may be any JSON Schema. What is not a plain choice is typed as JSON. */
export function argumentFields(root: JsonObject): Field[] {
  return fieldsOf(root).map((field) => {
    const { name, schema } = field;
    const items = field.multiple ? schema.items : undefined;
    const choices = isClosedSet(root, items ?? schema) ? field.choices : [];
    const multiple = field.multiple && (choices.length > 0 || (isObject(items) && items.type === 'string'));
    return { ...field, label: name, choices, multiple };
  });
}
