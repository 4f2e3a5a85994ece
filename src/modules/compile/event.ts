// The parameters of an `@event` method: a subscription's arguments, and the payload.

import type { Program, Signature } from 'typescript';
import { propertiesOf } from '../../schema/from-text.ts';
import { loadError, type SourceLocation } from '../manifest.ts';
import { parseParamTag } from './doc-comment.ts';
import type { PlacedTag } from './docs.ts';
import type { Output } from './output.ts';
import { requireResolved } from './resolution.ts';
import { applyParamTag, inputOf, type Parameter } from './signature.ts';
import { membersOf } from './type-parts.ts';
import { SchemaWriter } from './type-schema.ts';
import { ts } from './typescript.ts';

const FIX = 'Write it like shipped(args: { customer?: string }, order: Order): boolean, with {} for no arguments.';

export function eventSchemasOf(
  program: Program,
  module: string,
  signature: Signature,
  parameters: Parameter[],
  tags: PlacedTag[],
  place: SourceLocation,
): { input: ReturnType<typeof inputOf>; payload: Output } {
  const checker = program.getTypeChecker();
  const [args, payload, extra] = parameters;
  if (!args || !payload || extra)
    throw loadError(place, "An @event method takes two parameters: a subscription's arguments, and the payload.", FIX);
  const returned = checker.getAwaitedType(signature.getReturnType()) ?? signature.getReturnType();
  const isVerdict = ts.TypeFlags.BooleanLike | ts.TypeFlags.Any | ts.TypeFlags.Never;
  if (!membersOf(returned).some(({ flags }) => flags & isVerdict))
    throw loadError(
      place,
      'An @event method must return whether the event matches the subscription.',
      'Return true or false.',
    );

  const isOfPayload = (tag: PlacedTag): boolean =>
    tag.name === 'param' && parseParamTag(tag.text).name.split('.', 1)[0] === payload.name;
  const input = inputOf(
    program,
    module,
    [args],
    tags.filter((tag) => !isOfPayload(tag)),
  );
  if (input.passing.positional) throw loadError(place, "A subscription's arguments must be one object.", FIX);
  // With `{}`, an argument that a client sends as a filter would otherwise be ignored in silence.
  if (Object.keys(propertiesOf(input.schema)).length === 0 && !input.schema.patternProperties)
    input.schema.additionalProperties ??= false;

  const { declaration, forms } = payload;
  const written = declaration.type ?? ts.getJSDocType(declaration);
  if (!written) throw loadError(place, 'The payload has no type.', FIX);
  requireResolved(program, written);
  const writer = new SchemaWriter(program, 'output');
  const schema = writer.writeWritten(forms[0].type, written, written);
  for (const tag of tags.filter(isOfPayload)) applyParamTag(writer, schema, tag, true);
  return { input, payload: { schema: writer.finish(schema), isListed: true, warnings: writer.warnings } };
}
