// Turns a schema into the source of its validator. Ajv is slow to load, so only this file does, and only on a cache miss.
import type { Ajv, Name, Options, ValidateFunction } from 'ajv';
import { messageOf } from '../common/errors.ts';
import { requireNow } from '../common/installation.ts';
import type { JsonObject } from '../common/json.ts';
import { memoize } from '../common/memoize.ts';
import { isBase64, quote, textOf } from '../common/text.ts';
import { SchemaError } from './inspect.ts';
import { ENDING_MARK } from './marks.ts';
import { walkSchema } from './walk.ts';

const DEFAULT_DIALECT = 'json-schema.org/draft/2020-12/schema';

export const loadAjv = () => requireNow('#ajv') as typeof import('./ajv.ts');

export type Build = keyof ReturnType<typeof loadAjv>['BUILDS'];

const AJV_BUILDS = new Map<string, Build>([
  [DEFAULT_DIALECT, '2020'],
  ['json-schema.org/draft/2019-09/schema', '2019'],
  ['json-schema.org/draft-07/schema', 'ajv'],
]);

/** Patterns written for other languages often use escapes, such as `\-`, that Unicode mode refuses. */
export function toRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

const OPTIONS: Options = {
  // The specification says to ignore unknown keywords and formats.
  strict: false,
  strictNumbers: true,
  logger: false,
  // `metaSchemaProblem` does this, without first compiling the meta-schema.
  validateSchema: false,
  ownProperties: true,
  // Ajv's optimizer takes a fifth of the compile time, and V8 does the same work anyway.
  code: { source: true, optimize: false, regExp: Object.assign(toRegExp, { code: 'toRegExp' }) },
};

/** What the code in `addDecimalMultiples` computes, for a validator that is not generated. */
export function isDecimalMultiple(value: number, step: number): boolean {
  const times = value / step;
  return Number.isInteger(step)
    ? value % step === 0
    : Math.abs(times - Math.round(times)) <= Math.abs(times) * 2 * Number.EPSILON;
}

/** Ajv divides in binary and allows at best a fixed error, so it finds that 1234567.89 is no multiple of 0.01. */
function addDecimalMultiples(ajv: Ajv): void {
  const { _, str } = loadAjv();
  ajv.removeKeyword('multipleOf').addKeyword({
    keyword: 'multipleOf',
    type: 'number',
    schemaType: 'number',
    error: { message: ({ schemaCode }) => str`must be a multiple of ${schemaCode}` },
    code(context) {
      const { data, schema: step } = context;
      const times = _`(${data} / ${step})`;
      context.pass(
        Number.isInteger(step)
          ? _`${data} % ${step} === 0`
          : _`Math.abs(${times} - Math.round(${times})) <= Math.abs(${times}) * 2 * Number.EPSILON`,
      );
    },
  });
}

/** JSON Schema cannot count items from the end. The tuple's `minItems` has been checked by now. */
function addTupleEndings(ajv: Ajv): void {
  const { _ } = loadAjv();
  ajv.addKeyword({
    keyword: ENDING_MARK,
    type: 'array',
    schemaType: 'array',
    code(context) {
      const { gen, data, schema, parentSchema } = context;
      const valid = gen.let('valid', true);
      const end = gen.const('end', _`${data}.length - ${schema.length - 1}`);
      const check = (schemaProp: number, dataProp: Name): void => {
        const fits = gen.name('fits');
        context.subschema({ keyword: ENDING_MARK, schemaProp, dataProp, dataPropType: 0 }, fits);
        gen.assign(valid, _`${valid} && ${fits}`);
      };
      gen.forRange('index', parentSchema.prefixItems?.length ?? 0, end, (index) => check(0, index));
      for (let last = 1; last < schema.length; last++) check(last, gen.const('index', _`${end} + ${last - 1}`));
      context.ok(valid);
    },
  });
}

const isWrappedBase64 = (text: string): boolean => isBase64(text.replace(/\r?\n/g, ''));

/** The `byte` of ajv-formats accepts any text that has an empty line, and runs out of stack on 5 MB. */
function addFormats(ajv: Ajv): void {
  const { _, addFormats: addStandardFormats } = loadAjv();
  addStandardFormats(ajv).addFormat('byte', isWrappedBase64);
  ajv.opts.code.formats = _`({ ...${ajv.opts.code.formats}, byte: isWrappedBase64 })`;
}

/** Ajv throws on these keywords, which JSON Schema says to ignore like any unknown one. */
function dropForeignKeywords(root: JsonObject): void {
  for (const { schema } of walkSchema(root)) {
    delete schema.$async;
    delete schema.id;
    if (schema.type === undefined || schema.nullable !== true) delete schema.nullable;
  }
}

const instances = new Map<string, Ajv>();

/** Ajv retains some memory for every schema that it compiles, so its instances are replaced periodically. */
const COMPILES_PER_INSTANCE = 1_000;
let compiles = 0;

export const buildOf = (dialect: string): Build | undefined => AJV_BUILDS.get(dialect.replace(/^https?:\/\/|#$/g, ''));

export function buildFor(declared: unknown): Build {
  const name = textOf(declared);
  const build = buildOf(declared === undefined ? DEFAULT_DIALECT : name);
  if (!build)
    throw new SchemaError(`declares the dialect ${quote(name)}; only 2020-12, 2019-09 and draft-07 are supported`);
  return build;
}

function newAjv(build: Build): Ajv {
  const { BUILDS } = loadAjv();
  // Draft-07 ignores the siblings of `$ref`.
  const ajv = new BUILDS[build]({ ...OPTIONS, ignoreKeywordsWithRef: build === 'ajv' });
  addFormats(ajv);
  addDecimalMultiples(ajv);
  addTupleEndings(ajv);
  return ajv;
}

/** How a schema breaks the meta-schema of its dialect, if it does. The build compiles the meta-schemas, so this needs no Ajv. */
export function metaSchemaProblem({ $schema, ...schema }: JsonObject): string | undefined {
  const validate = requireNow(`#meta-schema/${buildFor($schema)}`) as ValidateFunction;
  const [error] = validate(schema) ? [] : (validate.errors ?? []);
  return error && `#${error.instancePath} ${error.message}`;
}

/** Mutates the schema, so pass a copy. */
export function generateValidator({ $schema, ...schema }: JsonObject): string {
  dropForeignKeywords(schema);
  if (++compiles % COMPILES_PER_INSTANCE === 0) instances.clear();
  const build = buildFor($schema);
  const ajv = memoize(instances, build, () => newAjv(build));
  const problem = metaSchemaProblem({ $schema, ...schema });
  if (problem) throw new SchemaError(`is invalid: ${problem}`);
  try {
    return loadAjv().standalone(ajv, ajv.compile(schema));
  } catch (error) {
    if (error instanceof Error && 'missingRef' in error) {
      throw new SchemaError(
        `refers to ${quote(String(error.missingRef))}, which it does not contain; $ref is never fetched`,
      );
    }
    throw new SchemaError(`is invalid: ${messageOf(error)}`);
  } finally {
    // One schema's `$id` must not be visible to, or collide with, the next.
    ajv.removeSchema();
  }
}

/** Compiles a schema that `generateValidator` has accepted, on an Ajv that `prepare` has changed. Give it a copy. */
export function compileWith(prepare: (ajv: Ajv) => void, schema: JsonObject): ValidateFunction {
  const ajv = newAjv(buildFor(schema.$schema));
  prepare(ajv);
  delete schema.$schema;
  dropForeignKeywords(schema);
  return ajv.compile(schema);
}

/** The names that a validator's source uses. */
export const VALIDATOR_PARAMETERS = ['module', 'require', 'toRegExp', 'isWrappedBase64'];

/** A function with those parameters, and that source as its body. */
export type ValidatorFactory = (...values: unknown[]) => void;

export function evaluateValidator(source: string | ValidatorFactory): unknown {
  const module = { exports: {} };
  const factory = typeof source === 'string' ? new Function(...VALIDATOR_PARAMETERS, source) : source;
  factory(module, requireNow, toRegExp, isWrappedBase64);
  return module.exports;
}
