import { readlinkSync } from 'node:fs';
import { tryReadFile } from '../common/files.ts';
import * as s from '../protocol/shape.ts';
import { digestOf, unguessableId } from './ids.ts';
import type { SharedStore } from './shared.ts';
import { Table } from './table.ts';

const BEAT_EVERY_MS = 500;
/** With the second that a waiting caller takes to look, a death is known within five. */
const BEAT_LASTS_MS = 3_000;
const TRACE_LASTS_MS = 24 * 60 * 60_000;
const BEATS_PER_TRACE = 120;

const trace = s.object({ pid: s.integer, fingerprint: s.optional(s.string) });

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

/** Which instances are alive. What a dead one held is reported as interrupted, or taken over. */
export class Presence {
  readonly #shared: SharedStore;
  readonly #beats: Table<true>;
  readonly #traces: Table<s.Infer<typeof trace>>;
  #id: string | undefined;
  #joining: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #beatsSinceTrace = BEATS_PER_TRACE;
  #tracedAt = 0;

  constructor(shared: SharedStore) {
    this.#shared = shared;
    this.#beats = new Table(shared, 'heartbeat', s.boolean);
    this.#traces = new Table(shared, 'process', trace);
  }

  get id(): string {
    this.#id ??= unguessableId().slice(0, 16);
    return this.#id;
  }

  /** Await this before handing out anything that names this instance. */
  join(): Promise<void> {
    this.#joining ??= this.#beat().then(
      () => {
        this.#timer = setInterval(() => this.#beat().catch(() => {}), BEAT_EVERY_MS).unref();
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
    if (performance.now() - this.#shared.recoveredAt < BEAT_LASTS_MS) return true;
    // A process busy with synchronous work misses its heartbeats, but on this machine it can be seen.
    const known = await this.#traces.get(id);
    return known?.fingerprint !== undefined && fingerprintOf(known.pid) === known.fingerprint;
  }

  async leave(): Promise<void> {
    if (!this.#timer) return;
    clearInterval(this.#timer);
    await Promise.allSettled([this.#beats.put(this.id, undefined), this.#traces.put(this.id, undefined)]);
  }

  async #beat(): Promise<void> {
    await this.#beats.put(this.id, true, BEAT_LASTS_MS);
    if (++this.#beatsSinceTrace < BEATS_PER_TRACE && this.#shared.recoveredAt < this.#tracedAt) return;
    await this.#traces.put(this.id, { pid: process.pid, fingerprint: fingerprintOf(process.pid) }, TRACE_LASTS_MS);
    this.#beatsSinceTrace = 0;
    this.#tracedAt = performance.now();
  }
}
