import { readlinkSync } from 'node:fs';
import { systemCodeOf } from '../common/errors.ts';
import { tryReadFile } from '../common/files.ts';
import * as s from '../protocol/shape.ts';
import { digestOf, unguessableId } from './ids.ts';
import type { SharedStore } from './shared.ts';
import { Table } from './table.ts';

const BEAT_EVERY_MS = 500;
/** With the second that a waiting caller takes to look, a death is known within five. */
const BEAT_LASTS_MS = 3_000;
const TRACE_EVERY_MS = 10_000;
const TRACE_LASTS_MS = 24 * 60 * 60_000;
/** An open connection or a process id can outlive an instance, so they vouch for it only this long. */
const LONGEST_SILENCE_MS = 120_000;

const trace = s.object({ pid: s.integer, fingerprint: s.optional(s.string), at: s.integer });
type Trace = s.Infer<typeof trace>;

export const inboxOf = (instance: string): string => `inbox:${instance}`;

/** Tells one running process from any other that had or will have its id. Only Linux can. */
function fingerprintOf(pid: number): string | undefined {
  const fields = tryReadFile(`/proc/${pid}/stat`)?.toString().split(') ').at(-1)?.split(' ');
  if (!fields || fields[0] === 'Z') return undefined;
  const startTime = fields[19];
  return digestOf([
    String(tryReadFile('/proc/sys/kernel/random/boot_id')),
    readlinkSync('/proc/self/ns/pid'),
    startTime,
  ]);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemCodeOf(error) === 'EPERM';
  }
}

/** Which instances are alive. What a dead one held is reported as interrupted, or taken over. */
export class Presence {
  readonly #shared: SharedStore;
  readonly #beats: Table<true>;
  readonly #traces: Table<Trace>;
  #id: string | undefined;
  #joining: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #tracedAt = Number.NEGATIVE_INFINITY;

  constructor(shared: SharedStore) {
    this.#shared = shared;
    this.#beats = new Table(shared, 'heartbeat', s.boolean, { damagedLastsMs: BEAT_LASTS_MS });
    this.#traces = new Table(shared, 'process', trace, { damagedLastsMs: BEAT_LASTS_MS });
  }

  get id(): string {
    this.#id ??= unguessableId().slice(0, 16);
    return this.#id;
  }

  join(): Promise<void> {
    this.#joining ??= this.#beat().then(
      () => {
        this.#timer = setTimeout(async () => {
          await this.#beat().catch(() => {});
          this.#timer?.refresh();
        }, BEAT_EVERY_MS).unref();
      },
      (error) => {
        this.#joining = undefined;
        throw error;
      },
    );
    return this.#joining;
  }

  async isAlive(id: string): Promise<boolean> {
    if (id === this.id || (await this.#beats.get(id))) return true;
    // Heartbeats lapse during an outage, so the others get time to come back too.
    if (performance.now() - this.#shared.connectedAt < BEAT_LASTS_MS) return true;
    const known = await this.#traces.get(id);
    return known !== undefined && this.#isOnlyBusy(id, known);
  }

  async leave(): Promise<void> {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    await Promise.allSettled([this.#beats.put(this.id, undefined), this.#traces.put(this.id, undefined)]);
  }

  /** Synchronous work stops heartbeats, but the process can still be seen, or else its connection to the store. */
  async #isOnlyBusy(id: string, { pid, fingerprint, at }: Trace): Promise<boolean> {
    if (fingerprint !== undefined && fingerprintOf(pid) === fingerprint) return true;
    if (Date.now() - at > LONGEST_SILENCE_MS) return false;
    const isConnected = await this.#shared.use(async (store, project) => store.hasSubscriber?.(project + inboxOf(id)));
    // A store with no connections is a file, so the instance is on this machine.
    return isConnected ?? (fingerprint === undefined && isRunning(pid));
  }

  async #beat(): Promise<void> {
    const now = performance.now();
    const needsTrace = now - this.#tracedAt > TRACE_EVERY_MS || this.#shared.connectedAt > this.#tracedAt;
    const ours = needsTrace && { pid: process.pid, fingerprint: fingerprintOf(process.pid), at: Date.now() };
    await Promise.all([
      this.#beats.put(this.id, true, BEAT_LASTS_MS),
      ours && this.#traces.put(this.id, ours, TRACE_LASTS_MS),
    ]);
    if (ours) this.#tracedAt = now;
  }
}
