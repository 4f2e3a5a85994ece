import { setTimeout as sleep } from 'node:timers/promises';
import * as s from '../../protocol/shape.ts';
import { unguessableId } from '../../store/ids.ts';
import { Lines } from '../../store/lines.ts';
import { KEEP, Table } from '../../store/table.ts';
import type { Change, ChangeListener } from '../changes.ts';
import type { Run } from '../run.ts';
import type { Server } from '../server.ts';

const lock = s.object({ instance: s.string, holder: s.string, wanted: s.optional(s.boolean) });
type Lock = s.Infer<typeof lock>;

const LOOK_EVERY_MS = 15;
/** After an outage, how long holders get to put back locks that the store may have lost. */
const RESTORE_MS = 1_000;

/** A lock has no lease to run out under slow code: it is held until released, or until its instance is dead. */
export class Locks implements ChangeListener {
  readonly #server: Server;
  readonly #table: Table<Lock>;
  /** Our own runs wait in line, so that only the first asks the store. */
  readonly #lines = new Lines();
  /** The locks that the store has, or may have, in our name. */
  readonly #claims = new Map<string, { ours: Lock; isHeld: boolean }>();
  #restoredAt = 0;

  constructor(server: Server) {
    this.#server = server;
    // Nobody knows who holds a damaged lock, so it stays shut for as long as a call may take.
    this.#table = new Table(server.store, 'lock', lock, { damagedLastsMs: server.callTimeoutMs });
    server.changes.add(this);
  }

  /** Waits for the lock for as long as the run lasts, and returns the way to release it. */
  async acquire(run: Run, name: string): Promise<() => Promise<void>> {
    const { cluster, changes } = this.#server;
    await Promise.all([cluster.join(), changes.join()]);
    const key = encodeURIComponent(name);
    const ours = { instance: cluster.id, holder: unguessableId() };
    const leaveLine = await this.#lines.enter(key);
    const release = async (): Promise<void> => {
      // Standing back for a moment lets a waiting instance in, which a steady stream of our own calls never would.
      if (await this.#free(key, ours)) setTimeout(leaveLine, 2 * LOOK_EVERY_MS);
      else leaveLine();
    };
    try {
      while (!run.ended && !(await this.#tryTake(key, ours))) await sleep(LOOK_EVERY_MS * (0.5 + Math.random()));
      return release;
    } catch (error) {
      void release();
      throw error;
    }
  }

  hear(change?: Change): void {
    if (change) return;
    this.#restoredAt = performance.now() + RESTORE_MS;
    for (const [key, { ours, isHeld }] of this.#claims) if (isHeld) this.#table.create(key, ours).catch(() => {});
  }

  async #tryTake(key: string, ours: Lock): Promise<boolean> {
    const claim = { ours, isHeld: false };
    const stored = await this.#table.update(key, async (held) => {
      if (!held && performance.now() < this.#restoredAt) return KEEP;
      if (held && (await this.#server.cluster.presence.isAlive(held.instance)))
        return held.wanted ? KEEP : { ...held, wanted: true };
      // From here on it must be freed, since even a write that fails may have been made.
      this.#claims.set(key, claim);
      return ours;
    });
    claim.isHeld = stored?.holder === ours.holder;
    return claim.isHeld;
  }

  /** Says whether another instance is waiting. */
  async #free(key: string, ours: Lock): Promise<boolean> {
    if (this.#claims.get(key)?.ours !== ours) return false;
    this.#claims.delete(key);
    let isWanted = false;
    await this.#server.store.writeEventually(() =>
      this.#table.update(key, (held) => {
        if (held?.holder !== ours.holder) return KEEP;
        isWanted = held.wanted === true;
        return undefined;
      }),
    );
    return isWanted;
  }
}
