import type { Authenticate } from '../../auth/resource-server/authenticate-function.ts';
import { usageError } from '../../common/errors.ts';
import { isPageUri } from '../../protocol/apps.ts';
import { KINDS, LIST_NAMES, type ListName } from '../../protocol/methods.ts';
import type { Implementation } from '../../protocol/shapes/base.ts';
import type { Skill } from '../../protocol/skills.ts';
import type { ValidatorCache } from '../../schema/validator.ts';
import { needsStore } from '../../store/shared.ts';
import { markReusable } from '../execution/attribution/callbacks.ts';
import type { ModuleMiddleware } from '../middleware/api.ts';
import type { MemoryScope } from '../state/memory.ts';
import type { ListKind } from '../subscriptions/changes.ts';
import type { AccessRule } from './access-rule.ts';
import type {
  AnyDefinition,
  CatalogEditor,
  EventDefinition,
  PromptDefinition,
  ResourceDefinition,
  ToolDefinition,
} from './definitions.ts';
import {
  type Entry,
  type EntryOptions,
  type EventEntry,
  eventEntry,
  type Listed,
  type PromptEntry,
  promptEntry,
  type ResourceEntry,
  requireOwnSchemaId,
  resourceEntry,
  type ToolEntry,
  toolEntry,
} from './entries.ts';
import { FixedResources, findResource } from './find-resource.ts';
import type { PublicPackage } from './identity.ts';
import { Listing, type Pages } from './listing.ts';
import { isPage, requirePage } from './pages.ts';

export interface CatalogOptions {
  info: Implementation;
  instructions?: string | undefined;
  validators?: ValidatorCache | undefined;
  /** A digest of the code and its configuration. A cached result is reused only under the same one. */
  configuration?: () => Promise<string>;
  /** Reads the project's package.json, for the Server Card. */
  publicPackage?: (() => PublicPackage | undefined) | undefined;
  /** Throws to refuse an entry. */
  checkEntry?: ((entry: Entry) => void) | undefined;
}

interface ModuleSettings {
  description: string | undefined;
  access: AccessRule;
  /** The scope of `memory` where the code names none. */
  memoryScope?: MemoryScope | undefined;
  /** The plain fields that its calls change, and where. */
  changedFields?: { name: string; place: { file: string; line?: number | undefined } }[];
}

export interface ScheduleTime {
  cron: string;
  /** Without one, that of the process. */
  timeZone?: string | undefined;
}

export interface Schedule {
  entry: ToolEntry;
  times: ScheduleTime[];
}

/** The definition is added during one call, but its functions will run for every caller. */
function forAllCalls<Definition extends AnyDefinition>(definition: Definition): Definition {
  const { run, complete }: Partial<PromptDefinition> = definition ?? {};
  for (const code of [run, ...Object.values(complete ?? {})]) markReusable(code);
  return definition;
}

/** Everything that a server offers. A reload makes a new one. */
export class Catalog {
  readonly info: Implementation;
  readonly instructions: string | undefined;
  readonly publicPackage: CatalogOptions['publicPackage'];
  readonly tools = new Map<string, ToolEntry>();
  readonly resources = new FixedResources();
  readonly resourceTemplates = new Map<string, ResourceEntry>();
  readonly prompts = new Map<string, PromptEntry>();
  /** By the URI of each `SKILL.md`. Their files are among the resources. */
  readonly skills = new Map<string, Listed<Skill>>();
  /** The children of each folder of a skill. Absent on a server that was given no skills folder. */
  directories: Map<string, Pages> | undefined;
  readonly events = new Map<string, EventEntry>();
  /** What the comment of each module's class says. */
  readonly modules = new Map<string, ModuleSettings>();
  /** No client can call these. A scheduled method that is public is also among the tools. */
  readonly schedules: Schedule[] = [];
  readonly configuration: () => Promise<string>;
  /** The first is the outermost. */
  middleware: readonly ModuleMiddleware[] = [];
  /** The modules' own check of HTTP callers. */
  authenticate: Authenticate | undefined;
  /** How long clients may keep a list. Unless a module says, not at all: any module can change one at any moment. */
  listTtlMs: number | undefined;
  /** Set on a server with no store, where a change would reach only one instance. */
  isFixed = false;
  /** Incremented at each change. */
  version = 0;
  onChange: ((list: ListKind) => void) | undefined;
  readonly #validators: ValidatorCache | undefined;
  readonly #checkEntry: CatalogOptions['checkEntry'];
  readonly #listings = new Map<ListName, Listing>();
  #hasPages: boolean | undefined;
  #isLoaded = false;

  constructor({
    info,
    instructions,
    validators,
    configuration = async () => '',
    checkEntry,
    publicPackage,
  }: CatalogOptions) {
    this.publicPackage = publicPackage;
    this.#checkEntry = checkEntry;
    this.configuration = configuration;
    this.info = info;
    this.instructions = instructions;
    this.#validators = validators;
  }

  addTool(tool: ToolDefinition, options?: EntryOptions): void {
    const entry = toolEntry(tool, this.#optionsFor(options));
    if (this.#isLoaded) requirePage(this, entry);
    requireOwnSchemaId(entry, this.tools);
    this.#add('tools', this.tools, tool.name, entry);
  }

  addResource(resource: ResourceDefinition, options?: EntryOptions): void {
    const entry = resourceEntry(resource, this.#optionsFor(options));
    const list = entry.template ? 'resourceTemplates' : 'resources';
    this.#add(list, this[list], resource.uri, entry);
  }

  addPrompt(prompt: PromptDefinition, options?: EntryOptions): void {
    const entry = promptEntry(prompt, this.#optionsFor(options));
    this.#add('prompts', this.prompts, prompt.name, entry);
  }

  /** `hasCallers` says whether the server can tell who is calling. */
  addEvent(event: EventDefinition, hasCallers: boolean, options?: EntryOptions): void {
    this.#add('events', this.events, event.name, eventEntry(event, this.#optionsFor(options), hasCallers));
  }

  addSchedule(tool: ToolDefinition, times: ScheduleTime[], options?: EntryOptions): void {
    // No client is there to follow a task. A run that has passed its deadline may still be going.
    const { task, cacheMs, ...rest } = tool;
    const definition = { concurrency: 1, ...rest };
    this.schedules.push({ entry: toolEntry(definition, this.#optionsFor(options)), times });
  }

  /** While modules load, a tool may be added before its page. From now on, each tool's page must exist. */
  finishLoading(): void {
    this.#isLoaded = true;
    for (const tool of this.tools.values()) requirePage(this, tool);
  }

  /** What a module adds through this belongs to that module. */
  editorFor(module: string): CatalogEditor {
    return {
      addTool: (tool) => this.addTool(forAllCalls(tool), { module }),
      addResource: (resource) => this.addResource(forAllCalls(resource), { module }),
      addPrompt: (prompt) => this.addPrompt(forAllCalls(prompt), { module }),
      removeTool: (name) => this.#remove('tools', name),
      removeResource: (uri) => this.#removeResource(uri),
      removePrompt: (name) => this.#remove('prompts', name),
    };
  }

  /** The kinds whose lists a client would see changed. */
  differencesFrom(other: Catalog): Set<ListKind> {
    const shown = (entries: Map<string, Listed>): string =>
      JSON.stringify(Array.from(entries.values(), ({ item }) => item));
    const differs = (list: ListName): boolean =>
      this[list].size !== other[list].size || shown(this[list]) !== shown(other[list]);
    return new Set(LIST_NAMES.filter(differs).map((list) => KINDS[list]));
  }

  /** Whether a resource is a page of MCP Apps. */
  get hasPages(): boolean {
    this.#hasPages ??= [...this.resources.values(), ...this.resourceTemplates.values()].some(isPage);
    return this.#hasPages;
  }

  listing(list: ListName): Listing {
    const listing =
      this.#listings.get(list) ?? new Listing(list, this[list], { ttlMs: this.listTtlMs ?? 0, cacheScope: 'public' });
    this.#listings.set(list, listing);
    return listing;
  }

  /** Node never unloads a module, and old code can still reach its catalog, so a retired one must be emptied. */
  retire(): void {
    this.middleware = [];
    for (const list of LIST_NAMES) this[list].clear();
    this.schedules.length = 0;
    this.modules.clear();
    this.directories = undefined;
    this.#listings.clear();
  }

  #optionsFor(given: EntryOptions = {}): EntryOptions {
    // Schemas made at run time may hold a caller's data and are unlimited in number, so they are not cached on disk.
    const validators = this.#isLoaded ? undefined : this.#validators;
    return { validators, access: this.modules.get(given.module ?? '')?.access, ...given };
  }

  #add<E extends Entry>(list: ListName, entries: Map<string, E>, key: string, entry: E): void {
    this.#refuseIfFixed();
    this.#checkEntry?.(entry);
    const taken = entries.get(key);
    if (taken) {
      const places = [taken, entry].map(({ origin }) => origin?.() ?? 'at run time').join(' and ');
      const rename =
        taken.unusedPrefix === entry.unusedPrefix
          ? 'Rename one.'
          : 'Rename one, or start with --prefix to name each module_method.';
      const fix =
        list === 'tools' || list === 'prompts' ? rename : list === 'events' ? 'Rename one.' : 'Give one another URI.';
      throw usageError('definition.duplicate', `Two ${list} are both "${key}": ${places}.`, fix);
    }
    entries.set(key, entry);
    this.#changed(list);
  }

  #removeResource(uri: string): boolean {
    const leadsHere = (link: string | undefined): boolean =>
      link !== undefined && findResource(this, link)?.[0].definition.uri === uri;
    const linked =
      isPageUri(uri) && [...this.tools.values()].find((tool) => leadsHere(tool.definition.ui?.resourceUri));
    if (linked) throw usageError('definition.invalid', `The ${linked.label} is linked to ${uri}.`, 'Remove it first.');
    return this.#remove('resources', uri) || this.#remove('resourceTemplates', uri);
  }

  #remove(list: ListName, key: string): boolean {
    this.#refuseIfFixed();
    const removed = this[list].delete(key);
    if (removed) this.#changed(list);
    return removed;
  }

  #refuseIfFixed(): void {
    if (this.isFixed) throw needsStore('A change to the catalog after the start', 'Make it in onInitialize.');
  }

  #changed(list: ListName): void {
    this.version++;
    this.#listings.delete(list);
    this.#hasPages = undefined;
    this.onChange?.(KINDS[list]);
  }
}
