// Decides which editor a schema gets, and what value that starts with.
import { exactJson, isObject, type JsonObject, objectOr, objectsIn, own, sortKeys } from '../../src/common/json.ts';
import { isNumeric } from '../../src/common/large-integer.ts';
import { textOf } from '../../src/common/text.ts';
import { isClosedSet } from '../../src/features/probe/callables.ts';
import { type Choice, choicesIn } from '../../src/features/probe/form-fields.ts';
import { partsOf } from '../../src/schema/resolve.ts';

export type Kind = 'choice' | 'string' | 'number' | 'object' | 'array' | 'union' | 'json';

export interface Model {
  kind: Kind;
  /** With its references and `allOf` merged in. */
  schema: JsonObject;
  /** Null is allowed besides what `kind` says. */
  isNullable: boolean;
  choices: Choice[];
  /** The alternatives of a union, each with what they share. */
  variants: JsonObject[];
}

/** Past this depth, a value is added only when the user asks, since a schema may require itself. */
export const EAGER_DEPTH = 4;

export const requiredOf = ({ required }: JsonObject): unknown[] => (Array.isArray(required) ? required : []);

/** The earlier part wins. A property that several parts describe must fit them all. */
function merge(parts: JsonObject[]): JsonObject {
  const { $ref, $dynamicRef, $recursiveRef, allOf, ...merged }: JsonObject = Object.assign({}, ...parts.toReversed());
  const properties = new Map<string, unknown>();
  for (const [name, schema] of parts.flatMap((part) => Object.entries(objectOr(part.properties))))
    properties.set(name, properties.has(name) ? { allOf: [properties.get(name), schema] } : schema);
  if (properties.size > 0) merged.properties = Object.fromEntries(properties);
  return { ...merged, required: parts.flatMap(requiredOf) };
}

function variantsOf(root: JsonObject, { anyOf, oneOf, ...shared }: JsonObject): JsonObject[] {
  const listed = objectsIn(oneOf ?? anyOf);
  if (listed.length > 0) {
    const { title, description, ...common } = shared;
    return listed.map((variant) => merge([...partsOf(root, variant), common]));
  }
  return Array.isArray(shared.type) ? shared.type.map((type) => ({ ...shared, type, title: undefined })) : [];
}

/** Alternatives that only say which properties are required leave the form as it is. */
const isOneShape = (schema: JsonObject): boolean =>
  !Array.isArray(schema.type) &&
  objectsIn(schema.oneOf ?? schema.anyOf).every((each) => Object.keys(each).join() === 'required');

/** Each alternative once, with those of a union within the union. `seen` also ends a union that holds itself. */
function flatVariantsOf(root: JsonObject, schema: JsonObject, seen = new Set<string>(), depth = 0): JsonObject[] {
  return variantsOf(root, schema).flatMap((variant) => {
    const { description, required, ...rest } = variant;
    const key = exactJson(sortKeys({ ...rest, required: [...new Set(requiredOf(variant))] }));
    if (seen.has(key)) return [];
    seen.add(key);
    const isUnion = depth < EAGER_DEPTH && !isOneShape(variant) && !isClosedSet(root, variant);
    return isUnion ? flatVariantsOf(root, variant, seen, depth + 1) : [variant];
  });
}

function kindOf(schema: JsonObject): Kind {
  const type = schema.type ?? (schema.properties ? 'object' : schema.items ? 'array' : undefined);
  if (type === 'integer' || type === 'number') return 'number';
  return type === 'string' || type === 'object' || type === 'array' ? type : 'json';
}

export function modelOf(root: JsonObject, given: unknown, depth = 0): Model {
  const schema = merge(partsOf(root, given));
  const plain = { schema, isNullable: schema.nullable === true, choices: [], variants: [] };
  const choices = choicesIn(root, schema).map(({ value, label }) => ({
    value,
    label: typeof value === 'boolean' ? String(value) : label || '"" (empty string)',
  }));
  if (choices.length > 0 && isClosedSet(root, schema)) {
    const isNullable = variantsOf(root, schema).some(({ type }) => type === 'null');
    return {
      ...plain,
      kind: 'choice',
      choices,
      isNullable: isNullable && !choices.some(({ value }) => value === null),
    };
  }
  if (isOneShape(schema)) return { ...plain, kind: kindOf(schema) };
  const all = flatVariantsOf(root, schema);
  const variants = all.filter(({ type }) => type !== 'null');
  const isNullable = variants.length < all.length;
  if (variants.length > 1) return { ...plain, kind: 'union', variants, isNullable };
  if (!variants[0] || depth > EAGER_DEPTH) return { ...plain, kind: 'json' };
  const only = modelOf(root, variants[0], depth + 1);
  const { title = only.schema.title, description = only.schema.description } = schema;
  return { ...only, schema: { ...only.schema, title, description }, isNullable: isNullable || only.isNullable };
}

/** Whether this editor can show the value. A number's editor also holds text that is not yet a number. */
export function canShow({ kind, choices }: Model, value: unknown): boolean {
  if (value === undefined || kind === 'json' || kind === 'union') return true;
  if (kind === 'choice') return choices.some((choice) => isSame(choice.value, value));
  if (kind === 'number') return isNumeric(value) || typeof value === 'string';
  return kind === 'string' ? typeof value === 'string' : kind === 'array' ? Array.isArray(value) : isObject(value);
}

export const isSame = (a: unknown, b: unknown): boolean => typeof a === typeof b && textOf(a) === textOf(b);

/** How well a value suits an alternative of a union: below 0 if it cannot be one. */
export function suitability(root: JsonObject, variant: JsonObject, value: unknown): number {
  const model = modelOf(root, variant);
  if (!canShow(model, value)) return -1;
  if (model.kind === 'number' && typeof value === 'string') return 0;
  if (model.kind !== 'object' || !isObject(value)) return model.kind === 'choice' ? 2 : 1;
  let score = 1;
  for (const [name, member] of Object.entries(value)) {
    const property = own(objectOr(model.schema.properties), name);
    const declared = property === undefined ? undefined : modelOf(root, property);
    if (declared?.kind === 'choice' && !canShow(declared, member)) return 0;
    if (declared) score++;
  }
  return score;
}

/** What a required value starts as. Undefined where the user has to enter or choose it. */
export function initialValue(root: JsonObject, given: unknown, withDefaults = false, depth = 0): unknown {
  const { kind, schema, choices, variants } = modelOf(root, given);
  if (schema.default !== undefined && depth > 0) return schema.default;
  if (kind === 'choice') return choices.length === 1 ? choices[0]?.value : undefined;
  if (kind === 'array') return [];
  if (depth >= EAGER_DEPTH) return undefined;
  if (kind === 'union') return initialValue(root, variants[0], withDefaults, depth + 1);
  if (kind !== 'object') return undefined;
  const members = Object.entries(objectOr(schema.properties)).map(([name, property]) => {
    if (requiredOf(schema).includes(name)) return [name, initialValue(root, property, withDefaults, depth + 1)];
    return [name, withDefaults ? modelOf(root, property).schema.default : undefined];
  });
  return Object.fromEntries(members.filter(([, value]) => value !== undefined));
}

/** What a new item of a list or a map starts as, since that cannot be left out. */
export function blankValue(root: JsonObject, given: unknown): unknown {
  const { kind, choices } = modelOf(root, given);
  return initialValue(root, given) ?? (kind === 'choice' ? choices[0]?.value : kind === 'json' ? null : '');
}

export function typeLabel({ kind, schema }: Model): string {
  if (kind === 'choice' || kind === 'union') return schema.type === 'boolean' ? 'boolean' : '';
  if (kind === 'json') return 'JSON';
  return [kind === 'number' ? schema.type : kind === 'array' ? 'list' : kind, schema.format]
    .filter((word) => typeof word === 'string')
    .join(', ');
}

/** Its title, or else what tells it from the others. */
export function variantLabel(root: JsonObject, variant: JsonObject): string {
  const model = modelOf(root, variant);
  const properties = Object.entries(objectOr(model.schema.properties));
  const tag = properties.map(([, schema]) => modelOf(root, schema).choices).find(({ length }) => length === 1)?.[0];
  if (typeof variant.title === 'string') return variant.title;
  if (tag) return tag.label;
  if (properties.length > 0)
    return `{ ${properties
      .slice(0, 4)
      .map(([name]) => name)
      .join(', ')} }`;
  return typeLabel(model) || model.choices.map(({ label }) => label).join(' | ') || 'other';
}
