// Questions in the modern era: a request ends with them, and a new one brings the answers.

import { andThen, type Eventually } from '../../common/eventually.ts';
import { type JsonObject, objectOr } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import type { InputRequest } from '../../protocol/input-requests.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import { unguessableId } from '../../store/ids.ts';
import { Table } from '../../store/table.ts';
import type { TraceContext } from '../../telemetry/trace-context.ts';
import type { Job } from '../execution/job.ts';
import { CALL_CANCELLED } from '../failures.ts';
import type { SharedState } from '../state/shared-state.ts';
import type { Answered } from './input-requests.ts';
import { readAnswers } from './prepared.ts';
import { Sealer } from './sealer.ts';
import { HeldCalls, SPENT, type Ticket } from './suspended.ts';

/** The stored permit to use a state once, and the questions that its answers must fit. */
interface Once {
  permit: string;
  questions: Record<string, InputRequest>;
}

/** Where the held call waits, or what code needs to run again from the top. */
type Next = Ticket | { answered: Answered; asked: Record<string, string>; once?: Once };

interface State {
  expiresAt: number;
  rounds: number;
  trace: TraceContext | undefined;
  next: Next;
}

const sizeOf = (answered: Answered): number =>
  Object.values(answered).reduce((bytes, [, json]) => bytes + Buffer.byteLength(json), 0);

const FORGED = new Fault(
  'badParams',
  'The requestState was not issued for this request and caller, or its key is revoked. Start the call again without it.',
);
const EXPIRED = new Fault('badParams', 'The requestState has expired. Start the call again without it.');

interface StoredOutcomes {
  storedOutcome(job: Job): Eventually<Outcome | undefined>;
}

export class Rounds {
  readonly #idempotency: StoredOutcomes;
  readonly #sealer: Sealer<State>;
  readonly #held: HeldCalls;
  /** A permit is written first and spent later, so that a store that loses data refuses a replay and never allows one. */
  readonly #permits: Table<true>;
  readonly #answerMs: number;

  constructor(
    shared: SharedState,
    idempotency: StoredOutcomes,
    answerMs: number,
    stateKeys: () => readonly string[] | undefined,
  ) {
    this.#idempotency = idempotency;
    this.#sealer = new Sealer(shared.store, stateKeys);
    this.#held = new HeldCalls(shared, answerMs, (job) => this.end(job));
    this.#permits = new Table(shared.store, 'permit', s.boolean, { isDurable: true });
    this.#answerMs = answerMs;
  }

  /** Starts a job with whatever answers its request brings, or hands the request to the job that is waiting for them. */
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
      if (!state) return FORGED;
      call.earlierTrace = state.trace;
      if (state.expiresAt < Date.now()) return EXPIRED;
      // The client may be repeating a last round whose reply it never got.
      const repeated = this.#idempotency.storedOutcome(job);
      return andThen(repeated, (outcome) => outcome ?? (call.ended ? CALL_CANCELLED : this.#goOn(job, state, answers)));
    });
  }

  /** Answers the job's present request with its open questions. */
  end(job: Job): Eventually<void> {
    const { inputRequests, entry } = job;
    if (inputRequests.rounds >= limits.rounds)
      throw new Error(
        `The call passed the limit of ${limits.rounds} rounds. A question whose wording changes each time is never settled.`,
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
    if (job.codeStarted && !entry.repeatable && !resumable) return this.#held.hold(job, needsInput);

    if (sizeOf(answered) > limits.carriedAnswerBytes)
      throw new Error(`The answers so far are over the limit of ${formatBytes(limits.carriedAnswerBytes)}.`);
    const asked = inputRequests.openDigests;
    if (entry.repeatable && !resumable && !entry.confirmsFirst && !throttle)
      return job.abandon(() => needsInput({ answered, asked }));
    return job.abandon(async () => {
      const permit = unguessableId();
      await this.#permits.create(permit, true, this.#answerMs);
      return needsInput({ answered, asked, once: { permit, questions: open } });
    });
  }

  #goOn(job: Job, { next, rounds }: State, answers: JsonObject): Eventually<Outcome | undefined> {
    if ('instance' in next) return this.#held.resume(job, next, answers);
    const { answered, asked, once } = next;
    return andThen(once && this.#spend(once, answers), (refusal) => {
      if (refusal || job.origin.ended) return refusal ?? CALL_CANCELLED;
      Object.assign(job.inputRequests, { answered, rounds, offered: { answers, asked } });
      job.start();
      return undefined;
    });
  }

  async #spend({ permit, questions }: Once, answers: JsonObject): Promise<Fault | undefined> {
    // A slip in an answer must not cost the only chance to give it.
    const read = readAnswers(
      Object.entries(questions).map(([key, question]) => [key, { question }]),
      answers,
    );
    if (read instanceof Fault) return read;
    return (await this.#permits.put(permit, undefined)) ? undefined : SPENT;
  }
}
