// The signs of life that an instance leaves in the store.
import * as s from '../protocol/shape.ts';
import { processRecord, thisProcess } from './processes.ts';
import type { SharedStore } from './shared.ts';
import { Table } from './table.ts';

export const BEAT_EVERY_MS = 500;
/** With the second that a waiting caller takes to look, silence is known within five. */
export const BEAT_LASTS_MS = 3_000;
export const TRACE_EVERY_MS = 5_000;
const TRACE_LASTS_MS = 24 * 60 * 60_000;

const trace = s.object({ process: processRecord, at: s.integer });

/** A beat expires by the store's clock. A trace outlasts it, and says which process left it and when. */
export class Heartbeat {
  readonly beats: Table<true>;
  readonly traces: Table<s.Infer<typeof trace>>;
  readonly #shared: SharedStore;
  #tracedAt = Number.NEGATIVE_INFINITY;

  constructor(shared: SharedStore) {
    this.#shared = shared;
    this.beats = new Table(shared, 'heartbeat', s.boolean, { damagedLastsMs: BEAT_LASTS_MS });
    this.traces = new Table(shared, 'process', trace, { damagedLastsMs: BEAT_LASTS_MS });
  }

  async beat(instance: string): Promise<void> {
    const now = performance.now();
    const needsTrace = now - this.#tracedAt > TRACE_EVERY_MS || this.#shared.connectedAt > this.#tracedAt;
    await Promise.all([
      this.beats.put(instance, true, BEAT_LASTS_MS),
      needsTrace && this.traces.put(instance, { process: thisProcess(), at: Date.now() }, TRACE_LASTS_MS),
    ]);
    if (needsTrace) this.#tracedAt = now;
  }
}
