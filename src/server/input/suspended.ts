// Calls whose code may not run twice. Between rounds they are suspended in their process,
// where any instance can resume them.

import { andThen, type Eventually } from '../../common/eventually.ts';
import type { JsonObject } from '../../common/json.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import { Fault } from '../../protocol/faults.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { GONE, type Requester, type Service, type ServiceCallOptions } from '../../store/cluster.ts';
import { unguessableId } from '../../store/ids.ts';
import type { Job } from '../execution/job.ts';
import type { ResponseSink } from '../execution/response-sink.ts';
import { abortedError, CALL_CANCELLED, outcomeOfError } from '../failures.ts';
import type { SharedState } from '../state/shared-state.ts';

/** Where a suspended call is. Each round has a new id, which works once. */
export interface SuspendedCallId {
  instance: string;
  id: string;
}

interface Resumption {
  id: string;
  answers: JsonObject;
  client: ClientProfile;
}

type Update = { progress: Parameters<ResponseSink['progress']> } | { log: [LogLevel, unknown] };

export const ALREADY_USED = new Fault(
  'badParams',
  'The requestState has already been used, so nothing was done this time.',
);

/** The sink between two rounds, when no request is open. It keeps an outcome for the next round. */
class BetweenRounds implements ResponseSink {
  readonly client: ClientProfile;
  readonly job: Job;
  outcome: Outcome | undefined;

  constructor(job: Job) {
    this.client = job.sink.client;
    this.job = job;
  }

  progress(): void {}
  log(): void {}
  sendInputRequests(): void {}

  finish(outcome: Outcome): void {
    this.outcome = outcome;
  }
}

export class SuspendedCalls {
  readonly #shared: SharedState;
  readonly #answerMs: number;
  readonly #endRound: (job: Job) => Eventually<void>;
  readonly #waiting = new Map<string, { between: BetweenRounds; forget: NodeJS.Timeout }>();
  readonly #resume: Service<Resumption, Outcome, Update>;

  constructor(shared: SharedState, answerMs: number, endRound: (job: Job) => Eventually<void>) {
    this.#shared = shared;
    this.#answerMs = answerMs;
    this.#endRound = endRound;
    this.#resume = shared.cluster.service('resume', (resumption, asker) => this.#continue(resumption, asker));
  }

  /** Answers the current request with the outcome that `describe` makes, and suspends the job. */
  suspend(job: Job, describe: (id: SuspendedCallId) => Eventually<Outcome>): Eventually<void> {
    const { cluster } = this.#shared;
    const { sink } = job;
    const id = unguessableId();
    job.inputRequests.hold();
    const described = andThen(cluster.isJoined ? undefined : cluster.join(), () =>
      describe({ instance: cluster.id, id }),
    );
    return andThen(described, (outcome) => {
      if (job.concluded || job.sink !== sink) return;
      const between = new BetweenRounds(job);
      job.setSink(between);
      this.#waiting.set(id, { between, forget: setTimeout(() => this.#waiting.delete(id), this.#answerMs).unref() });
      sink.finish(outcome);
    });
  }

  /** `unstarted` is the job that the request would have begun without its `requestState`. */
  resume(unstarted: Job, { instance, id }: SuspendedCallId, answers: JsonObject): Eventually<Outcome | undefined> {
    const call = unstarted.origin;
    const asking: ServiceCallOptions<Update> = {
      onNote: (note) => ('log' in note ? call.log(...note.log) : call.progress(...note.progress)),
    };
    const interrupted = (): Outcome => {
      const message = 'The server process that was running this call has stopped or cannot be reached.';
      return outcomeOfError(this.#shared.log, unstarted, abortedError('INTERRUPTED', message, false));
    };
    call.onStop = (reason) => (reason === 'cancelled' ? asking.cancel?.() : call.finish(interrupted()));
    return andThen(this.#resume(instance, { id, answers, client: call.client }, asking), (outcome) => {
      if (call.ended) return CALL_CANCELLED;
      return outcome === GONE ? interrupted() : outcome;
    });
  }

  #continue({ id, answers, client }: Resumption, asker: Requester<Update>): Outcome | Promise<Outcome> {
    const waiting = this.#waiting.get(id);
    if (!waiting) return ALREADY_USED;
    const { job, outcome } = waiting.between;
    const invalid = outcome ? undefined : job.inputRequests.supply(answers);
    if (invalid) return invalid;
    this.#waiting.delete(id);
    clearTimeout(waiting.forget);
    if (outcome) return outcome;

    return new Promise((finish) => {
      const sink: ResponseSink = {
        client,
        progress: (...progress) => asker.note({ progress }),
        log: (...log) => client.logLevel && asker.note({ log }),
        sendInputRequests: () => this.#endRound(job),
        finish,
      };
      asker.onCancel = () => sink.onStop?.('cancelled');
      job.setSink(sink);
    });
  }
}
