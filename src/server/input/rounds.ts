// Input requests in the modern era: a request ends with `input_required`, and the next one brings the responses.

import { andThen, type Eventually } from '../../common/eventually.ts';
import { type JsonObject, objectOr } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import type { InputRequest } from '../../protocol/input-requests.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import { unguessableId } from '../../store/ids.ts';
import { needsStore } from '../../store/shared.ts';
import { Table } from '../../store/table.ts';
import type { TraceContext } from '../../telemetry/trace-context.ts';
import type { Job } from '../execution/job.ts';
import { CALL_CANCELLED } from '../failures.ts';
import type { Idempotency } from '../middleware/idempotency.ts';
import type { SharedState } from '../state/shared-state.ts';
import type { Answered } from './input-requests.ts';
import { readAnswers } from './prepared.ts';
import { type KeyRing, Sealer } from './sealer.ts';
import { ALREADY_USED, type SuspendedCallId, SuspendedCalls } from './suspended.ts';

/** The id of the stored permit to use a state once, and the input requests that the responses must match. */
interface SingleUse {
  permit: string;
  questions: Record<string, InputRequest>;
}

/** Where the suspended call is, or what the code needs to run again from the top. */
type Next = SuspendedCallId | { answered: Answered; asked: Record<string, string>; once?: SingleUse };

interface State {
  expiresAt: number;
  rounds: number;
  trace: TraceContext | undefined;
  next: Next;
}

const sizeOf = (answered: Answered): number =>
  Object.values(answered).reduce((bytes, [, json]) => bytes + Buffer.byteLength(json), 0);

const INVALID_STATE = new Fault(
  'badParams',
  'The requestState was not issued for this request and caller, or its key is revoked. Start the call again without it.',
);
const EXPIRED = new Fault('badParams', 'The requestState has expired. Start the call again without it.');

export class Rounds {
  readonly #idempotency: Idempotency;
  readonly #sealer: Sealer<State>;
  readonly #suspended: SuspendedCalls;
  /** A permit is created first and deleted at use, so a store that loses data refuses a replay instead of allowing it. */
  readonly #permits: Table<true>;
  readonly #answerMs: number;
  readonly #hasStore: boolean;

  constructor(shared: SharedState, idempotency: Idempotency, answerMs: number, stateKeys?: KeyRing) {
    this.#idempotency = idempotency;
    this.#sealer = new Sealer(shared.store, stateKeys);
    this.#suspended = new SuspendedCalls(shared, answerMs, (job) => this.end(job));
    this.#permits = new Table(shared.store, 'permit', s.boolean, { mayBeLocal: true, isDurable: true });
    this.#answerMs = answerMs;
    this.#hasStore = !shared.store.isAbsent;
  }

  /** Starts a job with its request's input responses, or passes them to the suspended job that waits for them. */
  begin(job: Job): Eventually<Outcome | undefined> {
    const call = job.origin;
    const { requestState, inputResponses }: JsonObject = hasTrait(call.client.revision, 'inputRounds')
      ? call.params
      : {};
    const answers = objectOr(inputResponses);
    if (typeof requestState !== 'string') {
      if (inputResponses !== undefined && !job.entry.definition.resumable)
        job.inputRequests.offered = { answers, asked: undefined };
      job.start();
      return undefined;
    }
    return andThen(this.#sealer.open(requestState, call.fingerprint), (state) => {
      if (!state) return INVALID_STATE;
      call.earlierTrace = state.trace;
      if (state.expiresAt < Date.now()) return EXPIRED;
      // The client may be repeating a last round whose reply it never got.
      const repeated = this.#idempotency.storedOutcome(job);
      return andThen(
        repeated,
        (outcome) => outcome ?? (call.ended ? CALL_CANCELLED : this.#continue(job, state, answers)),
      );
    });
  }

  /** Answers the job's current request with its open input requests. */
  end(job: Job): Eventually<void> {
    const { inputRequests, entry } = job;
    if (inputRequests.rounds >= limits.rounds)
      throw new Error(
        `The call passed the limit of ${limits.rounds} rounds. An input request whose text changes in each round is asked again each time.`,
      );
    if (!this.#hasStore && !entry.repeatable)
      throw needsStore(
        'An input request from a tool that must not run twice',
        'Mark it @readOnly or @idempotent if it is.',
      );
    const { resumable, throttle } = entry.definition;
    const { open, answered } = inputRequests;
    const rounds = ++inputRequests.rounds;
    const needsInput = (next: Next): Eventually<Outcome> => {
      const state = { expiresAt: Date.now() + this.#answerMs, rounds, trace: job.trace, next };
      return andThen(this.#sealer.seal(state, job.origin.fingerprint), (state) => ({
        kind: 'needsInput',
        questions: open,
        state,
      }));
    };
    if (job.codeStarted && !entry.repeatable && !resumable) return this.#suspended.suspend(job, needsInput);

    if (sizeOf(answered) > limits.carriedAnswerBytes)
      throw new Error(`The answers so far are over the limit of ${formatBytes(limits.carriedAnswerBytes)}.`);
    const asked = inputRequests.openDigests;
    if (!this.#hasStore || (entry.repeatable && !resumable && !entry.confirmsFirst && !throttle))
      return job.abandon(() => needsInput({ answered, asked }));
    return job.abandon(async () => {
      const permit = unguessableId();
      await this.#permits.create(permit, true, this.#answerMs);
      return needsInput({ answered, asked, once: { permit, questions: open } });
    });
  }

  #continue(job: Job, { next, rounds }: State, answers: JsonObject): Eventually<Outcome | undefined> {
    if ('instance' in next) return this.#suspended.resume(job, next, answers);
    const { answered, asked, once } = next;
    return andThen(once && this.#consumePermit(once, answers), (refusal) => {
      if (refusal || job.origin.ended) return refusal ?? CALL_CANCELLED;
      Object.assign(job.inputRequests, { answered, rounds, offered: { answers, asked } });
      job.start();
      return undefined;
    });
  }

  async #consumePermit({ permit, questions }: SingleUse, answers: JsonObject): Promise<Fault | undefined> {
    // Checked first, so that an invalid response does not use up the permit.
    const read = readAnswers(
      Object.entries(questions).map(([key, request]) => [key, { request }]),
      answers,
    );
    if (read instanceof Fault) return read;
    return (await this.#permits.put(permit, undefined)) ? undefined : ALREADY_USED;
  }
}
