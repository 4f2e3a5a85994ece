import { exactJson } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { type Complete, isToolFailure } from '../../protocol/outcome.ts';
import * as s from '../../protocol/shape.ts';
import { digestOf } from '../../store/ids.ts';
import { Table } from '../../store/table.ts';
import type { Caller } from '../caller.ts';
import type { Job } from '../execution/job.ts';
import type { SharedState } from '../state/shared-state.ts';
import { SingleFlight } from './single-flight.ts';

const OF_ONE_TOKEN = ['exp', 'iat', 'nbf', 'jti'];

/** One subject's tokens can differ in a tenant or a role, and code may answer by those. */
const lastingClaims = ({ claims = {} }: Caller): object =>
  Object.fromEntries(Object.entries(claims).filter(([name]) => !OF_ONE_TOKEN.includes(name)));

/** Nothing for a call whose result is not cached. */
async function keyOf({ entry, origin, catalog }: Job): Promise<string | undefined> {
  const { caller, session } = origin;
  // An anonymous caller can be told from the others only by a legacy session.
  if (!entry.definition.cacheMs || (caller.anonymous && !session)) return undefined;
  return digestOf([
    origin.fingerprint,
    await catalog.configuration(),
    caller.scope,
    lastingClaims(caller),
    caller.anonymous && session?.id,
  ]);
}

/** Results kept for one caller, one set of arguments, and one version and configuration of the code. */
export class ResultsCache {
  readonly #table: Table<Complete>;
  readonly #singleFlight: SingleFlight;

  constructor(shared: Pick<SharedState, 'store' | 'cluster'>) {
    const result = s.object({ kind: s.literal('complete'), result: s.anyObject });
    this.#table = new Table(shared.store, 'result', result, { damagedLastsMs: 1 });
    this.#singleFlight = new SingleFlight(shared);
  }

  /** A result that is there already. */
  async find(job: Job): Promise<Complete | undefined> {
    const key = await keyOf(job);
    return key === undefined ? undefined : this.#table.get(key);
  }

  /** The same, or the result of an identical call that is running. With neither, the job's own will be kept. */
  async findOrWait(job: Job): Promise<Complete | undefined> {
    const key = await keyOf(job);
    if (key === undefined) return undefined;
    const find = (): Promise<Complete | undefined> => this.#table.get(key);
    const kept = await find();
    // What comes of an answer holds only for that answer.
    if (kept || job.hasAsked) return kept;
    const { result, endTurn } = job.inputRequests.rounds > 0 ? {} : await this.#singleFlight.join(job, key, find);
    if (result) return result;
    // A job that has concluded calls no new recorder.
    if (job.concluded) await endTurn?.();
    job.record(async (outcome) => {
      let json: string | undefined;
      try {
        if (outcome.kind !== 'complete' || isToolFailure(outcome) || job.hasAsked) return;
        // The configuration may have changed under the call.
        if ((await keyOf(job)) !== key) return;
        json = exactJson(outcome);
        if (Buffer.byteLength(json) <= limits.storedValueBytes)
          await this.#table.put(key, outcome, job.entry.definition.cacheMs);
      } finally {
        await endTurn?.(json);
      }
    });
    return undefined;
  }
}
