import { LOG_LEVELS } from '../log-levels.ts';
import { CORE_TASKS, LEGACY_ONLY, MODERN } from '../revisions.ts';
import * as s from '../shape.ts';

export const META = {
  protocolVersion: 'io.modelcontextprotocol/protocolVersion',
  clientInfo: 'io.modelcontextprotocol/clientInfo',
  clientCapabilities: 'io.modelcontextprotocol/clientCapabilities',
  logLevel: 'io.modelcontextprotocol/logLevel',
  serverInfo: 'io.modelcontextprotocol/serverInfo',
  subscriptionId: 'io.modelcontextprotocol/subscriptionId',
  relatedTask: 'io.modelcontextprotocol/related-task',
  idempotencyKey: 'mcprig/idempotencyKey',
  /** The key of an input request, for which a legacy request has no field. */
  questionKey: 'mcprig/questionKey',
} as const;

export const text = s.optional(s.string);
export const flag = s.optional(s.boolean);
const settings = s.optional(s.anyObject);

export const requestId = s.either(s.string, s.integer);
export const logLevel = s.literal(...LOG_LEVELS);
export const role = s.literal('user', 'assistant');
export const itemMeta = s.since('2025-06-18', settings);
export const named = { name: s.string, title: s.since('2025-06-18', text) };

export const icon = s.object({
  src: s.string,
  mimeType: text,
  sizes: s.optional(s.array(s.string)),
  theme: s.optional(s.literal('light', 'dark')),
});
export const icons = s.since('2025-11-25', s.optional(s.array(icon)));

export const implementation = s.object({
  ...named,
  version: s.string,
  description: s.since('2025-11-25', text),
  websiteUrl: s.since('2025-11-25', text),
  icons,
});

const settingsByName = s.optional(s.record(s.anyObject));
const commonCapabilities = { experimental: settingsByName, extensions: s.since(MODERN, settingsByName) };

const legacyTasks = <F extends s.Fields>(requests: F) =>
  s.during(
    CORE_TASKS,
    s.optional(s.object({ list: settings, cancel: settings, requests: s.optional(s.object(requests)) })),
  );

/** How the sender of a 2025-11-25 request asks for it to run as a task. */
export const taskRequest = s.during(CORE_TASKS, s.optional(s.object({ ttl: s.optional(s.integer) })));

export const clientCapabilities = s.object({
  ...commonCapabilities,
  roots: s.optional(s.object({ listChanged: s.during(LEGACY_ONLY, flag) })),
  sampling: s.optional(s.object({ context: s.since('2025-11-25', settings), tools: s.since('2025-11-25', settings) })),
  elicitation: s.since(
    '2025-06-18',
    s.optional(s.object({ form: s.since('2025-11-25', settings), url: s.since('2025-11-25', settings) })),
  ),
  tasks: legacyTasks({
    sampling: s.optional(s.object({ createMessage: settings })),
    elicitation: s.optional(s.object({ create: settings })),
  }),
});

export const serverCapabilities = s.object({
  ...commonCapabilities,
  logging: settings,
  completions: s.since('2025-03-26', settings),
  prompts: s.optional(s.object({ listChanged: flag })),
  resources: s.optional(s.object({ subscribe: flag, listChanged: flag })),
  tools: s.optional(s.object({ listChanged: flag })),
  tasks: legacyTasks({ tools: s.optional(s.object({ call: settings })) }),
});

export const requestMeta = s.object({
  progressToken: s.optional(requestId),
  [META.protocolVersion]: s.since(MODERN, s.string),
  [META.clientCapabilities]: s.since(MODERN, clientCapabilities),
  [META.clientInfo]: s.since(MODERN, s.optional(implementation)),
  [META.logLevel]: s.since(MODERN, s.optional(logLevel)),
});

export const notificationMeta = s.object({ [META.subscriptionId]: s.since(MODERN, s.optional(requestId)) });
export const resultMeta = s.object({ [META.serverInfo]: s.since(MODERN, s.optional(implementation)) });

export const subscriptionFilter = s.object({
  toolsListChanged: flag,
  promptsListChanged: flag,
  resourcesListChanged: flag,
  resourceSubscriptions: s.optional(s.array(s.string)),
  /** From the tasks extension. */
  taskIds: s.optional(s.array(s.string)),
  /** From the events extension. */
  eventsListChanged: flag,
});

export const rpcError = s.object({ code: s.integer, message: s.string, data: s.optional(s.anything) });

export type RequestId = s.Infer<typeof requestId>;
export type Implementation = s.Infer<typeof implementation>;
export type ClientCapabilities = s.Infer<typeof clientCapabilities>;
export type ServerCapabilities = s.Infer<typeof serverCapabilities>;
export type RequestMeta = s.Infer<typeof requestMeta>;
export type SubscriptionFilter = s.Infer<typeof subscriptionFilter>;
export type RpcError = s.Infer<typeof rpcError>;
