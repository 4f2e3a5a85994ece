// What a schema says of the values that it takes, without validating any.
import { dig, type JsonObject } from '../common/json.ts';
import { sortKeys } from './contract.ts';

const ALL_TYPES = ['array', 'boolean', 'integer', 'null', 'number', 'object', 'string'];

export const listOf = (value: unknown): unknown[] | undefined => (Array.isArray(value) ? value : undefined);

const typeOf = (value: unknown): string =>
  value === null ? 'null' : Array.isArray(value) ? 'array' : Number.isInteger(value) ? 'integer' : typeof value;

export const choicesOf = (schema: JsonObject): unknown[] | undefined =>
  'const' in schema ? [schema.const] : listOf(schema.enum);

export function typesOf(schema: JsonObject): Set<unknown> {
  const named = choicesOf(schema)?.map(typeOf) ?? (schema.type === undefined ? ALL_TYPES : [schema.type].flat());
  return new Set([
    ...named,
    ...(named.includes('number') ? ['integer'] : []),
    ...(schema.nullable === true ? ['null'] : []),
  ]);
}

function shareNoChoice(schemas: JsonObject[]): boolean {
  const choices = schemas
    .flatMap((schema) => choicesOf(schema) ?? [])
    .map((choice) => JSON.stringify(sortKeys(choice)));
  return schemas.every(choicesOf) && new Set(choices).size === choices.length;
}

/** Whether no value can match two branches: they differ in type, in choices, or in the choices of a required tag. */
export function areExclusive(branches: JsonObject[], resolve: (schema: unknown) => JsonObject): boolean {
  const isTag = (rivals: JsonObject[], name: unknown): boolean =>
    typeof name === 'string' &&
    rivals.every(({ required }) => listOf(required)?.includes(name)) &&
    shareNoChoice(rivals.map((rival) => resolve(dig(rival, 'properties', name))));
  return ALL_TYPES.every((type) => {
    const rivals = branches.filter((branch) => typesOf(branch).has(type));
    if (rivals.length < 2 || shareNoChoice(rivals)) return true;
    return type === 'object' && (listOf(rivals[0]?.required) ?? []).some((name) => isTag(rivals, name));
  });
}
