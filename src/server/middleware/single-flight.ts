// Lets one of several identical calls run while the others wait for its result, in this process and across instances.

import { setTimeout as sleep } from 'node:timers/promises';
import { settlesWithin } from '../../common/eventually.ts';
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

/** After this many calls that gave no result, those still waiting all run at once, so that failures do not queue. */
const MOST_TURNS = 2;
const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 200;

/** Ends a call's turn, and gives those that wait for it its result as JSON, if it has one that holds for them. */
export type EndTurn = (result?: string) => Promise<void>;

/** A wait as long as the call's deadline, which does not use that deadline up: the call may yet have to run. */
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

  /** Nothing if the wait is over first. */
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
  readonly #shared: Pick<SharedState, 'store' | 'cluster'>;
  readonly #claims: Table<Claim>;
  /** Only the call that has the turn in this process asks the store. */
  readonly #turns = new Map<string, Promise<string | undefined>>();

  constructor(shared: Pick<SharedState, 'store' | 'cluster'>) {
    this.#shared = shared;
    this.#claims = new Table(shared.store, 'result-claim', claim, { damagedLastsMs: 1 });
  }

  /**
   * Gives the result of an identical call, or else lets the job run: with the turn, which it must end,
   * or without, if it has waited enough. `find` looks in the cache.
   */
  async join(
    job: Job,
    key: string,
    find: () => Promise<Complete | undefined>,
  ): Promise<{ result?: Complete | undefined; endTurn?: EndTurn }> {
    const wait = new Wait(job);
    for (let turns = 0; turns < MOST_TURNS && !wait.isOver; turns++) {
      const turn = this.#turns.get(key);
      if (!turn) return this.#takeTurn(job, key, wait, find);
      const result = await wait.until(turn);
      if (result) return { result: parseExact(result) as Complete };
    }
    return {};
  }

  async #takeTurn(job: Job, key: string, wait: Wait, find: () => Promise<Complete | undefined>) {
    const ours = { instance: this.#shared.cluster.id, holder: unguessableId() };
    let tellOthers: (result: string | undefined) => void = () => {};
    const turn = new Promise<string | undefined>((resolve) => {
      tellOthers = resolve;
    });
    this.#turns.set(key, turn);
    const endTurn: EndTurn = async (result) => {
      if (this.#turns.get(key) !== turn) return;
      clearInterval(questionCheck);
      this.#turns.delete(key);
      tellOthers(result);
      await this.#shared.store.writeEventually(() =>
        this.#claims.update(key, (held) => (held?.holder === ours.holder ? undefined : KEEP)),
      );
    };
    // An answer can take minutes, and holds only for the call that asked.
    const questionCheck = setInterval(() => job.hasAsked && endTurn(), LONGEST_POLL_MS).unref();
    try {
      await this.#claim(key, ours, wait);
      const result = await find();
      if (!result && !job.concluded) return { endTurn };
      await endTurn(result && exactJson(result));
      return { result };
    } catch (error) {
      void endTurn();
      throw error;
    }
  }

  /** Returns when no other instance runs this call, or the wait is over. */
  async #claim(key: string, ours: Claim, wait: Wait): Promise<void> {
    const { liveness } = this.#shared.cluster;
    const takeIfFree = async (held: Claim | undefined): Promise<Claim | typeof KEEP> =>
      held && held.instance !== ours.instance && (await liveness.standingOf(held.instance)) === 'alive' ? KEEP : ours;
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
