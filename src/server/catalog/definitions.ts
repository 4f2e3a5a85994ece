// The public, plain form of everything that a server offers. Module classes compile to it.

import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { TokenRequest } from '../../auth/resource-server/delegation.ts';
import type { Eventually } from '../../common/eventually.ts';
import type { JsonObject } from '../../common/json.ts';
import type { PageUi, ToolUi } from '../../protocol/apps.ts';
import type { DeliveryMode } from '../../protocol/events.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import type { CacheHint } from '../../protocol/outcome.ts';
import type { ClientCapabilities } from '../../protocol/shapes/base.ts';
import type { Resource } from '../../protocol/shapes/content.ts';
import type { Tool } from '../../protocol/shapes/features.ts';
import type { Caller } from '../caller.ts';
import type { InputApi } from '../input/api.ts';
import type { Handles } from '../state/handles.ts';
import type { Memory } from '../state/memory.ts';
import type { AccessRule } from './access-rule.ts';
import type { Schema } from './compiled-schema.ts';

type Level = LogLevel | 'warn';

/** Progress or a log message, which a generator yields or code passes to `emit`. */
export type Emission =
  | { emit: 'progress'; value: number; total?: number; message?: string }
  | { emit: 'log' | 'status'; message: string; level?: Level; data?: unknown };

export interface PublishOptions {
  /** The id that the event has where it came from. Clients drop an event whose id they have seen. */
  id?: string | undefined;
}

/** What an author's code can reach during a call: as `this` in a class, and as the second argument of `run`. */
export interface CallContext extends InputApi {
  readonly caller: Caller;
  /** An access token with which to call another API as the caller, from the caller's issuer. It is cached. */
  readonly exchangeToken: (request: TokenRequest) => Promise<string>;
  /** The capabilities that this request's client declared. */
  readonly clientCapabilities: ClientCapabilities;
  /** Aborted when the call is cancelled, times out or is interrupted. */
  readonly signal: AbortSignal;
  readonly catalog: CatalogEditor;
  readonly memory: Memory;
  readonly handles: Handles;
  /** Without a total, a value up to 1 is a fraction. A value that does not rise is dropped. */
  readonly progress: {
    (value: number, message?: string): void;
    (value: number, total: number, message?: string): void;
  };
  /** Goes to the server's log, and to the client if it asked for that level. */
  readonly log: {
    (level: Level, data: unknown): void;
    (message: unknown, options?: { level?: Level; data?: unknown }): void;
  };
  readonly emit: (emission: Emission) => void;
  readonly notifyResourceUpdated: (uri: string) => void;
  /** Resolves once the event is in the store. It throws for a payload that does not fit the event type. */
  readonly publish: (name: string, payload: object, options?: PublishOptions) => Promise<void>;
  /** Runs `work` under the lock that `@locked name` takes, across all instances. It is not reentrant. */
  readonly withLock: <T>(name: string, work: () => Eventually<T>) => Promise<T>;
  /** In an `@async deferred` tool: from here on the call is a task, if the client supports tasks. */
  readonly becomeTask: () => Promise<void>;
  /** Closes a legacy HTTP client's connection during a long call. The client reconnects for the result. */
  readonly releaseConnection: () => void;
}

type Arguments<S> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : JsonObject;

/** Suggests values for one argument, from what was typed so far and the other arguments. */
export type Completer = (typed: string, others: Record<string, string>, call: CallContext) => Eventually<string[]>;

interface Definition<S> extends AccessRule, Pick<Tool, 'name' | 'title' | 'description' | 'icons' | '_meta'> {
  /** Without one there are no arguments, apart from a URI template's variables. */
  inputSchema?: S;
  /** Replaces the default deadline. */
  timeoutMs?: number;
  /** Runs it up to `times` more after a failure, doubling the delay each time. */
  retry?: { times: number; delayMs: number };
  /** Its code may run again from the top in each input round. Each round's `requestState` works only once. */
  resumable?: boolean;
  /** A lock across all instances, held while its code runs: a lock's name, or `true` for a lock of its own. */
  lock?: string | boolean;
  /** The most calls that run at once, across all instances. The others wait. */
  concurrency?: number;
  /** A rate limit for each caller. */
  throttle?: { calls: number; perMs: number };
  /** How long a result is reused for the same caller and arguments. */
  cacheMs?: number;
  run(args: Arguments<S>, call: CallContext): unknown;
}

export interface ToolDefinition<S extends Schema = Schema> extends Definition<S>, Pick<Tool, 'annotations'> {
  outputSchema?: Schema;
  /** The image or audio type of the bytes that `run` returns. */
  mimeType?: string;
  /** The `audience` and `priority` of each block of its result that has none of its own. */
  contentAnnotations?: Resource['annotations'];
  /** Asks the user to confirm before it starts, if the client supports elicitation. */
  confirm?: boolean;
  /** Runs as a task for a client that supports tasks; `required` refuses any other client. */
  task?: 'optional' | 'required';
  /** It becomes a task only at `becomeTask()`, and can send input requests before that. */
  deferTask?: boolean;
  /** MCP Apps: the page that shows its results, and who is offered the tool. */
  ui?: ToolUi;
}

export interface ResourceDefinition<S extends Schema = Schema>
  extends Definition<S>,
    Pick<Resource, 'mimeType' | 'annotations' | 'size'> {
  /** A URI or a URI template. */
  uri: string;
  /** By default a read is private to its caller and stale at once. */
  cache?: CacheHint;
  /** MCP Apps: what a page at a `ui://` URI may reach and use. */
  ui?: PageUi;
  complete?: Record<string, Completer>;
}

export interface PromptDefinition<S extends Schema = Schema>
  extends Definition<S>,
    Pick<ToolDefinition, 'contentAnnotations'> {
  complete?: Record<string, Completer>;
}

export interface EventDefinition<S extends Schema = Schema, P extends Schema = Schema>
  extends AccessRule,
    Pick<Definition<S>, 'name' | 'description' | '_meta' | 'inputSchema' | 'timeoutMs'> {
  payloadSchema: P;
  /** By default all three. */
  delivery?: readonly DeliveryMode[];
  /** Whether this subscriber, who is `call.caller`, gets this event. Without it, every subscriber gets every event. */
  match?(args: Arguments<S>, payload: Readonly<Arguments<P>>, call: CallContext): Eventually<boolean>;
}

export type AnyDefinition = ToolDefinition | ResourceDefinition | PromptDefinition;

// These only give `run` and `match` their argument types.
export const defineTool = <S extends Schema = JsonObject>(tool: ToolDefinition<S>): ToolDefinition<S> => tool;
export const defineResource = <S extends Schema = JsonObject>(resource: ResourceDefinition<S>): ResourceDefinition<S> =>
  resource;
export const definePrompt = <S extends Schema = JsonObject>(prompt: PromptDefinition<S>): PromptDefinition<S> => prompt;
export const defineEvent = <S extends Schema = JsonObject, P extends Schema = JsonObject>(
  event: EventDefinition<S, P>,
): EventDefinition<S, P> => event;

/** Changes what a running server offers. Connected clients are told. */
export interface CatalogEditor {
  addTool<S extends Schema = JsonObject>(tool: ToolDefinition<S>): void;
  addResource<S extends Schema = JsonObject>(resource: ResourceDefinition<S>): void;
  addPrompt<S extends Schema = JsonObject>(prompt: PromptDefinition<S>): void;
  /** Returns whether there was one to remove. */
  removeTool(name: string): boolean;
  removeResource(uri: string): boolean;
  removePrompt(name: string): boolean;
}
