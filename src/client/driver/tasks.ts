// Follows, answers and cancels tasks, of the extension and of 2025-11-25 alike.
import { messageOf, ToolkitError } from '../../common/errors.ts';
import { isObject, type JsonObject, objectOr } from '../../common/json.ts';
import { isNumeric } from '../../common/large-integer.ts';
import { quote } from '../../common/text.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import { rpcError } from '../../protocol/shapes/base.ts';
import { task as taskShape } from '../../protocol/shapes/tasks.ts';
import { isOver } from '../../protocol/tasks.ts';
import type { Connection } from '../connection/connection.ts';
import { pause, retryTransient } from '../connection/waiting.ts';
import { hasCode, isTransient, RemoteError, stillRunning } from '../errors.ts';
import { openListenStream } from '../features/change-streams.ts';
import { checked } from '../features/results.ts';
import type { Task } from '../options.ts';
import type { Call, CallEnd } from './call.ts';
import type { InputRequests } from './input-requests.ts';

/** The only fields that are needed to follow a task. */
const requiredFields = s.object({ taskId: taskShape.fields.taskId, status: taskShape.fields.status });

const DEFAULT_POLL_MS = 1_000;
const SHORTEST_POLL_MS = 10;
const LONGEST_POLL_MS = 60 * 60_000;
const CANCEL_MS = 3_000;
const MOST_FAILED_WAITS = 5;

function taskIn(method: string, wire: JsonObject): Task {
  const { taskId, status } = checked(method, requiredFields, wire);
  const { statusMessage, createdAt, lastUpdatedAt, ttlMs = wire.ttl, pollIntervalMs = wire.pollInterval } = wire;
  return {
    taskId,
    status,
    statusMessage: typeof statusMessage === 'string' ? statusMessage : undefined,
    createdAt: typeof createdAt === 'string' ? createdAt : '',
    lastUpdatedAt: typeof lastUpdatedAt === 'string' ? lastUpdatedAt : '',
    ttlMs: isNumeric(ttlMs) ? Number(ttlMs) : null,
    pollIntervalMs: isNumeric(pollIntervalMs) ? Number(pollIntervalMs) : undefined,
  };
}

const wasCancelled = ({ taskId, statusMessage }: Task): ToolkitError =>
  new ToolkitError({
    code: 'task.cancelled',
    blame: 'peer',
    message: `The task ${quote(taskId)} was cancelled${statusMessage ? `: ${quote(statusMessage)}` : ''}.`,
    fix: 'Check what it had done by then before you call the tool again.',
  });

export class Tasks {
  readonly #connection: Connection;
  readonly #inputRequests: InputRequests;
  /** In 2025-11-25, `tasks/result` blocks until the task ends, and input requests arrive as JSON-RPC requests meanwhile. */
  readonly #resultBlocks: boolean;
  readonly #unfinished = new Set<string>();

  constructor(connection: Connection, inputRequests: InputRequests) {
    this.#connection = connection;
    this.#inputRequests = inputRequests;
    this.#resultBlocks = hasTrait(connection.revision, 'clientRequestsTasks');
  }

  /** Whether a task that this client started may still be running. */
  get anyUnfinished(): boolean {
    return this.#unfinished.size > 0;
  }

  /** The task that a tool call has become, if it has. */
  createdBy(result: JsonObject): Task | undefined {
    const wire = this.#resultBlocks ? !result.content && result.task : result.resultType === 'task' && result;
    const task = isObject(wire) ? taskIn('tools/call', wire) : undefined;
    if (task) this.#unfinished.add(task.taskId);
    return task;
  }

  async get(taskId: string, { timeoutMs, signal }: Call): Promise<Task> {
    return taskIn('tasks/get', await this.#connection.send('tasks/get', { taskId }, { timeoutMs, signal }));
  }

  /** Cancelling a task that is over changes nothing, and is no error. */
  async cancel(taskId: string, timing: { timeoutMs: number; signal?: AbortSignal }): Promise<void> {
    await this.#connection.send('tasks/cancel', { taskId }, timing).catch((error) => {
      if (!this.#resultBlocks || !(error instanceof RemoteError) || error.rpc.code !== -32602) throw error;
    });
    this.#unfinished.delete(taskId);
  }

  /** Only the caller's own signal cancels the task: any other failure leaves it running. */
  async follow(taskId: string, call: Call, created?: Task): Promise<CallEnd> {
    call.taskId = taskId;
    const done = new AbortController();
    try {
      return await call.withDeadlinePaused(() => this.#poll(taskId, call, created, done.signal));
    } catch (error) {
      if (call.options.signal?.aborted) {
        await this.cancel(taskId, { timeoutMs: CANCEL_MS }).catch((failure) =>
          this.#connection.options.onWarning(`The task ${quote(taskId)} was not cancelled: ${messageOf(failure)}`),
        );
        throw error;
      }
      const isOutcome = error instanceof RemoteError || hasCode(error, 'task.cancelled');
      // A server that we started goes when we do.
      const outlivesUs = this.#connection.channel.transportName !== 'stdio';
      throw error instanceof ToolkitError && !isOutcome && outlivesUs ? stillRunning(taskId, error) : error;
    } finally {
      done.abort();
    }
  }

  async #poll(taskId: string, call: Call, created: Task | undefined, done: AbortSignal): Promise<CallEnd> {
    const { timeoutMs, signal, hooks } = call;
    if (created) call.options.onTask?.(created);
    if (created && hooks.stopAt?.(created)) return { task: created };
    const send = (method: string, more?: JsonObject) => {
      const params = call.withMeta({ taskId, ...more });
      return retryTransient(() => this.#connection.send(method, params, { timeoutMs, signal }), timeoutMs, signal);
    };
    const waitToPoll = this.#pollTimer(taskId, call, done);
    const seenKeys = new Set<string>();
    let last = created;
    let pendingResult: Promise<JsonObject | undefined> | undefined;
    let failedWaits = 0;
    for (;;) {
      if (last && (last !== created || last.status === 'working')) await waitToPoll(last.pollIntervalMs);
      const wire = await send('tasks/get');
      const task = taskIn('tasks/get', wire);
      if (task.status !== last?.status || task.statusMessage !== last.statusMessage) call.options.onTask?.(task);
      last = task;
      if (isOver(task.status)) this.#unfinished.delete(taskId);
      if (hooks.stopAt?.(task)) return { task };
      if (task.status === 'cancelled') throw wasCancelled(task);
      if (task.status === 'working') continue;
      if (this.#resultBlocks) {
        if (isOver(task.status) && !pendingResult) return { result: await send('tasks/result') };
        pendingResult ??= this.#awaitResult(taskId, call);
        pendingResult.catch(() => {});
        // `stopAt` must see every state, so polling goes on while the request is open.
        if (hooks.stopAt && !isOver(task.status)) continue;
        const result = await pendingResult.catch((error) => {
          // The error may be this request's and not the task's, as when an instance stops. The next poll shows which.
          if (!(error instanceof RemoteError) || ++failedWaits > MOST_FAILED_WAITS) throw error;
        });
        if (result) return { result };
        pendingResult = undefined;
      } else if (task.status === 'completed')
        return { result: checked('tasks/get', s.object({ result: s.anyObject }), wire).result };
      else if (task.status === 'failed')
        throw new RemoteError('tools/call', checked('tasks/get', s.object({ error: rpcError }), wire).error);
      else {
        // The status may lag behind a response, so an input request can be listed again.
        const open = Object.entries(objectOr(wire.inputRequests)).filter(([key]) => !seenKeys.has(key));
        if (open.length === 0) continue;
        for (const [key] of open) seenKeys.add(key);
        const inputResponses = await this.#inputRequests.answerRound(Object.fromEntries(open), call);
        if (Object.keys(inputResponses).length > 0) await send('tasks/update', { inputResponses });
      }
    }
  }

  /** Undefined if the request was interrupted, after which polling goes on. */
  async #awaitResult(taskId: string, call: Call): Promise<JsonObject | undefined> {
    const { signal } = call;
    try {
      const params = call.withMeta({ taskId });
      const result = await this.#connection.send('tasks/result', params, { timeoutMs: undefined, signal });
      this.#unfinished.delete(taskId);
      return result;
    } catch (error) {
      if (signal.aborted || !isTransient(error)) throw error;
      return undefined;
    }
  }

  /** Makes the wait between two polls. A status notification ends it early, but polling does not depend on one. */
  #pollTimer(taskId: string, { signal, hooks }: Call, done: AbortSignal): (suggestedMs?: number) => Promise<void> {
    let notified = new AbortController();
    const stop = this.#connection.addListener(({ params }) => params.taskId === taskId && notified.abort());
    done.addEventListener('abort', stop);
    // The status may have changed before the stream opened, so poll as soon as it is open.
    if (!this.#resultBlocks && !hooks.verbatim)
      openListenStream(this.#connection, { taskIds: [taskId] }, () => {}, done).then(
        ({ filter }) => filter.taskIds?.includes(taskId) && notified.abort(),
        () => {},
      );
    return async (suggestedMs = DEFAULT_POLL_MS) => {
      await pause(SHORTEST_POLL_MS, signal);
      const ms = Math.min(hooks.pollDelayMs?.(suggestedMs) ?? suggestedMs, LONGEST_POLL_MS);
      const wakeUp = AbortSignal.any([signal, notified.signal, this.#connection.channel.ended]);
      await pause(Math.max(0, ms - SHORTEST_POLL_MS), wakeUp).catch(() => {});
      notified = new AbortController();
    };
  }
}
