import { setTimeout as sleep } from 'node:timers/promises';
import { type JsonObject, objectOr } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { Fault } from '../../../protocol/faults.ts';
import type { Request } from '../../../protocol/jsonrpc.ts';
import { complete, type Outcome } from '../../../protocol/outcome.ts';
import { isOver, type TaskState } from '../../../protocol/tasks.ts';
import { MISS } from './library.ts';
import type { Play } from './play.ts';

const POLL_MS = 50;

/** A call that the mock runs as a task. It moves on when it is asked about. */
export class MockTask {
  readonly #id: string;
  readonly #play: Play;
  readonly #createdAt = Date.now();
  readonly #dueAt: number;
  #answers: JsonObject = {};
  #isCancelled = false;
  /** Starts asking with requests of our own, in the era that has those. */
  #ask: (() => Promise<void>) | undefined;

  constructor(id: string, play: Play, runsMs: number, ask: (() => Promise<void>) | undefined) {
    this.#ask = ask;
    this.#id = id;
    this.#play = play;
    this.#dueAt = this.#createdAt + runsMs;
  }

  async serve({ method, params }: Request, signal: AbortSignal): Promise<Outcome> {
    if (method === 'tasks/update') {
      this.#answer(objectOr(params.inputResponses));
      return complete({});
    }
    if (method === 'tasks/cancel') {
      const wasOver = isOver(this.state.status);
      this.#isCancelled ||= !wasOver;
      return { kind: 'taskCancelled', task: this.state, wasOver };
    }
    // Some clients only poll, and never ask for the result of a task that waits for them.
    if (!this.#isCancelled) this.#ask?.().catch(() => {});
    this.#ask = undefined;
    if (method === 'tasks/get') return { kind: 'taskState', task: this.state };
    while (!isOver(this.state.status)) await sleep(POLL_MS, undefined, { signal });
    const task = this.state;
    return task.outcome
      ? { kind: 'taskResult', task, outcome: task.outcome }
      : new Fault('badParams', 'The task was cancelled.');
  }

  /** A client may answer a round's questions one at a time. */
  #answer(answers: JsonObject): void {
    const round = Object.keys(this.#play.questions() ?? {});
    Object.assign(this.#answers, Object.fromEntries(Object.entries(answers).filter(([key]) => round.includes(key))));
    if (!round.every((key) => Object.hasOwn(this.#answers, key))) return;
    this.#play.take(this.#answers);
    this.#answers = {};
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
    const [started, play] = [this.started, this.#play];
    if (this.#isCancelled) return { ...started, status: 'cancelled' };
    const questions = Object.entries(play.questions() ?? {}).filter(([key]) => !Object.hasOwn(this.#answers, key));
    if (questions.length > 0) return { ...started, status: 'input_required', questions: Object.fromEntries(questions) };
    if (Date.now() < this.#dueAt) return started;
    // One that was cancelled, or left running, runs until it is cancelled again.
    const hasEnded = play.step.task?.status === 'completed' || play.step.task?.status === 'failed';
    const outcome =
      play.outcome() ??
      (hasEnded
        ? new Fault('internal', "The recording does not hold this task's result.", undefined, MISS)
        : undefined);
    return outcome ? { ...started, status: outcome.kind === 'fault' ? 'failed' : 'completed', outcome } : started;
  }
}
