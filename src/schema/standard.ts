// The JSON Schema of a Standard Schema, with our marks.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { ConversionConfig } from '@valibot/to-json-schema';
import { messageOf, ToolkitError } from '../common/errors.ts';
import { requireNow } from '../common/installation.ts';
import { dig, isObject, type JsonObject, own } from '../common/json.ts';
import { SchemaError } from './inspect.ts';
import { DATE_MARK, DATE_TIME, RAW_MARK } from './marks.ts';

export type Side = 'input' | 'output';

/** Gives the schema for a part that has none, such as a `Map` or the result of a transform, or throws. */
type Unknown = (what: string) => JsonObject;

type Zod3Result = { data?: unknown; error?: { issues: StandardSchemaV1.Issue[] } };

interface Zod3Schema {
  safeParse(value: unknown): Zod3Result;
  safeParseAsync(value: unknown): Promise<Zod3Result>;
}

const isZod3 = (schema: object): schema is Zod3Schema =>
  '_def' in schema && 'safeParse' in schema && !('_zod' in schema);

// ArkType's schemas are functions.
export const isStandard = (schema: unknown): schema is StandardSchemaV1 =>
  (isObject(schema) || typeof schema === 'function') && ('~standard' in schema || isZod3(schema));

const fromZod3 = ({ data, error }: Zod3Result): StandardSchemaV1.Result<unknown> => error ?? { value: data };

/** Zod has `~standard` from 3.24. */
export function validatorOf(schema: StandardSchemaV1): StandardSchemaV1.Props['validate'] {
  if (schema['~standard'] || !isZod3(schema)) return (value) => schema['~standard'].validate(value);
  return (value) => {
    try {
      return fromZod3(schema.safeParse(value));
    } catch {
      // It throws when it meets an asynchronous refinement.
      return schema.safeParseAsync(value).then(fromZod3);
    }
  };
}

const DATE = { ...DATE_TIME, [DATE_MARK]: true };

interface ZodSchema {
  _zod: { def: { type: string; coerce?: boolean; in?: ZodSchema } };
}

const NO_JSON_FORM_IN_ZOD = 'bigint symbol undefined void nan custom function transform map set'.split(' ');
const VALIBOT_BOUNDS = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum'];

/** Each library's options for writing a date, and for leaving out a refinement, which it still enforces. */
const LIBRARY_OPTIONS: Record<string, (side: Side, unknown: Unknown) => object> = {
  zod: (side, unknown) => ({
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }: { zodSchema: ZodSchema; jsonSchema: JsonObject }) {
      const { type, coerce, in: first } = zodSchema._zod.def;
      if (type === 'date') Object.assign(jsonSchema, DATE_TIME, { [DATE_MARK]: side === 'output' || !coerce });
      else if (first?._zod.def.type === 'transform') jsonSchema[RAW_MARK] = true;
      else if (NO_JSON_FORM_IN_ZOD.includes(type) && !jsonSchema.type) unknown(type);
    },
  }),
  valibot: (side, unknown): ConversionConfig => ({
    overrideSchema: ({ valibotSchema: { type }, errors }) =>
      (type === 'date' ? DATE : errors && unknown(type)) as never,
    overrideAction({ valibotAction: { kind, type }, jsonSchema, errors }) {
      if (!errors) return undefined;
      if (side === 'output' && kind === 'transformation') return (type === 'to_date' ? DATE : unknown(type)) as never;
      const isWrong = ([keyword, value]: [string, unknown]): boolean =>
        keyword === 'pattern' ? type === 'regex' : VALIBOT_BOUNDS.includes(keyword) && typeof value !== 'number';
      return Object.fromEntries(Object.entries(jsonSchema).filter((entry) => !isWrong(entry)));
    },
  }),
  arktype: () => ({
    fallback: {
      date: ({ base }: { base: JsonObject }) => ({ ...base, ...DATE }),
      predicate: ({ base }: { base: JsonObject }) => base,
    },
  }),
};

export interface ZodCore {
  version: object;
  toJSONSchema(schema: unknown, options: object): JsonObject;
}

/** Each `zod/v4/core` of the loaded modules, or its path. Schemas of Zod Mini, and of Zod 4 before 4.2, need its converter. */
export const zodCores = new Set<string | ZodCore>();

/** Only the copy that made a schema knows its descriptions. */
function zodCoreOf(schema: object): ZodCore | undefined {
  const version = dig(schema, '_zod', 'version');
  return [...zodCores]
    .map((core) => (typeof core === 'string' ? requireNow<ZodCore>(core) : core))
    .find((core) => core.version === version);
}

function converterOf(schema: StandardSchemaV1): StandardJSONSchemaV1.Converter {
  const { vendor, jsonSchema }: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> = schema['~standard'];
  if (jsonSchema) return jsonSchema;
  if (vendor === 'valibot') {
    const valibot = requireNow('@valibot/to-json-schema') as {
      toStandardJsonSchema(schema: unknown): StandardJSONSchemaV1;
    };
    return valibot.toStandardJsonSchema(schema)['~standard'].jsonSchema;
  }
  const core = vendor === 'zod' && zodCoreOf(schema);
  if (core) {
    const convert = (io: Side) => (options: StandardJSONSchemaV1.Options) =>
      core.toJSONSchema(schema, { ...options.libraryOptions, io });
    return { input: convert('input'), output: convert('output') };
  }
  const fix =
    vendor === 'zod' ? 'use "zod" 4.2 or newer, or pass z.toJSONSchema(schema)' : 'upgrade it, or pass JSON Schema';
  throw new SchemaError(`comes from a version of ${vendor} that cannot give JSON Schema (${fix})`);
}

const refuseUnknown: Unknown = (what) => {
  throw new Error(`it has a ${what}`);
};

/** Throws a `SchemaError` if there is none. With `isPartial`, a part that has no JSON form allows any value instead. */
export function standardToJson(schema: StandardSchemaV1, side: Side, isPartial = false): JsonObject {
  const unknown = isPartial ? () => ({}) : refuseUnknown;
  const convert = (): JsonObject => {
    if (isZod3(schema)) return requireNow<typeof import('./zod3.ts')>('#zod3').zod3ToJson(schema, side, unknown);
    const libraryOptions = { ...own(LIBRARY_OPTIONS, schema['~standard'].vendor)?.(side, unknown) };
    return converterOf(schema)[side]({ target: 'draft-2020-12', libraryOptions });
  };
  try {
    // 2020-12 is the default, and some hosts refuse a schema that names any dialect.
    const { $schema: _dialect, ...json } = convert();
    return json;
  } catch (error) {
    throw error instanceof SchemaError || error instanceof ToolkitError
      ? error
      : new SchemaError(`has no JSON Schema form: ${messageOf(error)}`);
  }
}
