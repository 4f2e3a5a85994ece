import { ToolkitError } from '../common/errors.ts';
import type { JsonObject } from '../common/json.ts';
import { quote } from '../common/text.ts';
import { EVENTS, type EventType } from '../protocol/events.ts';
import {
  declarationOf,
  type ItemOf,
  isCoreList,
  LISTS,
  type ListName,
  methodOf,
  offers,
  type ParamsOf,
  type RequestName,
  type ResultOf,
} from '../protocol/methods.ts';
import { type Era, eraOf, MODERN, type Revision } from '../protocol/revisions.ts';
import { fitTo, type Shape } from '../protocol/shape.ts';
import type { Implementation, ServerCapabilities, SubscriptionFilter } from '../protocol/shapes/base.ts';
import type { Resource } from '../protocol/shapes/content.ts';
import { type Tool, type ToolResult, toolResult } from '../protocol/shapes/features.ts';
import { SKILL_FILE, type Skill, skill as skillShape } from '../protocol/skills.ts';
import type { TransportName } from '../transport/transport.ts';
import type { Connection } from './connection/connection.ts';
import type { ServerDescription } from './connection/handshake.ts';
import { Call, type CallHooks } from './driver/call.ts';
import { CallDriver } from './driver/driver.ts';
import { badReply, RemoteError } from './errors.ts';
import { checkFollowOptions, chooseMode } from './events/follow.ts';
import { Follower, type FollowOptions, type Send } from './events/modes.ts';
import { EventSubscription } from './events/subscription.ts';
import { ResponseCache } from './features/cache.ts';
import { type ChangeStreamOpener, legacyChangeStreams, openListenStream } from './features/change-streams.ts';
import { readAllPages } from './features/lists.ts';
import { checked } from './features/results.ts';
import { toolWithNumberBounds } from './features/schema-bounds.ts';
import { fileUriIn, isSameUri, type SkillContent, verified } from './features/skills.ts';
import { Subscription, type SubscriptionEvent } from './features/subscription.ts';
import { type RequestOptions, type Task, timeLimit } from './options.ts';
import type { AnyTools, CallArguments, TypedResult } from './tool-types.ts';

/** A call that became a task, or that the server finished at once. */
export type Started<Result = ToolResult> = { task: Task; result?: undefined } | { task?: undefined; result: Result };

/** A connection to one server, in the era that was found when it was made. `Tools` is from `mcprig pin --types`. */
export class Client<Tools = AnyTools> {
  readonly era: Era;
  readonly protocolVersion: Revision;
  readonly transport: TransportName;
  readonly server: Implementation | undefined;
  readonly capabilities: ServerCapabilities;
  readonly instructions: string | undefined;
  readonly #connection: Connection;
  readonly #cache = new ResponseCache();
  readonly #driver: CallDriver;
  readonly #openChangeStream: ChangeStreamOpener;

  constructor(connection: Connection, description: ServerDescription) {
    this.era = eraOf(description.revision);
    this.protocolVersion = description.revision;
    this.transport = connection.channel.transportName;
    this.server = description.server;
    this.capabilities = description.capabilities;
    this.instructions = description.instructions;
    this.#connection = connection;
    this.#driver = new CallDriver(connection, (list, options) => this.list(list, options));
    this.#openChangeStream = connection.find('subscriptions/listen') ? openListenStream : legacyChangeStreams();
    connection.addListener(this.#cache.onNotification);
    // A new token may be allowed to see different results.
    connection.onSignIn = () => this.#cache.forget();
  }

  /** Aborts, with the reason, when the client is closed or its server is gone for good. */
  get ended(): AbortSignal {
    return this.#connection.channel.ended;
  }

  /** For mcprig's own commands: single requests and notifications, below the driver. */
  static connectionOf(client: Client): Connection {
    return client.#connection;
  }

  /** For mcprig's own commands: runs calls with hooks. */
  static driverOf(client: Client): CallDriver {
    return client.#driver;
  }

  /** Every page of a list. */
  async list<L extends ListName>(list: L, options: RequestOptions = {}): Promise<ItemOf<L>[]> {
    if (!isCoreList(list)) this.#require(LISTS[list]);
    let isPastFirstPage = false;
    const readAll = (fresh: boolean | undefined) =>
      readAllPages(
        list,
        (params) => {
          isPastFirstPage = params.cursor !== undefined;
          return this.send(LISTS[list], params, { ...options, fresh });
        },
        this.#connection.options.onWarning,
      );
    const items = await readAll(options.fresh).catch((error) => {
      // A cursor can go stale, above all one from a cached page.
      if (!isPastFirstPage || !(error instanceof RemoteError)) throw error;
      return readAll(true);
    });
    if (list === 'events') return this.#driver.events.learn(items as EventType[]) as ItemOf<L>[];
    if (list !== 'tools') return items;
    const tools = this.#driver.tools.learn(items as Tool[]);
    return (this.#connection.options.exactBounds ? tools : tools.map(toolWithNumberBounds)) as ItemOf<L>[];
  }

  /** Answers the call's input requests and follows its task. A tool's own failure is a result with `isError`. */
  callTool<Name extends keyof Tools & string>(
    name: Name,
    ...rest: CallArguments<Tools[Name]>
  ): Promise<TypedResult<Tools[Name]>>;
  callTool(name: string, ...rest: unknown[]): Promise<ToolResult> {
    const [args = {}, options] = rest as CallArguments<AnyTools[string]>;
    return this.request('tools/call', { name, arguments: args }, options);
  }

  /** Like `callTool`, but does not wait for a task. */
  startTool<Name extends keyof Tools & string>(
    name: Name,
    ...rest: CallArguments<Tools[Name]>
  ): Promise<Started<TypedResult<Tools[Name]>>>;
  async startTool(name: string, ...rest: unknown[]): Promise<Started> {
    const [args = {}, options] = rest as CallArguments<AnyTools[string]>;
    const call = this.#newCall('tools/call', { ...options, onTask: undefined }, { stopAt: () => true });
    const { task, result } = await this.#driver.run(call, { name, arguments: args });
    return task ? { task } : { result: checked(call.method, toolResult, result) };
  }

  /** Answers a task's input requests until it ends, and returns its tool's result. */
  async followTask(taskId: string, options: RequestOptions = {}): Promise<ToolResult> {
    const { result } = await this.#driver.follow(this.#newCall('tools/call', options), taskId);
    return checked('tools/call', toolResult, result);
  }

  async getTask(taskId: string, options: RequestOptions = {}): Promise<Task> {
    const call = this.#newCall('tasks/get', options);
    return this.#driver.tasks.get(taskId, call).finally(() => call.end());
  }

  /** Returns the task's state afterwards: it may have ended first, or still be stopping. */
  async cancelTask(taskId: string, options: RequestOptions = {}): Promise<Task> {
    const { tasks } = this.#driver;
    const call = this.#newCall('tasks/cancel', options);
    return tasks
      .cancel(taskId, { timeoutMs: call.timeoutMs, signal: call.signal })
      .then(() => tasks.get(taskId, call))
      .finally(() => call.end());
  }

  readResource(uri: string, options?: RequestOptions): Promise<ResultOf<'resources/read'>> {
    return this.request('resources/read', { uri }, options);
  }

  /** A skill's entry, by the URI of its `SKILL.md`. A server need not list every skill that it serves. */
  async getSkill(uri: string, options?: RequestOptions): Promise<Skill> {
    this.#require('skills/get');
    const { skill } = await this.request('skills/get', { uri }, options);
    if (isSameUri(skill.uri, uri)) return skill;
    throw badReply('skills/get', `it describes ${quote(skill.uri)} instead`, skill);
  }

  /** One file of a skill, by its path or URI. Throws `skill.unverified` unless it is what the entry describes. */
  async readSkill(skill: Skill, path = SKILL_FILE, options?: RequestOptions): Promise<SkillContent> {
    const uri = fileUriIn(checked('skills/list', skillShape, skill), path);
    // A cached copy may be older than the entry.
    const { contents } = await this.readResource(uri, { fresh: true, ...options });
    return verified(skill, uri, contents);
  }

  /** The files and folders directly inside a directory resource. */
  async readDirectory(uri: string, options?: RequestOptions): Promise<Resource[]> {
    const method = 'resources/directory/read';
    this.#require(method);
    const requestPage = (page: JsonObject) => this.send(method, { uri, ...page }, options);
    return readAllPages('resources', requestPage, this.#connection.options.onWarning, method);
  }

  getPrompt(
    name: string,
    args: Record<string, string> = {},
    options?: RequestOptions,
  ): Promise<ResultOf<'prompts/get'>> {
    return this.request('prompts/get', { name, arguments: args }, options);
  }

  /** Resolves once the server has started to send change notifications. */
  async listen(filter: SubscriptionFilter, onEvent: (event: SubscriptionEvent) => void): Promise<Subscription> {
    const subscription = new Subscription(this.#connection, this.#openChangeStream, (event) => {
      if (event.event === 'gap') this.#forget();
      onEvent(event);
    });
    await subscription.change(filter).catch((error) => {
      subscription.close();
      throw error;
    });
    this.#forget();
    return subscription;
  }

  /** Resolves once the server has accepted the subscription. It then polls, reconnects or refreshes by itself. */
  async followEvents(name: string, options: FollowOptions = {}): Promise<EventSubscription> {
    checkFollowOptions(options);
    this.#require('events/list');
    const { cursor = null, signal, onNotice } = options;
    const { timeoutMs } = this.#connection.options;
    const mode = await chooseMode(name, options, () => this.list('events', { signal }));
    const send: Send = async (method, params, signal, onEvent) => {
      const call = this.#newCall(method, onEvent ? { signal, maxTimeMs: Infinity } : { signal }, { onEvent });
      return (await this.#driver.run(call, params)).result as JsonObject;
    };
    const settings = { ...options, maxOutageMs: options.maxOutageMs ?? timeoutMs };
    return EventSubscription.open({ name, mode, timeoutMs, onNotice }, cursor, [signal, this.ended], (inbox) =>
      new Follower(send, inbox, name, settings)[mode](),
    );
  }

  /** Checks that the server answers, in any era and never from the cache. Returns the round trip in milliseconds. */
  async ping(options: Pick<RequestOptions, 'timeoutMs' | 'signal'> = {}): Promise<number> {
    const timeoutMs = timeLimit('timeoutMs', options.timeoutMs ?? this.#connection.options.timeoutMs);
    const began = performance.now();
    await this.#connection.ping({ timeoutMs, signal: options.signal });
    return performance.now() - began;
  }

  /** Any method that mcprig knows, with its result checked and otherwise unchanged. */
  async request<M extends RequestName>(method: M, params: ParamsOf<M>, options?: RequestOptions): Promise<ResultOf<M>> {
    const shapes = methodOf(method);
    if (this.#connection.find(method)?.extension === EVENTS) this.#require(method);
    const result = await this.send(method, fitTo(this.protocolVersion, shapes.params, params), options);
    return checked(method, shapes.result as Shape, result) as ResultOf<M>;
  }

  /** Any method at all, unchecked. */
  send(method: string, params: JsonObject = {}, options: RequestOptions = {}): Promise<JsonObject> {
    const load = async (keep?: (result: JsonObject) => void): Promise<JsonObject> => {
      const call = this.#newCall(method, options);
      const result = (await this.#driver.run(call, params)).result as JsonObject;
      // A result that depended on input responses is not reusable.
      if (!call.hadInputRounds) keep?.(result);
      return result;
    };
    const isCacheable = this.#connection.find(method)?.cacheable && !params.inputResponses && !params.requestState;
    return isCacheable ? this.#cache.through(method, params, options.fresh, load) : load();
  }

  /** A legacy session is left open if it has tasks that still run. */
  close(): Promise<void> {
    return this.#connection.close({ keepSession: this.#driver.tasks.anyUnfinished });
  }

  /** An extension's method may be sent only to a server that declares it. */
  #require(method: RequestName): void {
    if (offers(this.capabilities, method)) return;
    if (this.era === 'legacy' && method.startsWith('events/'))
      throw new ToolkitError({
        code: 'server.lacks-extension',
        blame: 'peer',
        message: `Events need MCP ${MODERN}, and this connection speaks ${this.protocolVersion}.`,
        fix: 'If the server speaks that too, connect in the modern era, as with --era modern.',
      });
    throw new ToolkitError({
      code: 'server.lacks-extension',
      blame: 'peer',
      message: `The server does not declare ${declarationOf(method).slice(1).join(' with ')}, so it has no ${method}.`,
      fix: 'Look at its capabilities first.',
    });
  }

  #newCall(method: string, options: RequestOptions, hooks?: CallHooks): Call {
    return new Call(method, options, this.#connection.options, hooks);
  }

  /** Changes made while we were not subscribed were never announced. */
  #forget(): void {
    this.#cache.forget();
    this.#driver.tools.forget();
    this.#driver.events.forget();
  }
}
