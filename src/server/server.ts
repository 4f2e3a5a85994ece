import { settlesWithin } from '../common/eventually.ts';
import { limits } from '../common/limits.ts';
import { Encoder, failureAsFault } from '../protocol/encoder.ts';
import { type Extension, Registry } from '../protocol/extensions.ts';
import type { Fault, FaultKind } from '../protocol/faults.ts';
import { type Era, type Revision, revisionsOf } from '../protocol/revisions.ts';
import { anything } from '../protocol/shape.ts';
import type { ServerCapabilities } from '../protocol/shapes/base.ts';
import { TASKS } from '../protocol/tasks.ts';
import { providerSettings } from '../sampling/settings.ts';
import { Cluster } from '../store/cluster.ts';
import { SharedStore, StoreError, type StoreLocation } from '../store/shared.ts';
import { Table } from '../store/table.ts';
import { findTraceWith, flushTelemetry, startTelemetry } from '../telemetry/telemetry.ts';
import { allowedBaggageKeys } from '../telemetry/trace-context.ts';
import { type Caller, sharesServer } from './caller.ts';
import type { Access } from './catalog/access.ts';
import { APPS_EXTENSION } from './catalog/apps.ts';
import { Catalog, type CatalogOptions } from './catalog/catalog.ts';
import type { Call } from './dispatch/call.ts';
import { HANDLERS, type Handler } from './dispatch/handlers.ts';
import { Periods } from './execution/attribution/periods.ts';
import { Deadlines } from './execution/deadlines.ts';
import type { Job } from './execution/job.ts';
import { traceOfCurrentRun } from './execution/run.ts';
import { Refusal } from './failures.ts';
import { InFlight } from './in-flight.ts';
import { LiveQuestions } from './input/live.ts';
import { Rounds } from './input/rounds.ts';
import { Sampler } from './input/sampler.ts';
import { ServerLog } from './log.ts';
import { Idempotency } from './middleware/idempotency.ts';
import { Locks } from './middleware/locks.ts';
import { ResultsCache } from './middleware/results-cache.ts';
import { Throttles } from './middleware/throttles.ts';
import { Quota } from './quota.ts';
import { RequestMemory } from './request-memory.ts';
import { LEGACY_HANDLERS } from './sessions/handlers.ts';
import { Replays } from './sessions/replays.ts';
import { type SessionLimits, Sessions } from './sessions/sessions.ts';
import { type HandleRecord, handleRecord } from './state/handles.ts';
import { Changes } from './subscriptions/changes.ts';
import { Streams } from './subscriptions/streams.ts';
import { TASK_HANDLERS } from './tasks/handlers.ts';
import { Tasks } from './tasks/tasks.ts';

export interface ServerExtension extends Extension {
  readonly handlers: Readonly<Record<string, Handler>>;
  /** It is advertised only while this holds. */
  appliesTo?(catalog: Catalog): boolean;
}

export const OWN_EXTENSIONS: readonly ServerExtension[] = [{ ...TASKS, handlers: TASK_HANDLERS }, APPS_EXTENSION];

export interface ServerOptions {
  store: StoreLocation;
  /** Both eras are served without one. */
  era?: Era | undefined;
  callTimeoutMs?: number | undefined;
  answerTimeoutMs?: number | undefined;
  taskLifetimeMs?: number | undefined;
  sessions?: SessionLimits;
  /** The secrets that seal `requestState`, newest first. Without any, one is made and kept in the store. */
  stateKeys?: () => readonly string[] | undefined;
  extensions?: readonly ServerExtension[];
  log?: ServerLog;
  vet?: CatalogOptions['vet'];
}

// A module can add any kind at run time, so every kind is declared, if only with an empty list.
const CAPABILITIES: ServerCapabilities = {
  tools: { listChanged: true },
  resources: { subscribe: true, listChanged: true },
  prompts: { listChanged: true },
  completions: {},
  logging: {},
};

const LAST_WRITES_MS = 3_000;

/** The parts that requests share, whichever transport and era they arrive in. None touches the store until it is used. */
export class Server {
  readonly era: Era | undefined;
  readonly revisions: readonly Revision[];
  readonly callTimeoutMs: number;
  readonly answerTimeoutMs: number;
  readonly registry: Registry<ServerExtension>;
  readonly handlers: ReadonlyMap<string, Handler>;
  readonly log: ServerLog;
  readonly vet: CatalogOptions['vet'];
  /** Only on a server that checks tokens. Without it, every caller may use everything. */
  access: Access | undefined;

  readonly calls = new InFlight<Call>();
  readonly jobs = new InFlight<Job>();
  readonly periods = new Periods();
  readonly requestMemory = new RequestMemory();
  readonly runningCalls = new Quota('running calls', limits.runningCalls, limits.runningCallsPerCaller, {
    isCapped: sharesServer,
  });
  readonly deadlines = new Deadlines(this.jobs);
  readonly waitingCalls = new Quota('calls waiting for an answer', limits.waitingCalls, limits.waitingCallsPerCaller);

  readonly store: SharedStore;
  readonly cluster: Cluster;
  readonly changes: Changes;
  readonly streams: Streams;
  readonly sessions: Sessions;
  readonly replays: Replays;
  readonly rounds: Rounds;
  readonly liveQuestions: LiveQuestions;
  readonly tasks: Tasks;
  readonly locks: Locks;
  readonly throttles: Throttles;
  readonly results: ResultsCache;
  readonly idempotency: Idempotency;
  readonly memories: Table<unknown>;
  readonly handles: Table<HandleRecord>;

  /** Without one, sampling asks the client. */
  sampler: Sampler | undefined;
  /** The keys of a caller's trace baggage that are passed on. */
  baggageKeys: ReadonlySet<string> = new Set();

  /** Called each time that an author's code is about to run. */
  beforeRun: (() => void) | undefined;

  /** Set while messages have to wait, because the old code has stopped and the new has not started. */
  paused: Promise<void> | undefined;

  #resume: (() => void) | undefined;
  #catalog = new Catalog({ info: { name: 'mcprig', version: '0.0.0' } });
  #encoders: Partial<Record<Revision, Encoder>> = {};
  #closing = false;

  constructor(options: ServerOptions) {
    const extensions = [...OWN_EXTENSIONS, ...(options.extensions ?? [])];
    const handlers = [HANDLERS, LEGACY_HANDLERS, ...extensions.map((extension) => extension.handlers)];
    this.era = options.era;
    this.revisions = revisionsOf(options.era);
    this.callTimeoutMs = options.callTimeoutMs ?? limits.callMs;
    this.answerTimeoutMs = options.answerTimeoutMs ?? limits.answerMs;
    this.registry = new Registry<ServerExtension>(extensions);
    this.handlers = new Map(handlers.flatMap((table) => Object.entries<Handler>(table)));
    this.vet = options.vet;
    this.log = options.log ?? new ServerLog();

    this.store = new SharedStore(options.store, this.log.warn);
    this.cluster = new Cluster(this.store);
    this.changes = new Changes(this.store);
    this.streams = new Streams(this.changes);
    this.sessions = new Sessions(this, options.sessions);
    this.replays = new Replays(this);
    this.rounds = new Rounds(this, options.stateKeys ?? (() => undefined));
    this.liveQuestions = new LiveQuestions(this);
    this.tasks = new Tasks(this, options.taskLifetimeMs);
    this.locks = new Locks(this);
    this.throttles = new Throttles(this.store);
    this.results = new ResultsCache(this);
    this.idempotency = new Idempotency(this);
    this.memories = new Table(this.store, 'memory', anything, { isDurable: true });
    this.handles = new Table(this.store, 'handle', handleRecord, { isDurable: true });
  }

  get catalog(): Catalog {
    return this.#catalog;
  }

  /** It takes no new request. */
  get closing(): boolean {
    return this.#closing;
  }

  /** What `server/discover` and `initialize` both say. Each revision is then given only the parts that it defines. */
  greeting(caller: Caller): { capabilities: ServerCapabilities; instructions: string | undefined } {
    const tasks = { list: caller.anonymous ? undefined : {}, cancel: {}, requests: { tools: { call: {} } } };
    const extensions = this.registry.advertisedIf((extension) => extension.appliesTo?.(this.#catalog) ?? true);
    return {
      capabilities: { ...CAPABILITIES, tasks, extensions },
      instructions: this.access ? this.access.instructions(caller, this.#catalog) : this.#catalog.instructions,
    };
  }

  /** Call this once the environment is complete, and before modules load: they may ask for a tracer or a meter. */
  readSettings(name: string, variables = process.env): void {
    this.log.readSettings(variables);
    this.baggageKeys = allowedBaggageKeys(variables);
    const provider = providerSettings(variables);
    this.sampler = provider && new Sampler(provider, this.log);
    findTraceWith(traceOfCurrentRun);
    startTelemetry({ name, warn: this.log.warn });
  }

  /** Serves `catalog` from now on. Resolves when the last job on the old one has ended. */
  use(catalog: Catalog): Promise<void> {
    const old = this.#catalog;
    old.onChange = undefined;
    catalog.onChange = (list) => void this.changes.announce({ kind: 'list', list });
    this.#catalog = catalog;
    this.#encoders = {};
    for (const list of catalog.differencesFrom(old)) this.changes.announceHere({ kind: 'list', list });
    // Only reading a resource could show whether the new code changed it.
    for (const uri of this.streams.followed) this.changes.announceHere({ kind: 'resource', uri });
    return this.jobs.settled();
  }

  pause(): void {
    this.paused ??= new Promise((resolve) => {
      this.#resume = resolve;
    });
  }

  resume(): void {
    this.paused = undefined;
    this.#resume?.();
  }

  /** Resolves when the work of this moment has ended. */
  async idle(): Promise<void> {
    await this.calls.settled((call) => !call.isOpenEnded);
    await this.jobs.settled();
  }

  encoder(revision: Revision): Encoder {
    this.#encoders[revision] ??= new Encoder(revision, this.#catalog.info);
    return this.#encoders[revision];
  }

  cancel(isMeant: (call: Call) => boolean): void {
    for (const call of this.calls) if (isMeant(call)) call.cancel();
  }

  /** For an error outside an author's code. Of one that we did not expect, the client gets only the id in the log. */
  faultFor(what: string, error: unknown, reason: FaultKind = 'internal'): Fault {
    if (error instanceof Refusal) return error.fault;
    const failure = this.log.failure(what, error);
    return failureAsFault(
      reason,
      error instanceof StoreError ? failure : { ...failure, message: `Internal error (ref ${failure.correlationId}).` },
    );
  }

  /**
   * Refuses new requests and ends every stream. Calls get `callMs` to finish, or all the time they need,
   * and tasks get `taskMs`. What is left then fails as interrupted.
   */
  async drain(grace: { callMs?: number; taskMs: number }): Promise<void> {
    // Requests that a reload keeps waiting came first.
    if (grace.callMs === undefined) while (this.paused) await this.paused;
    else if (this.paused) await settlesWithin(LAST_WRITES_MS, this.paused);
    this.#closing = true;
    this.streams.close();
    // No answer could reach a waiting job any more.
    for (const job of this.jobs) if (job.isWaiting) job.stop('interrupted');
    for (const call of this.calls) if (call.isOpenEnded) call.onStop?.('interrupted');

    // A held call can be answering a request that another instance received.
    const calls = Promise.all([this.calls.settled(), this.jobs.settled((job) => !job.task)]);
    await Promise.all([
      grace.callMs === undefined ? calls : settlesWithin(grace.callMs, calls),
      settlesWithin(grace.taskMs, this.tasks.running.settled()),
    ]);
    for (const job of this.jobs) job.stop('interrupted');
    for (const call of this.calls) call.onStop?.('interrupted');
    await settlesWithin(
      LAST_WRITES_MS,
      Promise.all([this.calls.settled(), this.jobs.settled()]).then(() => this.tasks.running.settled()),
    );
  }

  /** Call this last: a module's shutdown hook may still use the store. */
  async close(): Promise<void> {
    this.deadlines.close();
    this.sessions.close();
    await settlesWithin(LAST_WRITES_MS, this.cluster.liveness.leave());
    await Promise.all([this.store.close(), flushTelemetry(this.log.warn)]);
  }
}
