// The one table of methods, lists and extensions, shared by the server and the client.

import { dig, type JsonObject } from '../common/json.ts';
import { APPS } from './apps.ts';
import { EVENTS } from './events.ts';
import { type Extension, type List, type Method, Registry, type Side } from './extensions.ts';
import { CORE_TASKS, LEGACY_ONLY, MODERN, MODERN_ONLY, type Revision } from './revisions.ts';
import { SERVER_CARDS } from './server-card.ts';
import * as s from './shape.ts';
import * as base from './shapes/base.ts';
import { resource, resourceContents, resourceTemplate } from './shapes/content.ts';
import * as features from './shapes/features.ts';
import * as inputRequests from './shapes/input-requests.ts';
import * as tasks from './shapes/tasks.ts';
import { SKILLS } from './skills.ts';
import { TASKS } from './tasks.ts';

export type { Method };

const nothing = s.object({});
const uri = s.object({ uri: s.string });
const listChanged = { from: 'server', params: nothing } as const;

const list = <F extends s.Fields>(capability: keyof base.ServerCapabilities, items: F) =>
  ({
    from: 'client',
    capability,
    cacheable: true,
    repeatable: true,
    params: s.object({ cursor: base.text }),
    result: s.object({ ...items, nextCursor: base.text }),
  }) as const;

const legacyTasks = { from: 'both', ...CORE_TASKS, capability: 'tasks' } as const;

const serverDescription = { capabilities: base.serverCapabilities, instructions: base.text };

export const METHODS = {
  'server/discover': {
    from: 'client',
    ...MODERN_ONLY,
    cacheable: true,
    params: nothing,
    result: s.object({ supportedVersions: s.array(s.string), ...serverDescription }),
  },
  initialize: {
    from: 'client',
    ...LEGACY_ONLY,
    params: s.object({
      protocolVersion: s.string,
      capabilities: base.clientCapabilities,
      clientInfo: base.implementation,
    }),
    result: s.object({ protocolVersion: s.string, serverInfo: base.implementation, ...serverDescription }),
  },
  ping: { from: 'both', ...LEGACY_ONLY, repeatable: true, params: nothing, result: nothing },
  'logging/setLevel': {
    from: 'client',
    ...LEGACY_ONLY,
    capability: 'logging',
    params: s.object({ level: base.logLevel }),
    result: nothing,
  },

  'tools/list': list('tools', { tools: s.array(features.tool) }),
  'tools/call': {
    from: 'client',
    capability: 'tools',
    nameParam: 'name',
    argumentsOf: 'tools',
    params: s.object({
      name: s.string,
      arguments: s.optional(s.anyObject),
      task: base.taskRequest,
      ...inputRequests.retryParams,
    }),
    result: features.toolResult,
  },

  'resources/list': list('resources', { resources: s.array(resource) }),
  'resources/templates/list': list('resources', { resourceTemplates: s.array(resourceTemplate) }),
  'resources/read': {
    from: 'client',
    capability: 'resources',
    cacheable: true,
    repeatable: true,
    nameParam: 'uri',
    params: s.object({ uri: s.string, ...inputRequests.retryParams }),
    result: s.object({ contents: s.array(resourceContents) }),
  },
  'resources/subscribe': { from: 'client', ...LEGACY_ONLY, capability: 'resources', params: uri, result: nothing },
  'resources/unsubscribe': { from: 'client', ...LEGACY_ONLY, capability: 'resources', params: uri, result: nothing },

  'prompts/list': list('prompts', { prompts: s.array(features.prompt) }),
  'prompts/get': {
    from: 'client',
    capability: 'prompts',
    repeatable: true,
    nameParam: 'name',
    params: s.object({ name: s.string, arguments: s.optional(s.record(s.string)), ...inputRequests.retryParams }),
    result: features.promptResult,
  },

  'completion/complete': {
    from: 'client',
    capability: 'completions',
    repeatable: true,
    params: features.completionParams,
    result: features.completionResult,
  },
  'subscriptions/listen': {
    from: 'client',
    ...MODERN_ONLY,
    params: s.object({ notifications: base.subscriptionFilter }),
    result: s.object({ _meta: s.object({ ...base.resultMeta.fields, [base.META.subscriptionId]: base.requestId }) }),
  },

  // The modern era has the methods of the tasks extension instead.
  'tasks/get': { ...legacyTasks, repeatable: true, params: tasks.taskId, result: tasks.legacyTask },
  'tasks/result': { ...legacyTasks, repeatable: true, params: tasks.taskId, result: nothing },
  'tasks/cancel': { ...legacyTasks, params: tasks.taskId, result: tasks.legacyTask },
  'tasks/list': {
    ...legacyTasks,
    repeatable: true,
    params: s.object({ cursor: base.text }),
    result: s.object({ tasks: s.array(tasks.legacyTask), nextCursor: base.text }),
  },
  'notifications/tasks/status': { from: 'both', ...CORE_TASKS, params: tasks.legacyTask },

  // Modern servers embed these three in an `input_required` result instead of sending them.
  'elicitation/create': {
    from: 'server',
    since: '2025-06-18',
    ...LEGACY_ONLY,
    params: inputRequests.elicitationParams,
    result: inputRequests.elicitationResult,
  },
  'sampling/createMessage': {
    from: 'server',
    ...LEGACY_ONLY,
    params: inputRequests.samplingParams,
    result: inputRequests.samplingResult,
  },
  'roots/list': {
    from: 'server',
    ...LEGACY_ONLY,
    params: inputRequests.rootsParams,
    result: inputRequests.rootsResult,
  },

  'notifications/initialized': { from: 'client', ...LEGACY_ONLY, params: nothing },
  'notifications/cancelled': {
    from: 'both',
    params: s.object({
      requestId: s.optionalDuring(CORE_TASKS, base.requestId),
      reason: base.text,
    }),
  },
  'notifications/progress': {
    from: 'both',
    fromClient: LEGACY_ONLY,
    params: s.object({
      progressToken: base.requestId,
      progress: s.number,
      total: s.optional(s.number),
      message: s.since('2025-03-26', base.text),
    }),
  },
  'notifications/message': {
    from: 'server',
    params: s.object({ level: base.logLevel, logger: base.text, data: s.anything }),
  },
  'notifications/tools/list_changed': listChanged,
  'notifications/prompts/list_changed': listChanged,
  'notifications/resources/list_changed': listChanged,
  'notifications/resources/updated': { from: 'server', params: uri },
  'notifications/elicitation/complete': {
    from: 'server',
    ...CORE_TASKS,
    params: s.object({ elicitationId: s.string }),
  },
  'notifications/roots/list_changed': { from: 'client', ...LEGACY_ONLY, params: nothing },
  'notifications/subscriptions/acknowledged': {
    from: 'server',
    since: MODERN,
    params: s.object({ notifications: base.subscriptionFilter }),
  },
} as const satisfies Record<string, Method>;

const CORE_LISTS = {
  tools: { method: 'tools/list', key: 'name', noun: 'tool', kind: 'tools' },
  resources: { method: 'resources/list', key: 'uri', noun: 'resource', kind: 'resources' },
  resourceTemplates: { method: 'resources/templates/list', key: 'uriTemplate', noun: 'template', kind: 'resources' },
  prompts: { method: 'prompts/list', key: 'name', noun: 'prompt', kind: 'prompts' },
} as const satisfies Record<string, List>;

const KNOWN = [TASKS, APPS, SKILLS, EVENTS, SERVER_CARDS] as const;

export const EXTENSIONS: readonly Extension[] = KNOWN;
export const registry = new Registry(METHODS, EXTENSIONS);

/** The intersection of one member of each extension that has it. */
type Merged<Member extends string, All = typeof KNOWN> = All extends readonly [infer First, ...infer Rest]
  ? (First extends Record<Member, infer Value> ? Value : unknown) & Merged<Member, Rest>
  : unknown;

type Table = typeof METHODS & Omit<Merged<'methods'>, keyof typeof METHODS>;
export type MethodName = keyof Table;
export type RequestName = { [M in MethodName]: Table[M] extends { result: s.Shape } ? M : never }[MethodName];
export type NotificationName = Exclude<MethodName, RequestName>;
export type ParamsOf<M extends MethodName> = s.Infer<Table[M]['params']> & { _meta?: JsonObject };
export type ResultOf<M extends RequestName> = s.Infer<Table[M]['result']> & { _meta?: JsonObject };

export const methodOf = <M extends MethodName>(name: M): Table[M] => registry.named(name) as Method as Table[M];

type Lists = typeof CORE_LISTS & Merged<'lists'>;
export type ListName = keyof Lists;
export type ItemOf<L extends ListName> = ResultOf<Lists[L]['method']> extends Record<L, (infer Item)[]> ? Item : never;

const ALL_LISTS: Lists = Object.assign({}, CORE_LISTS, ...EXTENSIONS.map(({ lists }) => lists));

/** Each is the key that holds the list's items in a result. */
export const LIST_NAMES = Object.keys(ALL_LISTS) as ListName[];

export const isCoreList = (list: ListName): list is keyof typeof CORE_LISTS => list in CORE_LISTS;

/** A value for each list. */
export const byList = <T>(make: (description: List, list: ListName) => T): Record<ListName, T> =>
  Object.fromEntries(LIST_NAMES.map((list) => [list, make(ALL_LISTS[list], list)])) as Record<ListName, T>;

/** The method behind each list. */
export const LISTS = byList(({ method }) => method) as { [L in ListName]: Lists[L]['method'] };
export const ITEM_KEYS = byList(({ key }) => key);
export const NOUNS = byList(({ noun }) => noun);

export type ListKind = Lists[ListName]['kind'];
/** What a change notification calls each list. Several lists may share one. */
export const KINDS = byList(({ kind }) => kind as ListKind);
export const LIST_KINDS = [...new Set(Object.values(KINDS))];
/** The member of a `subscriptions/listen` filter that asks for those notifications. */
export const filterKeyOf = <K extends ListKind>(kind: K): `${K}ListChanged` => `${kind}ListChanged`;

/** The path, in a server's capabilities, at which it declares that it serves a method. */
export function declarationOf(name: string): string[] {
  const { extension, setting, capability } = registry.named(name) ?? {};
  return (extension ? ['extensions', extension.id, setting] : [capability]).filter((key) => key !== undefined);
}

export const offers = (capabilities: unknown, method: string): boolean =>
  Boolean(dig(capabilities, ...declarationOf(method)));

/** Whether the server declares that it announces changes to the lists of this kind. */
export const announces = (capabilities: unknown, kind: ListKind): boolean =>
  Boolean(dig(capabilities, ...declarationOf(LISTS[kind]), 'listChanged'));

/** The core lists, and those of the extensions that the server declares: no other extension's method may be sent. */
export const listsOf = (capabilities: unknown): ListName[] =>
  LIST_NAMES.filter((list) => isCoreList(list) || offers(capabilities, LISTS[list]));

/** One side's half of `initialize`, with only what the revision defines and the extensions that are declared there. */
export function fitHandshake(revision: Revision, side: Side, message: JsonObject): JsonObject {
  const fitted = s.fitTo(revision, METHODS.initialize[side === 'client' ? 'params' : 'result'], message);
  const kept = EXTENSIONS.flatMap(({ id, inHandshake }) => {
    const settings = inHandshake === side && dig(message, 'capabilities', 'extensions', id);
    return settings ? [[id, settings]] : [];
  });
  if (kept.length === 0) return fitted;
  return { ...fitted, capabilities: { ...(fitted.capabilities as JsonObject), extensions: Object.fromEntries(kept) } };
}
