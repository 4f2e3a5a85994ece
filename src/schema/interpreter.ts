// Validates without generating code, for a schema that `pack` could not compile ahead, such as an elicitation's form.
import { Validator as Interpreter, type Schema } from '@cfworker/json-schema';
import { messageOf } from '../common/errors.ts';
import type { JsonObject } from '../common/json.ts';
import { clip } from '../common/text.ts';
import { buildFor } from './generate.ts';
import { SchemaError } from './inspect.ts';
import { ENDING_MARK } from './marks.ts';
import type { Validator } from './validator.ts';
import { hasKeyword } from './walk.ts';

const DRAFTS = { '2020': '2020-12', '2019': '2019-09', ajv: '7' } as const;

export function interpret(schema: JsonObject): Validator {
  if (hasKeyword(schema, ENDING_MARK)) throw new SchemaError('has a tuple that was not compiled when packing');
  const draft = DRAFTS[buildFor(schema.$schema)];
  let interpreter: Interpreter;
  try {
    interpreter = new Interpreter(schema as Schema, { draft, formatAssertions: true });
  } catch (error) {
    throw new SchemaError(`is invalid: ${messageOf(error)}`);
  }
  return (value) => {
    // The errors go from the outside in, so the last is the cause.
    const cause = interpreter.validate(value).errors.at(-1);
    if (!cause) return undefined;
    const path = decodeURIComponent(cause.instanceLocation.slice('#'.length));
    return { path: clip(path, 400), problem: `is refused: ${clip(cause.error.replace(/\.$/, ''), 400)}` };
  };
}
