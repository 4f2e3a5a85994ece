// Sends a host's requests over one connection, in the server's era.
import { Client } from '../../../client/client.ts';
import type { Connection } from '../../../client/connection/connection.ts';
import { unlessAborted } from '../../../client/connection/waiting.ts';
import { Call, type CallHooks } from '../../../client/driver/call.ts';
import { type CallDriver, MAY_REQUEST_INPUT } from '../../../client/driver/driver.ts';
import { hasCode, mayHaveRun, outcomeUnknown, RemoteError } from '../../../client/errors.ts';
import type { RequestOptions } from '../../../client/options.ts';
import { type JsonObject, objectOr } from '../../../common/json.ts';
import { textOf } from '../../../common/text.ts';
import { modern } from '../../../protocol/eras/modern.ts';
import { Fault } from '../../../protocol/faults.ts';
import { checkParamHeaders } from '../../../protocol/headers.ts';
import type { LogLevel } from '../../../protocol/log-levels.ts';
import { offers } from '../../../protocol/methods.ts';
import { eraOf, MODERN } from '../../../protocol/revisions.ts';
import { META } from '../../../protocol/shapes/base.ts';
import { Refusal } from '../../../server/failures.ts';
import { isTaskRequested, needsTasks, supportsTasks, UNKNOWN_TASK } from '../../../server/tasks/support.ts';
import { NO_CURSOR, namesEventType } from '../lists.ts';
import type { Answer, Requester } from '../upstream.ts';
import { isWellFormed, type OpenRequest, type Recipients, ServerMessages } from './server-messages.ts';
import { ToolTable, type ToolTraits } from './tool-table.ts';
import {
  answerAsIfEmpty,
  capabilitiesForModern,
  faultForHost,
  hasTasks,
  portableMeta,
  resultForHost,
} from './translate.ts';

export interface ForwarderOwner extends Recipients {
  /** What a legacy host has set. */
  readonly logLevel: LogLevel | undefined;
  /** The answer for a failure that is not the server's own error. */
  faultFor(error: unknown): Fault;
}

const UNKNOWN_STATE = new Fault(
  'badParams',
  'The requestState has expired, was already used, or was not issued for this request and caller. Start the call again without it.',
);

const NO_EVENTS = new Fault('unknownMethod', 'Method not found: the server has no events.');

export class Forwarder {
  readonly #client: Client;
  readonly #connection: Connection;
  readonly #driver: CallDriver;
  readonly #owner: ForwarderOwner;
  readonly #messages: ServerMessages;
  readonly #hasTasks: boolean;
  readonly #tools: ToolTable;
  readonly #eventTypes: ToolTable;
  #requests = 0;
  #allLogs: Promise<unknown> | undefined;

  constructor(client: Client, owner: ForwarderOwner) {
    this.#client = client;
    this.#connection = Client.connectionOf(client);
    this.#driver = Client.driverOf(client);
    this.#owner = owner;
    this.#messages = new ServerMessages(this.#connection, owner);
    this.#hasTasks = hasTasks(client.capabilities, client.protocolVersion);
    this.#connection.repeatsRequests = false;
    this.#tools = new ToolTable(client, 'tools');
    this.#eventTypes = new ToolTable(client, 'events');
  }

  get openRequests(): number {
    return this.#messages.open.size;
  }

  /** Whether the server waits for a host's answer. */
  get isAsking(): boolean {
    return this.#connection.channel.incoming.isBusy;
  }

  get awaitsInput(): boolean {
    return this.#messages.awaitsInput;
  }

  async request(method: string, params: JsonObject, requester: Requester): Promise<Answer> {
    const server = this.#connection.revision;
    const { client, headers, signal } = requester;
    const open: OpenRequest = {
      method,
      params,
      requester,
      call: undefined,
      progressToken: undefined,
      asking: 0,
      rootsAsked: undefined,
      order: ++this.#requests,
      slot: -1,
    };
    const crossesEras = eraOf(client.revision) !== this.#client.era;
    this.#messages.open.add(open);
    try {
      if (method.startsWith('events/')) return await this.#sendAboutEvents(open, params);
      if (method === 'tools/list') this.#tools.forget();
      const needsTraits = method === 'tools/call' && (headers || (crossesEras && this.#hasTasks && server !== MODERN));
      const tools = needsTraits ? (this.#tools.known ?? (await unlessAborted(signal, this.#tools.load()))) : undefined;
      const tool = tools?.get(params.name);
      const mismatch = tool && headers && checkParamHeaders(headers, tool.mirrored, params.arguments);
      if (mismatch) return mismatch;
      // Tasks that cross eras are the proxy's own, and never get here.
      if (crossesEras && method === 'tasks/list') return params.cursor === undefined ? { tasks: [] } : NO_CURSOR;
      if (crossesEras && method.startsWith('tasks/')) return UNKNOWN_TASK;
      const result = await (!crossesEras
        ? this.#sendWithinEra(open, params)
        : server === MODERN
          ? this.#sendToModern(open, params)
          : this.#sendToLegacy(open, params, tool));
      requester.onServerResult?.(result);
      return resultForHost(method, result, server, client.revision, this.#hasTasks);
    } catch (error) {
      if (error instanceof RemoteError) {
        const isUnserved = crossesEras && server !== MODERN && error.rpc.code === -32601;
        const asIfEmpty = isUnserved ? answerAsIfEmpty(method, params, this.#client.capabilities) : undefined;
        return asIfEmpty ?? faultForHost(method, error.rpc, server, client.revision);
      }
      if (error instanceof Refusal) return error.fault;
      const isInDoubt = method === 'tools/call' && (mayHaveRun(error) || hasCode(error, 'server.exited'));
      return this.#owner.faultFor(isInDoubt ? outcomeUnknown(textOf(params.name), error) : error);
    } finally {
      this.#messages.open.delete(open);
      this.#messages.hadCancellation ||= signal.aborted;
    }
  }

  /** Only the modern era has events, so nothing is translated. */
  async #sendAboutEvents(open: OpenRequest, given: JsonObject): Promise<Answer> {
    const { method, requester } = open;
    const { client, headers, signal } = requester;
    if (this.#client.era === 'legacy' || !offers(this.#client.capabilities, 'events/list')) return NO_EVENTS;
    const table = this.#eventTypes;
    if (method === 'events/list') table.forget();
    const types = headers && namesEventType(method) && (table.known ?? (await unlessAborted(signal, table.load())));
    const type = types ? types.get(given.name) : undefined;
    const mismatch = type && headers && checkParamHeaders(headers, type.mirrored, given.arguments);
    if (mismatch) return mismatch;
    // A log names no request, so it could reach another caller.
    const _meta = { ...objectOr(given._meta ?? modern.requestMeta(client)), [META.logLevel]: undefined };
    const params = { ...given, _meta };
    const onEvent: CallHooks['onEvent'] = (notification) => requester.notify(notification.method, notification.params);
    const call = this.#newCall(open, params, method === 'events/stream' ? { onEvent } : {});
    const result = (await this.#driver.run(call, params)).result as JsonObject;
    requester.onServerResult?.(result);
    return result;
  }

  /** The server has this one session, so the host's progress token can stay. It also holds while a task runs. */
  #sendForSession(open: OpenRequest, params: JsonObject): Promise<JsonObject> {
    open.progressToken = (params._meta as JsonObject | undefined)?.progressToken;
    return this.#connection.send(open.method, params, { timeoutMs: undefined, signal: open.requester.signal });
  }

  #sendWithinEra(open: OpenRequest, given: JsonObject): Promise<JsonObject> {
    const { method, requester } = open;
    if (this.#client.era === 'legacy') return this.#sendForSession(open, given);
    // The proxy's own requests have no `_meta`.
    const params = given._meta ? given : { ...given, _meta: modern.requestMeta(requester.client) };
    if (!this.#connection.usesHeaders)
      return requester.client.logLevel && this.#owner.isShared
        ? this.#sendInLogTurn(open, params)
        : this.#send(open, params);
    if (method !== 'tools/call') return this.#send(open, params);
    const call = this.#newCall(open, params, { verbatim: true });
    return this.#driver.tools.send(params, call).finally(() => call.end());
  }

  async #sendInLogTurn(open: OpenRequest, params: JsonObject): Promise<JsonObject> {
    const { logTurn } = this.#messages;
    if (await logTurn.take(open.requester)) return this.#send(open, params).finally(() => logTurn.release());
    return this.#send(open, { ...params, _meta: { ...objectOr(params._meta), [META.logLevel]: undefined } });
  }

  /** The driver turns rounds into requests to the host, and follows a task. */
  async #sendToModern(open: OpenRequest, given: JsonObject): Promise<JsonObject> {
    const { method, requester } = open;
    const { client } = requester;
    const { task, ...params } = given;
    const profile = {
      revision: MODERN,
      capabilities: capabilitiesForModern(client),
      info: client.info,
      logLevel: this.#client.capabilities.logging && (this.#owner.logLevel ?? client.logLevel),
    } as const;
    const meta = modern.requestMeta(profile);
    if (method === 'tools/call' && this.#hasTasks && isTaskRequested({ client, params: given })) {
      requester.onTask?.();
      return this.#drive(open, params, meta, (state) => requester.onTask?.(state));
    }
    return this.#drive(open, params, meta);
  }

  async #sendToLegacy(open: OpenRequest, given: JsonObject, tool: ToolTraits | undefined): Promise<JsonObject> {
    const { method, requester } = open;
    const { client, signal } = requester;
    const { requestState, inputResponses, task, ...params } = given;
    // The proxy's own states are resumed before they get here.
    if (requestState !== undefined) throw new Refusal(UNKNOWN_STATE);
    params._meta = portableMeta(params._meta);
    if (client.logLevel && this.#client.capabilities.logging) await this.#requestAllLogs();
    if (!MAY_REQUEST_INPUT.includes(method)) return this.#send(open, params);
    // A malformed call gets its error without a round.
    if (this.#messages.missedRoots && client.capabilities.roots && isWellFormed(open))
      await unlessAborted(signal, this.#messages.offerRoots(open));

    const taskSupport = this.#hasTasks ? tool?.taskSupport : undefined;
    if ((taskSupport === 'optional' || taskSupport === 'required') && supportsTasks({ client, params }))
      return this.#startLegacyTask(open, params);
    if (taskSupport === 'required') throw new Refusal(needsTasks('This tool'));
    // The driver turns the error that asks for a URL elicitation into a round.
    return client.capabilities.elicitation?.url ? this.#drive(open, params) : this.#send(open, params);
  }

  /** Before its task exists, a legacy call can refuse arguments only with an error. A modern host expects `isError`. */
  #startLegacyTask(open: OpenRequest, params: JsonObject): Promise<JsonObject> {
    return this.#drive(open, { ...params, task: {} }, undefined, (state) => open.requester.onTask?.(state)).catch(
      (error) => {
        const isRefused = error instanceof RemoteError && error.rpc.code === -32602 && open.call?.taskId === undefined;
        if (!isRefused || !isWellFormed(open)) throw error;
        return { content: [{ type: 'text', text: error.rpc.message }], isError: true };
      },
    );
  }

  /** Deadlines are left to the host, so a request costs no timer. */
  #send({ method, requester }: OpenRequest, params: JsonObject): Promise<JsonObject> {
    const onProgress = progressOf(params, requester);
    return this.#connection.send(method, params, { timeoutMs: undefined, signal: requester.signal, onProgress });
  }

  async #drive(open: OpenRequest, params: JsonObject, meta?: JsonObject, onTask?: RequestOptions['onTask']) {
    const answerOne = async ([key, request]: [string, unknown]): Promise<[string, JsonObject]> => {
      const { method, params: asked } = objectOr(request);
      const _meta = { ...objectOr(objectOr(asked)._meta), [META.questionKey]: key };
      const answer = await open.requester.ask(String(method), { ...objectOr(asked), _meta }, call.lightSignal);
      if (answer instanceof Fault) throw new Refusal(unanswered(answer));
      return [key, answer];
    };
    const answer = async (requests: JsonObject) =>
      Object.fromEntries(await Promise.all(Object.entries(requests).map(answerOne)));
    const call: Call = this.#newCall(open, params, { meta, answer }, onTask);
    return (await this.#driver.run(call, params)).result as JsonObject;
  }

  #newCall(open: OpenRequest, params: JsonObject, hooks: CallHooks, onTask?: RequestOptions['onTask']): Call {
    const { method, requester } = open;
    const { signal } = requester;
    const options: RequestOptions = { onProgress: progressOf(params, requester), onTask };
    const call = new Call(method, options, { timeoutMs: Infinity, maxTimeMs: Infinity }, hooks);
    // The driver cancels a task only if the caller's signal has aborted. A real signal is made only then, as it is costly.
    const cancel = (): void => {
      options.signal = AbortSignal.abort(signal.reason);
      call.fail(signal.reason);
    };
    if (signal.aborted) cancel();
    else signal.addEventListener('abort', cancel);
    open.call = call;
    return call;
  }

  /** A legacy server has one level for a connection, so each call's own is applied by the proxy. */
  #requestAllLogs(): Promise<unknown> {
    this.#allLogs ??= this.#client.send('logging/setLevel', { level: 'debug' }).catch(() => {});
    return this.#allLogs;
  }
}

const progressOf = ({ _meta }: JsonObject, requester: Requester): RequestOptions['onProgress'] =>
  (_meta as JsonObject | undefined)?.progressToken === undefined
    ? undefined
    : (progress) => requester.notify('notifications/progress', progress);

/** The modern era has no way to tell a server that an input request failed, so the call ends. */
const unanswered = ({ message }: Fault): Fault =>
  new Fault('internal', `The client did not answer an input request. ${message}`);
