// Caches work on a server's schemas, which repeat in every revision and every listing.

import { BoundedMap } from '../common/bounded-map.ts';
import type { JsonObject } from '../common/json.ts';
import { limits } from '../common/limits.ts';
import { metaSchemaProblem } from '../schema/generate.ts';
import { inspectSchema, SchemaError } from '../schema/inspect.ts';
import {
  badPatternIn,
  type ClientMajor,
  clientValidator,
  compileProblem,
  danglingRefIn,
} from '../schema/official-clients.ts';
import { compileValidator, type Validator } from '../schema/validator.ts';
import { walkSchema } from '../schema/walk.ts';

/** Room for an input and an output schema per tool. With less, a long list would evict its own first entries. */
const MAX_CACHED = 2 * limits.rememberedRequests;

export const asDraft07 = (schema: JsonObject): JsonObject => ({
  $schema: 'http://json-schema.org/draft-07/schema#',
  ...schema,
});

/**
 * The function returns `undefined` for a schema that exceeds our limits or uses a dialect that we lack, since that is
 * not the server's fault.
 */
function cached<T>(work: (schema: JsonObject) => T): (schema: JsonObject) => T | undefined {
  const results = new BoundedMap<string, T | undefined>(MAX_CACHED);
  return (schema) => {
    if (typeof (schema.$schema ?? '') !== 'string') return undefined;
    let json = '';
    try {
      json = JSON.stringify(schema);
      if (!results.has(json)) results.set(json, work(JSON.parse(inspectSchema(schema).json)));
    } catch (error) {
      if (!(error instanceof SchemaError || error instanceof RangeError)) throw error;
      results.set(json, undefined);
    }
    return results.get(json);
  };
}

export const schemaProblem = cached(metaSchemaProblem);

export const brokenReferenceOrPattern = cached((schema) => danglingRefIn(schema) ?? badPatternIn(schema));

const officialClients = (...majors: ClientMajor[]) => ({
  compileProblem: cached((schema) => compileProblem(schema, majors)),
  validatorsOf: cached((schema) => majors.flatMap((major) => clientValidator(schema, major) ?? [])),
});

/** The official clients that speak each era. */
export const CLIENTS = { legacy: officialClients(1, 2), modern: officialClients(2) };

/** The one that refuses a whole list over a schema that it cannot compile. */
export const FIRST_CLIENT = officialClients(1);

/** `format` is only an annotation, so it is not validated. */
export const validatorOf = cached((schema): Validator => {
  for (const { schema: part } of walkSchema(schema)) delete part.format;
  return compileValidator(schema);
});
