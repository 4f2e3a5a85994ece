import { clip } from '../../common/text.ts';
import { failureAsFault } from '../../protocol/encoder.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import type { FinalOutcome, Outcome, TaskState } from '../../protocol/outcome.ts';
import type { Job } from '../execution/job.ts';
import type { ResponseSink } from '../execution/response-sink.ts';
import type { InFlightEntry } from '../in-flight.ts';
import type { SharedState } from '../state/shared-state.ts';
import type { TaskRecord, TaskRecords } from './records.ts';

const PROGRESS_EVERY_MS = 250;

function endingOf(outcome: FinalOutcome): Partial<TaskState> {
  if (outcome.kind === 'complete') return { status: 'completed', statusMessage: undefined, outcome };
  if (outcome.kind === 'fault') return { status: 'failed', statusMessage: outcome.message, outcome };
  const { failure } = outcome;
  // This is a failure of the server, not a tool error.
  if (failure.code === 'INTERRUPTED') return endingOf(failureAsFault('internal', failure));
  return { status: 'completed', statusMessage: failure.message, outcome };
}

/** A job's response sink once it is a task: progress, input requests and the outcome go into the task's record. */
export class RunningTask implements ResponseSink, InFlightEntry {
  readonly client: ClientProfile;
  readonly job: Job;
  readonly record: TaskRecord;
  onStop: ResponseSink['onStop'];
  slot = -1;
  readonly #shared: SharedState;
  readonly #records: TaskRecords;
  readonly #onStored: () => void;
  #progress: { message: string; timer: NodeJS.Timeout } | undefined;

  constructor(shared: SharedState, job: Job, record: TaskRecord, records: TaskRecords, onStored: () => void) {
    this.#shared = shared;
    this.client = job.sink.client;
    this.job = job;
    this.record = record;
    this.#records = records;
    this.#onStored = onStored;
  }

  /** A task has no progress notifications, so its status message says how far it is. */
  progress(progress: number, total: number | undefined, text: string | undefined): void {
    const message = clip(text ?? (total === undefined ? String(progress) : `${progress} of ${total}`), 500);
    const flush = (): void => {
      const statusMessage = this.#progress?.message;
      this.#progress = undefined;
      this.#records.change(this.record, { statusMessage }).catch(() => {});
    };
    this.#progress = { message, timer: this.#progress?.timer ?? setTimeout(flush, PROGRESS_EVERY_MS) };
  }

  /** A task has no log notifications. */
  log(): void {}

  sendInputRequests(): Promise<void> {
    this.job.waitForAnswers(this.record.createdAt + this.record.ttlMs - Date.now());
    return this.storeInputRequests();
  }

  /** Writes the input requests that are open now to the record. */
  storeInputRequests(): Promise<void> {
    return this.#store(() => {
      const questions = this.job.inputRequests.open;
      return { status: Object.keys(questions).length > 0 ? 'input_required' : 'working', questions };
    });
  }

  finish(outcome: Outcome): void {
    clearTimeout(this.#progress?.timer);
    Promise.resolve(this.job.origin.interceptor?.taskEnded(outcome) ?? outcome)
      .then((final) => this.#store(() => endingOf(final as FinalOutcome)))
      .catch((error) => this.#shared.log.error(`The result of a task of ${this.job.entry.label} was not stored`, error))
      .finally(this.#onStored);
  }

  /** Retries during an outage, and restores a record that the store has lost. */
  async #store(changes: () => Partial<TaskState>): Promise<void> {
    const { job, record } = this;
    const { wasOver } = await this.#shared.store.persistently(() => this.#records.change(record, changes(), true));
    // The task was cancelled or failed by another instance, and we missed the notification.
    if (wasOver && !job.concluded) job.stop('cancelled');
  }
}
