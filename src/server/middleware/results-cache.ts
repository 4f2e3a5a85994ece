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

/** The last three are Entra's. */
const PER_TOKEN_CLAIMS = ['exp', 'iat', 'nbf', 'jti', 'uti', 'aio', 'rh'];

/** One subject's tokens can differ in a tenant or a role, and a result may depend on those. */
const stableClaims = ({ claims = {} }: Caller): object =>
  Object.fromEntries(Object.entries(claims).filter(([name]) => !PER_TOKEN_CLAIMS.includes(name)));

/** Undefined for a call whose result is not cached. */
async function keyOf({ entry, origin, catalog }: Job): Promise<string | undefined> {
  const { caller, session } = origin;
  // Only a legacy session distinguishes one anonymous caller from another.
  if (!entry.definition.cacheMs || (caller.anonymous && !session)) return undefined;
  return digestOf([
    origin.fingerprint,
    await catalog.configuration(),
    caller.scope,
    stableClaims(caller),
    caller.anonymous && session?.id,
  ]);
}

/** Results kept for one caller, one set of arguments, and one version and configuration of the code. */
export class ResultsCache {
  readonly #table: Table<Complete>;
  readonly #singleFlight: SingleFlight;

  constructor(shared: SharedState) {
    const result = s.object({ kind: s.literal('complete'), result: s.anyObject });
    this.#table = new Table(shared.store, 'result', result, { mayBeLocal: true, damagedLastsMs: 1 });
    this.#singleFlight = new SingleFlight(shared);
  }

  /** A cached result. */
  async find(job: Job): Promise<Complete | undefined> {
    const key = await keyOf(job);
    return key === undefined ? undefined : this.#table.get(key);
  }

  /** A cached result, or that of an identical running call. With neither, this job's result will be cached. */
  async findOrWait(job: Job): Promise<Complete | undefined> {
    const key = await keyOf(job);
    if (key === undefined) return undefined;
    const find = (): Promise<Complete | undefined> => this.#table.get(key);
    const cached = await find();
    // A result that depends on the user's input is not shared.
    if (cached || job.hasAsked) return cached;
    const { result, release } = job.inputRequests.rounds > 0 ? {} : await this.#singleFlight.join(job, key, find);
    if (result) return result;
    // A job that has concluded would never call the recorder below.
    if (job.concluded) await release?.();
    job.record(async (outcome) => {
      let json: string | undefined;
      try {
        if (outcome.kind !== 'complete' || isToolFailure(outcome) || job.hasAsked) return;
        // The configuration may have changed during the call.
        if ((await keyOf(job)) !== key) return;
        json = exactJson(outcome);
        if (Buffer.byteLength(json) <= limits.storedValueBytes)
          await this.#table.put(key, outcome, job.entry.definition.cacheMs);
      } finally {
        await release?.(json);
      }
    });
    return undefined;
  }
}
