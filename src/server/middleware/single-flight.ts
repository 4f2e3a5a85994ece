// Lets one of several identical calls run while the others wait for its result, in this process and across instances.

import { setTimeout as sleep } from 'node:timers/promises';
import { deferred, settlesWithin } from '../../common/eventually.ts';
import { exactJson, parseExact } from '../../common/json.ts';
import type { Complete } from '../../protocol/outcome.ts';
import * as s from '../../protocol/shape.ts';
import { unguessableId } from '../../store/ids.ts';
import { StoreError } from '../../store/shared.ts';
import { KEEP, Table } from '../../store/table.ts';
import { now } from '../execution/deadlines.ts';
import type { Job } from '../execution/job.ts';
import type { SharedState } from '../state/shared-state.ts';

const claim = s.object({ instance: s.string, holder: s.string });
type Claim = s.Infer<typeof claim>;

/** After this many leaders have given no result, the waiting calls all run at once, so that failures do not queue. */
const MOST_LEADERS = 2;
const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 200;

/** Ends a call's time as leader. The waiting calls get its result as JSON, if it has one that can be shared. */
export type Release = (result?: string) => Promise<void>;

/** A wait of up to the call's timeout. It does not count against the deadline, because the call may still have to run. */
class Wait {
  readonly #job: Job;
  readonly #endsAt: number;
  readonly allowedMs: number;

  constructor(job: Job) {
    this.#job = job;
    this.#endsAt = job.expiresAt;
    this.allowedMs = job.expiresAt - now();
  }

  get isOver(): boolean {
    return this.#job.concluded || now() >= this.#endsAt;
  }

  /** Undefined if the wait ends first. */
  async until<T>(event: Promise<T>): Promise<T | undefined> {
    const job = this.#job;
    job.expiresAt = this.#endsAt + this.allowedMs;
    const hasHappened = await settlesWithin(this.#endsAt - now(), event);
    if (job.concluded) return undefined;
    job.expireAt(now() + this.allowedMs);
    return hasHappened ? event : undefined;
  }
}

export class SingleFlight {
  readonly #shared: SharedState;
  readonly #claims: Table<Claim>;
  /** The result of each key's leader. In each process, only the leader queries the store. */
  readonly #leaders = new Map<string, Promise<string | undefined>>();

  constructor(shared: SharedState) {
    this.#shared = shared;
    this.#claims = new Table(shared.store, 'result-claim', claim, { mayBeLocal: true, damagedLastsMs: 1 });
  }

  /**
   * Returns the result of an identical call, or else lets the job run: as leader, and it must then call `release`,
   * or beside the leader, if it has waited long enough. `find` looks in the cache.
   */
  async join(
    job: Job,
    key: string,
    find: () => Promise<Complete | undefined>,
  ): Promise<{ result?: Complete | undefined; release?: Release }> {
    const wait = new Wait(job);
    for (let leaders = 0; leaders < MOST_LEADERS && !wait.isOver; leaders++) {
      const leader = this.#leaders.get(key);
      if (!leader) return this.#lead(job, key, wait, find);
      const result = await wait.until(leader);
      if (result) return { result: parseExact(result) as Complete };
    }
    return {};
  }

  async #lead(job: Job, key: string, wait: Wait, find: () => Promise<Complete | undefined>) {
    const ours = { instance: this.#shared.cluster.id, holder: unguessableId() };
    const { promise: leader, resolve: shareResult } = deferred<string | undefined>();
    this.#leaders.set(key, leader);
    const release: Release = async (result) => {
      if (this.#leaders.get(key) !== leader) return;
      clearInterval(inputCheck);
      this.#leaders.delete(key);
      shareResult(result);
      await this.#shared.store.writeEventually(() =>
        this.#claims.update(key, (held) => (held?.holder === ours.holder ? undefined : KEEP)),
      );
    };
    // Waiting for input can take minutes, and the result is then not shared.
    const inputCheck = setInterval(() => job.hasAsked && release(), LONGEST_POLL_MS).unref();
    try {
      await this.#claim(key, ours, wait);
      const result = await find();
      if (!result && !job.concluded) return { release };
      await release(result && exactJson(result));
      return { result };
    } catch (error) {
      void release();
      throw error;
    }
  }

  /** Returns when no other instance runs this call, or the wait is over. */
  async #claim(key: string, ours: Claim, wait: Wait): Promise<void> {
    const { liveness } = this.#shared.cluster;
    const takeIfFree = async (held: Claim | undefined): Promise<Claim | typeof KEEP> =>
      held && held.instance !== ours.instance && (await liveness.statusOf(held.instance)) === 'alive' ? KEEP : ours;
    try {
      await liveness.join();
      for (let pause = FIRST_POLL_MS; !wait.isOver; pause = Math.min(2 * pause, LONGEST_POLL_MS)) {
        const held = await this.#claims.update(key, takeIfFree, Math.ceil(wait.allowedMs));
        if (held?.holder === ours.holder) return;
        await wait.until(sleep(pause));
      }
    } catch (error) {
      // A claim only saves work, so the call goes on without one.
      if (!(error instanceof StoreError)) throw error;
    }
  }
}
