// Serves an upstream behind the same dispatcher as any other server. Each session and each caller gets its own.
import { messageOf, ToolkitError } from '../../common/errors.ts';
import type { Eventually } from '../../common/eventually.ts';
import { VERSION } from '../../common/installation.ts';
import type { JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import type { Notification, Response } from '../../protocol/jsonrpc.ts';
import { complete, type Outcome } from '../../protocol/outcome.ts';
import type { Implementation, SubscriptionFilter } from '../../protocol/shapes/base.ts';
import { type Caller, LOCAL_USER, ownerOf, sharesServer, TOKEN_HOLDER } from '../../server/caller.ts';
import type { Call } from '../../server/dispatch/call.ts';
import type { Dispatcher } from '../../server/dispatch/dispatcher.ts';
import type { Handler, Provider, ServerDescription } from '../../server/dispatch/provider.ts';
import { checkRequest } from '../../server/dispatch/request-checks.ts';
import type { Session } from '../../server/sessions/sessions.ts';
import type { Stream } from '../../server/subscriptions/streams.ts';
import { UNKNOWN_TASK } from '../../server/tasks/support.ts';
import { BridgedTasks } from './host/bridged-tasks.ts';
import { EventStreams } from './host/event-streams.ts';
import { HeldCalls } from './host/held-calls.ts';
import { HostClient, type ProxyServices } from './host/host-client.ts';
import { TaskOwners } from './host/task-owners.ts';
import { WebhookOwners } from './host/webhook-owners.ts';
import type { OpenUpstream } from './upstream.ts';

export interface ProxyTimes {
  /** How long a call stays open at a legacy server for a modern host's answer. */
  answerMs?: number | undefined;
  /** How long a session or a caller may be idle. */
  idleMs?: number | undefined;
}

type RequestOrigin = Pick<Call, 'caller' | 'session'>;

/** The dispatcher acts on these itself. */
const NOT_PASSED_ON = ['notifications/initialized', 'notifications/cancelled'];
const TOO_MANY_CALLS = new Fault('unavailable', 'The proxy is at its limit of running calls. Try again later.');
const SWEEPS_PER_IDLE_TIME = 10;

export class ProxyProvider implements Provider {
  readonly skipsValidation = true;
  readonly overrides = new Set(['logging/setLevel', 'resources/subscribe', 'resources/unsubscribe']);
  /** The server's, once it is known. */
  info: Implementation = { name: 'mcprig-proxy', version: VERSION };
  readonly #services: ProxyServices;
  readonly #calls: Dispatcher['calls'];
  readonly #clients = new Map<Session | string, HostClient>();
  readonly #closing = new Set<Promise<unknown>>();
  readonly #sweeper: NodeJS.Timeout;

  constructor(
    open: OpenUpstream,
    { calls, log }: Pick<Dispatcher, 'calls' | 'log'>,
    { answerMs = limits.answerMs, idleMs = limits.upstreamIdleMs }: ProxyTimes = {},
  ) {
    this.#calls = calls;
    this.#services = {
      open,
      calls,
      held: new HeldCalls(answerMs),
      tasks: new BridgedTasks(),
      owners: new TaskOwners(),
      eventStreams: new EventStreams(),
      webhooks: new WebhookOwners(),
      onState: (error) => {
        if (error) log.warn(error instanceof ToolkitError ? `${error.message}\n${error.fix}` : messageOf(error));
      },
      onServerInfo: (info) => {
        this.info = info;
      },
    };
    this.#sweeper = setInterval(() => this.#sweep(idleMs), idleMs / SWEEPS_PER_IDLE_TIME).unref();
  }

  describe(origin: RequestOrigin & Pick<Call, 'client'>): Promise<ServerDescription | Fault> {
    const client = this.#clientOf(origin);
    if (origin.session) client.profile = { ...origin.client, logLevel: origin.session.logLevel };
    return client.describe(origin.client);
  }

  handlerFor(): Handler<JsonObject> {
    return this.#handle;
  }

  readonly #handle = (params: JsonObject, call: Call): Eventually<Outcome | undefined> => {
    const { name } = call.method;
    const { held, tasks, owners, eventStreams } = this.#services;
    const client = this.#clientOf(call);
    const { legacy, subscriptions } = client;
    legacy?.ready(call);
    if (params.requestState !== undefined && held.resume(call)) return undefined;
    if (name.startsWith('tasks/')) {
      const invalid = checkRequest(call);
      const task = tasks.find(call, params.taskId);
      if (invalid || task) return invalid ?? task?.handle(call);
      if (name !== 'tasks/list' && call.method.result && !owners.mayUse(call, params.taskId)) return UNKNOWN_TASK;
      call.isOpenEnded = name === 'tasks/result';
    } else if (legacy && name === 'resources/subscribe') {
      return client.subscribe(call, String(params.uri), legacy);
    } else if (name === 'events/stream') {
      void client.streamEvents(call);
      return undefined;
    } else if (name === 'resources/unsubscribe') {
      subscriptions.remove(String(params.uri));
      return complete({});
    }
    if (
      this.#calls.size - eventStreams.size >= limits.runningCalls ||
      (client.openWork >= limits.runningCallsPerCaller && sharesServer(call.caller))
    )
      return TOO_MANY_CALLS;
    client.forward(call);
    return undefined;
  };

  receive(message: Notification | Response, session: Session): void {
    const client = this.#clients.get(session);
    if (message.kind !== 'notification') client?.legacy?.receive(message);
    else if (NOT_PASSED_ON.includes(message.method)) client?.legacy?.ready();
    else client?.upstream.notify(message.method, message.params);
  }

  streamOpened(session: Session): void {
    this.#clients.get(session)?.legacy?.flush();
  }

  sessionEnded(session: Session): void {
    this.#services.tasks.sweep(session.id);
    this.#close(session);
  }

  grant(call: Call, requested: SubscriptionFilter): Promise<SubscriptionFilter | Fault> {
    return this.#clientOf(call).grant(call, requested);
  }

  subscribed(call: Call, _filter: SubscriptionFilter, stream?: Stream): void {
    if (stream) this.#clientOf(call).subscriptions.opened(call, stream);
  }

  /** Resolves when every connection has ended and every process has exited. */
  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    for (const key of this.#clients.keys()) this.#close(key);
    await Promise.all(this.#closing);
  }

  #clientOf({ session, caller }: RequestOrigin): HostClient {
    const key = session ?? ownerOf(caller);
    let client = this.#clients.get(key);
    if (!client) {
      client = new HostClient(this.#services, upstreamScopeOf(session, caller), session);
      this.#clients.set(key, client);
    }
    client.wasUsed = true;
    return client;
  }

  #close(key: Session | string): void {
    const closed: Promise<unknown> = Promise.resolve(this.#clients.get(key)?.close()).then(() =>
      this.#closing.delete(closed),
    );
    this.#closing.add(closed);
    this.#clients.delete(key);
  }

  /** Sessions end by their own timeout, and the host on stdio keeps its server for as long as it runs. */
  #sweep(idleMs: number): void {
    this.#services.tasks.sweep();
    const subscribed: ReadonlySet<unknown> = this.#services.webhooks.liveOwners();
    for (const [key, client] of this.#clients) {
      if (client.legacy || key === ownerOf(LOCAL_USER)) continue;
      if (client.wasUsed || client.openWork + client.openEventStreams > 0 || subscribed.has(key))
        client.idleSince = Date.now();
      else if (Date.now() - client.idleSince >= idleMs) this.#close(key);
      client.wasUsed = false;
    }
  }
}

/** Those who have the fixed token cannot be told apart either. */
const upstreamScopeOf = (session: Session | undefined, caller: Caller) =>
  session ? 'session' : caller.anonymous || caller === TOKEN_HOLDER ? 'anonymous' : 'caller';
