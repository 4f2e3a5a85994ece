import type { Worker } from 'node:worker_threads';
import { installedFile } from '../common/installation.ts';
import { limits } from '../common/limits.ts';
import { BEAT_EVERY_MS, BEAT_TTL_MS, Heartbeat, PROCESS_RECORD_EVERY_MS } from './heartbeat.ts';
import { unguessableId } from './ids.ts';
import { processStateOf } from './processes.ts';
import type { SharedStore } from './shared.ts';
import { isRemoteStore } from './store.ts';

/**
 * A `silent` instance has missed its heartbeats: it may be dead, or only disconnected. That is enough to stop waiting
 * for its reply. Anything irreversible, such as taking its lock or failing its task, waits until it is `gone`.
 */
type InstanceStatus = 'alive' | 'silent' | 'gone';

/** Sends this instance's heartbeats, and checks those of the others. */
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

  async statusOf(id: string): Promise<InstanceStatus> {
    if (id === this.id || (await this.#heartbeat.beats.get(id))) return 'alive';
    // Heartbeats expire during an outage of the store, so the other instances get time to reconnect too.
    if (performance.now() - this.#shared.connectedAt < BEAT_TTL_MS) return 'alive';
    const record = await this.#heartbeat.processes.get(id);
    if (!record) return 'gone';
    const state = processStateOf(record.process);
    if (state === 'running') return 'alive';
    if (state === 'ended' || Date.now() - record.at > PROCESS_RECORD_EVERY_MS + limits.silentInstanceMs) return 'gone';
    return state === 'elsewhere' ? 'silent' : 'alive';
  }

  async isGone(id: string): Promise<boolean> {
    return (await this.statusOf(id)) === 'gone';
  }

  async leave(): Promise<void> {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    await this.#thread?.terminate();
    const { beats, processes } = this.#heartbeat;
    await Promise.allSettled([beats.put(this.id, undefined), processes.put(this.id, undefined)]);
  }

  #keepBeating(namespace: string): void {
    this.#timer = setTimeout(async () => {
      await this.#heartbeat.beat(this.id).catch(() => {});
      this.#timer?.refresh();
    }, BEAT_EVERY_MS).unref();

    // Instances that share a file are on one machine, and can ask the OS whether a blocked process is alive.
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
