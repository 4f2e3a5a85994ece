import { createContext, Script } from 'node:vm';
import type { ErrorObject, ValidateFunction } from 'ajv';
import { formatDuration } from '../common/duration.ts';
import { systemCodeOf } from '../common/errors.ts';
import type { JsonObject } from '../common/json.ts';
import { findLargeInteger } from '../common/large-integer.ts';
import { limits } from '../common/limits.ts';
import { isWorkerd } from '../common/runtime.ts';
import { clip, quote } from '../common/text.ts';
import { evaluateValidator, generateValidator, type ValidatorFactory } from './generate.ts';
import { inspectSchema } from './inspect.ts';
import type { Issue } from './issue.ts';

export type Validator = (value: unknown) => Issue | undefined;

/** Keeps generated validators between runs, under their schema's JSON. */
export interface ValidatorCache {
  remember(schemaJson: string, generate: () => string): string;
  /** A packed server has its validators as code. */
  precompiled?(schemaJson: string): ValidatorFactory | undefined;
}

const OUT_OF_STACK: Issue = { path: '', problem: 'cannot be validated: it is too long or too deep for its schema' };

/** Refuses a value that is meant for code, if a `number` cannot hold an integer in it. */
export function largeIntegerIssue(value: unknown): Issue | undefined {
  const path = findLargeInteger(value);
  if (path === undefined) return undefined;
  const problem = `is an integer that a JavaScript number cannot hold exactly (past 2^53). Send it as a string; if that is refused, the server must declare it as one`;
  return { path: clip(path, 400), problem };
}

let interpreter: ((schema: JsonObject) => Validator) | undefined;

/** For a platform that cannot run generated code: from now on `interpret` takes each schema that is not precompiled. */
export function validateWithoutAjv(interpret: typeof interpreter): void {
  interpreter = interpret;
}

function validatorFor(json: string, cache: ValidatorCache | undefined): Validator {
  const precompiled = cache?.precompiled?.(json);
  if (!precompiled && interpreter) return interpreter(JSON.parse(json));
  const generate = (): string => generateValidator(JSON.parse(json));
  const source = precompiled ?? (cache ? cache.remember(json, generate) : generate());
  const validate = evaluateValidator(source) as ValidateFunction;
  return (value) => (validate(value) ? undefined : explain(validate.errors ?? []));
}

/**
 * Throws a `SchemaError` for a schema that is invalid, unsupported or over a limit.
 * The validator refuses a `LargeInteger`: for values that may hold one, see `compileExactValidator`.
 */
export function compileValidator(schema: JsonObject, cache?: ValidatorCache): Validator {
  const { json, needsDeadline } = inspectSchema(schema);
  const validate = validatorFor(json, cache);
  const validator: Validator = (value) => {
    try {
      return largeIntegerIssue(value) ?? validate(value);
    } catch (error) {
      // Even a plain pattern can run out of stack, on a text of many megabytes.
      if (error instanceof RangeError) return OUT_OF_STACK;
      throw error;
    }
  };
  return needsDeadline ? (value) => validateWithDeadline(() => validator(value)) : validator;
}

let sandbox: { context: { work?: () => unknown }; script: Script } | undefined;
let deadlineListener: ((isRunning: boolean) => void) | undefined;

/** V8 drops the timeout if it comes while the inspector has interrupted the thread, so whoever does that must wait. */
export function onValidationDeadline(listener: typeof deadlineListener): void {
  deadlineListener = listener;
}

/** Only `vm` can interrupt a runaway pattern. That costs about 70 µs, so simple schemas skip it. */
export function withDeadline<T>(validate: () => T, refuse: (issue: Issue) => T): T {
  // There the platform's own limit on a request's CPU time is all that can stop it.
  if (isWorkerd()) return validate();
  sandbox ??= { context: createContext({}), script: new Script('work()') };
  const outer = sandbox.context.work;
  sandbox.context.work = validate;
  deadlineListener?.(true);
  try {
    return sandbox.script.runInContext(sandbox.context, { timeout: limits.validationMs });
  } catch (error) {
    if (error instanceof RangeError) return refuse(OUT_OF_STACK);
    if (systemCodeOf(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    return refuse({
      path: '',
      problem: `took longer to validate than the limit of ${formatDuration(limits.validationMs)}`,
    });
  } finally {
    sandbox.context.work = outer;
    deadlineListener?.(outer !== undefined);
  }
}

export const validateWithDeadline = (validate: () => Issue | undefined): Issue | undefined =>
  withDeadline(validate, (issue) => issue);

function problemOf({ keyword, params, message = 'is invalid', propertyName }: ErrorObject): string {
  if (propertyName !== undefined) return `must not have the property ${quote(propertyName)}: a key ${message}`;
  switch (keyword) {
    case 'additionalProperties':
    case 'unevaluatedProperties':
      return `must not have the property ${quote(String(params.additionalProperty ?? params.unevaluatedProperty))}`;
    case 'enum':
      return `must be one of ${clip(JSON.stringify(params.allowedValues), 400)}`;
    case 'const':
      return `must be ${clip(JSON.stringify(params.allowedValue))}`;
    default:
      return message;
  }
}

/** A failed union reports every branch. Those that got furthest are most likely the ones that were meant. */
export function explain(errors: ErrorObject[]): Issue {
  const specific = errors.filter(({ keyword }) => !['anyOf', 'oneOf', 'propertyNames'].includes(keyword));
  const candidates = specific.length > 0 ? specific : errors;
  const path = candidates.reduce(
    (longest, { instancePath }) => (instancePath.length > longest.length ? instancePath : longest),
    '',
  );
  const problems = new Set(candidates.filter(({ instancePath }) => instancePath === path).map(problemOf));
  return { path: clip(path, 400), problem: [...problems].slice(0, 5).join(', or ') };
}
