// Detects code that blocks the event loop, logs where it is, and extends the other calls' deadlines by the time lost.
import type { Worker } from 'node:worker_threads';
import { formatDuration } from '../../../common/duration.ts';
import { installedFile } from '../../../common/installation.ts';
import { limits } from '../../../common/limits.ts';
import { otherRuntime } from '../../../common/runtime.ts';
import { onValidationDeadline } from '../../../schema/validator.ts';
import { type AttributedRun, currentAttribution } from '../../../server/execution/attribution/attribution.ts';
import { callSite } from '../../../server/execution/call-site.ts';
import { now } from '../../../server/execution/deadlines.ts';
import type { Server } from '../../../server/server.ts';
import { BLOCKED_EVENT, IS_STOPPING, IS_VALIDATING, PRIMARY, TICK_MS, TICKS } from './protocol.ts';

/** The thread takes 10 MB, so it ends when the server is idle. The idle timeout grows each time that it restarts soon after. */
const SHORTEST_IDLE_MS = 1_000;
const LONGEST_IDLE_MS = 60_000;

const NODE_THREAD_OPTIONS = {
  execArgv: ['--expose-internals', '--no-warnings'],
  // Without NODE_OPTIONS, whose preloads are for the server.
  env: {},
  resourceLimits: { maxYoungGenerationSizeMb: 1 },
};

type Job = AttributedRun['job'];

/** What the samples have found since the event loop was last free. */
interface Stall {
  readonly jobs: Set<Job | undefined>;
  last: Job | undefined;
  since: number;
  isLogged: boolean;
}

export class Watchdog {
  readonly #server: Server;
  readonly #shared = new Int32Array(new SharedArrayBuffer(16));
  #thread: { worker: Worker | undefined; ticker: NodeJS.Timeout } | undefined;
  #stall: Stall | undefined;
  #isNeeded = false;
  #tickedAt = 0;
  #neededAt = Number.NEGATIVE_INFINITY;
  #idleMs = SHORTEST_IDLE_MS;

  constructor(server: Server, primary = 0) {
    this.#shared[PRIMARY] = primary;
    this.#server = server;
    onValidationDeadline((isRunning) => Atomics.store(this.#shared, IS_VALIDATING, Number(isRunning)));
    process.on(BLOCKED_EVENT, () => this.#sample());
  }

  /** Call this before an author's code runs. */
  readonly watch = (): void => {
    this.#isNeeded = true;
    // Outside Node, all that the thread can do is to end a blocked worker whose primary has died.
    if (this.#thread || (otherRuntime && !this.#shared[PRIMARY])) return;
    this.#tickedAt = now();
    const isQuickRestart = this.#tickedAt - this.#neededAt < LONGEST_IDLE_MS;
    this.#idleMs = isQuickRestart ? Math.min(this.#idleMs * 4, LONGEST_IDLE_MS) : SHORTEST_IDLE_MS;
    this.#thread = { worker: this.#startWorker(), ticker: setInterval(() => this.#tick(), TICK_MS).unref() };
  };

  /** Call this at the first signal, so that the next one ends the process whatever it is doing. */
  readonly stopping = (): void => {
    Atomics.store(this.#shared, IS_STOPPING, 1);
    this.watch();
  };

  #startWorker(): Worker | undefined {
    const logFailure = (error: unknown): void =>
      this.#server.log.error('Code that blocks the thread cannot be watched', error);
    try {
      const { Worker } = process.getBuiltinModule('node:worker_threads');
      const worker = new Worker(installedFile('dist/watchdog-worker.cjs'), {
        workerData: this.#shared,
        ...(!otherRuntime && NODE_THREAD_OPTIONS),
      });
      worker.on('error', logFailure).unref();
      return worker;
    } catch (error) {
      logFailure(error);
      return undefined;
    }
  }

  #tick(): void {
    const time = now();
    Atomics.add(this.#shared, TICKS, 1);
    const blockers = this.#stall?.jobs;
    if (blockers)
      for (const job of this.#server.jobs) if (!blockers.has(job)) job.expiresAt += time - this.#tickedAt - TICK_MS;
    this.#stall = undefined;
    this.#tickedAt = time;

    if (this.#isNeeded || this.#server.jobs.size > 0 || this.#server.closing) this.#neededAt = time;
    this.#isNeeded = false;
    // If the worker failed to start, the ticker keeps running, so that the start is not retried and logged again.
    if (time - this.#neededAt < this.#idleMs || !this.#thread?.worker) return;
    clearInterval(this.#thread.ticker);
    void this.#thread.worker.terminate();
    this.#thread = undefined;
  }

  /** Runs in the middle of the blocking code. A job must show in two samples, since one may catch a quick call. */
  #sample(): void {
    const time = now();
    if (time - this.#tickedAt < 2 * TICK_MS) return;
    const job = currentAttribution()?.run.job;
    const stall = this.#stall ?? { jobs: new Set(), last: job, since: this.#tickedAt, isLogged: false };
    this.#stall = stall;
    const isRepeat = stall.jobs.has(job);
    stall.jobs.add(job);
    if (job !== stall.last) Object.assign(stall, { last: job, since: time, isLogged: false });
    if (!isRepeat || stall.isLogged || time - stall.since < limits.blockedThreadMs) return;
    // With only our own frames on the stack, the server is busy and no tool is to blame.
    const place = callSite();
    if (!place) return;
    stall.isLogged = true;
    const culprit =
      job && currentAttribution()?.scope !== 'shared' ? `The ${job.entry.label}` : 'Code outside any one call';
    this.#server.log.warn(
      `${culprit} has blocked the thread for ${formatDuration(time - stall.since)}, ${place}. ` +
        'No other call can run meanwhile. Use asynchronous calls, or mark the method @isolated to run it on a thread of its own.',
    );
  }
}
