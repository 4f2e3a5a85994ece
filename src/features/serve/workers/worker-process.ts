// One worker, as the primary sees it.
import cluster, { type Worker } from 'node:cluster';
import { formatDuration } from '../../../common/duration.ts';
import { messageOf, ToolkitError } from '../../../common/errors.ts';
import { deferred } from '../../../common/eventually.ts';
import { limits } from '../../../common/limits.ts';
import { closeUntakenConnection } from '../../../patches/cluster-handoff.ts';
import { type Assignment, HEARTBEAT_MS, type Report, STOP_MESSAGE, type Start, WORKER_VARIABLE } from './protocol.ts';

const ISOLATE_FIX = 'Mark a tool that can block @isolated, so that it fails alone.';

export class WorkerProcess {
  /** Resolves with nothing if it ends before it listens. */
  readonly listening: Promise<Start | undefined>;
  /** Resolves with why it ended. */
  readonly ended: Promise<ToolkitError>;
  isListening = false;
  /** It has ended of its own accord, with no error. */
  hasEndedCleanly = false;
  readonly #worker: Worker;
  #error: ToolkitError | undefined;
  #missedBeats = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(assignment: Assignment) {
    const listening = deferred<Start | undefined>();
    const ended = deferred<ToolkitError>();
    this.listening = listening.promise;
    this.ended = ended.promise;
    this.#worker = cluster.fork({ [WORKER_VARIABLE]: JSON.stringify(assignment) });
    closeUntakenConnection(this.#worker);
    this.#worker.on('message', (message: { mcprig?: Report } | null) => {
      const report = message?.mcprig;
      this.#missedBeats = 0;
      if (report?.kind === 'failed') this.#error = new ToolkitError(report.error);
      if (report?.kind !== 'listening') return;
      this.isListening = true;
      this.#killWhenSilentFor(report.longestCallMs + limits.stuckWorkerMs);
      listening.resolve(report);
    });
    // Such as a message to a worker that has just died, which `close` reports.
    this.#worker.on('error', (error) => {
      if (this.#worker.process.pid === undefined)
        this.#error = this.#failure(`could not be started: ${messageOf(error)}`);
    });
    // Unlike `exit`, this comes after its last message.
    this.#worker.process.once('close', (code, signal) => {
      clearInterval(this.#timer);
      this.isListening = false;
      this.hasEndedCleanly = code === 0 && !this.#error;
      listening.resolve(undefined);
      ended.resolve(this.#error ?? this.#failure(signal ? `was ended by ${signal}` : `exited with ${code}`));
    });
  }

  /** Lets it drain. One that is still starting has no calls. */
  stop(): void {
    if (this.isListening) this.#worker.send(STOP_MESSAGE);
    else this.#worker.process.kill('SIGTERM');
    const killAfter = (ms: number, state: string, fix: string, isDue = () => true): void => {
      const what = `was still ${state} ${formatDuration(ms)} after it was told to stop, and was killed`;
      setTimeout(() => isDue() && this.#killFor(what, fix), ms).unref();
    };
    // A blocked worker cannot end its own calls when the drain is over.
    killAfter(limits.drainMs, 'blocked', ISOLATE_FIX, () => this.#missedBeats * HEARTBEAT_MS >= limits.stuckWorkerMs);
    killAfter(limits.drainMs + limits.workerShutdownMs, 'running', 'Make each onShutdown end sooner.');
  }

  kill(): void {
    this.#worker.process.kill('SIGKILL');
  }

  /** It counts intervals and not time, so that a machine that wakes from sleep keeps its workers. */
  #killWhenSilentFor(ms: number): void {
    this.#timer = setInterval(() => {
      if (this.#missedBeats++ * HEARTBEAT_MS < ms) return;
      this.#killFor(
        `was blocked for ${formatDuration(ms)}, longer than any call may take, and was killed`,
        ISOLATE_FIX,
      );
    }, HEARTBEAT_MS);
  }

  #killFor(what: string, fix: string): void {
    this.#error = this.#failure(what, fix);
    this.kill();
  }

  #failure(what: string, fix = 'If the log above shows no cause, check that the machine has enough memory.') {
    const message = `Worker ${this.#worker.process.pid ?? this.#worker.id} ${what}.`;
    return new ToolkitError({ code: 'serve.worker-ended', blame: 'peer', message, fix });
  }
}
