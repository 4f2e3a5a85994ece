import { isObject, type JsonObject } from '../../common/json.ts';
import { resolvePointer, walkSchema } from '../../protocol/json-schema/walk.ts';

/** Among the names, it stands for every field. */
export const EVERY_FIELD = '*';

const ALONGSIDE = ['items', 'prefixItems', 'additionalProperties', 'allOf', 'anyOf', 'oneOf', 'then', 'else'];

function hides(root: JsonObject, schema: unknown, seen = new Set<unknown>()): boolean {
  if (!isObject(schema) || seen.has(schema)) return false;
  seen.add(schema);
  if (schema.writeOnly === true || schema.format === 'password') return true;
  const patterns = isObject(schema.patternProperties) ? Object.values(schema.patternProperties) : [];
  return [resolvePointer(root, schema.$ref), ...patterns, ...ALONGSIDE.flatMap((keyword) => schema[keyword])].some(
    (part) => hides(root, part, seen),
  );
}

/** Every property that a schema names, at any depth, and whether it is write-only or a password. */
export function* fieldsOf(root: JsonObject): Generator<[name: string, isHidden: boolean]> {
  if (hides(root, root)) yield [EVERY_FIELD, true];
  for (const { schema } of walkSchema(root))
    if (isObject(schema.properties))
      for (const [name, property] of Object.entries(schema.properties)) yield [name, hides(root, property)];
}
