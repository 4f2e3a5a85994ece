// Every tool, resource, prompt and completer runs as a job.

import { formatDuration } from '../../common/duration.ts';
import { andThen, type Eventually, isThenable } from '../../common/eventually.ts';
import type { JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import type { FinalOutcome, Outcome } from '../../protocol/outcome.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import type { Operation } from '../../telemetry/recorder.ts';
import type { TraceContext } from '../../telemetry/trace-context.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { Entry } from '../catalog/entries.ts';
import type { Call, StopReason } from '../dispatch/call.ts';
import { abortedError, outcomeOfError, shouldRetry } from '../failures.ts';
import type { InFlight, InFlightEntry } from '../in-flight.ts';
import { InputRequests, type InputServices } from '../input/input-requests.ts';
import type { ServerLog } from '../log.ts';
import type { Quota } from '../quota.ts';
import type { RequestMemory } from '../request-memory.ts';
import { type Deadlines, now } from './deadlines.ts';
import { canMove, type JobState } from './job-states.ts';
import type { ResponseSink } from './response-sink.ts';

const LONGEST_RETRY_DELAY_MS = 30_000;
const NEVER = Number.POSITIVE_INFINITY;

export interface JobServices extends InputServices {
  readonly log: ServerLog;
  readonly callTimeoutMs: number;
  readonly jobs: InFlight<Job>;
  readonly deadlines: Deadlines;
  readonly runningCalls: Quota;
  readonly requestMemory: RequestMemory;
  /** Sends them to the client of the job's first request, in the way of its era. */
  sendInputRequests(job: Job): Eventually<void>;
}

export interface Invocation {
  /** The request that began it. */
  readonly origin: Call;
  /** The catalog when the request arrived, so that a reload does not change a call halfway. */
  readonly catalog: Catalog;
  readonly entry: Entry;
  /** Not validated yet. */
  readonly args: JsonObject;
  /** Turns what the code returned into an outcome. */
  readonly toOutcome: (value: unknown) => Eventually<FinalOutcome>;
}

/** One execution of the job's code. It reports back through `returned` or `failed`. */
export interface Attempt {
  readonly ended: boolean;
  /** Code that ignores its abort signal can outlast its attempt. */
  readonly isCodeRunning: boolean;
  /** The name of the lock that it is waiting for. */
  awaitedLock: string | undefined;
  /** Releases what the code would release by ending, for an attempt whose code never will. */
  onAbandon: (() => Promise<void>) | undefined;
  /** Called when the code returns or throws, which may be long after the attempt was aborted. */
  onCodeEnd: (() => void) | undefined;
  start(): void;
  abort(error: unknown): void;
  abandon(reason: unknown): void;
  requestStop(reason: unknown): void;
}

/** The span under which an author's code runs. */
export interface JobSpan {
  operation: Operation;
  end?(outcome: Outcome): void;
}

/** Created once, because a stack trace for each input request would be costly and never read. */
const WILL_RUN_AGAIN = new ToolError('CANCELLED', 'The call will run again once its input request is answered.');

/** Returned by a middleware in place of a value, when the outcome is already known. */
export class Settled {
  readonly outcome: Outcome;

  constructor(outcome: Outcome) {
    this.outcome = outcome;
  }
}

/** One invocation, across its attempts and the requests that wait for it. It concludes exactly once. */
export class Job implements InFlightEntry {
  readonly origin: Call;
  readonly catalog: Catalog;
  readonly entry: Entry;
  readonly arguments: JsonObject;
  /** On the clock of `now()`. */
  expiresAt = NEVER;
  slot = -1;
  /** Until the author's code has begun, starting again does no harm. */
  codeStarted = false;
  /** A repeat of the request will want the outcome, even if this request is gone. */
  ownsIdempotencyKey = false;
  /** Set once the job is, or is becoming, a task. */
  task: Promise<void> | undefined;
  /** Only while telemetry is on. */
  span: JobSpan | undefined;
  readonly #services: JobServices;
  readonly #createAttempt: (job: Job) => Attempt;
  readonly #toOutcome: Invocation['toOutcome'];
  #state: JobState = 'created';
  #recorders: ((outcome: Outcome) => Promise<void>)[] | undefined;
  #sink: ResponseSink;
  #timeoutMs: number;
  /** What was left of the deadline when it began to wait for input. */
  #remainingMs = 0;
  #run: Attempt | undefined;
  #inputRequests: InputRequests | undefined;
  #retries = 0;
  #retryTimer: NodeJS.Timeout | undefined;
  #releaseQuota: (() => void) | undefined;
  #releaseMemory: (() => void) | undefined;

  constructor(services: JobServices, invocation: Invocation, createAttempt: (job: Job) => Attempt) {
    this.#services = services;
    this.origin = invocation.origin;
    this.catalog = invocation.catalog;
    this.entry = invocation.entry;
    this.arguments = invocation.args;
    this.#toOutcome = invocation.toOutcome;
    this.#createAttempt = createAttempt;
    this.#sink = this.origin;
    this.#timeoutMs = this.entry.definition.timeoutMs ?? services.callTimeoutMs;
  }

  get sink(): ResponseSink {
    return this.#sink;
  }

  get state(): JobState {
    return this.#state;
  }

  get concluded(): boolean {
    return this.#state === 'concluded';
  }

  get trace(): TraceContext | undefined {
    return this.span ? this.span.operation.trace : this.origin.trace;
  }

  get isFirstAttempt(): boolean {
    return this.#retries === 0;
  }

  get inputRequests(): InputRequests {
    this.#inputRequests ??= new InputRequests(this, this.#services);
    return this.#inputRequests;
  }

  get hasAsked(): boolean {
    return this.#inputRequests?.hasAsked ?? false;
  }

  start(): void {
    const { runningCalls, requestMemory } = this.#services;
    const { caller, frame } = this.origin;
    try {
      this.#releaseQuota = runningCalls.take(caller);
      this.#releaseMemory = requestMemory.hold(caller, frame);
    } catch (error) {
      this.#report(error);
      return;
    }
    this.#attempt();
    if (this.concluded && !this.#recorders) return;
    this.#services.jobs.add(this);
    this.setSink(this.#sink);
  }

  setSink(sink: ResponseSink): void {
    if (sink !== this.#sink) this.#sink.onStop = undefined;
    this.#sink = sink;
    // V8 allocates a function literal that is assigned to a property in the old generation, which
    // would keep the whole call there.
    sink.onStop = this.stop.bind(this);
  }

  /** Moves the deadline to `time`, on the clock of `now()`. */
  expireAt(time: number): void {
    this.expiresAt = time;
    this.#services.deadlines.schedule(this);
  }

  sendInputRequests(): Eventually<void> {
    return this.#sink.sendInputRequests ? this.#sink.sendInputRequests() : this.#services.sendInputRequests(this);
  }

  /** Time spent waiting for an answer has a limit of its own, and does not count against the deadline. */
  waitForAnswers(ms: number): void {
    if (this.#moveTo('waitingForInput')) this.#remainingMs = this.expiresAt - now();
    if (this.#state === 'waitingForInput') this.expireAt(now() + ms);
  }

  stopWaiting(): void {
    if (this.#state === 'waitingForInput' && this.#moveTo('running')) this.expireAt(now() + this.#remainingMs);
  }

  /** Registers a function that stores the outcome before it is delivered. */
  record(recorder: (outcome: Outcome) => Promise<void>): void {
    this.#recorders = [...(this.#recorders ?? []), recorder];
  }

  /** Answers the current request with a task's handle. The task's only deadlines are its `@timeout` and its lifetime. */
  async becomeTask(task: ResponseSink, handle: Outcome, lifetimeMs: number): Promise<void> {
    const requester = this.#sink;
    this.setSink(task);
    this.#timeoutMs = Math.min(this.entry.definition.timeoutMs ?? NEVER, lifetimeMs);
    if (!this.concluded) this.expireAt(now() + this.#timeoutMs);
    await this.#store(handle);
    requester.finish(handle);
  }

  expire(): void {
    const lock = this.#run?.awaitedLock;
    const cause = lock === undefined ? '' : ` while it waited for the lock "${lock}"`;
    const wasWaiting = this.#state === 'waitingForInput';
    const message = wasWaiting
      ? 'The client did not answer the input request in time.'
      : `The call passed its deadline of ${formatDuration(this.#timeoutMs)}${cause}.`;
    if (wasWaiting) this.#moveTo('stopping');
    this.expireAt(NEVER);
    this.abort(abortedError('TIMED_OUT', message, this.entry.repeatable || !this.codeStarted));
  }

  stop(reason: StopReason): void {
    const wasWaiting = this.#state === 'waitingForInput';
    this.#moveTo('stopping');
    const isSafe = this.entry.repeatable || !this.codeStarted;
    const error =
      reason === 'cancelled'
        ? abortedError('CANCELLED', 'The client cancelled the call.', isSafe)
        : abortedError('INTERRUPTED', 'The server shut down during the call.', isSafe);
    const mayFinish = reason === 'cancelled' && this.ownsIdempotencyKey && !isSafe && !wasWaiting && !this.task;
    if (mayFinish && this.#run?.ended === false) this.#run.requestStop(error);
    else this.abort(error);
  }

  abort(error: unknown): void {
    if (this.#run?.ended === false) this.#run.abort(error);
    else this.#report(error);
  }

  /** Ends the job and leaves its code suspended, because a later request will run it again from the top. */
  abandon(describe: () => Eventually<Outcome>): Eventually<void> {
    const run = this.#run;
    run?.abandon(WILL_RUN_AGAIN);
    this.#releaseMemory?.();
    return andThen(andThen(run?.onAbandon?.(), describe), (outcome) => this.#conclude(outcome));
  }

  returned(value: unknown): void {
    try {
      const outcome = value instanceof Settled ? value.outcome : this.#toOutcome(value);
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
      !this.codeStarted ||
      !shouldRetry(error, this.entry.repeatable) ||
      !this.#moveTo('waitingToRetry')
    ) {
      this.#report(error);
      return;
    }
    this.#services.log.error(`${this.entry.label} failed and will be tried again`, error, this.trace);
    const delayMs = Math.min(retry.delayMs * 2 ** this.#retries++, Math.max(retry.delayMs, LONGEST_RETRY_DELAY_MS));
    this.expireAt(NEVER);
    this.#retryTimer = setTimeout(() => this.#attempt(), delayMs);
  }

  #attempt(): void {
    if (!this.#moveTo('running')) return;
    this.#inputRequests?.startOver();
    this.expireAt(now() + this.#timeoutMs);
    this.#run = this.#createAttempt(this);
    this.#run.start();
  }

  /** Returns whether the transition is allowed. */
  #moveTo(state: JobState): boolean {
    if (!canMove(this.#state, state)) return false;
    this.#state = state;
    return true;
  }

  #report(error: unknown): void {
    if (!this.concluded) this.#conclude(outcomeOfError(this.#services.log, this, error));
  }

  #conclude(outcome: Outcome): void {
    if (!this.#moveTo('concluded')) return;
    this.expireAt(NEVER);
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
      // The work is done, so the outcome is delivered even if it cannot be stored.
      await recorder(outcome).catch((error) =>
        this.#services.log.error(`The outcome of ${this.entry.label} was not stored`, error),
      );
    }
  }

  #deliver(outcome: Outcome): void {
    this.#sink.finish(outcome);
    this.#services.jobs.delete(this);
    this.#releaseQuota?.();
    if (this.#releaseMemory) this.#whenCodeEnds(this.#releaseMemory);
  }

  /** Code that ignores its signal still holds its arguments. If it never ends, their memory is released after a timeout. */
  #whenCodeEnds(release: () => void): void {
    if (!this.#run?.isCodeRunning) release();
    else {
      this.#run.onCodeEnd = release;
      setTimeout(release, limits.callMs).unref();
    }
  }
}
