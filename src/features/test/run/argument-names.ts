import { type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import { quote } from '../../../common/text.ts';
import { intendedProperty } from '../../../schema/misspelt.ts';
import type { Path } from '../file/description.ts';
import { StepFailure } from './failure.ts';

/**
 * A server may ignore a misspelt argument, or refuse the call for it, and the test would pass either way.
 * `within` is where the step has these `args`, if they are not its own.
 */
export function checkArgumentNames(definition: JsonObject, args: JsonObject, within?: Path): void {
  const ofPrompt = objectsIn(definition.arguments).map(({ name }) => [name, {}]);
  const schema = objectOr(definition.inputSchema ?? { properties: Object.fromEntries(ofPrompt) });
  const names = Object.keys(args);
  for (const name of names) {
    const intended = intendedProperty(schema, name, names);
    if (intended === undefined) continue;
    throw new StepFailure(`${within ? quote(String(definition.name)) : 'it'} has no argument ${quote(name)}`, {
      fix: `Did you mean ${quote(intended)}?${within ? '' : ' To send it all the same, add unlisted: true.'}`,
      at: [...(within ?? []), 'args', name],
    });
  }
}
