import type { JsonObject } from '../common/json.ts';
import {
  type ItemOf,
  LISTS,
  type ListName,
  METHODS,
  type ParamsOf,
  type RequestName,
  type ResultOf,
} from '../protocol/methods.ts';
import { type Era, eraOf, type Revision } from '../protocol/revisions.ts';
import { fitTo, type Shape } from '../protocol/shape.ts';
import {
  type Implementation,
  META,
  type ServerCapabilities,
  type SubscriptionFilter,
} from '../protocol/shapes/base.ts';
import { type Tool, type ToolResult, toolResult } from '../protocol/shapes/features.ts';
import type { TransportName } from '../transport/transport.ts';
import { Call } from './connection/call.ts';
import type { Connection } from './connection/connection.ts';
import type { Greeting } from './connection/greet.ts';
import { RemoteError } from './errors.ts';
import { ResponseCache } from './features/cache.ts';
import { type FeedOpener, legacyFeeds, openListenStream } from './features/feeds.ts';
import { Questions } from './features/input-requests.ts';
import { readAllPages } from './features/lists.ts';
import { checked, completed } from './features/results.ts';
import { throughRounds } from './features/rounds.ts';
import { toolWithNumberBounds } from './features/schema-bounds.ts';
import { Subscription, type SubscriptionEvent } from './features/subscription.ts';
import { type Task, Tasks } from './features/tasks.ts';
import { ToolCaller } from './features/tools.ts';
import type { RequestOptions } from './options.ts';

/** A call that became a task, or that the server finished at once. */
export type Started = { task: Task; result?: undefined } | { task?: undefined; result: ToolResult };

const MAY_ASK = ['tools/call', 'resources/read', 'prompts/get'];

/** A connection to one server, in the era that was found when it was made. */
export class Client {
  readonly era: Era;
  readonly protocolVersion: Revision;
  readonly transport: TransportName;
  readonly server: Implementation | undefined;
  readonly capabilities: ServerCapabilities;
  readonly instructions: string | undefined;
  readonly #connection: Connection;
  readonly #cache = new ResponseCache();
  readonly #questions: Questions;
  readonly #tasks: Tasks;
  readonly #tools: ToolCaller;
  readonly #openFeed: FeedOpener;

  constructor(connection: Connection, greeting: Greeting) {
    this.era = eraOf(greeting.revision);
    this.protocolVersion = greeting.revision;
    this.transport = connection.channel.link.transport;
    this.server = greeting.server;
    this.capabilities = greeting.capabilities;
    this.instructions = greeting.instructions;
    this.#connection = connection;
    this.#questions = new Questions(connection);
    this.#tasks = new Tasks(connection, this.#questions);
    this.#tools = new ToolCaller(connection, (options) => this.list('tools', options));
    this.#openFeed = connection.find('subscriptions/listen') ? openListenStream : legacyFeeds();
    connection.hear(this.#cache.hear);
    // Another token may see other things.
    connection.onSignIn = () => this.#cache.forget();
  }

  /** Aborts, with the reason, when the client is closed or its server is gone for good. */
  get ended(): AbortSignal {
    return this.#connection.channel.ended;
  }

  /** The single requests under a client, for the parts of mcprig that take each round and poll themselves. */
  static connectionOf(client: Client): Connection {
    return client.#connection;
  }

  /** Every page of a list. */
  async list<L extends ListName>(list: L, options: RequestOptions = {}): Promise<ItemOf<L>[]> {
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
    if (list !== 'tools') return items;
    const tools = this.#tools.learn(items as Tool[]);
    return (this.#connection.options.exactBounds ? tools : tools.map(toolWithNumberBounds)) as ItemOf<L>[];
  }

  /** Answers the call's questions and follows its task. A tool's own failure is a result with `isError`. */
  callTool(name: string, args: JsonObject = {}, options?: RequestOptions): Promise<ToolResult> {
    return this.request('tools/call', { name, arguments: args }, options);
  }

  /** Like `callTool`, but does not wait for a task. */
  startTool(name: string, args: JsonObject = {}, options: RequestOptions = {}): Promise<Started> {
    return this.#run('tools/call', options, async (call) => {
      const result = await this.#ask({ name, arguments: args }, call);
      const task = this.#tasks.createdBy(result);
      return task ? { task } : { result: checked(call.method, toolResult, completed(call.method, result)) };
    });
  }

  /** Answers a task's questions until it ends, and gives its tool's result. */
  followTask(taskId: string, options: RequestOptions = {}): Promise<ToolResult> {
    return this.#run('tools/call', options, async (call) =>
      checked(call.method, toolResult, await this.#tasks.follow(taskId, call)),
    );
  }

  getTask(taskId: string, options: RequestOptions = {}): Promise<Task> {
    return this.#run('tasks/get', options, (call) => this.#tasks.get(taskId, call));
  }

  /** Gives the task as it is afterwards: it may have ended first, or still be stopping. */
  cancelTask(taskId: string, options: RequestOptions = {}): Promise<Task> {
    return this.#run('tasks/cancel', options, async (call) => {
      await this.#tasks.cancel(taskId, { timeoutMs: call.timeoutMs, signal: call.signal });
      return this.#tasks.get(taskId, call);
    });
  }

  readResource(uri: string, options?: RequestOptions): Promise<ResultOf<'resources/read'>> {
    return this.request('resources/read', { uri }, options);
  }

  getPrompt(
    name: string,
    args: Record<string, string> = {},
    options?: RequestOptions,
  ): Promise<ResultOf<'prompts/get'>> {
    return this.request('prompts/get', { name, arguments: args }, options);
  }

  /** Resolves once the server is telling of changes. */
  async listen(filter: SubscriptionFilter, onEvent: (event: SubscriptionEvent) => void): Promise<Subscription> {
    const subscription = new Subscription(this.#connection, this.#openFeed, (event) => {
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

  /** Any core method, with its result checked and otherwise unchanged. */
  async request<M extends RequestName>(method: M, params: ParamsOf<M>, options?: RequestOptions): Promise<ResultOf<M>> {
    const shapes = METHODS[method];
    const result = await this.send(method, fitTo(this.protocolVersion, shapes.params, params), options);
    return checked(method, shapes.result as Shape, result) as ResultOf<M>;
  }

  /** Any method at all, unchecked. */
  send(method: string, params: JsonObject = {}, options: RequestOptions = {}): Promise<JsonObject> {
    const load = (keep?: (result: JsonObject) => void) =>
      this.#run(method, options, async (call) => {
        const result = await this.#ask(params, call, keep);
        const task = method === 'tools/call' ? this.#tasks.createdBy(result) : undefined;
        return task ? this.#tasks.follow(task.taskId, call, task) : completed(method, result);
      });
    const isCacheable = this.#connection.find(method)?.cacheable && !params.inputResponses && !params.requestState;
    return isCacheable ? this.#cache.through(method, params, options.fresh, load) : load();
  }

  /** A legacy session is left open for the tasks in it that still run. */
  close(): Promise<void> {
    return this.#connection.close({ keepSession: this.#tasks.anyUnfinished });
  }

  async #run<T>(method: string, options: RequestOptions, work: (call: Call) => Promise<T>): Promise<T> {
    const call = new Call(method, options, this.#connection.options);
    try {
      return await (MAY_ASK.includes(method) ? this.#questions.during(call, () => work(call)) : work(call));
    } finally {
      call.end();
    }
  }

  /** A request with all its rounds. Only a result that took no answers is given to `keep`. */
  #ask(params: JsonObject, call: Call, keep?: (result: JsonObject) => void): Promise<JsonObject> {
    const { method, timeoutMs, lightSignal: signal } = call;
    const { idempotencyKey, onProgress } = call.options;
    const _meta =
      idempotencyKey === undefined
        ? params._meta
        : { ...(params._meta as JsonObject), [META.idempotencyKey]: idempotencyKey };
    const send = async (round?: JsonObject): Promise<JsonObject> => {
      const all = Object.assign({}, params, round, { _meta });
      if (method === 'tools/call') return this.#tools.send(all, call);
      const result = await this.#connection.send(method, all, { timeoutMs, signal, onProgress });
      if (!round && (result.resultType ?? 'complete') === 'complete') keep?.(result);
      return result;
    };
    return MAY_ASK.includes(method) ? throughRounds(call, this.#questions, send) : send();
  }

  /** Whatever changed while no one was listening was never announced. */
  #forget(): void {
    this.#cache.forget();
    this.#tools.forget();
  }
}
