// Takes a call, a prompt or a read to its end, through its questions and its task.
import { setTimeout as sleep } from 'node:timers/promises';
import { dig, type JsonObject, objectOr } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { Decided } from '../check.ts';
import { isTerminal } from '../passive/knowledge.ts';
import { type Answerer, decline } from './answers.ts';
import type { CheckContext } from './check-context.ts';
import type { Peer, RequestOverrides } from './peer.ts';
import type { Reply } from './reply.ts';

const AT_ONCE = 8;
const FIRST_POLL_MS = 20;

export interface Use {
  method: string;
  params: JsonObject;
  twist?: RequestOverrides;
  answer?: Answerer;
}

export interface Used extends Use {
  first: Reply;
  last: Reply;
  /** The final result or error. Neither is there if it never ended. */
  result?: JsonObject | undefined;
  error?: JsonObject | undefined;
  taskId?: unknown;
  /** The first poll of its task. */
  polled?: Reply | undefined;
  ms: number;
}

export const nameOf = ({ params }: Use): unknown => params.name ?? params.uri;

export const taskIdIn = ({ result }: Reply): unknown =>
  result?.resultType === 'task' ? result.taskId : result && !result.content ? dig(result, 'task', 'taskId') : undefined;

export const answersTo = (questions: unknown, answer: Answerer): JsonObject =>
  Object.fromEntries(Object.entries(objectOr(questions)).map(([key, question]) => [key, answer(objectOr(question))]));

/** One request that may rightly take long, so running out of time is no finding. It is never sent twice. */
export async function attempt(
  exam: CheckContext,
  use: Use,
  ms = exam.subject.settings.callMs,
  on?: Peer,
): Promise<Reply> {
  const peer = on ?? (await exam.peer());
  const reply = await peer.settle(peer.request(use.method, use.params, use.twist), ms);
  if (reply.isAnswered) return reply;
  if (peer.lost) return exam.lose(peer, peer.lost, reply);
  // If the server is gone, this notes it.
  if (reply.failure) await exam.ask(exam.harmless);
  else if (!reply.ended) {
    exam.subject.slow.add(nameOf(use));
    await peer.cancel(reply, exam.patienceMs);
  }
  return reply;
}

async function followTask(exam: CheckContext, used: Used, left: () => number): Promise<void> {
  const { taskId, answer = decline } = used;
  const about = (method: string, more?: JsonObject) => attempt(exam, { method, params: { taskId, ...more } }, left());
  if (!exam.isModern) {
    used.polled = await about('tasks/get');
    used.last = await about('tasks/result');
    Object.assign(used, { result: used.last.result, error: used.last.error });
  }
  const answered = new Set<string>();
  for (let pause = FIRST_POLL_MS; exam.isModern && left() > 0; pause *= 2) {
    used.last = await about('tasks/get');
    used.polled ??= used.last;
    const { status, result, error, inputRequests, pollIntervalMs } = used.last.result ?? {};
    if (!used.last.result || isTerminal(status)) return void Object.assign(used, { result, error });
    const open = Object.entries(objectOr(inputRequests)).filter(([key]) => !answered.has(key));
    for (const [key] of open) answered.add(key);
    if (open.length > 0) await about('tasks/update', { inputResponses: answersTo(Object.fromEntries(open), answer) });
    const asked = typeof pollIntervalMs === 'number' ? pollIntervalMs : 1_000;
    // A server of our own can take eager polling. Another's is polled as it asks.
    await sleep(Math.max(0, Math.min(exam.subject.isLocal ? Math.min(pause, asked, 250) : asked, left())));
  }
  if (used.result || used.error) return;
  exam.subject.slow.add(nameOf(used));
  await attempt(exam, { method: 'tasks/cancel', params: { taskId } }, exam.patienceMs);
}

export async function complete(exam: CheckContext, use: Use): Promise<Used> {
  const began = performance.now();
  const left = (): number => began + exam.subject.settings.callMs - performance.now();
  const first = await attempt(exam, use);
  let last = first;
  for (let round = 0; last.result?.resultType === 'input_required' && round < limits.rounds; round++) {
    const { inputRequests, requestState } = last.result;
    const inputResponses = inputRequests && answersTo(inputRequests, use.answer ?? decline);
    last = await attempt(exam, { ...use, params: { ...use.params, inputResponses, requestState } }, left());
  }
  const used: Used = { ...use, first, last, taskId: taskIdIn(last), ms: 0 };
  if (used.taskId !== undefined) await followTask(exam, used, left);
  else if (last.result?.resultType !== 'input_required')
    Object.assign(used, { result: last.result, error: last.error });
  return { ...used, ms: performance.now() - began };
}

/** Works on a few at a time, and leaves out those that were slow before or that the server died on. */
export async function eachUse<U extends Use, T>(
  exam: CheckContext,
  uses: readonly U[],
  work: (use: U) => Promise<T>,
  budgetMs = Number.POSITIVE_INFINITY,
): Promise<T[]> {
  const deadline = performance.now() + budgetMs;
  const results: T[][] = [];
  const queue = uses.entries();
  let stopped: unknown;
  const worker = async (): Promise<void> => {
    for (const [index, use] of queue) {
      if (exam.subject.slow.has(nameOf(use)) || performance.now() > deadline) continue;
      try {
        results[index] = [await work(use)];
      } catch (thrown) {
        if (!(thrown instanceof Decided)) throw thrown;
        stopped ??= thrown;
      }
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
  if (stopped && results.length === 0) throw stopped;
  return results.flat();
}
