import type { Eventually } from '../../common/eventually.ts';
import type { JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { hasTrait, MODERN } from '../../protocol/revisions.ts';
import { anything } from '../../protocol/shape.ts';
import { needsStore, type SharedStore } from '../../store/shared.ts';
import { Table } from '../../store/table.ts';
import { sharesServer } from '../caller.ts';
import type { CallContext } from '../catalog/definitions.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import { InFlight } from '../in-flight.ts';
import { LegacyInput } from '../input/legacy.ts';
import { Rounds } from '../input/rounds.ts';
import type { Sampler } from '../input/sampler.ts';
import type { ServerLog } from '../log.ts';
import { builtInMiddleware } from '../middleware/built-in.ts';
import { compose } from '../middleware/compose.ts';
import { Idempotency } from '../middleware/idempotency.ts';
import { Locks } from '../middleware/locks.ts';
import { tracing } from '../middleware/tracing.ts';
import { Quota } from '../quota.ts';
import type { RequestMemory } from '../request-memory.ts';
import { type HandleRecord, handleRecord } from '../state/handles.ts';
import type { Changes } from '../subscriptions/changes.ts';
import { Tasks } from '../tasks/tasks.ts';
import { Periods } from './attribution/periods.ts';
import type { Publisher } from './context.ts';
import { type Deadlines, SeparateDeadlines, SharedDeadlines } from './deadlines.ts';
import { type Invocation, Job, type JobServices } from './job.ts';
import { Run, type RunServices } from './run.ts';

export interface ExecutorOptions {
  callTimeoutMs?: number | undefined;
  answerTimeoutMs?: number | undefined;
  taskLifetimeMs?: number | undefined;
  /** The secrets that encrypt `requestState`, newest first. Without any, one is made and kept in the store. */
  stateKeys?: () => readonly string[] | undefined;
}

function runCode(run: Run): unknown {
  run.job.codeStarted = true;
  return run.job.entry.definition.run(run.arguments as JsonObject, run.context);
}

/** Composes the services that run an author's code, and starts a job for each call. */
export class Executor implements JobServices, RunServices {
  readonly log: ServerLog;
  readonly changes: Changes;
  readonly requestMemory: RequestMemory;
  readonly callTimeoutMs: number;
  readonly answerTimeoutMs: number;
  readonly isClosing: () => boolean;
  readonly jobs = new InFlight<Job>();
  readonly deadlines: Deadlines;
  readonly store: SharedStore;
  readonly periods = new Periods();
  readonly runningCalls = new Quota('running calls', limits.runningCalls, limits.runningCallsPerCaller, {
    isCapped: sharesServer,
  });
  readonly waitingCalls = new Quota('calls waiting for an answer', limits.waitingCalls, limits.waitingCallsPerCaller);
  readonly memories: Table<unknown>;
  readonly handles: Table<HandleRecord>;
  readonly locks: Locks;
  readonly tasks: Tasks;
  readonly legacyInput: LegacyInput;
  sampler: Sampler | undefined;
  events: Publisher | undefined;
  beforeRun: (() => void) | undefined;
  readonly #rounds: Rounds;
  readonly #createRun: (job: Job) => Run;

  constructor(dispatcher: Dispatcher, options: ExecutorOptions) {
    const { store, cluster } = dispatcher;
    this.log = dispatcher.log;
    this.store = store;
    this.deadlines = store.isAbsent ? new SeparateDeadlines() : new SharedDeadlines(this.jobs);
    this.changes = dispatcher.changes;
    this.requestMemory = dispatcher.requestMemory;
    this.isClosing = () => dispatcher.closing;
    this.callTimeoutMs = options.callTimeoutMs ?? limits.callMs;
    this.answerTimeoutMs = options.answerTimeoutMs ?? limits.answerMs;
    this.memories = new Table(store, 'memory', anything, { isDurable: true });
    this.handles = new Table(store, 'handle', handleRecord, { isDurable: true });
    this.tasks = new Tasks(dispatcher, options.taskLifetimeMs);
    this.legacyInput = new LegacyInput(cluster, this.tasks.legacyInput);
    const idempotency = new Idempotency(dispatcher);
    this.#rounds = new Rounds(dispatcher, idempotency, this.answerTimeoutMs, options.stateKeys);
    this.locks = new Locks(dispatcher, this.callTimeoutMs);
    const body = compose(builtInMiddleware(dispatcher, this.tasks, idempotency, this.locks), runCode);
    this.#createRun = (job) => new Run(this, job, body);
  }

  /** Runs a tool, resource or prompt inside the built-in middleware. */
  invoke(invocation: Invocation): Eventually<Outcome | undefined> {
    const { requestState, inputResponses } = invocation.origin.params;
    const job = new Job(this, invocation, this.#createRun);
    if (requestState !== undefined || inputResponses !== undefined) return this.#rounds.begin(job);
    job.start();
    return undefined;
  }

  /** Runs a completer, which gets its entry's deadline but not its cache, lock or other middleware. */
  complete(invocation: Invocation, completer: (context: CallContext) => unknown): void {
    const body = compose([tracing], (run) => completer(run.context));
    new Job(this, invocation, (job) => new Run(this, job, body)).start();
  }

  sendInputRequests(job: Job): Eventually<void> {
    if (hasTrait(job.origin.client.revision, 'inputRounds')) return this.#rounds.end(job);
    // The response would come in another request, which may reach another instance.
    if (this.store.isAbsent)
      throw needsStore('An input request to a legacy client', `Use a client that speaks ${MODERN}.`);
    return this.legacyInput.send(job);
  }
}
