// Tasks that cross eras. The proxy follows the server's task, and gives the host one of its own in the host's form.
import type { AbortSignalLike } from '../../../client/connection/light-signal.ts';
import type { Task } from '../../../client/options.ts';
import { BoundedMap } from '../../../common/bounded-map.ts';
import { dig, type JsonObject, objectOr } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { Fault } from '../../../protocol/faults.ts';
import { complete, type FinalOutcome, type Outcome, type TaskState } from '../../../protocol/outcome.ts';
import { isOver, relatedTask } from '../../../protocol/tasks.ts';
import { ownerOf } from '../../../server/caller.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import { Quota } from '../../../server/quota.ts';
import { unguessableId } from '../../../store/ids.ts';
import type { Answer } from '../upstream.ts';
import type { PendingInputRequests } from './input-requests.ts';
import type { LegacyHost } from './legacy-host.ts';

/** Asking the proxy costs the server nothing. */
const POLL_MS = 500;

const holderOf = ({ session, caller }: Call): string => session?.id ?? ownerOf(caller);

export class BridgedTask {
  state: TaskState;
  readonly holder: string;
  readonly listeners = new Set<(state: TaskState) => void>();
  /** Dropped when the task ends, since it holds the whole HTTP request and the result is kept for hours. */
  #openCall: { inputRequests: PendingInputRequests; stop(): void } | undefined;
  #legacyInputRequests = 0;

  constructor(call: Call, ttlMs: number, inputRequests: PendingInputRequests, stop: () => void) {
    const now = Date.now();
    this.state = { id: unguessableId(), status: 'working', createdAt: now, updatedAt: now, ttlMs, pollMs: POLL_MS };
    this.holder = holderOf(call);
    this.#openCall = { inputRequests, stop };
  }

  /** Takes the server's state. Its other statuses follow from the input requests and the result, once those have arrived. */
  update(task: Task | undefined): void {
    if (task?.status === 'cancelled') this.#change({ status: 'cancelled', statusMessage: task.statusMessage });
    else if (task && task.statusMessage !== this.state.statusMessage)
      this.#change({ statusMessage: task.statusMessage });
  }

  setInputRequests(questions: TaskState['questions']): void {
    if (questions || this.state.questions)
      this.#change({ status: questions ? 'input_required' : 'working', questions });
  }

  async askLegacy(host: LegacyHost, method: string, params: JsonObject, withdrawn: AbortSignalLike): Promise<Answer> {
    if (this.#legacyInputRequests++ === 0) this.#change({ status: 'input_required' });
    const _meta = { ...objectOr(params._meta), ...relatedTask(this.state.id) };
    const answer = await host.ask(method, { ...params, _meta }, withdrawn);
    if (--this.#legacyInputRequests === 0) this.#change({ status: 'working' });
    return answer;
  }

  finish(outcome: FinalOutcome): void {
    this.#change({ status: outcome.kind === 'fault' ? 'failed' : 'completed', outcome, questions: undefined });
  }

  cancel(): void {
    const openCall = this.#openCall;
    this.#change({ status: 'cancelled', statusMessage: 'The client cancelled the task.', questions: undefined });
    openCall?.stop();
  }

  /** Answers one of the task methods. `tasks/result` is answered when the task ends. */
  handle(call: Call): Outcome | undefined {
    const wasOver = isOver(this.state.status);
    switch (call.method.name) {
      case 'tasks/get':
        if (wasOver && !call.session) this.#expireSoon();
        return { kind: 'taskState', task: this.state };
      case 'tasks/update':
        return this.#openCall?.inputRequests.supply(objectOr(call.params.inputResponses)) ?? complete({});
      case 'tasks/cancel':
        this.cancel();
        return { kind: 'taskCancelled', task: this.state, wasOver };
      default: {
        if (wasOver) return this.#fetchResult();
        const listener = ({ status }: TaskState): void => void (isOver(status) && call.finish(this.#fetchResult()));
        this.listeners.add(listener);
        call.isOpenEnded = true;
        call.onEnd = () => this.listeners.delete(listener);
        call.onStop = () => call.finish(new Fault('internal', 'The wait was interrupted.'));
        call.exchange.endAtTokenExpiry?.();
        return undefined;
      }
    }
  }

  #fetchResult(): Outcome {
    this.#expireSoon();
    return resultOf(this.state);
  }

  /** A legacy host may make a task of every call, and their results are in memory. */
  #expireSoon(): void {
    const { createdAt, ttlMs } = this.state;
    this.state = { ...this.state, ttlMs: Math.min(ttlMs, Date.now() - createdAt + limits.fetchedTaskMs) };
  }

  #change(change: Partial<TaskState>): void {
    if (isOver(this.state.status)) return;
    this.state = { ...this.state, ...change, updatedAt: Date.now() };
    for (const listener of [...this.listeners]) listener(this.state);
    if (!isOver(this.state.status)) return;
    this.listeners.clear();
    this.#openCall = undefined;
  }
}

const resultOf = (task: TaskState): Outcome =>
  task.outcome
    ? { kind: 'taskResult', task, outcome: task.outcome }
    : new Fault('badParams', 'The task was cancelled, so it has no result.');

export class BridgedTasks {
  readonly #running = new Map<unknown, BridgedTask>();
  readonly #ended = new BoundedMap<unknown, BridgedTask>(limits.runningTasks);
  readonly #quota = new Quota('running tasks', limits.runningTasks, limits.runningTasksPerCaller);

  create(
    call: Call,
    first: Task | undefined,
    inputRequests: PendingInputRequests,
    stop: () => void,
    host?: LegacyHost,
  ): BridgedTask | Fault {
    const { caller, encoder } = call;
    const refusal = this.#quota.refusal(caller);
    if (refusal) return new Fault('unavailable', `${refusal} Try again later.`);
    const wanted = Number(first?.ttlMs ?? dig(call.params.task, 'ttl'));
    const task = new BridgedTask(
      call,
      wanted > 0 ? Math.min(Math.ceil(wanted), limits.taskMs) : limits.taskMs,
      inputRequests,
      stop,
    );
    task.update(first);
    const { id, ttlMs } = task.state;
    const expiry = setTimeout(() => task.cancel(), ttlMs).unref();
    this.#quota.add(caller, 1);
    this.#running.set(id, task);
    task.listeners.add((state) => {
      host?.send(encoder.taskNotification(state));
      if (!isOver(state.status)) return;
      clearTimeout(expiry);
      this.#quota.add(caller, -1);
      this.#running.delete(id);
      this.#ended.set(id, task);
    });
    return task;
  }

  /** Another caller's task is as unknown as one that has expired. */
  find(call: Call, id: unknown): BridgedTask | undefined {
    const task = this.#running.get(id) ?? this.#ended.get(id);
    return task?.holder === holderOf(call) && !hasExpired(task) ? task : undefined;
  }

  of(call: Call): TaskState[] {
    const tasks = [...this.#ended.keys(), ...this.#running.keys()].flatMap((id) => this.find(call, id) ?? []);
    return tasks.map(({ state }) => state);
  }

  /** Frees the results that nobody can ask for any more. */
  sweep(endedSession?: string): void {
    for (const task of [...this.#running.values()]) if (task.holder === endedSession) task.cancel();
    for (const [id, task] of this.#ended) if (task.holder === endedSession || hasExpired(task)) this.#ended.delete(id);
  }
}

const hasExpired = ({ state }: BridgedTask): boolean => Date.now() > state.createdAt + state.ttlMs;
