// Runs compiled modules and fills a catalog with what they offer.

import { formatDuration } from '../../common/duration.ts';
import { examinable, messageOf, ToolkitError, usageError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
import { isObject, type JsonObject } from '../../common/json.ts';
import type { ValidatorCache } from '../../schema/validator.ts';
import { Catalog, type ScheduleTime } from '../../server/catalog/catalog.ts';
import type {
  AnyDefinition,
  EventDefinition,
  ResourceDefinition,
  ToolDefinition,
} from '../../server/catalog/definitions.ts';
import type { EntryOptions } from '../../server/catalog/entries.ts';
import { addSkills, type SkillSet } from '../../server/catalog/skills.ts';
import { Context } from '../../server/execution/context.ts';
import { stateSteps } from '../../server/middleware/stateful.ts';
import type { Server } from '../../server/server.ts';
import type { Build } from '../cache.ts';
import { moduleKey, moduleName } from '../discover.ts';
import { type ClassManifest, describePlace, EXPORT_FIX, loadError, type Member, type MemberKind } from '../manifest.ts';
import { adaptPhotonClass } from '../photon/members.ts';
import type { ArgumentsFor } from '../settings/environment.ts';
import { AUTHENTICATE_FIX, authenticateOf } from './authenticate.ts';
import { instantiate, type ModuleClass, toDefinition, toEventDefinition } from './class-form.ts';
import { placeOfError, placeOfName, placeOfText, placeOfTopLevelAwait } from './error-location.ts';
import { callHook, type HookOwner } from './hooks.ts';
import { IgnoredAuthenticate } from './ignored-authenticate.ts';
import type { IsolatedMethods } from './isolated.ts';
import { MarkedTypes } from './marked-types.ts';
import { middlewareOf, refuseMisplacedMiddleware } from './middleware.ts';
import { runBundle } from './run-bundle.ts';
import { settingsEditor, settingsTool } from './settings-tool.ts';

export interface StartOptions {
  server: Server;
  /** The folder or file that is served. */
  path: string;
  name: string;
  folder: string;
  prefix: boolean;
  argumentsFor: ArgumentsFor;
  configuration: () => Promise<string>;
  validators: ValidatorCache;
  skills: SkillSet | undefined;
  publicPackage: Catalog['publicPackage'];
  /** For modules that state none. */
  version: string | undefined;
}

/** One loading of a project's modules. */
export interface Generation {
  catalog: Catalog;
  hasShutdownHook: boolean;
  /** Only the first call does anything. */
  shutdown(): Promise<void>;
}

const PLAIN_EXPORTS = { tools: 'tool', resources: 'resource', prompts: 'prompt' } as const;
const SHUTDOWN_HOOK_MS = 5_000;
const SLOW_START_MS = 5_000;

/** Node would otherwise exit without a word, once nothing is left that could settle `work`. */
const unlessStranded = <T>(file: string, what: string, work: Promise<T>): Promise<T> =>
  new Promise((resolve, reject) => {
    const giveUp = (): void =>
      reject(loadError({ file }, `${what} awaits a promise that can never settle.`, 'Settle it, or do not await it.'));
    process.once('beforeExit', giveUp);
    work.then(resolve, reject).finally(() => process.off('beforeExit', giveUp));
  });

export async function startModules(build: Build, options: StartOptions): Promise<Generation> {
  const { server, validators } = options;
  const catalog = new Catalog({
    ...identityOf(options, build.classes),
    validators,
    publicPackage: options.publicPackage,
    configuration: options.configuration,
    checkEntry: server.checkEntry,
  });
  const contextOf = (file: string): Context => new Context(server.executor, catalog, moduleKey(options.folder, file));
  const loaded: { file: string; owner: HookOwner }[] = [];
  const started: typeof loaded = [];
  const isolated = build.classes.some((manifest) => manifest?.members.some(({ isolation }) => isolation))
    ? new (await import('./isolated.ts')).IsolatedMethods(build, server.log, contextOf)
    : undefined;

  const callShutdownHooks = async (): Promise<void> => {
    isolated?.close();
    for (const { file, owner } of started.reverse()) {
      const hook = callHook(owner, 'onShutdown', contextOf(file)).catch((error) =>
        server.log.error(`${file}: onShutdown threw`, error),
      );
      if (!(await settlesWithin(SHUTDOWN_HOOK_MS, hook)))
        server.log.warn(`${file}: onShutdown did not finish in time.`);
    }
  };

  // Top-level code runs all together, so until then no one file can be named.
  let file = options.path;
  const slowStart = setTimeout(() => {
    const step = loaded[0]
      ? `${file}: onInitialize`
      : `${describePlace(placeOfTopLevelAwait(build.inputs) ?? { file })}: Top-level code`;
    server.log.warn(
      `${step} is still running after ${formatDuration(SLOW_START_MS)}, and the modules are not served until it ends. Do not await work that is slow or endless.`,
    );
  }, SLOW_START_MS).unref();
  try {
    const { default: namespaces, schemas } = await unlessStranded(file, 'Top-level code', runBundle(build));
    catalog.authenticate = authenticateOf(build.files, namespaces);
    server.authPolicy?.noteModules(catalog.authenticate !== undefined);
    if (catalog.authenticate && server.authPolicy?.isOptedOut)
      server.log.warn('A module exports authenticate, but --no-auth (noAuth) turns it off: no caller is checked.');
    if (server.authPolicy?.isOpenByDefault && build.refusalIfOpen)
      throw usageError('module.invalid', build.refusalIfOpen.message, build.refusalIfOpen.fix);
    const types = new MarkedTypes(schemas, validators, server.log.warn);
    for (const [index, path] of build.files.entries()) {
      file = path;
      const manifest = build.classes[index];
      const namespace = namespaces[index] ?? {};
      const ignored =
        server.authPolicy?.isOpenByDefault && !build.isPacked
          ? new IgnoredAuthenticate(file, Object.keys(build.inputs))
          : undefined;
      ignored?.refuseAtTopLevel(namespace);
      const owners = await register(file, namespace, manifest, catalog, contextOf(file), types, ignored, {
        ...options,
        isolated,
      });
      loaded.push(...owners.map((owner) => ({ file: path, owner })));
    }
    if (options.skills) addSkills(catalog, options.skills);
    await server.prepareFor(catalog);
    for (const module of loaded) {
      file = module.file;
      await unlessStranded(file, 'onInitialize', callHook(module.owner, 'onInitialize', contextOf(file)));
      started.push(module);
    }
    catalog.finishLoading();
  } catch (thrown) {
    await callShutdownHooks();
    catalog.retire();
    const error = examinable(thrown);
    if (error instanceof ToolkitError) throw error;
    const message = server.log.secrets.text(`The module threw while loading: ${messageOf(error)}`);
    throw loadError(placeOfError(error, build.inputs) ?? { file }, message, fixFor(error, build));
  } finally {
    clearTimeout(slowStart);
  }
  let shuttingDown: Promise<void> | undefined;
  return {
    catalog,
    hasShutdownHook: started.some(({ owner }) => typeof owner.onShutdown === 'function'),
    shutdown: () => (shuttingDown ??= callShutdownHooks()),
  };
}

function fixFor(error: unknown, { root }: Build): string {
  if (/^Cannot find (package|module) '(?![./]|\w:)/.test(messageOf(error)))
    return root ? `Run npm install in ${root}.` : 'Install that package.';
  return 'Fix that code. Top-level code, the constructor and onInitialize all run at the start.';
}

function identityOf(
  { name, version = '0.0.0' }: StartOptions,
  classes: Build['classes'],
): Pick<Catalog, 'info' | 'instructions'> {
  const versions = [...new Set(classes.flatMap((manifest) => manifest?.version ?? []))];
  const instructions = classes.flatMap((manifest) => manifest?.description ?? []).join('\n\n');
  return { info: { name, version: versions.join('+') || version }, instructions: instructions || undefined };
}

function exportedListTtl(file: string, { listTtlMs }: JsonObject): number | undefined {
  if (listTtlMs === undefined || (Number.isSafeInteger(listTtlMs) && Number(listTtlMs) >= 0))
    return listTtlMs as number | undefined;
  const fix = 'Write: export const listTtlMs = 300_000';
  throw loadError(placeOfText(file, 'listTtlMs'), 'The export "listTtlMs" is not a number of milliseconds.', fix);
}

/** A module may also export data of its own under this name. */
const exportedEvents = ({ events }: JsonObject): EventDefinition[] =>
  Array.isArray(events) && events.some((each) => isObject(each) && ('payloadSchema' in each || 'match' in each))
    ? events
    : [];

const prefixOf = (file: string): string => `${moduleName(file).replace(/[^\w-]+/g, '_')}_`;

function withPrefix(file: string, definition: AnyDefinition): AnyDefinition {
  // A broken definition is left for the catalog to explain.
  if (typeof definition?.name !== 'string' || typeof definition.run !== 'function') return definition;
  return { ...definition, name: prefixOf(file) + definition.name, run: definition.run.bind(definition) };
}

/** Adds one module's definitions to the catalog, and returns the objects that may have lifecycle hooks. */
async function register(
  file: string,
  namespace: JsonObject,
  manifest: ClassManifest | null | undefined,
  catalog: Catalog,
  context: Context,
  types: MarkedTypes,
  ignored: IgnoredAuthenticate | undefined,
  options: StartOptions & { isolated: IsolatedMethods | undefined },
): Promise<HookOwner[]> {
  const module = moduleKey(options.folder, file);
  const unusedPrefix = options.prefix ? undefined : prefixOf(file);
  const add = (kind: MemberKind | ScheduleTime[], definition: AnyDefinition, given: EntryOptions): void => {
    const entryOptions = { isStateless: true, ...given, module, unusedPrefix, declaredName: definition?.name };
    const named = options.prefix ? withPrefix(file, definition) : definition;
    if (Array.isArray(kind)) catalog.addSchedule(named as ToolDefinition, kind, entryOptions);
    else if (kind === 'tool') catalog.addTool(named as ToolDefinition, entryOptions);
    else if (kind === 'prompt') catalog.addPrompt(named, entryOptions);
    else catalog.addResource(definition as ResourceDefinition, entryOptions);
  };

  const addEvent = (definition: EventDefinition, given: EntryOptions): void =>
    catalog.addEvent(definition, options.server.hasCallers, { isStateless: true, ...given, module });

  for (const ms of [manifest?.listTtlMs, exportedListTtl(file, namespace)])
    if (ms !== undefined) catalog.listTtlMs = Math.min(ms, catalog.listTtlMs ?? ms);
  const middleware = middlewareOf(file, namespace);
  catalog.middleware = [...catalog.middleware, ...middleware];
  if (manifest)
    catalog.modules.set(module, { ...manifest, memoryScope: manifest.state?.isPerCaller ? 'caller' : 'module' });
  const lists = Object.entries(PLAIN_EXPORTS).filter(([name]) => name in namespace);
  for (const [name, kind] of lists) {
    const definitions = namespace[name];
    if (!Array.isArray(definitions))
      throw loadError(
        placeOfText(file, name),
        `The export "${name}" is not an array.`,
        `Write: export const ${name} = [ … ]`,
      );
    for (const definition of definitions)
      add(kind, definition, { origin: () => describePlace(placeOfName(file, definition)) });
  }
  const events = exportedEvents(namespace);
  for (const event of events) addEvent(event, { origin: () => describePlace(placeOfName(file, event)) });
  if (!manifest) {
    if (
      lists.length + events.length > 0 ||
      ['middleware', 'authenticate', 'onInitialize'].some((name) => name in namespace)
    )
      return [namespace];
    throw loadError({ file, line: 1 }, 'The module offers nothing.', `${EXPORT_FIX}\n${AUTHENTICATE_FIX}`);
  }

  const Class = namespace.default as ModuleClass;
  adaptPhotonClass(Class, file, context);
  const { server } = options;
  const settings = () => types.parseSettings(file, manifest.settings, options.argumentsFor(file, manifest.settings));
  const create = () => instantiate(Class, settings(), context) as JsonObject;
  const instance = create();
  refuseMisplacedMiddleware(file, [Class, instance]);
  ignored?.refuseInClass([Class, Class.prototype, instance]);
  const { state, storedSettings } = manifest;
  const stored =
    (state || storedSettings) &&
    new (await import('./stored-instances.ts')).StoredInstances(
      { server, file, module, manifest, create, context },
      instance,
    );
  if (stored) stateSteps.set(catalog, (stateSteps.get(catalog) ?? new Map()).set(module, stored.step));
  const instanceOf = stored?.of ?? (() => instance);
  const optionsOf = (member: Member): EntryOptions => ({
    generated: true,
    returnType: member.markedOutput ?? (member.definition.outputSchema as JsonObject | undefined),
    isStateless: !stored || member.isStatic || member.isolation?.storedFields.length === 0,
    origin: () => describePlace(member.place),
  });
  const addMember = (member: Member, untyped: AnyDefinition): void => {
    const definition = { ...untyped, ...types.schemasOf(member) };
    const { isolation } = member;
    if (isolation && options.isolated) definition.run = options.isolated.runnerOf(file, member, settings, stored);
    const given = optionsOf(member);
    if (!member.isHidden) add(member.kind, definition, given);
    if (member.times) add(member.times, definition, given);
  };
  for (const member of manifest.members) {
    if (member.kind !== 'event') addMember(member, toDefinition(member, Class, instanceOf));
    else addEvent({ ...toEventDefinition(member, Class, instanceOf), ...types.schemasOf(member) }, optionsOf(member));
  }
  if (storedSettings) {
    const tool = settingsTool(storedSettings, instance);
    addMember(tool, {
      ...toDefinition(tool, Class, (call) => settingsEditor(instanceOf(call))),
      lock: !state,
    });
  }
  for (const { definition, html, place } of manifest.pages)
    add('resource', { ...definition, run: () => html }, { origin: () => describePlace(place) });
  for (const { definition, content, isPrompt, place } of manifest.files) {
    const { name, description } = definition;
    const run = () => content && ('text' in content ? content.text : Buffer.from(content.base64, 'base64'));
    add('resource', { ...definition, run }, { origin: () => describePlace(place) });
    if (isPrompt) add('prompt', { name, description, run }, { origin: () => describePlace(place) });
  }
  for (const warning of manifest.warnings) options.server.log.warn(warning);
  return [namespace, stored ?? instance];
}
