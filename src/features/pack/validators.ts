// Generates, ahead of time, the validators that a server would generate at its first calls.
import { isObject, type JsonObject, objectsIn } from '../../common/json.ts';
import type { ClassManifest } from '../../modules/manifest.ts';
import { SchemaError } from '../../schema/inspect.ts';
import { DATE_TIME, MARKS } from '../../schema/marks.ts';
import { standalone } from '../../schema/resolve.ts';
import { compileValidator, type ValidatorCache } from '../../schema/validator.ts';
import { hasKeyword, walkSchema } from '../../schema/walk.ts';
import { forClients } from '../../server/catalog/client-schemas.ts';
import { NO_ARGUMENTS } from '../../server/catalog/entries.ts';

/** Filling in defaults and converting dates validate a value against each branch of a union. */
const withBranches = (root: JsonObject): JsonObject[] => [
  root,
  ...(hasKeyword(root, 'default', ...MARKS) ? [...walkSchema(root)] : [])
    .flatMap(({ schema }) => objectsIn(schema.anyOf ?? schema.oneOf))
    .map((branch) => standalone(root, branch)),
];

function schemasOf({ members, settings, storedSettings }: ClassManifest): unknown[] {
  const all = storedSettings ? [...members, storedSettings.tool] : members;
  return [
    ...all.flatMap(({ definition, markedInput }) => [markedInput ?? definition.inputSchema, definition.outputSchema]),
    ...settings.map(({ schema }) => schema),
  ];
}

/** `listed` are the tools that no class declares, whose schemas exist only once the modules have run. */
export function precompile(classes: ClassManifest[], listed: JsonObject[]) {
  const validators = new Map<string, string>();
  const remembered = new Map<string, string>();
  const into = (table: Map<string, string>): ValidatorCache => ({
    remember: (key, generate) => table.get(key) ?? (table.set(key, generate()).get(key) as string),
  });
  const schemas = [
    NO_ARGUMENTS,
    DATE_TIME,
    ...classes.flatMap(schemasOf),
    ...listed.flatMap(({ inputSchema, outputSchema }) => [inputSchema, outputSchema]),
  ];
  for (const schema of schemas.filter(isObject).flatMap(withBranches)) {
    try {
      compileValidator(schema, into(validators));
    } catch (error) {
      // A branch can be over a limit, which the server allows for.
      if (!(error instanceof SchemaError)) throw error;
    }
  }
  for (const schema of objectsIn(listed.map(({ outputSchema }) => outputSchema)))
    forClients(schema, true, into(remembered));
  return { validators, remembered: Object.fromEntries(remembered) };
}
