// The one table of methods, shared by the server and the client.
import type { JsonObject } from '../common/json.ts';
import { CORE_TASKS, LEGACY_ONLY, MODERN, MODERN_ONLY, type RevisionRange } from './revisions.ts';
import * as s from './shape.ts';
import * as base from './shapes/base.ts';
import { resource, resourceContents, resourceTemplate } from './shapes/content.ts';
import * as features from './shapes/features.ts';
import * as inputRequests from './shapes/input-requests.ts';
import * as tasks from './shapes/tasks.ts';

/** `params` and `result` leave out `_meta`, `resultType` and cache hints: the era adapters add and read those. */
export interface Method extends RevisionRange {
  readonly from: 'client' | 'server' | 'both';
  /** The revisions in which a client may send it, where those are fewer than for a server. */
  readonly fromClient?: RevisionRange;
  readonly params: s.Shape;
  /** Absent on a notification. */
  readonly result?: s.Shape;
  /** What the server declares if it serves this. */
  readonly capability?: keyof base.ServerCapabilities;
  readonly cacheable?: true;
  /** Idempotent: sending it twice does no harm. */
  readonly repeatable?: true;
  /** The parameter that the `Mcp-Name` header mirrors. */
  readonly nameParam?: string;
}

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

type Table = typeof METHODS;
export type MethodName = keyof Table;
export type RequestName = { [M in MethodName]: Table[M] extends { result: s.Shape } ? M : never }[MethodName];
export type NotificationName = Exclude<MethodName, RequestName>;
export type ParamsOf<M extends MethodName> = s.Infer<Table[M]['params']> & { _meta?: JsonObject };
export type ResultOf<M extends RequestName> = s.Infer<Table[M]['result']> & { _meta?: JsonObject };

/** The method behind each list, by the key that holds its items. */
export const LISTS = {
  tools: 'tools/list',
  resources: 'resources/list',
  resourceTemplates: 'resources/templates/list',
  prompts: 'prompts/list',
} as const;

export type ListName = keyof typeof LISTS;
export const LIST_NAMES = Object.keys(LISTS) as ListName[];
export type ItemOf<L extends ListName> = ResultOf<(typeof LISTS)[L]> extends Record<L, (infer Item)[]> ? Item : never;
