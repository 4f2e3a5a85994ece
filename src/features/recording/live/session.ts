// One live connection, which stands in for one recorded session.

import { Client } from '../../../client/client.ts';
import type { Connection } from '../../../client/connection/connection.ts';
import type { Responder } from '../../../client/connection/inbox.ts';
import type { Call } from '../../../client/driver/call.ts';
import type { CallDriver } from '../../../client/driver/driver.ts';
import { RemoteError } from '../../../client/errors.ts';
import type { Subscription } from '../../../client/features/subscription.ts';
import { type JsonObject, stringify } from '../../../common/json.ts';
import { eraOf, type Revision } from '../../../protocol/revisions.ts';
import type { SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import type { Tool } from '../../../protocol/shapes/features.ts';
import { crossesEras, type Revisions } from '../script/meaning.ts';
import { LOG, type RecordedSession, type Step } from '../script/model.ts';
import { Answers } from './answers.ts';
import { connectAs } from './connect.ts';
import type { Context } from './context.ts';
import { Notices } from './notices.ts';

const ALL_LISTS = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };

export class LiveSession {
  readonly context: Context;
  readonly recorded: RecordedSession;
  readonly client: Client;
  readonly connection: Connection;
  readonly driver: CallDriver;
  readonly revisions: Revisions;
  readonly answers: Answers;
  readonly notices: Notices;
  /** The step that each live call replays. */
  readonly steps = new WeakMap<Call, Step>();
  /** Open subscriptions, by their step or their one URI. */
  readonly subscriptions = new Map<Step | string, Subscription>();
  /** What a legacy recording has asked to be logged, for a modern server, which must be told each time. */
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
    this.answers = new Answers(context, recorded, this.revisions);
    this.notices = new Notices(context, recorded.line);
    this.notices.isStarting = !this.#wasModern;
    this.connection.channel.inbox.responder = this.#respond;
    this.connection.hear(({ method, params }) => {
      if (method === 'notifications/tools/list_changed') this.#tools = undefined;
      // A modern client hears only the changes that it subscribed to.
      if (method === LOG || !this.#wasModern || !crossesEras(this.revisions)) this.notices.hear(method, params);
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
      if (event.event === 'notification' && this.#wasModern) this.notices.hear(event.method, event.params);
    });
    this.unsubscribe(key);
    this.subscriptions.set(key, subscription);
    return subscription.filter;
  }

  unsubscribe(key: Step | string): void {
    this.subscriptions.get(key)?.close();
    this.subscriptions.delete(key);
  }

  close(): Promise<void> {
    for (const subscription of this.subscriptions.values()) subscription.close();
    return this.connection.close({ keepSession: false });
  }

  get #wasModern(): boolean {
    return eraOf(this.revisions[0]) === 'modern';
  }

  /** Makes the live server tell what the recorded one told. */
  async #prepare(): Promise<void> {
    const { recorded, connection, client } = this;
    const refused = (error: unknown) => (error instanceof RemoteError ? undefined : Promise.reject(error));
    if (connection.stream) {
      // Its head may be held back until the first event, so only a recording that needs it waits for long.
      const needsIt = recorded.hasNotices || recorded.routineAsks.length + recorded.looseAsks.length > 0;
      if (needsIt) this.notices.isDeaf = !(await connection.stream.open());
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
    const reply: JsonObject | undefined = await this.answers.answer(method, params, owner);
    return reply && stringify({ jsonrpc: '2.0', id, ...reply });
  };
}
