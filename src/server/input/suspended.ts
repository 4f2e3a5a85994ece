// Calls whose code may not run twice. They wait in the process that began them, and any instance can reach them there.

import { andThen, type Eventually } from '../../common/eventually.ts';
import type { JsonObject } from '../../common/json.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import { Fault } from '../../protocol/faults.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { type Asker, type Asking, GONE, type Service } from '../../store/cluster.ts';
import { unguessableId } from '../../store/ids.ts';
import type { Job } from '../execution/job.ts';
import type { ResponseSink } from '../execution/response-sink.ts';
import { CALL_CANCELLED, cutShort, outcomeOfError } from '../failures.ts';
import type { SharedState } from '../state/shared-state.ts';

/** Where a held call waits. Each round has a new one, good for one use. */
export interface Ticket {
  instance: string;
  id: string;
}

interface Resumption {
  id: string;
  answers: JsonObject;
  client: ClientProfile;
}

type Note = { progress: Parameters<ResponseSink['progress']> } | { log: [LogLevel, unknown] };

export const SPENT = new Fault('badParams', 'The requestState has already been used, so nothing was done this time.');

/** Nobody is listening between two rounds. An outcome reached then is kept for the next. */
class Interval implements ResponseSink {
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

export class HeldCalls {
  readonly #shared: Pick<SharedState, 'cluster' | 'log'>;
  readonly #answerMs: number;
  readonly #endRound: (job: Job) => Eventually<void>;
  readonly #waiting = new Map<string, { interval: Interval; forget: NodeJS.Timeout }>();
  readonly #resume: Service<Resumption, Outcome, Note>;

  constructor(
    shared: Pick<SharedState, 'cluster' | 'log'>,
    answerMs: number,
    endRound: (job: Job) => Eventually<void>,
  ) {
    this.#shared = shared;
    this.#answerMs = answerMs;
    this.#endRound = endRound;
    this.#resume = shared.cluster.service('resume', (resumption, asker) => this.#wake(resumption, asker));
  }

  /** Answers the job's audience with the outcome that `describe` makes of a ticket, and keeps the job waiting. */
  hold(job: Job, describe: (ticket: Ticket) => Eventually<Outcome>): Eventually<void> {
    const { cluster } = this.#shared;
    const { sink } = job;
    const id = unguessableId();
    job.inputRequests.hold();
    const described = andThen(cluster.isJoined ? undefined : cluster.join(), () =>
      describe({ instance: cluster.id, id }),
    );
    return andThen(described, (outcome) => {
      if (job.concluded || job.sink !== sink) return;
      const interval = new Interval(job);
      job.attend(interval);
      this.#waiting.set(id, { interval, forget: setTimeout(() => this.#waiting.delete(id), this.#answerMs).unref() });
      sink.finish(outcome);
    });
  }

  /** `standIn` is the job that the request would have begun, had it brought no ticket. */
  resume(standIn: Job, { instance, id }: Ticket, answers: JsonObject): Eventually<Outcome | undefined> {
    const call = standIn.origin;
    const asking: Asking<Note> = {
      onNote: (note) => ('log' in note ? call.log(...note.log) : call.progress(...note.progress)),
    };
    const interrupted = (): Outcome =>
      outcomeOfError(
        this.#shared.log,
        standIn,
        cutShort('INTERRUPTED', 'The server process that held this call is gone or out of reach.', false),
      );
    call.onStop = (reason) => (reason === 'cancelled' ? asking.cancel?.() : call.finish(interrupted()));
    return andThen(this.#resume(instance, { id, answers, client: call.client }, asking), (outcome) => {
      if (call.ended) return CALL_CANCELLED;
      return outcome === GONE ? interrupted() : outcome;
    });
  }

  #wake({ id, answers, client }: Resumption, asker: Asker<Note>): Outcome | Promise<Outcome> {
    const waiting = this.#waiting.get(id);
    if (!waiting) return SPENT;
    const { job, outcome } = waiting.interval;
    const unfit = outcome ? undefined : job.inputRequests.supply(answers);
    if (unfit) return unfit;
    this.#waiting.delete(id);
    clearTimeout(waiting.forget);
    if (outcome) return outcome;

    return new Promise((finish) => {
      const audience: ResponseSink = {
        client,
        progress: (...progress) => asker.note({ progress }),
        log: (...log) => client.logLevel && asker.note({ log }),
        sendInputRequests: () => this.#endRound(job),
        finish,
      };
      asker.onCancel = () => audience.onStop?.('cancelled');
      job.attend(audience);
    });
  }
}
