import { setMaxListeners } from 'node:events';
import { ToolkitError } from '../../common/errors.ts';
import type { JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import type { Notification } from '../../protocol/jsonrpc.ts';
import { LightSignal } from '../connection/light-signal.ts';
import { timedOut } from '../errors.ts';
import { type CallLimits, type RequestOptions, type Task, timeLimit } from '../options.ts';

/** How one of mcprig's own commands changes the way that a call is driven. */
export interface CallHooks {
  /**
   * For a call that was written by another client. The driver asks for no task, progress or task notifications of its own
   * accord, does not act on a URL elicitation error, and accepts any `resultType`.
   */
  verbatim?: boolean;
  /** Added to the `_meta` of every request of the call, task requests included. */
  meta?: JsonObject | undefined;
  /** Answers a round's `inputRequests`, in place of the client's handlers. In a task, it may leave some unanswered. */
  answer?(requests: JsonObject): Promise<Record<string, JsonObject>>;
  /** Takes the notifications of a request that is a stream, which has no idle timeout after the first. */
  onEvent?: ((notification: Notification) => void) | undefined;
  /** Sees each state of the call's task. Return true to stop following it, which does not cancel it. */
  stopAt?(task: Task): boolean;
  /** The delay before the next poll, given the one that the server suggests. */
  pollDelayMs?(suggestedMs: number): number;
}

/** Where the driver stopped: at the result, or at a task state that `stopAt` chose. */
export type CallEnd = { result: JsonObject; task?: undefined } | { result?: undefined; task: Task };

/** One call as its caller sees it, however many requests it takes: one deadline and one cap on rounds. */
export class Call {
  readonly method: string;
  readonly options: RequestOptions;
  readonly hooks: CallHooks;
  readonly timeoutMs: number;
  /** Aborts together with `signal`. It is cheaper, so a plain tool call uses only this one. */
  readonly lightSignal = new LightSignal();
  taskId: string | undefined;
  readonly #failure = new AbortController();
  readonly #maxRounds: number;
  readonly #maxTimeMs: number;
  readonly #deadlineCanPause: boolean;
  #dueAt: number;
  #timer: NodeJS.Timeout | undefined;
  #pauses = 0;
  #pausedAt = 0;
  #rounds = 0;
  #openInputRequests = 0;

  constructor(method: string, options: RequestOptions, defaults: CallLimits, hooks: CallHooks = {}) {
    const { signal, timeoutMs = defaults.timeoutMs, maxTimeMs = defaults.maxTimeMs } = options;
    this.method = method;
    this.options = options;
    this.hooks = hooks;
    this.timeoutMs = timeLimit('timeoutMs', timeoutMs);
    this.#maxRounds = options.maxRounds ?? defaults.maxRounds ?? limits.rounds;
    this.#maxTimeMs = timeLimit('maxTimeMs', maxTimeMs ?? 10 * timeoutMs);
    this.#deadlineCanPause = maxTimeMs === undefined;
    this.#dueAt = performance.now() + this.#maxTimeMs;
    this.#startTimer();
    if (!signal) return;
    // One signal may serve a program's every call, and on Node 20 `AbortSignal.any` would leak a little for each.
    setMaxListeners(0, signal);
    signal.addEventListener('abort', this.#onAbort);
    if (signal.aborted) this.#onAbort();
  }

  /** Aborts when the caller cancels, the deadline passes or an input request cannot be answered. */
  get signal(): AbortSignal {
    return this.#failure.signal;
  }

  get hadInputRounds(): boolean {
    return this.#rounds > 0;
  }

  /** `params` with the `_meta` that every request of this call carries. */
  withMeta(params: JsonObject): JsonObject {
    const { meta } = this.hooks;
    return meta ? { ...params, _meta: { ...(params._meta as JsonObject), ...meta } } : params;
  }

  readonly #onAbort = (): void => this.fail(this.options.signal?.reason);

  fail(reason: unknown): void {
    this.#failure.abort(reason);
    this.lightSignal.abort(this.signal.reason);
  }

  /** Input requests that are open at the same time count as one round. */
  async round<T>(respond: () => Promise<T>): Promise<T> {
    if (this.#openInputRequests === 0 && ++this.#rounds > this.#maxRounds) {
      throw new ToolkitError({
        code: 'call.too-many-rounds',
        blame: 'peer',
        message: `The server still wants input for ${this.method} after the limit of ${this.#maxRounds} rounds.`,
        fix: 'See with --trace whether it refuses an answer. If it needs more rounds, raise --max-rounds.',
      });
    }
    this.#openInputRequests++;
    return this.withDeadlinePaused(respond).finally(() => this.#openInputRequests--);
  }

  /** The default deadline is for a stuck server, and not for a slow person or a long task. */
  async withDeadlinePaused<T>(work: () => Promise<T>): Promise<T> {
    if (!this.#deadlineCanPause) return work();
    if (this.#pauses++ === 0) this.#pausedAt = performance.now();
    clearTimeout(this.#timer);
    try {
      return await work();
    } finally {
      if (--this.#pauses === 0 && this.#timer) {
        this.#dueAt += performance.now() - this.#pausedAt;
        this.#startTimer();
      }
    }
  }

  end(): void {
    this.options.signal?.removeEventListener('abort', this.#onAbort);
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #startTimer(): void {
    const expire = (): void => this.fail(timedOut(this.method, this.#maxTimeMs, true, {}));
    this.#timer = setTimeout(expire, Math.max(0, this.#dueAt - performance.now()));
  }
}
