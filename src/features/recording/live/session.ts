// One live connection, which replays one recorded session.

import { Client } from '../../../client/client.ts';
import type { Connection } from '../../../client/connection/connection.ts';
import type { Responder } from '../../../client/connection/incoming-requests.ts';
import type { Call } from '../../../client/driver/call.ts';
import type { CallDriver } from '../../../client/driver/driver.ts';
import { RemoteError } from '../../../client/errors.ts';
import type { Subscription } from '../../../client/features/subscription.ts';
import { type JsonObject, stringify } from '../../../common/json.ts';
import { eraOf, type Revision } from '../../../protocol/revisions.ts';
import type { SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import type { Tool } from '../../../protocol/shapes/features.ts';
import { LOG, type RecordedSession, type Step } from '../script/model.ts';
import { crossesEras, type Revisions } from '../script/normalize.ts';
import { connectAs } from './connect.ts';
import type { Context } from './context.ts';
import { InputResponder } from './input-responder.ts';
import { NotificationComparer } from './notifications.ts';

const ALL_LISTS = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };

export class LiveSession {
  readonly context: Context;
  readonly recorded: RecordedSession;
  readonly client: Client;
  readonly connection: Connection;
  readonly driver: CallDriver;
  readonly revisions: Revisions;
  readonly responder: InputResponder;
  readonly notifications: NotificationComparer;
  /** The step that each live call replays. */
  readonly steps = new WeakMap<Call, Step>();
  /** Open subscriptions, by their step or their one URI. */
  readonly #subscriptions = new Map<Step | string, Pick<Subscription, 'close'>>();
  /** The level from a legacy recording's `logging/setLevel`. A modern server needs it in every request. */
  logLevel: unknown;
  #tools: Promise<Map<string, Tool>> | undefined;

  static async open(recorded: RecordedSession, context: Context): Promise<LiveSession> {
    const session = new LiveSession(recorded, await connectAs(recorded, context), context);
    await session.#prepare().catch(async (error) => {
      await session.close();
      throw error;
    });
    return session;
  }

  private constructor(recorded: RecordedSession, client: Client, context: Context) {
    this.context = context;
    this.recorded = recorded;
    this.client = client;
    this.connection = Client.connectionOf(client);
    this.driver = Client.driverOf(client);
    this.revisions = [recorded.revision as Revision, client.protocolVersion];
    this.responder = new InputResponder(context, recorded, this.revisions);
    this.notifications = new NotificationComparer(context, recorded.line);
    this.notifications.isStarting = !this.#wasModern;
    this.connection.channel.incoming.responder = this.#respond;
    this.connection.addListener(({ method, params }) => {
      if (method === 'notifications/tools/list_changed') this.#tools = undefined;
      // A modern client receives only the changes that it subscribed to.
      if (method === LOG || !this.#wasModern || !crossesEras(this.revisions))
        this.notifications.receive(method, params);
    });
  }

  /** As the live server lists it. */
  async tool(name: string | undefined, fresh = false): Promise<Tool | undefined> {
    if (fresh) this.#tools = undefined;
    this.#tools ??= this.client.list('tools', { fresh: true }).then(
      (tools) => new Map(tools.map((tool) => [tool.name, tool])),
      (error) => (error instanceof RemoteError ? new Map() : Promise.reject(error)),
    );
    return (await this.#tools).get(name ?? '');
  }

  async subscribe(key: Step | string, filter: SubscriptionFilter): Promise<SubscriptionFilter> {
    const subscription = await this.client.listen(filter, (event) => {
      if (event.event === 'notification' && this.#wasModern) this.notifications.receive(event.method, event.params);
    });
    this.unsubscribe(key);
    this.#subscriptions.set(key, subscription);
    return subscription.filter;
  }

  /** Keeps an event stream open until its step is cancelled or the session ends. */
  keep(step: Step, close: () => void): void {
    this.#subscriptions.set(step, { close });
  }

  unsubscribe(key: Step | string): void {
    this.#subscriptions.get(key)?.close();
    this.#subscriptions.delete(key);
  }

  close(): Promise<void> {
    for (const subscription of this.#subscriptions.values()) subscription.close();
    return this.connection.close({ keepSession: false });
  }

  get #wasModern(): boolean {
    return eraOf(this.revisions[0]) === 'modern';
  }

  /** Subscribes to the notifications that the recorded client received. */
  async #prepare(): Promise<void> {
    const { recorded, connection, client } = this;
    const refused = (error: unknown) => (error instanceof RemoteError ? undefined : Promise.reject(error));
    if (connection.stream) {
      // The response headers may be delayed until the first event, so wait for them only if the recording needs the stream.
      const needsIt =
        recorded.hasNotifications || recorded.backgroundRequests.length + recorded.unattributedRequests.length > 0;
      if (needsIt) this.notifications.hasNoStream = !(await connection.stream.open());
      else await connection.stream.tryOpen();
    }
    if (!crossesEras(this.revisions)) return;
    if (this.#wasModern) {
      if (recorded.logLevel && client.capabilities.logging)
        await client.send('logging/setLevel', { level: recorded.logLevel }).catch(refused);
      return;
    }
    if (recorded.hasLogs) this.logLevel = 'debug';
    const { tools, prompts, resources } = client.capabilities;
    if ([tools, prompts, resources].some((feature) => feature?.listChanged))
      await this.subscribe('', ALL_LISTS).catch(refused);
  }

  readonly #respond: Responder = async ({ id, method, params }, _withdrawn, via) => {
    const call = this.driver.inputRequests.callOf(params, via);
    const owner = call && this.steps.get(call);
    const reply: JsonObject | undefined = await this.responder.answer(method, params, owner);
    return reply && stringify({ jsonrpc: '2.0', id, ...reply });
  };
}
