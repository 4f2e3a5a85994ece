// Lists an author's schema in a form that the official clients can use.
import { exactJson, isObject, type JsonObject, parseExact } from '../../common/json.ts';
import { inspectSchema, SchemaError } from '../../schema/inspect.ts';
import { badPatternIn, compileProblem, isPlain } from '../../schema/official-clients.ts';
import { forUnicodeMode } from '../../schema/patterns.ts';
import type { ValidatorCache } from '../../schema/validator.ts';
import { walkSchema } from '../../schema/walk.ts';

/** Starts the cache key of the clients' verdict on a schema. */
export const CLIENTS_KEY = 'clients ';

/** Legacy clients know no `prefixItems`, so they apply `items` to the whole tuple and refuse a valid result. */
const restrictsRest = ({ prefixItems, items }: JsonObject): boolean =>
  Array.isArray(prefixItems) && (items === false || (isObject(items) && Object.keys(items).length > 0));

function rewrite(schema: JsonObject, isOutput: boolean): void {
  const { pattern, patternProperties } = schema;
  if (typeof pattern === 'string') schema.pattern = forUnicodeMode(pattern);
  if (isObject(patternProperties))
    schema.patternProperties = Object.fromEntries(
      Object.entries(patternProperties).map(([key, held]) => [forUnicodeMode(key), held]),
    );
  if (isOutput && restrictsRest(schema)) {
    schema.unevaluatedItems = schema.items;
    delete schema.items;
  }
}

/** The schema itself, or a copy that accepts the same values. Throws a `SchemaError` if clients can compile neither. */
export function forClients(given: JsonObject, isOutput: boolean, cache: ValidatorCache | undefined): JsonObject {
  const { json } = inspectSchema(given);
  if (isOutput ? isPlain(given) : !json.includes('"pattern')) return given;
  const hasTuples = isOutput && json.includes('"prefixItems"') && !String(given.$schema).includes('draft-07');
  let listed = given;
  if (hasTuples || badPatternIn(given)) {
    listed = parseExact(exactJson(given)) as JsonObject;
    for (const { schema } of walkSchema(listed)) rewrite(schema, hasTuples);
  }
  const findProblem = (): string => compileProblem(JSON.parse(inspectSchema(listed).json)) ?? '';
  const problem =
    badPatternIn(listed) ?? (isOutput && (cache ? cache.remember(CLIENTS_KEY + json, findProblem) : findProblem()));
  if (problem) throw new SchemaError(`the official clients cannot compile: it ${problem}`);
  return listed;
}
