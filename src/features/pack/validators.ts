// Generates, ahead of time, the validators that a server would generate at its start or its first calls.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { DEFAULT_TIMEOUT_MS } from '../../client/connect.ts';
import { ToolkitError } from '../../common/errors.ts';
import { isObject, type JsonObject, objectsIn } from '../../common/json.ts';
import { memoize } from '../../common/memoize.ts';
import type { HostOptions } from '../../modules/host.ts';
import type { ClassManifest } from '../../modules/manifest.ts';
import type { Variables } from '../../modules/settings/process-env.ts';
import { SchemaError } from '../../schema/inspect.ts';
import { DATE_TIME, MARKS } from '../../schema/marks.ts';
import { standalone } from '../../schema/resolve.ts';
import { compileValidator, type ValidatorCache } from '../../schema/validator.ts';
import { hasKeyword, walkSchema } from '../../schema/walk.ts';
import { CLIENTS_KEY, forClients } from '../../server/catalog/client-schemas.ts';
import { NO_ARGUMENTS } from '../../server/catalog/entries.ts';
import { libraryFile } from './runtime-bundle.ts';

/** The `ValidatorCache` keys that the running modules ask for. Plain definitions have no schemas until then. */
export async function schemaKeysOf(options: HostOptions, env: Variables): Promise<string[]> {
  const child = fork(libraryFile('schemas-process'), {
    env: { ...process.env, ...env },
    execArgv: [],
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    timeout: DEFAULT_TIMEOUT_MS,
    killSignal: 'SIGKILL',
  });
  let keys: string[] | undefined;
  // A module may send messages of its own, but ours is the last.
  child.on('message', (message) => {
    if (Array.isArray(message)) keys = message;
  });
  const stderr = child.stderr ? text(child.stderr) : '';
  child.send(options);
  await once(child, 'exit');
  if (keys) return keys;
  throw new ToolkitError({
    code: 'pack.not-started',
    blame: 'peer',
    message: 'The modules started once, but not when they were loaded again for their schemas.',
    fix: 'Make them able to start twice in a row, or add --no-check.',
    details: { stderr: await stderr },
  });
}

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
    ...all.flatMap(({ definition, markedInput }) => [
      markedInput ?? definition.inputSchema,
      definition.outputSchema ?? definition.payloadSchema,
    ]),
    ...settings.map(({ schema }) => schema),
  ];
}

/** `keys` are from `schemaKeysOf`, and `parse` reads the JSON in one. */
export function precompile(classes: (ClassManifest | null)[], keys: string[], parse: (json: string) => JsonObject) {
  const validators = new Map<string, string>();
  const remembered = new Map<string, string>();
  const into = (table: Map<string, string>): ValidatorCache => ({
    remember: (key, generate) => memoize(table, key, generate),
  });
  const schemas = [NO_ARGUMENTS, DATE_TIME, ...classes.flatMap((manifest) => (manifest ? schemasOf(manifest) : []))];
  for (const key of keys) {
    if (key.startsWith(CLIENTS_KEY)) forClients(parse(key.slice(CLIENTS_KEY.length)), true, into(remembered));
    else schemas.push(parse(key));
  }
  for (const schema of schemas.filter(isObject).flatMap(withBranches)) {
    try {
      compileValidator(schema, into(validators));
    } catch (error) {
      // A branch can be over a limit, which the server allows for.
      if (!(error instanceof SchemaError)) throw error;
    }
  }
  return { validators, remembered: Object.fromEntries(remembered) };
}
