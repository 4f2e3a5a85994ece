// Runs a tool call, prompt or resource read to completion, through its input rounds and its task.
import { setTimeout as sleep } from 'node:timers/promises';
import { dig, type JsonObject, objectOr } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { isTerminal } from '../passive/server-state.ts';
import type { CheckContext } from './check-context.ts';
import { decline, type InputResponder } from './input-responses.ts';
import type { RawConnection, RequestOverrides } from './raw-connection.ts';
import type { Reply } from './reply.ts';

const FIRST_POLL_MS = 20;

export interface Operation {
  method: string;
  params: JsonObject;
  overrides?: RequestOverrides;
  answer?: InputResponder;
}

export interface OperationResult extends Operation {
  first: Reply;
  last: Reply;
  /** The final result or error. Both are absent if it never finished. */
  result?: JsonObject | undefined;
  error?: JsonObject | undefined;
  taskId?: unknown;
  /** The first poll of its task. */
  polled?: Reply | undefined;
  ms: number;
}

export const nameOf = ({ params }: Operation): unknown => params.name ?? params.uri;

export const taskIdIn = ({ result }: Reply): unknown =>
  result?.resultType === 'task' ? result.taskId : result && !result.content ? dig(result, 'task', 'taskId') : undefined;

export const inputResponsesFor = (inputRequests: unknown, answer: InputResponder): JsonObject =>
  Object.fromEntries(
    Object.entries(objectOr(inputRequests)).map(([key, inputRequest]) => [key, answer(objectOr(inputRequest))]),
  );

/** Sends one request that is allowed to be slow, so a timeout is not a finding. It is never resent. */
export async function attempt(
  context: CheckContext,
  operation: Operation,
  ms = context.server.settings.callMs,
  on?: RawConnection,
): Promise<Reply> {
  const connection = on ?? (await context.connection());
  const reply = await connection.ask(operation.method, ms, operation.params, operation.overrides);
  if (reply.isAnswered) return reply;
  if (connection.lost) return context.lose(connection, connection.lost, reply);
  // This request records the crash if the server is gone.
  if (reply.failure) await context.request(context.safeMethod);
  else if (!reply.ended) {
    context.server.slow.add(nameOf(operation));
    await connection.cancel(reply, context.timeoutMs);
  }
  return reply;
}

async function followTask(context: CheckContext, outcome: OperationResult, left: () => number): Promise<void> {
  const { taskId, answer = decline } = outcome;
  const about = (method: string, more?: JsonObject) =>
    attempt(context, { method, params: { taskId, ...more } }, left());
  if (!context.isModern) {
    outcome.polled = await about('tasks/get');
    outcome.last = await about('tasks/result');
    Object.assign(outcome, { result: outcome.last.result, error: outcome.last.error });
  }
  const answered = new Set<string>();
  for (let pause = FIRST_POLL_MS; context.isModern && left() > 0; pause *= 2) {
    outcome.last = await about('tasks/get');
    outcome.polled ??= outcome.last;
    const { status, result, error, inputRequests, pollIntervalMs } = outcome.last.result ?? {};
    if (!outcome.last.result || isTerminal(status)) return void Object.assign(outcome, { result, error });
    const open = Object.entries(objectOr(inputRequests)).filter(([key]) => !answered.has(key));
    for (const [key] of open) answered.add(key);
    if (open.length > 0)
      await about('tasks/update', { inputResponses: inputResponsesFor(Object.fromEntries(open), answer) });
    const requestedMs = typeof pollIntervalMs === 'number' ? pollIntervalMs : 1_000;
    // A local server is polled quickly. A remote one is polled at the interval that it asks for.
    await sleep(
      Math.max(0, Math.min(context.server.isLocal ? Math.min(pause, requestedMs, 250) : requestedMs, left())),
    );
  }
  if (outcome.result || outcome.error) return;
  context.server.slow.add(nameOf(outcome));
  await attempt(context, { method: 'tasks/cancel', params: { taskId } }, context.timeoutMs);
}

async function afterRounds(
  first: Reply,
  operation: Operation,
  send: (params: JsonObject) => Promise<Reply>,
): Promise<Reply> {
  let last = first;
  for (let round = 0; last.result?.resultType === 'input_required' && round < limits.rounds; round++) {
    const { inputRequests, requestState } = last.result;
    const inputResponses = inputRequests && inputResponsesFor(inputRequests, operation.answer ?? decline);
    last = await send({ ...operation.params, inputResponses, requestState });
  }
  return last;
}

/** Like `context.request`, for a check of the final answer: a server may ask for input before it refuses. */
export async function finalReply(context: CheckContext, method: string, params: JsonObject): Promise<Reply> {
  const send = (sent: JsonObject) => context.request(method, sent);
  return afterRounds(await send(params), { method, params }, send);
}

export async function complete(context: CheckContext, operation: Operation): Promise<OperationResult> {
  const began = performance.now();
  const left = (): number => began + context.server.settings.callMs - performance.now();
  const first = await attempt(context, operation);
  const last = await afterRounds(first, operation, (params) => attempt(context, { ...operation, params }, left()));
  const outcome: OperationResult = { ...operation, first, last, taskId: taskIdIn(last), ms: 0 };
  if (outcome.taskId !== undefined) await followTask(context, outcome, left);
  else if (last.result?.resultType !== 'input_required')
    Object.assign(outcome, { result: last.result, error: last.error });
  return { ...outcome, ms: performance.now() - began };
}
