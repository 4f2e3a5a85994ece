// Serves plain definitions that an application has in its own code. Nothing is compiled.
import { usageError } from '../../common/errors.ts';
import { strayKey } from '../../common/known-keys.ts';
import { skillsFolder } from '../../modules/discover.ts';
import { readSkills } from '../../modules/skills/read.ts';
import { MODERN } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import { Catalog } from '../../server/catalog/catalog.ts';
import type {
  EventDefinition,
  PromptDefinition,
  ResourceDefinition,
  ToolDefinition,
} from '../../server/catalog/definitions.ts';
import { addSkills } from '../../server/catalog/skills.ts';
import type { Middleware } from '../../server/middleware/api.ts';
import type { Server } from '../../server/server.ts';
import { digestOf, unguessableId } from '../../store/ids.ts';
import { type CloseServer, closerOf } from './embedded-server.ts';

/** What a module of plain definitions would export, and the server's own details. */
export interface Definitions {
  /** Its state in the store is kept under this. */
  name: string;
  /** Instances share cached results only if they have the same one. */
  version?: string | undefined;
  instructions?: string | undefined;
  tools?: readonly ToolDefinition[] | undefined;
  resources?: readonly ResourceDefinition[] | undefined;
  prompts?: readonly PromptDefinition[] | undefined;
  events?: readonly EventDefinition[] | undefined;
  middleware?: readonly Middleware[] | undefined;
}

const text = s.optional(s.string);
const list = s.optional(s.array(s.anything));
const SHAPE = s.object({
  name: text,
  version: text,
  instructions: text,
  tools: list,
  resources: list,
  prompts: list,
  events: list,
  middleware: list,
} satisfies Record<keyof Definitions, s.Shape>);

const FIX = "Give a path, or { name: 'shop', tools: [ … ] }.";
const ONLY_FOR_MODULES = ['prefix', 'watch', 'noInstall'] as const;

/** Checks the definitions' outline, and gives the server's name. */
export function nameOf(
  given: Definitions,
  options: { name?: string | undefined } & Partial<Record<(typeof ONLY_FOR_MODULES)[number], unknown>>,
): string {
  const issue = SHAPE.at(MODERN).check(given);
  if (issue) throw usageError('usage', `${s.describeIssue(issue, 'definitions')}.`, FIX);
  const stray = strayKey(given, Object.keys(SHAPE.fields));
  if (stray) throw usageError('usage', `The definitions have the unknown field "${stray.key}".`, stray.fix);
  if (given.middleware?.some((step) => typeof step !== 'function'))
    throw usageError('usage', 'middleware is not an array of functions.', 'Write: [(request, next) => next()]');
  const unused = ONLY_FOR_MODULES.find((option) => options[option]);
  if (unused) throw usageError('usage', `${unused} applies only to modules in files.`, 'Remove it.');
  const name = options.name ?? given.name;
  if (!name?.trim()) throw usageError('usage', 'The definitions have no name.', FIX);
  return name;
}

export async function serveDefinitions(
  server: Server,
  definitions: Definitions,
  skills?: string,
): Promise<CloseServer> {
  const { name, version, instructions, tools = [], resources = [], prompts = [], middleware = [] } = definitions;
  server.log.secrets.addSecretsOf(process.env);
  server.readSettings(name);
  // The code cannot be read, so without a version no other process may be taken to have the same.
  const configuration = digestOf(version ?? unguessableId());
  const catalog = new Catalog({
    info: { name, version: version ?? '0.0.0' },
    instructions,
    checkEntry: server.checkEntry,
    configuration: async () => configuration,
  });
  const options = { module: name, isStateless: true };
  for (const tool of tools) catalog.addTool(tool, options);
  for (const resource of resources) catalog.addResource(resource, options);
  for (const prompt of prompts) catalog.addPrompt(prompt, options);
  for (const event of definitions.events ?? []) catalog.addEvent(event, server.hasCallers, options);
  await server.prepareFor(catalog);
  if (skills !== undefined) addSkills(catalog, readSkills(skillsFolder(skills), { warn: server.log.warn }));
  catalog.middleware = middleware.map((run, index) => ({ run, origin: `middleware[${index}]` }));
  catalog.finishLoading();
  await server.store.check();
  await server.use(catalog);
  return closerOf(server);
}
