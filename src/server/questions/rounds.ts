// Questions in the modern era: a request ends with them, and a new one brings the answers.

import { isObject } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import type { Question } from '../../protocol/questions.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import { unguessableId } from '../../store/ids.ts';
import { Table } from '../../store/table.ts';
import type { TraceContext } from '../../telemetry/trace-context.ts';
import type { Job } from '../job.ts';
import type { Server } from '../server.ts';
import { traceOfJob } from '../tracing.ts';
import { HeldCalls, SPENT, type Ticket } from './held.ts';
import { type Answered, readAnswers } from './questions.ts';
import { Sealer } from './sealer.ts';

/** For code that runs again from the top. */
interface Replay {
  answered: Answered;
  asked: Record<string, string>;
  /** Present when the state may be used only once: the stored permit to use it, and what its answers must fit. */
  once?: { permit: string; questions: Record<string, Question> } | undefined;
}

type State = { expiresAt: number; rounds: number; trace: TraceContext | undefined } & (
  | { replay: Replay; held?: undefined }
  | { held: Ticket }
);

const FORGED = new Fault(
  'badParams',
  'The requestState was not issued for this request and caller, or its key is revoked. Start the call again without it.',
);
const EXPIRED = new Fault('badParams', 'The requestState has expired. Start the call again without it.');

export class Rounds {
  readonly #sealer: Sealer;
  readonly #held: HeldCalls;
  /** A permit is written first and spent later, so that a store that loses data refuses a replay and never allows one. */
  readonly #permits: Table<true>;
  readonly #answerMs: number;

  constructor(server: Server, stateKeys: () => readonly string[] | undefined) {
    this.#sealer = new Sealer(server.store, stateKeys);
    this.#held = new HeldCalls(server);
    this.#permits = new Table(server.store, 'permit', s.boolean);
    this.#answerMs = server.answerTimeoutMs;
  }

  /** Starts a job with whatever answers its request brings, or hands the request to the job that is waiting for them. */
  async begin(job: Job): Promise<Outcome | undefined> {
    const call = job.origin;
    const { requestState, inputResponses } = hasTrait(call.client.revision, 'inputRounds')
      ? call.params
      : ({} as typeof call.params);
    const answers = isObject(inputResponses) ? inputResponses : {};
    if (typeof requestState === 'string') {
      const state = (await this.#sealer.open(requestState, call.fingerprint)) as State | undefined;
      if (!state) return FORGED;
      call.earlierTrace = state.trace;
      if (state.expiresAt < Date.now()) return EXPIRED;
      // The client may be repeating a last round whose reply it never got.
      const repeated = await job.server.idempotency.storedOutcome(job);
      if (repeated || call.ended) return repeated;
      if (state.held) return this.#held.resume(job, state.held, answers);

      const { answered, asked, once } = state.replay;
      // A slip in an answer must not cost the only chance to give it.
      const unfit = once && readAnswers(once.questions, answers);
      if (unfit instanceof Fault) return unfit;
      if (once && !(await this.#permits.put(once.permit, undefined))) return SPENT;
      Object.assign(job.questions, { answered, rounds: state.rounds, offered: { answers, asked } });
    } else if (inputResponses !== undefined && !job.entry.definition.resumable) {
      job.questions.offered = { answers, asked: undefined };
    }
    if (!call.ended) job.start();
    return undefined;
  }

  /** Answers the job's present request with its open questions. */
  async end(job: Job): Promise<void> {
    const { questions, entry, audience } = job;
    if (questions.rounds >= limits.rounds)
      throw new Error(
        `The call passed the limit of ${limits.rounds} rounds. A question whose wording changes each time is never settled.`,
      );
    const mayRunAgain = entry.repeatable || entry.definition.resumable || !job.codeStarted;
    const common = { expiresAt: Date.now() + this.#answerMs, rounds: ++questions.rounds, trace: traceOfJob(job) };
    const open = questions.open;
    if (!mayRunAgain) {
      await this.#held.hold(job, audience, async (held) => ({
        kind: 'needsInput',
        questions: open,
        state: await this.#seal(job, { ...common, held }),
      }));
      return;
    }

    const replay: Replay = { answered: questions.answered, asked: questions.openDigests };
    if (JSON.stringify(replay).length > 2 * limits.answerBytes)
      throw new Error(`The answers so far are over the limit of ${formatBytes(2 * limits.answerBytes)}.`);
    const { resumable, throttle } = entry.definition;
    await job.abandon(async () => {
      if (!entry.repeatable || resumable || entry.confirmsFirst || throttle) {
        replay.once = { permit: unguessableId(), questions: open };
        await this.#permits.create(replay.once.permit, true, this.#answerMs);
      }
      return { kind: 'needsInput', questions: open, state: await this.#seal(job, { ...common, replay }) };
    });
  }

  #seal(job: Job, state: State): Promise<string> {
    return this.#sealer.seal(state, job.origin.fingerprint);
  }
}
