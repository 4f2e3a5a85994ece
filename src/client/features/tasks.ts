// Follows, answers and cancels tasks, of the extension and of 2025-11-25 alike.
import { messageOf, ToolkitError } from '../../common/errors.ts';
import { isObject, type JsonObject } from '../../common/json.ts';
import { isNumeric } from '../../common/large-integer.ts';
import { quote } from '../../common/text.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import { rpcError } from '../../protocol/shapes/base.ts';
import { task as taskShape } from '../../protocol/shapes/tasks.ts';
import { isOver } from '../../protocol/tasks.ts';
import type { Call } from '../connection/call.ts';
import type { Connection } from '../connection/connection.ts';
import { patiently, pause } from '../connection/waiting.ts';
import { isPassing, RemoteError, stillRunning } from '../errors.ts';
import { openListenStream } from './feeds.ts';
import type { Questions } from './input-requests.ts';
import { checked } from './results.ts';

/** In the words of the extension, whichever protocol it came by. */
export type Task = s.Infer<typeof taskShape>;

/** A task can be followed with no more than this. */
const essentials = s.object({ taskId: taskShape.fields.taskId, status: taskShape.fields.status });

const DEFAULT_POLL_MS = 1_000;
const SHORTEST_POLL_MS = 10;
const LONGEST_POLL_MS = 60 * 60_000;
const CANCEL_MS = 3_000;
const MOST_FAILED_WAITS = 5;

function taskIn(method: string, wire: JsonObject): Task {
  const { taskId, status } = checked(method, essentials, wire);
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
  readonly #questions: Questions;
  /** In 2025-11-25, `tasks/result` waits for the end, and the task's questions come as requests meanwhile. */
  readonly #resultBlocks: boolean;
  readonly #unfinished = new Set<string>();

  constructor(connection: Connection, questions: Questions) {
    this.#connection = connection;
    this.#questions = questions;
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

  /** The tool's result. Only the caller's own signal cancels the task: any other failure leaves it running. */
  async follow(taskId: string, call: Call, created?: Task): Promise<JsonObject> {
    call.taskId = taskId;
    const done = new AbortController();
    try {
      return await call.offTheClock(() => this.#poll(taskId, call, created, done.signal));
    } catch (error) {
      if (call.options.signal?.aborted) {
        await this.cancel(taskId, { timeoutMs: CANCEL_MS }).catch((failure) =>
          this.#connection.options.onWarning(`The task ${quote(taskId)} was not cancelled: ${messageOf(failure)}`),
        );
        throw error;
      }
      const isOutcome =
        error instanceof RemoteError || (error instanceof ToolkitError && error.code === 'task.cancelled');
      // A server that we started goes when we do.
      const outlivesUs = this.#connection.channel.link.transport !== 'stdio';
      throw error instanceof ToolkitError && !isOutcome && outlivesUs ? stillRunning(taskId, error) : error;
    } finally {
      done.abort();
    }
  }

  async #poll(taskId: string, call: Call, created: Task | undefined, done: AbortSignal): Promise<JsonObject> {
    const { timeoutMs, signal } = call;
    const send = (method: string, params?: JsonObject) =>
      patiently(() => this.#connection.send(method, { taskId, ...params }, { timeoutMs, signal }), timeoutMs, signal);
    const rest = this.#restUntilNews(taskId, signal, done);
    const answered = new Set<string>();
    let last = created;
    let failedWaits = 0;
    if (created) call.options.onTask?.(created);
    for (;;) {
      if (last && (last !== created || last.status === 'working')) await rest(last.pollIntervalMs);
      const wire = await send('tasks/get');
      const task = taskIn('tasks/get', wire);
      if (task.status !== last?.status || task.statusMessage !== last.statusMessage) call.options.onTask?.(task);
      last = task;
      if (isOver(task.status)) this.#unfinished.delete(taskId);
      if (task.status === 'cancelled') throw wasCancelled(task);
      if (task.status === 'working') continue;
      if (this.#resultBlocks) {
        if (isOver(task.status)) return send('tasks/result');
        const result = await this.#awaitResult(taskId, signal).catch((error) => {
          // The error may be the wait's and not the task's, as when an instance stops. The next poll tells.
          if (!(error instanceof RemoteError) || ++failedWaits > MOST_FAILED_WAITS) throw error;
        });
        if (result) return result;
      } else if (task.status === 'completed')
        return checked('tasks/get', s.object({ result: s.anyObject }), wire).result;
      else if (task.status === 'failed')
        throw new RemoteError('tools/call', checked('tasks/get', s.object({ error: rpcError }), wire).error);
      else {
        // The status may lag behind an answer, so a question can be listed again.
        const asked = Object.entries(isObject(wire.inputRequests) ? wire.inputRequests : {});
        const open = asked.filter(([key]) => !answered.has(key));
        if (open.length === 0) continue;
        await send('tasks/update', { inputResponses: await this.#questions.answerAll(Object.fromEntries(open), call) });
        for (const [key] of open) answered.add(key);
      }
    }
  }

  /** Nothing if the wait was cut short, after which polling goes on. */
  async #awaitResult(taskId: string, signal: AbortSignal): Promise<JsonObject | undefined> {
    try {
      const result = await this.#connection.send('tasks/result', { taskId }, { timeoutMs: undefined, signal });
      this.#unfinished.delete(taskId);
      return result;
    } catch (error) {
      if (signal.aborted || !isPassing(error)) throw error;
      return undefined;
    }
  }

  /** Makes the wait between two polls, which a status notification ends early. Polling does not depend on those. */
  #restUntilNews(taskId: string, signal: AbortSignal, done: AbortSignal): (ms?: number) => Promise<void> {
    let news = new AbortController();
    const stop = this.#connection.hear(({ params }) => params.taskId === taskId && news.abort());
    done.addEventListener('abort', stop);
    // What happened before the stream opened is news as well.
    if (!this.#resultBlocks)
      openListenStream(this.#connection, { taskIds: [taskId] }, () => {}, done).then(
        ({ filter }) => filter.taskIds?.includes(taskId) && news.abort(),
        () => {},
      );
    return async (ms = DEFAULT_POLL_MS) => {
      await pause(SHORTEST_POLL_MS, signal);
      const restMs = Math.max(0, Math.min(ms, LONGEST_POLL_MS) - SHORTEST_POLL_MS);
      await pause(restMs, AbortSignal.any([signal, news.signal, this.#connection.channel.ended])).catch(() => {});
      news = new AbortController();
    };
  }
}
