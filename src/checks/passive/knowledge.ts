// What a server has said so far that later frames must agree with.
import { dig, isObject, type JsonObject, objectsIn } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { Recent } from '../../common/recent.ts';
import type { Asked, Seen } from './seen.ts';

export interface KnownTask {
  status: unknown;
  /** The tool whose call it is. */
  tool: unknown;
  /** Its questions by key, as JSON. */
  questions: Recent<string, string>;
}

/** The task that a message describes, in either protocol. */
export function taskIn({ sort, method, body, request }: Seen): JsonObject | undefined {
  if (sort === 'result' && method === 'tools/call') {
    if (body.resultType === 'task') return body;
    return !request?.modern && isObject(body.task) && !('content' in body) ? body.task : undefined;
  }
  return /^(tasks\/(get|cancel)|notifications\/tasks(\/status)?)$/.test(method) && 'status' in body ? body : undefined;
}

export class Knowledge {
  capabilities: JsonObject | undefined;
  readonly outputSchemas = new Recent<unknown, JsonObject>(limits.rememberedRequests);
  readonly tasks = new Recent<unknown, KnownTask>(limits.rememberedRequests);
  /** The progress tokens of 2025-11-25 tasks, which outlive their request. */
  readonly taskTokens = new Recent<unknown, KnownTask>(limits.rememberedRequests);
  /** The cache scope of the page that gave each cursor. */
  readonly scopes = new Recent<string, unknown>(limits.rememberedRequests);
  /** The ids of the server's own requests. */
  readonly requestIds = new Recent<unknown, true>(limits.rememberedRequests);

  learn(seen: Seen): void {
    const { sort, method, body, request, message } = seen;
    if (sort === 'request') this.requestIds.set(message.id, true);
    if (method === 'notifications/progress' && request) request.progress = body.progress;
    if (method === 'notifications/subscriptions/acknowledged' && request) request.acknowledged = true;
    const task = taskIn(seen);
    if (task) this.#learnTask(task, method === 'tools/call' ? request : undefined);
    if (sort !== 'result') return;
    if ((method === 'initialize' || method === 'server/discover') && isObject(body.capabilities))
      this.capabilities = body.capabilities;
    if (typeof body.nextCursor === 'string') this.scopes.set(`${method} ${body.nextCursor}`, body.cacheScope);
    for (const { name, outputSchema } of method === 'tools/list' ? objectsIn(body.tools) : []) {
      if (isObject(outputSchema)) this.outputSchemas.set(name, outputSchema);
      else this.outputSchemas.delete(name);
    }
  }

  #learnTask({ taskId, status, inputRequests }: JsonObject, creator: Asked | undefined): void {
    const task = this.tasks.get(taskId) ?? {
      status,
      tool: undefined,
      questions: new Recent<string, string>(limits.questionsPerRound),
    };
    this.tasks.set(taskId, task);
    // An answer that was overtaken must not make a finished task look unfinished.
    if (!isTerminal(task.status)) task.status = status;
    if (creator) {
      task.tool = creator.params.name;
      const token = dig(creator.params, '_meta', 'progressToken');
      if (!creator.modern && token !== undefined) this.taskTokens.set(token, task);
    }
    for (const [key, question] of Object.entries(isObject(inputRequests) ? inputRequests : {}))
      task.questions.set(key, JSON.stringify(question));
  }
}

export const isTerminal = (status: unknown): boolean =>
  status === 'completed' || status === 'failed' || status === 'cancelled';
