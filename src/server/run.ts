import { AsyncLocalStorage } from 'node:async_hooks';
import { formatDuration } from '../common/duration.ts';
import { type Eventually, isThenable } from '../common/eventually.ts';
import { isObject } from '../common/json.ts';
import { ToolError } from '../protocol/tool-error.ts';
import type { Call, StopReason } from './call.ts';
import { Context, type Emission } from './context.ts';
import type { Expiring } from './deadlines.ts';

const current = new AsyncLocalStorage<Run>();

/** The run whose code is executing, however many awaits and callbacks deep. */
export const currentRun = (): Run | undefined => current.getStore();

type AnyGenerator = Generator<unknown, unknown, unknown> | AsyncGenerator<unknown, unknown, unknown>;

function isGenerator(value: unknown): value is AnyGenerator {
  const tag = typeof value === 'object' ? (value as Record<symbol, unknown> | null)?.[Symbol.toStringTag] : undefined;
  return tag === 'AsyncGenerator' || tag === 'Generator';
}

export interface RunPlan {
  readonly timeoutMs: number;
  readonly repeatable: boolean;
  body(context: Context): Eventually<unknown>;
  returned(value: unknown): void;
  failed(error: unknown): void;
}

/** One execution of an author's code. It ends once, whichever of a result, an error or the deadline comes first. */
export class Run implements Expiring {
  readonly call: Call;
  readonly context: Context;
  readonly expiresAt: number;
  readonly #plan: RunPlan;
  #ended = false;
  #controller: AbortController | undefined;
  #abortReason: unknown;

  constructor(call: Call, plan: RunPlan) {
    this.call = call;
    this.#plan = plan;
    this.context = new Context(call.server, call.catalog, this);
    this.expiresAt = performance.now() + plan.timeoutMs;
  }

  get ended(): boolean {
    return this.#ended;
  }

  /** Made at first use: most tools never look at it, and it costs more than the rest of a call. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  start(): void {
    try {
      this.#follow(current.run(this, this.#plan.body, this.context));
    } catch (error) {
      this.fail(error);
    }
    if (this.#ended) return;
    this.call.server.deadlines.add(this);
    this.call.onStop = (reason) => this.#stop(reason);
  }

  expire(): void {
    const message = `The call passed its deadline of ${formatDuration(this.#plan.timeoutMs)}.`;
    this.abort(this.#cutShort('TIMED_OUT', message));
  }

  fail(error: unknown): void {
    if (this.#end()) this.#plan.failed(error);
    else if (!this.#abortReason) this.call.server.log.error('A call that had already ended threw', error);
  }

  /** Fails the run while its code may still be going, and tells that code to stop. */
  abort(error: unknown): void {
    const wasRunning = !this.#ended;
    this.fail(error);
    if (!wasRunning) return;
    this.#abortReason = error ?? new Error('The call failed.');
    current.run(this, () => this.#controller?.abort(this.#abortReason));
  }

  #stop(reason: StopReason): void {
    if (reason === 'cancelled') this.abort(new ToolError('CANCELLED', 'The client cancelled the call.'));
    else this.abort(this.#cutShort('INTERRUPTED', 'The server shut down during the call.'));
  }

  #cutShort(code: 'TIMED_OUT' | 'INTERRUPTED', message: string): ToolError {
    const { repeatable } = this.#plan;
    return new ToolError(
      code,
      repeatable ? message : `${message} It may have taken effect, so check before calling again.`,
      { retryable: repeatable },
    );
  }

  #follow(value: Eventually<unknown>): void {
    if (isThenable(value)) {
      value.then(
        (settled) => this.#follow(settled),
        (error) => this.fail(error),
      );
    } else if (isGenerator(value)) {
      this.#follow(current.run(this, () => this.#drive(value)));
    } else if (this.#end()) {
      this.#plan.returned(value);
    }
  }

  async #drive(generator: AnyGenerator): Promise<unknown> {
    try {
      while (!this.#ended) {
        const { done, value } = await generator.next();
        if (done) return value;
        if (!isObject(value) || typeof value.emit !== 'string') {
          throw new ToolError('OUTPUT_INVALID', 'A generator may yield only { emit: … }. Give its result with return.');
        }
        this.context.emit(value as Emission);
      }
      return undefined;
    } finally {
      // Lets the generator's own `finally` blocks run when the call ended early.
      await generator.return(undefined);
    }
  }

  #end(): boolean {
    if (this.#ended) return false;
    this.#ended = true;
    this.call.server.deadlines.delete(this);
    return true;
  }
}
