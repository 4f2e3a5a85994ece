import { setTimeout as sleep } from 'node:timers/promises';
import * as s from '../../protocol/shape.ts';
import { unguessableId } from '../../store/ids.ts';
import { KEEP, persistently, Table } from '../../store/table.ts';
import type { Run } from '../run.ts';
import type { Server } from '../server.ts';

const lock = s.object({ instance: s.string, holder: s.string });

const LOOK_EVERY_MS = 15;

/** A lock has no lease to run out under slow code: it is held until released, or until its instance is dead. */
export class Locks {
  readonly #server: Server;
  readonly #table: Table<s.Infer<typeof lock>>;
  /** Our own runs wait in line, so that only the first asks the store. */
  readonly #lastInLine = new Map<string, Promise<void>>();

  constructor(server: Server) {
    this.#server = server;
    this.#table = new Table(server.store, 'lock', lock);
  }

  /** Waits for the lock for as long as the run lasts, and returns the way to release it. */
  async acquire(run: Run, name: string): Promise<() => Promise<void>> {
    const key = encodeURIComponent(name);
    const holder = unguessableId();
    const ahead = this.#lastInLine.get(key);
    let leaveLine = (): void => {};
    const turn = new Promise<void>((resolve) => {
      leaveLine = () => {
        if (this.#lastInLine.get(key) === turn) this.#lastInLine.delete(key);
        resolve();
      };
    });
    this.#lastInLine.set(key, turn);

    const free = (): Promise<unknown> =>
      this.#table.update(key, (held) => (held?.holder === holder ? undefined : KEEP));
    // An outage must delay neither this call's answer nor the failure of those behind it, so the retries go on alone.
    const release = (): Promise<void> =>
      free()
        .catch(() => void persistently(free, () => this.#server.closed).catch(() => {}))
        .then(leaveLine);
    try {
      await ahead;
      while (!run.ended && !(await this.#tryTake(key, holder))) await sleep(LOOK_EVERY_MS * (0.5 + Math.random()));
      return release;
    } catch (error) {
      // A write that timed out may still have been made.
      void release();
      throw error;
    }
  }

  async #tryTake(key: string, holder: string): Promise<boolean> {
    const { presence } = this.#server.cluster;
    await presence.join();
    const taken = await this.#table.update(key, async (held) =>
      held && (await presence.isAlive(held.instance)) ? KEEP : { instance: presence.id, holder },
    );
    return taken?.holder === holder;
  }
}
