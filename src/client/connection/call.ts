import { setMaxListeners } from 'node:events';
import { ToolkitError } from '../../common/errors.ts';
import { limits } from '../../common/limits.ts';
import { timedOut } from '../errors.ts';
import { type Budget, type RequestOptions, timeLimit } from '../options.ts';
import { LightSignal } from './light-signal.ts';

/** One call as its caller sees it, however many requests it takes: one deadline and one cap on rounds. */
export class Call {
  readonly method: string;
  readonly options: RequestOptions;
  readonly timeoutMs: number;
  /** Aborts with `signal`, which a plain tool call then never has to make. */
  readonly lightSignal = new LightSignal();
  taskId: string | undefined;
  readonly #failure = new AbortController();
  readonly #maxRounds: number;
  readonly #maxTimeMs: number;
  readonly #clockCanStop: boolean;
  #dueAt: number;
  #timer: NodeJS.Timeout | undefined;
  #stops = 0;
  #stoppedAt = 0;
  #rounds = 0;
  #openQuestions = 0;

  constructor(method: string, options: RequestOptions, defaults: Budget) {
    const { signal, timeoutMs = defaults.timeoutMs, maxTimeMs = defaults.maxTimeMs } = options;
    this.method = method;
    this.options = options;
    this.timeoutMs = timeLimit('timeoutMs', timeoutMs);
    this.#maxRounds = options.maxRounds ?? defaults.maxRounds ?? limits.rounds;
    this.#maxTimeMs = timeLimit('maxTimeMs', maxTimeMs ?? 10 * timeoutMs);
    this.#clockCanStop = maxTimeMs === undefined;
    this.#dueAt = performance.now() + this.#maxTimeMs;
    this.#startClock();
    if (!signal) return;
    // One signal may serve a program's every call, and on Node 20 `AbortSignal.any` would leak a little for each.
    setMaxListeners(0, signal);
    signal.addEventListener('abort', this.#onAbort);
    if (signal.aborted) this.#onAbort();
  }

  /** Aborts when the caller gives up, the deadline passes or a question cannot be answered. */
  get signal(): AbortSignal {
    return this.#failure.signal;
  }

  readonly #onAbort = (): void => this.fail(this.options.signal?.reason);

  fail(reason: unknown): void {
    this.#failure.abort(reason);
    this.lightSignal.abort(this.signal.reason);
  }

  /** Questions that are open at the same time make one round. */
  async round<T>(ask: () => Promise<T>): Promise<T> {
    if (this.#openQuestions === 0 && ++this.#rounds > this.#maxRounds) {
      throw new ToolkitError({
        code: 'call.too-many-rounds',
        blame: 'peer',
        message: `The server still wants input for ${this.method} after the limit of ${this.#maxRounds} rounds.`,
        fix: 'See with --trace whether it refuses an answer. If it needs more rounds, raise --max-rounds.',
      });
    }
    this.#openQuestions++;
    return this.offTheClock(ask).finally(() => this.#openQuestions--);
  }

  /** The default deadline is for a stuck server, and not for a slow person or a long task. */
  async offTheClock<T>(work: () => Promise<T>): Promise<T> {
    if (!this.#clockCanStop) return work();
    if (this.#stops++ === 0) this.#stoppedAt = performance.now();
    clearTimeout(this.#timer);
    try {
      return await work();
    } finally {
      if (--this.#stops === 0 && this.#timer) {
        this.#dueAt += performance.now() - this.#stoppedAt;
        this.#startClock();
      }
    }
  }

  end(): void {
    this.options.signal?.removeEventListener('abort', this.#onAbort);
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #startClock(): void {
    const expire = (): void => this.fail(timedOut(this.method, this.#maxTimeMs, true, {}));
    this.#timer = setTimeout(expire, Math.max(0, this.#dueAt - performance.now()));
  }
}
