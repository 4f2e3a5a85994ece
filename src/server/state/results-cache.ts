import { limits } from '../../common/limits.ts';
import { type Complete, isToolFailure } from '../../protocol/outcome.ts';
import * as s from '../../protocol/shape.ts';
import { digestOf } from '../../store/ids.ts';
import type { SharedStore } from '../../store/shared.ts';
import { Table } from '../../store/table.ts';
import type { Caller } from '../caller.ts';
import type { Job } from '../job.ts';

const OF_ONE_TOKEN = ['exp', 'iat', 'nbf', 'jti'];

/** One subject's tokens can differ in a tenant or a role, and code may answer by those. */
const lastingClaims = ({ claims = {} }: Caller): object =>
  Object.fromEntries(Object.entries(claims).filter(([name]) => !OF_ONE_TOKEN.includes(name)));

/** Results kept for one caller, one set of arguments and one version of the code. */
export class ResultsCache {
  readonly #table: Table<Complete>;

  constructor(store: SharedStore) {
    const result = s.object({ kind: s.literal('complete'), result: s.anyObject });
    this.#table = new Table(store, 'result', result, { damagedLastsMs: 1 });
  }

  /** On a miss, the job's result will be kept. */
  async lookUp(job: Job): Promise<Complete | undefined> {
    const { cacheMs } = job.entry.definition;
    const { caller, session, catalog, fingerprint } = job.origin;
    // An anonymous caller can be told from the others only by a legacy session.
    if (!cacheMs || (caller.anonymous && !session)) return undefined;
    const key = digestOf([
      fingerprint,
      catalog.codeVersion,
      caller.scope,
      lastingClaims(caller),
      caller.anonymous && session?.id,
    ]);
    const kept = await this.#table.get(key);
    if (kept) return kept;
    job.record(async (outcome) => {
      // What came of an answer holds only for that answer.
      const isReusable = outcome.kind === 'complete' && !isToolFailure(outcome) && !job.hasAsked;
      if (isReusable && Buffer.byteLength(JSON.stringify(outcome)) <= limits.storedValueBytes)
        await this.#table.put(key, outcome, cacheMs);
    });
    return undefined;
  }
}
