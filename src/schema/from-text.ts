import { type JsonObject, objectOr, own, tryParseExact } from '../common/json.ts';
import { isNumeric, LargeInteger } from '../common/large-integer.ts';
import { jsonTypeOf } from './alternatives.ts';
import { partsOf } from './resolve.ts';

/** A schema together with those that it names through `$ref`, unions and `allOf`. */
export const alternativesOf = (root: JsonObject, schema: unknown): JsonObject[] =>
  partsOf(root, schema, ({ anyOf, oneOf, allOf }) => [anyOf, oneOf, allOf]);

/** The top-level properties of an object schema, wherever it declares them. */
export const propertiesOf = (root: JsonObject): JsonObject =>
  Object.assign(
    {},
    ...alternativesOf(root, root)
      .reverse()
      .map(({ properties }) => objectOr(properties)),
  );

/** The values that a schema lists by name. */
export const choicesOf = (root: JsonObject, schema: unknown): unknown[] =>
  alternativesOf(root, schema).flatMap((each) => {
    if (Array.isArray(each.enum)) return each.enum;
    if ('const' in each) return [each.const];
    return each.type === 'boolean' ? [true, false] : [];
  });

/**
 * Converts text from a command line, a URI or the environment to the type in the schema. Text that is not of that type
 * is returned unchanged, for validation to refuse. If any type is allowed, a large integer becomes a number only when
 * `isToSend`: an author's code could not hold it.
 */
export function fromText(root: JsonObject, schema: unknown, text: string, isToSend = false): unknown {
  const alternatives = alternativesOf(root, schema);
  const choices = choicesOf(root, schema);
  const types = new Set(alternatives.flatMap(({ type }) => type ?? []));
  const anyString = alternatives.some(
    (each) => [each.type].flat().includes('string') && !each.enum && !('const' in each),
  );
  if (anyString || choices.includes(text)) return text;

  const value = tryParseExact(text);
  if (types.size === 0 && choices.length === 0)
    return value === undefined || (value instanceof LargeInteger && !isToSend) ? text : value;
  if (choices.includes(value) || types.has(jsonTypeOf(value)) || (types.has('integer') && isNumeric(value)))
    return value;
  return text;
}

/** Converts each text to the type of the property of that name. */
export function propertiesFromText(
  root: JsonObject,
  texts: Readonly<Record<string, string>>,
  isToSend = false,
): JsonObject {
  const properties = propertiesOf(root);
  const typed = Object.entries(texts).map(([name, text]) => [
    name,
    fromText(root, own(properties, name) ?? root.additionalProperties, text, isToSend),
  ]);
  return Object.fromEntries(typed);
}

/** How a schema says that its string encodes bytes, if it does. */
export function base64FormOf(root: JsonObject, schema: unknown): 'base64' | 'base64url' | undefined {
  const names = alternativesOf(root, schema).flatMap(({ contentEncoding, format }) => [contentEncoding, format]);
  if (names.includes('base64url')) return 'base64url';
  return names.includes('base64') || names.includes('byte') ? 'base64' : undefined;
}
