import type { Worker } from 'node:worker_threads';
import { installedFile } from '../common/installation.ts';
import { limits } from '../common/limits.ts';
import { BEAT_EVERY_MS, BEAT_LASTS_MS, Heartbeat, TRACE_EVERY_MS } from './heartbeat.ts';
import { unguessableId } from './ids.ts';
import { lookAt } from './processes.ts';
import type { SharedStore } from './shared.ts';
import { isRemoteStore } from './store.ts';

/**
 * A `silent` instance may be dead, or only cut off. That is enough to stop waiting for its reply,
 * but what cannot be undone, such as taking its lock or failing its task, waits until it is `gone`.
 */
type Standing = 'alive' | 'silent' | 'gone';

/** Keeps this instance's heartbeat going, and judges the others by theirs. */
export class Liveness {
  readonly #shared: SharedStore;
  readonly #heartbeat: Heartbeat;
  #id: string | undefined;
  #joining: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #thread: Worker | undefined;

  constructor(shared: SharedStore) {
    this.#shared = shared;
    this.#heartbeat = new Heartbeat(shared);
  }

  get id(): string {
    this.#id ??= unguessableId().slice(0, 16);
    return this.#id;
  }

  join(): Promise<void> {
    this.#joining ??= Promise.all([this.#shared.namespace(), this.#heartbeat.beat(this.id)]).then(
      ([namespace]) => this.#keepBeating(namespace),
      (error) => {
        this.#joining = undefined;
        throw error;
      },
    );
    return this.#joining;
  }

  async standingOf(id: string): Promise<Standing> {
    if (id === this.id || (await this.#heartbeat.beats.get(id))) return 'alive';
    // Heartbeats lapse during an outage, so the others get time to come back too.
    if (performance.now() - this.#shared.connectedAt < BEAT_LASTS_MS) return 'alive';
    const trace = await this.#heartbeat.traces.get(id);
    if (!trace) return 'gone';
    const seen = lookAt(trace.process);
    if (seen === 'running') return 'alive';
    if (seen === 'ended' || Date.now() - trace.at > TRACE_EVERY_MS + limits.silentInstanceMs) return 'gone';
    return seen === 'elsewhere' ? 'silent' : 'alive';
  }

  async isGone(id: string): Promise<boolean> {
    return (await this.standingOf(id)) === 'gone';
  }

  async leave(): Promise<void> {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    await this.#thread?.terminate();
    const { beats, traces } = this.#heartbeat;
    await Promise.allSettled([beats.put(this.id, undefined), traces.put(this.id, undefined)]);
  }

  #keepBeating(namespace: string): void {
    this.#timer = setTimeout(async () => {
      await this.#heartbeat.beat(this.id).catch(() => {});
      this.#timer?.refresh();
    }, BEAT_EVERY_MS).unref();

    // Those who share a file share a machine, and can see that a busy process is there.
    const { address } = this.#shared.location;
    if (!isRemoteStore(address)) return;
    const { Worker } = process.getBuiltinModule('node:worker_threads');
    this.#thread = new Worker(installedFile('dist/heartbeat-worker.cjs'), {
      workerData: { location: { address, name: namespace }, instance: this.id },
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 2 },
    });
    this.#thread.on('error', (error: Error) => process.emitWarning(error)).unref();
  }
}
