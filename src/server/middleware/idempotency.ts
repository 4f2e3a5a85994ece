import { isObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import * as s from '../../protocol/shape.ts';
import { META } from '../../protocol/shapes/base.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import { digestOf, unguessableId } from '../../store/ids.ts';
import { KEEP, Table } from '../../store/table.ts';
import { ownerOf } from '../caller.ts';
import type { Call } from '../dispatch/call.ts';
import type { Job } from '../execution/job.ts';
import { abortedError, refusal } from '../failures.ts';
import type { SharedState } from '../state/shared-state.ts';
import { storedOutcome } from '../state/stored-shapes.ts';
import type { Change, ChangeListener } from '../subscriptions/changes.ts';
import { supportsTasks } from '../tasks/support.ts';

/** Anonymous callers share one set of keys, so theirs must be too long to collide or be guessed, as a UUID is. */
const SHORTEST_ANONYMOUS_KEY = 32;

interface Claim {
  request: string;
  instance: string;
  claimant: string;
  outcome?: Outcome;
}

const claim = s.object({
  request: s.string,
  instance: s.string,
  claimant: s.string,
  outcome: s.optional(storedOutcome),
});

export const idempotencyKeyOf = ({ params: { _meta } }: Call): unknown =>
  isObject(_meta) ? _meta[META.idempotencyKey] : undefined;

/** Nothing was done, or the failure is retryable, so the key can be used for a retry. */
function leavesKeyFree(job: Job, outcome: Outcome): boolean {
  if (outcome.kind === 'taskCreated' || outcome.kind === 'complete') return false;
  return (
    !job.codeStarted || outcome.kind === 'needsInput' || (outcome.kind === 'toolFailed' && outcome.failure.retryable)
  );
}

export class Idempotency implements ChangeListener {
  readonly #shared: SharedState;
  readonly #table: Table<Claim>;
  /** The keys of the calls that are running here. */
  readonly #running = new Map<string, Claim>();

  constructor(shared: SharedState) {
    this.#shared = shared;
    this.#table = new Table(shared.store, 'idempotency', claim, { isDurable: true });
    shared.changes.add(this);
  }

  /** The outcome that this key already has. Without one, the job owns the key, and its outcome will be stored. */
  async claim(job: Job): Promise<Outcome | undefined> {
    const key = this.#keyOf(job.origin);
    if (key === undefined) return undefined;
    const { cluster, changes, store } = this.#shared;
    await Promise.all([cluster.join(), changes.join()]);
    const request = this.#requestOf(job);
    const ours: Claim = { request, instance: cluster.id, claimant: unguessableId() };
    const held = await this.#table.update(
      key,
      async (earlier) => {
        // If another instance restores the key meanwhile, the write fails and this runs again.
        if (!earlier) await store.restored();
        if ((earlier && !(await this.#mayTakeOver(earlier, ours, job))) || job.concluded) return KEEP;
        // Before the write, since even one that fails may have been made.
        if (!job.ownsIdempotencyKey) job.record((outcome) => this.#settle(key, ours, job, outcome));
        job.ownsIdempotencyKey = true;
        return ours;
      },
      limits.idempotencyMs,
    );
    if (held?.claimant === ours.claimant && !job.concluded) this.#running.set(key, ours);
    if (!held || held.claimant === ours.claimant) return undefined;
    if (held.request !== request)
      throw refusal('badParams', 'The idempotency key was already used for another request. Use a new key.');
    if (held.outcome) return held.outcome;
    if (await cluster.liveness.isGone(held.instance))
      throw abortedError('INTERRUPTED', 'The first call with this idempotency key was interrupted.', false);
    throw new ToolError(
      'RATE_LIMITED',
      'A call with this idempotency key is still running. Repeat this one later to get its result.',
    );
  }

  /** The outcome stored under this key, if it is for the same request. */
  storedOutcome(job: Job): Promise<Outcome | undefined> | undefined {
    const key = this.#keyOf(job.origin);
    if (key === undefined) return undefined;
    return this.#table.get(key).then((held) => (held?.request === this.#requestOf(job) ? held.outcome : undefined));
  }

  /** After an outage the store may have lost the keys of running calls, and a repeat would run them again. */
  onChange(change?: Change): void {
    if (change) return;
    for (const [key, ours] of this.#running) {
      this.#table
        .update(key, (held) => (!held && this.#running.get(key) === ours ? ours : KEEP), limits.idempotencyMs)
        .catch(() => {});
    }
  }

  /** Until this is written, a repeat is refused as still running. */
  #settle(key: string, ours: Claim, job: Job, outcome: Outcome): Promise<void> {
    if (this.#running.get(key) === ours) this.#running.delete(key);
    const settled = leavesKeyFree(job, outcome) ? undefined : { ...ours, outcome };
    return this.#shared.store.writeEventually(() =>
      this.#table.update(
        key,
        (held = ours) => (held.claimant !== ours.claimant || held.outcome ? KEEP : settled),
        limits.idempotencyMs,
      ),
    );
  }

  /** Task support is part of the digest, because a client without it cannot use a stored task handle. */
  #requestOf({ origin, entry }: Job): string {
    return digestOf([origin.fingerprint, 'task' in entry.definition && supportsTasks(origin)]);
  }

  async #mayTakeOver(earlier: Claim, ours: Claim, job: Job): Promise<boolean> {
    return (
      job.entry.repeatable &&
      !earlier.outcome &&
      earlier.request === ours.request &&
      (await this.#shared.cluster.liveness.isGone(earlier.instance))
    );
  }

  #keyOf(call: Call): string | undefined {
    const key = idempotencyKeyOf(call);
    if (key === undefined) return undefined;
    if (typeof key !== 'string' || key === '' || key.length > limits.storedKeyLength) {
      throw refusal(
        'badParams',
        `${META.idempotencyKey} must be a string of 1 to ${limits.storedKeyLength} characters.`,
      );
    }
    const isGuessable = call.caller.anonymous && key.length < SHORTEST_ANONYMOUS_KEY;
    if (isGuessable && !call.session) {
      throw refusal(
        'badParams',
        `An anonymous caller's idempotency key needs at least ${SHORTEST_ANONYMOUS_KEY} random characters. Use a UUID.`,
      );
    }
    return digestOf([ownerOf(call.caller), isGuessable && call.session?.id, key]);
  }
}
