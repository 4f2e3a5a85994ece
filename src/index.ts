// The public API for module authors: `import … from 'mcprig'`.

import type { IncomingMessage } from 'node:http';
import type { FetchHandler } from './features/serve/fetch-handler.ts';
import type { McpHandler } from './features/serve/handler.ts';
import type { HandlerOptions } from './features/serve/handler-options.ts';
import type { HandlerSource } from './features/serve/handler-start.ts';

export type { Authenticate, AuthRequest, Identity } from './auth/resource-server/authenticate-function.ts';
export type { TokenRequest } from './auth/resource-server/delegation.ts';
export type { TokenOptions } from './auth/resource-server/token-settings.ts';
export type { Definitions } from './features/serve/definitions.ts';
export * from './modules/api.ts';
export type { ContentBlock } from './protocol/shapes/content.ts';
export type { PromptResult, ToolResult } from './protocol/shapes/features.ts';
export type { ToolErrorCode } from './protocol/tool-error.ts';
export type { Caller } from './server/caller.ts';
export type {
  CallContext,
  CatalogEditor,
  Completer,
  Emission,
  EventDefinition,
  PromptDefinition,
  PublishOptions,
  ResourceDefinition,
  ToolDefinition,
} from './server/catalog/definitions.ts';
export type { Ask } from './server/input/api.ts';
export type { Middleware, MiddlewareRequest, MiddlewareResponse } from './server/middleware/api.ts';
export type { Handles } from './server/state/handles.ts';
export type { Memory, MemoryScope } from './server/state/memory.ts';
export type { FetchHandler, HandlerOptions, McpHandler };

/** Serves a folder of modules, or definitions, from your own `node:http`, Express or Fastify server. None of that loads until now. */
export const createHandler = async <Original = IncomingMessage>(
  source: HandlerSource,
  options?: HandlerOptions<Original>,
): Promise<McpHandler> => (await import('./features/serve/handler.ts')).createHandler(source, options);

/** The same as a function from a Web `Request` to a `Response`, for Hono, Bun, Deno and others. */
export const createFetchHandler = async <Context = unknown>(
  source: HandlerSource,
  options?: HandlerOptions<Context>,
): Promise<FetchHandler<Context>> =>
  (await import('./features/serve/fetch-handler.ts')).createFetchHandler(source, options);
