// The records that show other instances that this one is alive.
import * as s from '../protocol/shape.ts';
import { processRecord, thisProcess } from './processes.ts';
import type { SharedStore } from './shared.ts';
import { Table } from './table.ts';

export const BEAT_EVERY_MS = 500;
/** A waiting caller takes up to a second more to notice, so a dead instance is detected within five seconds. */
export const BEAT_TTL_MS = 3_000;
export const PROCESS_RECORD_EVERY_MS = 5_000;
const PROCESS_RECORD_TTL_MS = 24 * 60 * 60_000;

const lastSeen = s.object({ process: processRecord, at: s.integer });

/** A heartbeat expires by the store's clock. The process record lasts longer, and says which process wrote it and when. */
export class Heartbeat {
  readonly beats: Table<true>;
  readonly processes: Table<s.Infer<typeof lastSeen>>;
  readonly #shared: SharedStore;
  #recordedAt = Number.NEGATIVE_INFINITY;

  constructor(shared: SharedStore) {
    this.#shared = shared;
    this.beats = new Table(shared, 'heartbeat', s.boolean, { mayBeLocal: true, damagedLastsMs: BEAT_TTL_MS });
    this.processes = new Table(shared, 'process', lastSeen, { mayBeLocal: true, damagedLastsMs: BEAT_TTL_MS });
  }

  async beat(instance: string): Promise<void> {
    const now = performance.now();
    const needsRecord = now - this.#recordedAt > PROCESS_RECORD_EVERY_MS || this.#shared.connectedAt > this.#recordedAt;
    await Promise.all([
      this.beats.put(instance, true, BEAT_TTL_MS),
      needsRecord && this.processes.put(instance, { process: thisProcess(), at: Date.now() }, PROCESS_RECORD_TTL_MS),
    ]);
    if (needsRecord) this.#recordedAt = now;
  }
}
