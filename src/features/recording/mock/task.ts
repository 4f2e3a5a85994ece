import { setTimeout as sleep } from 'node:timers/promises';
import { objectOr } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { Fault } from '../../../protocol/faults.ts';
import { complete, type Outcome, type TaskState } from '../../../protocol/outcome.ts';
import { isOver } from '../../../protocol/tasks.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import type { MockCall } from './mock-call.ts';
import { MISS } from './request-index.ts';

const POLL_MS = 50;

/** A call that the mock runs as a task. Nothing runs in the background: its state is computed at each poll. */
export class MockTask {
  readonly mockCall: MockCall;
  readonly #id: string;
  readonly #createdAt = Date.now();
  readonly #dueAt: number;
  #isCancelled = false;

  constructor(id: string, mockCall: MockCall, durationMs: number) {
    this.mockCall = mockCall;
    this.#id = id;
    this.#dueAt = this.#createdAt + durationMs;
  }

  /** Answers a `tasks/*` request. `requestInput` sends a legacy client the task's pending input requests. */
  async handle({ method, params }: Call, signal: AbortSignal, requestInput: () => void): Promise<Outcome> {
    if (method.name === 'tasks/update') {
      this.mockCall.respond(objectOr(params.inputResponses));
      return complete({});
    }
    if (method.name === 'tasks/cancel') {
      const wasOver = isOver(this.state.status);
      this.#isCancelled ||= !wasOver;
      return { kind: 'taskCancelled', task: this.state, wasOver };
    }
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      const task = this.state;
      // Also during `tasks/get`, since some clients never call `tasks/result` until the task has ended.
      if (task.status === 'input_required') requestInput();
      if (method.name === 'tasks/get') return { kind: 'taskState', task };
      if (task.outcome) return { kind: 'taskResult', task, outcome: task.outcome };
      if (task.status === 'cancelled') return new Fault('badParams', 'The task was cancelled.');
    }
  }

  get started(): TaskState {
    return {
      id: this.#id,
      status: 'working',
      createdAt: this.#createdAt,
      updatedAt: Date.now(),
      ttlMs: limits.taskMs,
      pollMs: POLL_MS,
    };
  }

  get state(): TaskState {
    const { started, mockCall } = this;
    if (this.#isCancelled) return { ...started, status: 'cancelled' };
    const questions = mockCall.pendingInput();
    if (questions) return { ...started, status: 'input_required', questions };
    if (Date.now() < this.#dueAt) return started;
    // A task that was cancelled or left running in the recording runs until the client cancels it.
    const hasEnded = mockCall.step.task?.status === 'completed' || mockCall.step.task?.status === 'failed';
    let outcome = mockCall.outcome();
    if (hasEnded) outcome ??= new Fault('internal', "The recording does not hold this task's result.", undefined, MISS);
    return outcome ? { ...started, status: outcome.kind === 'fault' ? 'failed' : 'completed', outcome } : started;
  }
}
