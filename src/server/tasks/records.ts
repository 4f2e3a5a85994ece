import { setTimeout as sleep } from 'node:timers/promises';
import { failureAsFault } from '../../protocol/encoder.ts';
import type { TaskState } from '../../protocol/outcome.ts';
import * as s from '../../protocol/shape.ts';
import { inputRequest } from '../../protocol/shapes/input-requests.ts';
import { isOver } from '../../protocol/tasks.ts';
import { isUnguessableId } from '../../store/ids.ts';
import { StoreError } from '../../store/shared.ts';
import { KEEP, Table } from '../../store/table.ts';
import { abortedError } from '../failures.ts';
import type { SharedState } from '../state/shared-state.ts';
import { storedOutcome, storedTask } from '../state/stored-shapes.ts';

export interface TaskRecord extends TaskState {
  /** It is part of the key too, so that no other caller's lookup can find the task. */
  owner: string;
  /** The scopes that its tool requires. The owner's later tokens need them too. */
  scopes?: string[] | undefined;
  instance: string;
  /** The legacy session that is notified of its changes. */
  session?: string | undefined;
  repeatable: boolean;
  /** For later requests about the task that bring no trace context. Baggage is not stored. */
  traceparent?: string | undefined;
}

const record = s.object({
  ...storedTask.fields,
  owner: s.string,
  scopes: s.optional(s.array(s.string)),
  instance: s.string,
  questions: s.optional(s.record(inputRequest)),
  outcome: s.optional(storedOutcome),
});

const remainingMs = ({ createdAt, ttlMs }: TaskRecord): number => Math.max(1, createdAt + ttlMs - Date.now());

/** A crashed instance publishes nothing and a notification can be lost, so a watcher also polls. */
const POLL_INTERVAL_MS = 1_000;
const LONGEST_OUTAGE_MS = 4_000;

/** The one record behind both task protocols. A task that is over never changes again. */
export class TaskRecords {
  readonly #shared: SharedState;
  readonly #table: Table<TaskRecord>;

  constructor(shared: SharedState) {
    this.#shared = shared;
    this.#table = new Table(shared.store, 'task', record, { isRestorable: true, isDurable: true });
  }

  async create(task: TaskRecord): Promise<void> {
    await this.#table.create(`${task.owner}:${task.id}`, task, task.ttlMs);
  }

  /** If the task's process has died, the first lookup marks it as failed. */
  async find(owner: string, id: string): Promise<TaskRecord | undefined> {
    const task = isUnguessableId(id) ? await this.#table.get(`${owner}:${id}`) : undefined;
    if (!task || isOver(task.status) || !(await this.#shared.cluster.liveness.isGone(task.instance))) return task;
    const failure = this.#shared.log.failure(
      `task ${id.slice(0, 8)}`,
      abortedError('INTERRUPTED', 'The task was interrupted: its server process is gone.', task.repeatable),
    );
    const outcome = failureAsFault('internal', failure);
    return (await this.change(task, { status: 'failed', statusMessage: failure.message, outcome })).task;
  }

  ids(owner: string): Promise<string[]> {
    return this.#table.keys(`${owner}:`);
  }

  /** Changes a task unless it is over. If the store has lost it, `restore` writes it again. */
  async change(
    known: TaskRecord,
    changes: Partial<TaskState>,
    restore = false,
  ): Promise<{ task: TaskRecord | undefined; wasOver: boolean }> {
    let wasOver = false;
    const task = await this.#table.update(
      `${known.owner}:${known.id}`,
      (stored) => {
        const current = stored ?? (restore && remainingMs(known) > 1 ? known : undefined);
        wasOver = current !== undefined && isOver(current.status);
        if (!current || wasOver) return KEEP;
        const changed = { ...current, ...changes, updatedAt: Date.now() };
        return changed.status === 'input_required' ? changed : { ...changed, questions: undefined };
      },
      remainingMs,
    );
    if (task && !wasOver) {
      const { id, owner, session, status } = task;
      this.#shared.changes.publish({ kind: 'task', id, owner, session, status });
    }
    return { task, wasOver };
  }

  /** Each state of a task, until it is over or gone, or `signal` aborts. A slow consumer sees only the latest. */
  async *watch(owner: string, id: string, signal: AbortSignal): AsyncGenerator<TaskRecord> {
    let wake = new AbortController();
    const listener = (): void => wake.abort();
    const unsubscribe = this.#shared.changes.onTask(id, listener);
    signal.addEventListener('abort', listener);
    try {
      for (let last = '', lastContact = Date.now(); !signal.aborted; ) {
        wake = new AbortController();
        try {
          const task = await this.find(owner, id);
          lastContact = Date.now();
          if (!task) return;
          const state = JSON.stringify(task);
          if (state !== last) yield task;
          if (isOver(task.status)) return;
          last = state;
        } catch (error) {
          if (!(error instanceof StoreError) || Date.now() - lastContact > LONGEST_OUTAGE_MS) throw error;
        }
        await sleep(POLL_INTERVAL_MS, undefined, { signal: wake.signal }).catch(() => {});
      }
    } finally {
      unsubscribe();
      signal.removeEventListener('abort', listener);
    }
  }
}
