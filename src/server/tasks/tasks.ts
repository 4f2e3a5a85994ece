import { settlesWithin } from '../../common/eventually.ts';
import { limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import { isOver, TASKS } from '../../protocol/tasks.ts';
import type { Service } from '../../store/cluster.ts';
import { unguessableId } from '../../store/ids.ts';
import { type Caller, ownerOf } from '../caller.ts';
import type { Guarded } from '../catalog/access.ts';
import type { ToolEntry } from '../catalog/entries.ts';
import type { Call } from '../dispatch/call.ts';
import { traceOfJob } from '../dispatch/tracing.ts';
import type { Job } from '../execution/job.ts';
import { InFlight } from '../in-flight.ts';
import { applyReply, type Reply } from '../input/live.ts';
import { Quota } from '../quota.ts';
import type { Server } from '../server.ts';
import { LegacyTaskQuestions } from './legacy-questions.ts';
import { type TaskRecord, TaskRecords } from './records.ts';
import { RunningTask } from './running-task.ts';

const POLL_MS = 500;
const SHOW_MS = 3_000;

export const needsTasks = (what: string): Fault =>
  new Fault('missingCapability', `${what} needs a client with the extension ${TASKS.id}.`, {
    requiredCapabilities: { extensions: { [TASKS.id]: {} } },
  });

/** Its key has already settled whose it is, so only the scopes are left to check. */
export const guardOf = ({ scopes }: TaskRecord): Guarded => ({ label: 'task', access: { auth: 'optional', scopes } });

type Input = { id: string } & ({ answers: unknown; key?: undefined } | { key: string; reply: Reply });

/** The tasks that run in this process. */
export class Tasks {
  readonly records: TaskRecords;
  readonly legacyQuestions: LegacyTaskQuestions;
  /** Until their results are stored. */
  readonly running = new InFlight<RunningTask>();
  /** Takes answers to the instance that runs their task. It replies with why they do not fit, if they do not. */
  readonly answer: Service<Input, Fault | null, never>;
  readonly #server: Server;
  readonly #lifetimeMs: number;
  readonly #byId = new Map<string, RunningTask>();
  readonly #quota = new Quota('running tasks', limits.runningTasks, limits.runningTasksPerCaller);

  constructor(server: Server, lifetimeMs: number = limits.taskMs) {
    this.#server = server;
    this.#lifetimeMs = lifetimeMs;
    this.records = new TaskRecords(server);
    this.legacyQuestions = new LegacyTaskQuestions(server);
    this.answer = server.cluster.service('task-input', (input) => this.#answer(input));
  }

  /** The caller's own task, if their present token covers it. */
  async visibleTo(caller: Caller, id: string): Promise<TaskRecord | undefined> {
    const task = await this.records.find(ownerOf(caller), id);
    return task && this.#server.access?.allows(caller, guardOf(task).access) !== false ? task : undefined;
  }

  /** Whether a legacy client has asked for this call to be a task. */
  isRequested({ client, params }: Pick<Call, 'client' | 'params'>): boolean {
    return hasTrait(client.revision, 'clientRequestsTasks') && params.task !== undefined;
  }

  takesTasks(call: Pick<Call, 'client' | 'params'>): boolean {
    return (
      this.isRequested(call) ||
      (hasTrait(call.client.revision, 'inputRounds') && call.client.capabilities.extensions?.[TASKS.id] !== undefined)
    );
  }

  /** Why this tool cannot be called in the way that the request asks, if it cannot. */
  mismatch(call: Call, { label, definition }: ToolEntry): Fault | undefined {
    if (!definition.task)
      return this.isRequested(call)
        ? new Fault('unknownMethod', `The ${label} cannot run as a task. Call it without "task".`)
        : undefined;
    if (definition.task !== 'required' || this.takesTasks(call)) return undefined;
    if (hasTrait(call.client.revision, 'capabilityErrors')) return needsTasks(`The ${label}`);
    return new Fault(
      'unknownMethod',
      `The ${label} runs only as a task, which needs "task" in a 2025-11-25 request, or the modern tasks extension.`,
    );
  }

  /** Turns a job into a task, if its client takes tasks. The handle goes out only once the record is stored. */
  adopt(job: Job): Promise<void> {
    if (!('task' in job.entry.definition && job.entry.definition.task))
      throw new Error('Only an @async tool can become a task.');
    // It is the request of the present round that would get the handle.
    if (this.takesTasks({ client: job.sink.client, params: job.origin.params })) job.task ??= this.#create(job);
    return job.task ?? Promise.resolve();
  }

  async #create(job: Job): Promise<void> {
    const { cluster, changes } = this.#server;
    const { origin } = job;
    const giveBackPlace = this.#quota.take(origin.caller);
    const asked = this.isRequested(origin) ? (origin.params.task as { ttl?: number }).ttl : undefined;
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
      traceparent: traceOfJob(job)?.traceparent,
    };
    try {
      await Promise.all([cluster.join(), changes.join()]);
      await this.records.create(record);
    } catch (error) {
      giveBackPlace();
      throw error;
    }

    const stopHearing = changes.onTask(record.id, (status) => this.#heard(task, status));
    const task = new RunningTask(job, record, this.records, () => {
      stopHearing();
      giveBackPlace();
      this.#byId.delete(record.id);
      this.running.delete(task);
    });
    this.#byId.set(record.id, task);
    this.running.add(task);
    await job.handOver(task, { kind: 'taskCreated', task: record }, record.ttlMs);
  }

  /** Someone may have cancelled the task or taken us for dead. With no status, announcements may have been missed. */
  #heard(task: RunningTask, status: TaskRecord['status'] | undefined): void {
    if (task.job.concluded) return;
    if (!status) task.showQuestions().catch(() => {});
    else if (isOver(status)) task.job.stop('cancelled');
  }

  async #answer(input: Input): Promise<Fault | null> {
    const task = this.#byId.get(input.id);
    if (!task || task.job.concluded) return null;
    if (input.key !== undefined) applyReply(task.job, input.key, input.reply);
    else {
      const unfit = task.job.inputRequests.supply(input.answers);
      if (unfit) return unfit;
    }
    // The answer has been taken, so its sender does not wait out an outage.
    await settlesWithin(SHOW_MS, task.showQuestions());
    return null;
  }
}
