import { isDeepStrictEqual } from 'node:util';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { andThen, type Eventually } from '../../common/eventually.ts';
import { exactJson, isObject, type JsonObject, parseExact } from '../../common/json.ts';
import { asNumberIfSame, hasLargeInteger, mapLargeIntegers, nearestNumber } from '../../common/large-integer.ts';
import type { Issue } from '../../protocol/shape.ts';
import { compileExactValidator } from '../../schema/exact-validator.ts';
import { inspectSchema, SchemaError } from '../../schema/inspect.ts';
import { lenientReader } from '../../schema/lenient.ts';
import { DATE_MARK, DATE_TIME, toDate } from '../../schema/marks.ts';
import { isStandard, type Side, standardToJson, validatorOf } from '../../schema/standard.ts';
import { defaultsFiller, transformer } from '../../schema/transform.ts';
import { compileValidator, largeIntegerIssue, type ValidatorCache, withDeadline } from '../../schema/validator.ts';
import { hasKeyword, walkSchema, withoutMarks } from '../../schema/walk.ts';
import { ArgumentsRefused, invalidOutput, OutputRefused } from '../failures.ts';
import { forClients } from './client-schemas.ts';

/** A JSON Schema, which is listed unchanged, or a Standard Schema such as Zod's, Valibot's or ArkType's. */
export type Schema = JsonObject | StandardSchemaV1;

export type Parse = (value: unknown) => Eventually<unknown>;

export function refuse(side: Side, issue: Issue): never {
  throw side === 'input' ? new ArgumentsRefused(issue) : new OutputRefused(issue);
}

/** Converts each `LargeInteger` to a `number`, or throws. It runs before the schema, which might coerce or accept one. */
export function withPlainNumbers(args: JsonObject): JsonObject {
  const plain = mapLargeIntegers(args, asNumberIfSame);
  const issue = largeIntegerIssue(plain);
  return issue ? refuse('input', issue) : plain;
}

/** The same schema, with the `items` and `properties` without which some hosts refuse the tool. */
export function withKeywordsForHosts(root: JsonObject): JsonObject {
  for (const { schema } of walkSchema(root)) {
    if (schema.type === 'object') schema.properties ??= {};
    if (schema.type !== 'array' || isObject(schema.items)) continue;
    if (schema.items === false) schema.maxItems ??= Array.isArray(schema.prefixItems) ? schema.prefixItems.length : 0;
    schema.items = {};
  }
  return root;
}

/** A library wants a `Date` where JSON has a string. The value has not been validated yet. */
function dateReviver(marked: JsonObject, cache: ValidatorCache | undefined): Parse | undefined {
  if (!hasKeyword(marked, DATE_MARK)) return undefined;
  const validate = compileValidator(DATE_TIME, cache);
  return transformer(
    marked,
    (schema, value) => (schema[DATE_MARK] && !validate(value) ? toDate(schema, value) : value),
    cache,
  );
}

/** `marked` describes the schema's input. `refused` gets the first issue, and throws. */
export function standardParser(
  schema: StandardSchemaV1,
  marked: JsonObject | undefined,
  cache: ValidatorCache | undefined,
  refused: (issue: Issue) => never,
): Parse {
  const validate = validatorOf(schema);
  const reviveDates = marked && dateReviver(marked, cache);
  const parse: Parse = (value) =>
    andThen(validate(reviveDates ? reviveDates(value) : value), (result) => {
      if (!result.issues) return result.value;
      const { path = [], message = 'is invalid' } = result.issues[0] ?? {};
      const pointer = Array.from(path, (step) => `/${String(typeof step === 'object' ? step.key : step)}`).join('');
      const hint = reviveDates && /\bdate\b/i.test(message) ? '. Write a date like 2026-01-31T09:30:00Z' : '';
      return refused({ path: pointer, problem: `is refused: ${message}${hint}` });
    });
  if (marked && !inspectSchema(marked).needsDeadline) return parse;
  return (value) => withDeadline(() => parse(value), refused);
}

/** The library gives back a `Date` for each date. */
const withDatesAsText =
  (parse: Parse): Parse =>
  (value) =>
    andThen(parse(value), (parsed) => parseExact(exactJson(parsed)));

/**
 * A schema library cannot read a `LargeInteger`, so it checks a rounded copy. If it changes
 * nothing, the original is sent.
 */
const keepingLargeIntegers =
  (parse: Parse): Parse =>
  (value) => {
    if (!hasLargeInteger(value)) return parse(value);
    const rounded = () => mapLargeIntegers(value, nearestNumber);
    return andThen(parse(rounded()), (parsed) => {
      if (isDeepStrictEqual(parsed, rounded())) return value;
      throw invalidOutput(
        'it has an integer past 2^53, which would be rounded because the output schema changes the result',
      );
    });
  };

export function jsonParser(json: JsonObject, side: Side, cache: ValidatorCache | undefined): Parse {
  const validate = (side === 'input' ? compileValidator : compileExactValidator)(json, cache);
  const fillDefaults = side === 'input' ? defaultsFiller(json, cache) : undefined;
  return (value) => {
    const issue = validate(value);
    if (issue) refuse(side, issue);
    return fillDefaults ? fillDefaults(value) : value;
  };
}

/**
 * Clients validate a result against the listed schema. That can be stricter than the library: `z.url()` accepts what
 * the format `uri` does not, and a pattern is listed without its flags.
 */
function alsoAsListed(parse: Parse, json: JsonObject, cache: ValidatorCache | undefined): Parse {
  if (!hasKeyword(json, 'format', 'pattern')) return parse;
  let asListed: Parse | undefined;
  return (value) => {
    asListed ??= jsonParser(json, 'output', cache);
    return andThen(parse(value), asListed);
  };
}

function standardOutputParser(schema: StandardSchemaV1, marked: JsonObject, cache: ValidatorCache | undefined): Parse {
  const hasDates = hasKeyword(marked, DATE_MARK);
  const input = hasDates ? standardToJson(schema, 'input', true) : marked;
  const parse = standardParser(schema, input, cache, (issue) => refuse('output', issue));
  return keepingLargeIntegers(hasDates ? withDatesAsText(parse) : parse);
}

/** A method's input schema with marks, and the parser that acts on them. */
export class MarkedSchema {
  readonly marked: JsonObject;
  readonly compile: () => Parse;

  constructor(marked: JsonObject, compile: () => Parse) {
    this.marked = marked;
    this.compile = compile;
  }
}

/** A JSON Schema or Standard Schema, as the JSON that is listed and a validator. */
export class CompiledSchema {
  readonly json: JsonObject;
  readonly #marked: JsonObject;
  readonly #compile: () => Parse;
  #parse: Parse | undefined;
  #correct: ((args: JsonObject) => boolean) | undefined;

  /** `isGenerated`: we made the schema ourselves, in a form that clients can use. */
  constructor(schema: Schema | MarkedSchema, side: Side, cache: ValidatorCache | undefined, isGenerated = false) {
    if (schema instanceof MarkedSchema) {
      this.#marked = schema.marked;
      this.json = withoutMarks(schema.marked);
      this.#compile = schema.compile;
    } else if (isStandard(schema)) {
      const marked = withKeywordsForHosts(standardToJson(schema, side));
      this.#marked = marked;
      this.json = forClients(withoutMarks(marked), side === 'output', cache);
      this.#compile = () =>
        side === 'input'
          ? standardParser(schema, marked, cache, (issue) => refuse(side, issue))
          : alsoAsListed(standardOutputParser(schema, marked, cache), this.json, cache);
    } else if (isObject(schema)) {
      this.json = isGenerated ? schema : forClients(schema, side === 'output', cache);
      this.#marked = this.json;
      this.#compile = () => jsonParser(this.json, side, cache);
    } else {
      throw new SchemaError('is neither a JSON Schema object nor a Standard Schema');
    }
  }

  /** Corrects, in place, what a host sent in another form than the schema's. Returns whether there was any. */
  correct(args: JsonObject): boolean {
    this.#correct ??= lenientReader(this.#marked);
    return this.#correct(args);
  }

  /** Compiles it now rather than at first use, so that a bad schema is found at once. */
  prepare(): Parse {
    this.#parse ??= this.#compile();
    return this.#parse;
  }

  /** Returns the value with defaults and transforms applied. Throws a `ToolError` if it breaks the schema. */
  parse(value: unknown): Eventually<unknown> {
    return this.prepare()(value);
  }
}
