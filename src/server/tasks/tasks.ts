import { settlesWithin } from '../../common/eventually.ts';
import { limits } from '../../common/limits.ts';
import type { Fault } from '../../protocol/faults.ts';
import { isOver } from '../../protocol/tasks.ts';
import type { Service } from '../../store/cluster.ts';
import { unguessableId } from '../../store/ids.ts';
import { type Caller, ownerOf } from '../caller.ts';
import type { Access, Guarded } from '../catalog/access.ts';
import type { Job } from '../execution/job.ts';
import { InFlight } from '../in-flight.ts';
import { applyReply, type Reply } from '../input/legacy.ts';
import { Quota } from '../quota.ts';
import type { SharedState } from '../state/shared-state.ts';
import { LegacyTaskInput } from './legacy-input.ts';
import { type TaskRecord, TaskRecords } from './records.ts';
import { RunningTask } from './running-task.ts';
import { isTaskRequested, supportsTasks } from './support.ts';

const POLL_MS = 500;
const STORE_WAIT_MS = 3_000;

/** The owner is part of the task's key, so only the scopes are left to check. */
export const guardOf = ({ scopes }: TaskRecord): Guarded => ({ label: 'task', access: { auth: 'optional', scopes } });

type Input = { id: string } & ({ answers: unknown; key?: undefined } | { key: string; reply: Reply });

/** The tasks that run in this process. */
export class Tasks {
  readonly records: TaskRecords;
  readonly legacyInput: LegacyTaskInput;
  /** Until their results are stored. */
  readonly running = new InFlight<RunningTask>();
  /** Forwards input responses to the instance that runs their task. Returns an error if they are invalid. */
  readonly answer: Service<Input, Fault | null, never>;
  readonly #shared: SharedState;
  readonly #lifetimeMs: number;
  readonly #byId = new Map<string, RunningTask>();
  readonly #quota = new Quota('running tasks', limits.runningTasks, limits.runningTasksPerCaller);

  constructor(shared: SharedState, lifetimeMs: number = limits.taskMs) {
    this.#shared = shared;
    this.#lifetimeMs = lifetimeMs;
    this.records = new TaskRecords(shared);
    this.legacyInput = new LegacyTaskInput(shared.store, this);
    this.answer = shared.cluster.service('task-input', (input) => this.#answer(input));
  }

  /** The caller's own task, if their current token has its scopes. */
  async visibleTo(caller: Caller, id: string, access: Access | undefined): Promise<TaskRecord | undefined> {
    const task = await this.records.find(ownerOf(caller), id);
    return task && access?.allows(caller, guardOf(task).access) !== false ? task : undefined;
  }

  /** Turns a job into a task, if its client supports tasks. The handle is sent only once the record is stored. */
  start(job: Job): Promise<void> {
    if (!('task' in job.entry.definition && job.entry.definition.task))
      throw new Error('Only an @async tool can become a task.');
    // The handle would go to the current round's request, so its capabilities count.
    if (supportsTasks({ client: job.sink.client, params: job.origin.params })) job.task ??= this.#create(job);
    return job.task ?? Promise.resolve();
  }

  async #create(job: Job): Promise<void> {
    const { cluster, changes } = this.#shared;
    const { origin } = job;
    const releaseQuota = this.#quota.take(origin.caller);
    const asked = isTaskRequested(origin) ? (origin.params.task as { ttl?: number }).ttl : undefined;
    const now = Date.now();
    const record: TaskRecord = {
      id: unguessableId(),
      status: 'working',
      createdAt: now,
      updatedAt: now,
      ttlMs: asked !== undefined && asked > 0 ? Math.min(Math.ceil(Number(asked)), this.#lifetimeMs) : this.#lifetimeMs,
      pollMs: POLL_MS,
      owner: ownerOf(origin.caller),
      scopes: job.entry.access.scopes?.slice(),
      instance: cluster.id,
      session: origin.session?.id,
      repeatable: job.entry.repeatable,
      traceparent: job.trace?.traceparent,
    };
    try {
      await Promise.all([cluster.join(), changes.join()]);
      await this.records.create(record);
    } catch (error) {
      releaseQuota();
      throw error;
    }

    const unsubscribe = changes.onTask(record.id, (status) => this.#onStatusChange(task, status));
    const task = new RunningTask(this.#shared, job, record, this.records, () => {
      unsubscribe();
      releaseQuota();
      this.#byId.delete(record.id);
      this.running.delete(task);
    });
    this.#byId.set(record.id, task);
    this.running.add(task);
    if (job.sink === origin) origin.interceptor?.taskStarted();
    await job.becomeTask(task, { kind: 'taskCreated', task: record }, record.ttlMs);
  }

  /** The task may have been cancelled, or failed by an instance that took us for dead. No status means missed changes. */
  #onStatusChange(task: RunningTask, status: TaskRecord['status'] | undefined): void {
    if (task.job.concluded) return;
    if (!status) task.storeInputRequests().catch(() => {});
    else if (isOver(status)) task.job.stop('cancelled');
  }

  async #answer(input: Input): Promise<Fault | null> {
    const task = this.#byId.get(input.id);
    if (!task || task.job.concluded) return null;
    if (input.key !== undefined) applyReply(task.job, input.key, input.reply);
    else {
      const invalid = task.job.inputRequests.supply(input.answers);
      if (invalid) return invalid;
    }
    // The response has been accepted, so its sender need not wait for a store outage to end.
    await settlesWithin(STORE_WAIT_MS, task.storeInputRequests());
    return null;
  }
}
