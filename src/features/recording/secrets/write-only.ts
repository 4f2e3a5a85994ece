import { isObject, type JsonObject, objectOr } from '../../../common/json.ts';
import { type Follow, partsOf } from '../../../schema/resolve.ts';
import { walkSchema } from '../../../schema/walk.ts';
import { isWriteOnly } from '../../../secrets/names.ts';

/** Among the names, it stands for every field. */
export const EVERY_FIELD = '*';

const ALONGSIDE = ['items', 'prefixItems', 'additionalProperties', 'allOf', 'anyOf', 'oneOf', 'then', 'else'];

const alongside: Follow = (schema) => [
  ...ALONGSIDE.map((keyword) => schema[keyword]),
  Object.values(objectOr(schema.patternProperties)),
];

const hides = (root: JsonObject, schema: unknown): boolean => partsOf(root, schema, alongside).some(isWriteOnly);

/** Every property that a schema names, at any depth, and whether it is write-only or a password. */
export function* fieldsOf(root: JsonObject): Generator<[name: string, isHidden: boolean]> {
  if (hides(root, root)) yield [EVERY_FIELD, true];
  for (const { schema } of walkSchema(root))
    if (isObject(schema.properties))
      for (const [name, property] of Object.entries(schema.properties)) yield [name, hides(root, property)];
}
