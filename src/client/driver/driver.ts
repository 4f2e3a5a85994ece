// Runs a call to its end: its input rounds, its task and its retries.

import { dig, type JsonObject, objectOr } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import { LISTS, offers } from '../../protocol/methods.ts';
import { META } from '../../protocol/shapes/base.ts';
import type { Connection } from '../connection/connection.ts';
import { Backoff } from '../connection/waiting.ts';
import { badReply, RemoteError } from '../errors.ts';
import { completed } from '../features/results.ts';
import type { Call, CallEnd } from './call.ts';
import { InputRequests } from './input-requests.ts';
import { ListedSettings, type Lister } from './listed-settings.ts';
import { Tasks } from './tasks.ts';
import { ToolCaller } from './tools.ts';

export const MAY_REQUEST_INPUT = ['tools/call', 'resources/read', 'prompts/get'];

/** How 2025-11-25 refuses a request until the user has visited some URLs. */
const URL_ELICITATION_REQUIRED = -32042;

function requiredUrlElicitations(error: unknown): JsonObject | undefined {
  if (!(error instanceof RemoteError) || error.rpc.code !== URL_ELICITATION_REQUIRED) return undefined;
  const elicitations = dig(error.rpc.data, 'elicitations');
  if (!Array.isArray(elicitations) || elicitations.length === 0) return undefined;
  return Object.fromEntries(
    elicitations.map((params, index) => [`url${index || ''}`, { method: 'elicitation/create', params }]),
  );
}

export class CallDriver {
  readonly inputRequests: InputRequests;
  readonly tasks: Tasks;
  readonly tools: ToolCaller;
  readonly events: ListedSettings;
  readonly #connection: Connection;

  constructor(connection: Connection, list: Lister) {
    this.#connection = connection;
    this.inputRequests = new InputRequests(connection);
    this.tasks = new Tasks(connection, this.inputRequests);
    this.tools = new ToolCaller(connection, list);
    this.events = new ListedSettings(connection, 'events', list);
  }

  /** Sends the call's request, answers its input requests, and follows the task that it may become. */
  async run(call: Call, params: JsonObject): Promise<CallEnd> {
    const { method, hooks } = call;
    const mayRequestInput = hooks.verbatim || MAY_REQUEST_INPUT.includes(method);
    if (mayRequestInput) this.inputRequests.track(call);
    try {
      const result = await (mayRequestInput ? this.#sendWithInput(call, params) : this.#send(call, params));
      const task = method === 'tools/call' ? this.tasks.createdBy(result) : undefined;
      if (task) return await this.tasks.follow(task.taskId, call, task);
      return { result: hooks.verbatim ? result : completed(method, result) };
    } finally {
      this.#end(call);
    }
  }

  /** Like `run`, for a task that already exists. */
  follow(call: Call, taskId: string): Promise<CallEnd> {
    this.inputRequests.track(call);
    return this.tasks.follow(taskId, call).finally(() => this.#end(call));
  }

  #end(call: Call): void {
    this.inputRequests.untrack(call);
    call.end();
  }

  /** Repeats the request with input responses until the server needs no more. */
  async #sendWithInput(call: Call, params: JsonObject): Promise<JsonObject> {
    let result = await this.#send(call, params).catch(async (error) => {
      const elicitations = call.hooks.verbatim ? undefined : requiredUrlElicitations(error);
      const responses = elicitations && Object.values(await this.inputRequests.answerRound(elicitations, call));
      if (!responses?.every(({ action }) => action === 'accept')) throw error;
      return this.#send(call, params);
    });
    let backoff: Backoff | undefined;
    while (result.resultType === 'input_required') {
      const requests = objectOr(result.inputRequests);
      const requestState = typeof result.requestState === 'string' ? result.requestState : undefined;
      const hasRequests = Object.keys(requests).length > 0;
      if (!hasRequests && requestState === undefined)
        throw badReply(call.method, 'it wants input, but has neither inputRequests nor requestState', result);
      const responses = await this.inputRequests.answerRound(requests, call);
      // A requestState with no input requests means "try again later".
      backoff ??= new Backoff();
      if (!hasRequests) await backoff.wait(call.signal);
      result = await this.#send(call, { ...params, inputResponses: hasRequests ? responses : undefined, requestState });
    }
    return result;
  }

  #send(call: Call, given: JsonObject): Promise<JsonObject> {
    const { method, timeoutMs, lightSignal: signal } = call;
    const { idempotencyKey, onProgress } = call.options;
    const key = idempotencyKey !== undefined && { [META.idempotencyKey]: idempotencyKey };
    // Lower layers replace `_meta` in a spread copy, which V8 does much faster if the key is already there.
    const params = call.withMeta(
      Object.assign({}, given, { _meta: key ? { ...objectOr(given._meta), ...key } : given._meta }),
    );
    if (method === 'tools/call') return this.tools.send(params, call);
    const connection = this.#connection;
    const options = { timeoutMs, signal, onProgress, onEvent: call.hooks.onEvent };
    if (connection.find(method)?.argumentsOf !== 'events') return connection.send(method, params, options);
    const areNeeded = connection.usesHeaders && offers(connection.capabilities, LISTS.events);
    return this.events.use(textOf(params.name), call, areNeeded, ({ mirrored }) =>
      connection.send(method, params, { ...options, mirrored }),
    );
  }
}
