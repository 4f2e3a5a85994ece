// A server's schemas, which come again in every revision and every listing, so each is worked on once.
import type { JsonObject } from '../common/json.ts';
import { limits } from '../common/limits.ts';
import { Recent } from '../common/recent.ts';
import { metaSchemaProblem } from '../schema/generate.ts';
import { inspectSchema, SchemaError } from '../schema/inspect.ts';
import { compileValidator, type Validator } from '../schema/validator.ts';
import { walkSchema } from '../schema/walk.ts';

/** An input and an output schema for each tool. With fewer, a long list would push out its own start. */
const MOST_KEPT = 2 * limits.rememberedRequests;

export const asDraft07 = (schema: JsonObject): JsonObject => ({
  $schema: 'http://json-schema.org/draft-07/schema#',
  ...schema,
});

/** Gives `undefined` for a schema that is past our limits or in a dialect that we lack: that is not the server's fault. */
function remembered<T>(work: (schema: JsonObject) => T): (schema: JsonObject) => T | undefined {
  const results = new Recent<string, T | undefined>(MOST_KEPT);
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

export const schemaProblem = remembered(metaSchemaProblem);

/** `format` only annotates, so a value that ignores it is still valid. */
export const validatorOf = remembered((schema): Validator => {
  for (const { schema: part } of walkSchema(schema)) delete part.format;
  return compileValidator(schema);
});
