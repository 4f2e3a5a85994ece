// The public, plain form of everything that a server offers. Module classes compile to it.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Eventually } from '../../common/eventually.ts';
import type { JsonObject } from '../../common/json.ts';
import type { PageUi, ToolUi } from '../../protocol/apps.ts';
import type { CacheHint } from '../../protocol/outcome.ts';
import type { Resource } from '../../protocol/shapes/content.ts';
import type { Tool } from '../../protocol/shapes/features.ts';
import type { CallContext } from '../execution/context.ts';
import type { AccessRule } from './access-rule.ts';

/** A JSON Schema, which is listed unchanged, or a Standard Schema such as Zod's, Valibot's or ArkType's. */
export type Schema = JsonObject | StandardSchemaV1;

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
  /** Its code may run again from the top with each answer, each time under state that works only once. */
  resumable?: boolean;
  /** A lock, shared by all instances, that it holds while its code runs: one by name, or `true` for its own. */
  lock?: string | boolean;
  /** For each caller. */
  throttle?: { calls: number; perMs: number };
  /** How long a result is reused for the same caller and arguments. */
  cacheMs?: number;
  run(args: Arguments<S>, call: CallContext): unknown;
}

export interface ToolDefinition<S extends Schema = Schema> extends Definition<S>, Pick<Tool, 'annotations'> {
  outputSchema?: Schema;
  /** The image or audio type of the bytes that `run` returns. */
  mimeType?: string;
  /** Asks the user before it starts, if the client can be asked. */
  confirm?: boolean;
  /** Runs as a task for a client that takes tasks; `required` refuses any other. */
  task?: 'optional' | 'required';
  /** It becomes a task only at `becomeTask()`, and can ask questions before that. */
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

export interface PromptDefinition<S extends Schema = Schema> extends Definition<S> {
  complete?: Record<string, Completer>;
}

export type AnyDefinition = ToolDefinition | ResourceDefinition | PromptDefinition;

// These three only give `run` its argument types.
export const defineTool = <S extends Schema = JsonObject>(tool: ToolDefinition<S>): ToolDefinition<S> => tool;
export const defineResource = <S extends Schema = JsonObject>(resource: ResourceDefinition<S>): ResourceDefinition<S> =>
  resource;
export const definePrompt = <S extends Schema = JsonObject>(prompt: PromptDefinition<S>): PromptDefinition<S> => prompt;

/** Changes what a running server offers. Connected clients are told. */
export interface CatalogEditor {
  addTool<S extends Schema = JsonObject>(tool: ToolDefinition<S>): void;
  addResource<S extends Schema = JsonObject>(resource: ResourceDefinition<S>): void;
  addPrompt<S extends Schema = JsonObject>(prompt: PromptDefinition<S>): void;
  /** Each says whether there was one to remove. */
  removeTool(name: string): boolean;
  removeResource(uri: string): boolean;
  removePrompt(name: string): boolean;
}
