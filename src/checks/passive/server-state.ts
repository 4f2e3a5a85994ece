// What a server has declared or reported so far, which later frames must agree with.

import { BoundedMap } from '../../common/bounded-map.ts';
import { dig, isObject, type JsonObject, objectOr, objectsIn } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import type { PendingRequest, ServerFrame } from './server-frame.ts';

export interface KnownTask {
  status: unknown;
  /** The tool whose call created the task. */
  tool: unknown;
  /** The task's input requests by key, as JSON. */
  inputRequests: BoundedMap<string, string>;
}

/** The task that a message describes, in the 2025-11-25 form or the extension's. */
export function taskIn({ kind, method, body, request }: ServerFrame): JsonObject | undefined {
  if (kind === 'result' && method === 'tools/call') {
    if (body.resultType === 'task') return body;
    return !request?.modern && isObject(body.task) && !('content' in body) ? body.task : undefined;
  }
  return /^(tasks\/(get|cancel)|notifications\/tasks(\/status)?)$/.test(method) && 'status' in body ? body : undefined;
}

const CONFIRMATIONS = ['notifications/subscriptions/acknowledged', 'notifications/events/active'];

export class ServerState {
  capabilities: JsonObject | undefined;
  readonly outputSchemas = new BoundedMap<unknown, JsonObject>(limits.rememberedRequests);
  readonly payloadSchemas = new BoundedMap<unknown, unknown>(limits.rememberedRequests);
  /** The size of result, in characters, that a tool asks Claude Code to allow. */
  readonly resultLimits = new BoundedMap<unknown, number>(limits.rememberedRequests);
  readonly tasks = new BoundedMap<unknown, KnownTask>(limits.rememberedRequests);
  /** The progress tokens of 2025-11-25 tasks, which outlive their request. */
  readonly taskTokens = new BoundedMap<unknown, KnownTask>(limits.rememberedRequests);
  /** The cache scope of the page that returned each cursor. */
  readonly scopes = new BoundedMap<string, unknown>(limits.rememberedRequests);
  /** The ids of the server's own requests. */
  readonly requestIds = new BoundedMap<unknown, true>(limits.rememberedRequests);

  update(observed: ServerFrame): void {
    const { kind, method, body, request, message } = observed;
    if (kind === 'request') this.requestIds.set(message.id, true);
    if (method === 'notifications/progress' && request) request.progress = body.progress;
    if (CONFIRMATIONS.includes(method) && request) request.acknowledged = true;
    if (method === 'notifications/events/terminated' && request) request.terminated = true;
    if (method === 'notifications/events/list_changed') this.payloadSchemas.clear();
    const task = taskIn(observed);
    if (task) this.#updateTask(task, method === 'tools/call' ? request : undefined);
    if (kind !== 'result') return;
    if ((method === 'initialize' || method === 'server/discover') && isObject(body.capabilities))
      this.capabilities = body.capabilities;
    if (typeof body.nextCursor === 'string') this.scopes.set(`${method} ${body.nextCursor}`, body.cacheScope);
    for (const { name, payloadSchema } of method === 'events/list' ? objectsIn(body.events) : [])
      this.payloadSchemas.set(name, payloadSchema);
    for (const { name, outputSchema, _meta } of method === 'tools/list' ? objectsIn(body.tools) : []) {
      const limit = dig(_meta, 'anthropic/maxResultSizeChars');
      if (typeof limit === 'number') this.resultLimits.set(name, limit);
      if (isObject(outputSchema)) this.outputSchemas.set(name, outputSchema);
      else this.outputSchemas.delete(name);
    }
  }

  #updateTask({ taskId, status, inputRequests }: JsonObject, creator: PendingRequest | undefined): void {
    const task = this.tasks.get(taskId) ?? {
      status,
      tool: undefined,
      inputRequests: new BoundedMap<string, string>(limits.questionsPerRound),
    };
    this.tasks.set(taskId, task);
    // A response that arrives out of order must not make a finished task look unfinished.
    if (!isTerminal(task.status)) task.status = status;
    if (creator) {
      task.tool = creator.params.name;
      const token = dig(creator.params, '_meta', 'progressToken');
      if (!creator.modern && token !== undefined) this.taskTokens.set(token, task);
    }
    for (const [key, inputRequest] of Object.entries(objectOr(inputRequests)))
      task.inputRequests.set(key, JSON.stringify(inputRequest));
  }
}

export const isTerminal = (status: unknown): boolean =>
  status === 'completed' || status === 'failed' || status === 'cancelled';
