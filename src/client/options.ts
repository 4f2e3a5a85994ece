import { LONGEST_MS } from '../common/duration.ts';
import { usageError } from '../common/errors.ts';
import type { JsonObject } from '../common/json.ts';
import type { Infer } from '../protocol/shape.ts';
import type { task } from '../protocol/shapes/tasks.ts';
import type { Progress } from './connection/channel.ts';
import type { QuestionHandlers } from './input-handlers.ts';

/** A task, with the field names of the tasks extension, also when the server speaks 2025-11-25. */
export type Task = Infer<typeof task>;

/** Set for a whole client, or for one call. */
export interface Budget {
  /** How long a server may stay quiet. Progress starts it again, and so does an answer of ours. */
  timeoutMs: number;
  /**
   * How long a call may take in all, with its rounds, its questions and its task.
   * Without it the limit is ten times `timeoutMs`, and questions and tasks do not count towards that.
   */
  maxTimeMs?: number | undefined;
  /** How often one call may come back with questions. */
  maxRounds?: number | undefined;
}

/** A limit that a timer can keep. Given `Infinity`, or nonsense, one would fire at once. */
export function timeLimit(name: keyof Budget, ms: number): number {
  if (ms > 0) return Math.min(ms, LONGEST_MS);
  throw usageError('usage', `${name} is not a number of milliseconds above 0.`, 'For no limit, give Infinity.');
}

export interface ClientOptions extends Budget {
  /** The client declares the kinds of question that it has a handler for, and no others. */
  answer?: QuestionHandlers | undefined;
  /** Set to false to keep servers from running calls as tasks. */
  tasks?: boolean | undefined;
  /** Declares MCP Apps. A server may then list tools that only its pages should call: keep those from a model. */
  apps?: boolean | undefined;
  /** Send a tool call once more when its stream breaks, although it may then run twice. */
  resend?: boolean | undefined;
  /** For mcprig's own commands, which print schemas exactly: a bound in a tool's schema or a form may be a `LargeInteger`. */
  exactBounds?: boolean | undefined;
  /** Hears of what the server does wrong that the client can work around. */
  onWarning(message: string): void;
  onNotification?: ((method: string, params: JsonObject) => void) | undefined;
}

export interface RequestOptions extends Partial<Budget> {
  /** Cancels the call, and its task if it has one. */
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Hears of the call's task, and of each change in its status. */
  onTask?: ((task: Task) => void) | undefined;
  /** A server that honours it answers a repeat of the call with the first result. */
  idempotencyKey?: string | undefined;
  /** Ask the server even if the cache has a fresh answer. */
  fresh?: boolean | undefined;
}
