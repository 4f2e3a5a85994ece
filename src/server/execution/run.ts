import { examinable } from '../../common/errors.ts';
import { type Eventually, isThenable } from '../../common/eventually.ts';
import type { TraceContext } from '../../telemetry/trace-context.ts';
import { traceOfJob } from '../dispatch/tracing.ts';
import { type Attribution, currentRun, runAs } from './attribution/attribution.ts';
import { Context } from './context.ts';
import { drive, isGenerator } from './generators.ts';
import type { Job } from './job.ts';

/** Looked up only when something passes it on, so that carrying a trace costs a plain call nothing. */
export function traceOfCurrentRun(): TraceContext | undefined {
  const run = currentRun();
  return run && traceOfJob(run.job);
}

/** One execution of an author's code. It ends once, whichever of a result, an error or an abort comes first. */
export class Run {
  readonly job: Job;
  readonly context: Context;
  /** Set while the run holds something that its code would give back by ending, in case that code never does. */
  onAbandon: (() => Promise<void>) | undefined;
  /** Called when the code returns or throws, which may be long after the run was aborted. */
  onCodeEnd: (() => void) | undefined;
  isCodeRunning = true;
  readonly #attribution: Attribution;
  #ended = false;
  #controller: AbortController | undefined;
  #abortReason: unknown;

  constructor(job: Job) {
    this.job = job;
    this.#attribution = { run: this, scope: 'call', period: job.server.periods.runStarted(job.origin) };
    this.context = new Context(job.server, job.origin.catalog, job.entry.module, this.#attribution);
  }

  get ended(): boolean {
    return this.#ended;
  }

  get isAskedToStop(): boolean {
    return this.#abortReason !== undefined;
  }

  /** Made at first use: most tools never look at it, and it costs more than the rest of a call. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  start(body: (run: Run) => Eventually<unknown>): void {
    this.job.server.beforeRun?.();
    try {
      this.#follow(this.#enter(body));
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Fails the run while its code may still be going, and tells that code to stop. */
  abort(error: unknown): void {
    if (this.#ended) return;
    this.abandon(error ?? new Error('The call failed.'));
    this.job.failed(examinable(error));
  }

  /** Ends the run with no outcome. */
  abandon(reason: unknown): void {
    this.#end();
    this.askToStop(reason);
  }

  /** Aborts the signal, and leaves it to the code how it ends. */
  askToStop(reason: unknown): void {
    this.#abortReason = reason;
    runAs(this.#attribution, () => this.#controller?.abort(reason));
  }

  #enter(code: (run: Run) => Eventually<unknown>): Eventually<unknown> {
    const { span } = this.job;
    return span
      ? span.operation.within(() => runAs(this.#attribution, code, this))
      : runAs(this.#attribution, code, this);
  }

  #fail(error: unknown): void {
    this.#codeEnded();
    if (this.#end()) this.job.failed(this.#abortReason ?? examinable(error));
    else if (!this.#abortReason) this.job.server.log.error('A call that had already ended threw', error);
  }

  /** Even looking at a value can throw. */
  #resume(value: unknown): void {
    try {
      this.#follow(value);
    } catch (error) {
      this.#fail(error);
    }
  }

  #follow(value: Eventually<unknown>): void {
    if (isThenable(value)) {
      value.then(
        (settled) => this.#resume(settled),
        (error) => this.#fail(error),
      );
    } else if (isGenerator(value)) {
      this.#follow(this.#enter((run) => drive(value, run)));
    } else {
      this.#codeEnded();
      if (this.#end()) this.job.returned(value);
    }
  }

  #codeEnded(): void {
    this.isCodeRunning = false;
    this.onCodeEnd?.();
  }

  #end(): boolean {
    if (this.#ended) return false;
    this.#ended = true;
    this.job.server.periods.runEnded();
    return true;
  }
}
