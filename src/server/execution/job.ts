// The one path by which a tool, resource, prompt or completer is run.

import { formatDuration } from '../../common/duration.ts';
import { andThen, type Eventually, isThenable } from '../../common/eventually.ts';
import { limits } from '../../common/limits.ts';
import type { FinalOutcome, Outcome } from '../../protocol/outcome.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import type { Entry } from '../catalog/entries.ts';
import type { Call } from '../dispatch/call.ts';
import { type JobSpan, spanFor, traceOfJob } from '../dispatch/tracing.ts';
import { cutShort, outcomeOfError, worthRetrying } from '../failures.ts';
import type { InFlightEntry } from '../in-flight.ts';
import { InputRequests } from '../input/input-requests.ts';
import type { Server } from '../server.ts';
import { now } from './deadlines.ts';
import type { ResponseSink, StopReason } from './response-sink.ts';
import { Run } from './run.ts';

const LONGEST_RETRY_DELAY_MS = 30_000;
const NEVER = Number.POSITIVE_INFINITY;

export type Present = (value: unknown) => Eventually<FinalOutcome>;

/** Made once: a stack trace for each question would be paid for and never read. */
const WILL_RUN_AGAIN = new ToolError('CANCELLED', 'The call will run again once its question is answered.');

/** Returned by a job's body in place of a value, when the outcome is already known. */
export class Settled {
  readonly outcome: Outcome;

  constructor(outcome: Outcome) {
    this.outcome = outcome;
  }
}

/** One invocation, across its attempts and across the requests that attend to it. It concludes exactly once. */
export class Job implements InFlightEntry {
  readonly server: Server;
  /** The request that began it. */
  readonly origin: Call;
  readonly entry: Entry;
  /** On the clock of `now()`. */
  expiresAt = NEVER;
  slot = -1;
  /** Until the author's code has begun, starting again does no harm. */
  codeStarted = false;
  /** A repeat of the request will want the outcome, even if this request is gone. */
  isAwaitedLater = false;
  /** Set once the job is, or is becoming, a task. */
  task: Promise<void> | undefined;
  /** Only while telemetry is on. */
  span: JobSpan | undefined;
  readonly #body: (run: Run) => Eventually<unknown>;
  readonly #present: Present;
  #recorders: ((outcome: Outcome) => Promise<void>)[] | undefined;
  #sink: ResponseSink;
  #timeoutMs: number;
  #pausedWithMs: number | undefined;
  #run: Run | undefined;
  #inputRequests: InputRequests | undefined;
  #retries = 0;
  #retryTimer: NodeJS.Timeout | undefined;
  #releasePlace: (() => void) | undefined;
  #releaseMemory: (() => void) | undefined;
  #stopped = false;
  #concluded = false;

  constructor(origin: Call, entry: Entry, body: (run: Run) => Eventually<unknown>, present: Present) {
    this.server = origin.server;
    this.origin = origin;
    this.entry = entry;
    this.#body = body;
    this.#present = present;
    this.#sink = origin;
    this.#timeoutMs = entry.definition.timeoutMs ?? this.server.callTimeoutMs;
  }

  get sink(): ResponseSink {
    return this.#sink;
  }

  get concluded(): boolean {
    return this.#concluded;
  }

  get isFirstAttempt(): boolean {
    return this.#retries === 0;
  }

  get inputRequests(): InputRequests {
    this.#inputRequests ??= new InputRequests(this);
    return this.#inputRequests;
  }

  get hasAsked(): boolean {
    return this.#inputRequests?.hasAsked ?? false;
  }

  get isWaiting(): boolean {
    return this.#pausedWithMs !== undefined;
  }

  start(): void {
    const { runningCalls, requestMemory } = this.server;
    const { caller, frame } = this.origin;
    try {
      this.#releasePlace = runningCalls.take(caller);
      this.#releaseMemory = requestMemory.hold(caller, frame);
    } catch (error) {
      this.#report(error);
      return;
    }
    this.span = spanFor(this);
    this.#attempt();
    if (this.#concluded && !this.#recorders) return;
    this.server.jobs.add(this);
    this.attend(this.#sink);
  }

  attend(sink: ResponseSink): void {
    if (sink !== this.#sink) this.#sink.onStop = undefined;
    this.#sink = sink;
    // V8 puts a function that is written straight into a property in its old generation, and so the whole call with it.
    sink.onStop = this.stop.bind(this);
  }

  /** Time spent waiting for an answer has a limit of its own, and does not count against the deadline. */
  waitForAnswers(ms: number): void {
    this.#pausedWithMs ??= this.expiresAt - now();
    this.#expireIn(ms);
  }

  stopWaiting(): void {
    if (this.#pausedWithMs !== undefined) this.#expireIn(this.#pausedWithMs);
    this.#pausedWithMs = undefined;
  }

  /** Has an outcome stored before anyone is given it. */
  record(recorder: (outcome: Outcome) => Promise<void>): void {
    this.#recorders = [...(this.#recorders ?? []), recorder];
  }

  /** Answers the present audience with a task's handle. The task has no deadline but its own `@timeout` and its lifetime. */
  async handOver(task: ResponseSink, handle: Outcome, lifetimeMs: number): Promise<void> {
    const requester = this.#sink;
    this.attend(task);
    this.#timeoutMs = Math.min(this.entry.definition.timeoutMs ?? NEVER, lifetimeMs);
    if (!this.#concluded) this.#expireIn(this.#timeoutMs);
    await this.#store(handle);
    requester.finish(handle);
  }

  expire(): void {
    const lock = this.#run && this.server.locks.awaitedBy(this.#run);
    const cause = lock === undefined ? '' : ` while it waited for the lock "${lock}"`;
    const message = this.isWaiting
      ? 'Nobody answered its question in time.'
      : `The call passed its deadline of ${formatDuration(this.#timeoutMs)}${cause}.`;
    this.#stopped ||= this.isWaiting;
    this.expiresAt = NEVER;
    this.abort(cutShort('TIMED_OUT', message, this.entry.repeatable || !this.codeStarted));
  }

  stop(reason: StopReason): void {
    this.#stopped = true;
    const isSafe = this.entry.repeatable || !this.codeStarted;
    const error =
      reason === 'cancelled'
        ? cutShort('CANCELLED', 'The client cancelled the call.', isSafe)
        : cutShort('INTERRUPTED', 'The server shut down during the call.', isSafe);
    const mayFinish = reason === 'cancelled' && this.isAwaitedLater && !isSafe && !this.isWaiting && !this.task;
    if (mayFinish && this.#run?.ended === false) this.#run.askToStop(error);
    else this.abort(error);
  }

  abort(error: unknown): void {
    if (this.#run?.ended === false) this.#run.abort(error);
    else this.#report(error);
  }

  /** Ends the job with its code left where it waits, because a later request will run it again from the top. */
  abandon(describe: () => Eventually<Outcome>): Eventually<void> {
    const run = this.#run;
    run?.abandon(WILL_RUN_AGAIN);
    this.#releaseMemory?.();
    return andThen(andThen(run?.onAbandon?.(), describe), (outcome) => this.#conclude(outcome));
  }

  returned(value: unknown): void {
    try {
      const outcome = value instanceof Settled ? value.outcome : this.#present(value);
      if (!isThenable(outcome)) this.#conclude(outcome);
      else {
        outcome.then(
          (settled) => this.#conclude(settled),
          (error) => this.#report(error),
        );
      }
    } catch (error) {
      this.#report(error);
    }
  }

  failed(error: unknown): void {
    const { retry } = this.entry.definition;
    this.#inputRequests?.rejectOpen(error);
    if (
      !retry ||
      this.#retries >= retry.times ||
      this.#stopped ||
      !this.codeStarted ||
      !worthRetrying(error, this.entry.repeatable)
    ) {
      this.#report(error);
      return;
    }
    this.server.log.error(`${this.entry.label} failed and will be tried again`, error, traceOfJob(this));
    const delayMs = Math.min(retry.delayMs * 2 ** this.#retries++, Math.max(retry.delayMs, LONGEST_RETRY_DELAY_MS));
    this.expiresAt = NEVER;
    this.#retryTimer = setTimeout(() => this.#attempt(), delayMs);
  }

  #attempt(): void {
    this.#inputRequests?.startOver();
    this.#expireIn(this.#timeoutMs);
    this.#run = new Run(this);
    this.#run.start(this.#body);
  }

  #expireIn(ms: number): void {
    this.expiresAt = now() + ms;
    this.server.deadlines.notice(this.expiresAt);
  }

  #report(error: unknown): void {
    if (!this.#concluded) this.#conclude(outcomeOfError(this, error));
  }

  #conclude(outcome: Outcome): void {
    if (this.#concluded) return;
    this.#concluded = true;
    this.expiresAt = NEVER;
    if (this.#retryTimer) clearTimeout(this.#retryTimer);
    this.#inputRequests?.close();
    this.span?.end?.(outcome);
    if (this.#recorders || this.task)
      Promise.allSettled([this.task])
        .then(() => this.#store(outcome))
        .then(() => this.#deliver(outcome));
    else this.#deliver(outcome);
  }

  async #store(outcome: Outcome): Promise<void> {
    for (const recorder of this.#recorders ?? []) {
      // The work is done, so its outcome is still given.
      await recorder(outcome).catch((error) =>
        this.server.log.error(`The outcome of ${this.entry.label} was not stored`, error),
      );
    }
  }

  #deliver(outcome: Outcome): void {
    this.#sink.finish(outcome);
    this.server.jobs.delete(this);
    this.#releasePlace?.();
    if (this.#releaseMemory) this.#whenCodeEnds(this.#releaseMemory);
  }

  /** Code that ignores its signal still holds its arguments. Code that never ends is given up on after a deadline. */
  #whenCodeEnds(release: () => void): void {
    if (!this.#run?.isCodeRunning) release();
    else {
      this.#run.onCodeEnd = release;
      setTimeout(release, limits.callMs).unref();
    }
  }
}
