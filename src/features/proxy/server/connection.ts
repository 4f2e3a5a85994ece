// One connection to a server, from its handshake to its end.
import { Client } from '../../../client/client.ts';
import {
  type ChangeStreamOpener,
  legacyChangeStreams,
  openListenStream,
} from '../../../client/features/change-streams.ts';
import { Subscription, type SubscriptionEvent } from '../../../client/features/subscription.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import { type JsonObject, objectOr } from '../../../common/json.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { modern } from '../../../protocol/eras/modern.ts';
import { notificationFrame } from '../../../protocol/jsonrpc.ts';
import { announces, filterKeyOf, LIST_KINDS, type ListKind } from '../../../protocol/methods.ts';
import { MODERN } from '../../../protocol/revisions.ts';
import type { SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import { TASKS } from '../../../protocol/tasks.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import { Forwarder, type ForwarderOwner } from './forwarder.ts';
import { capabilitiesForHost, capabilitiesForModern } from './translate.ts';

export class ServerConnection {
  readonly client: Client;
  readonly forwarder: Forwarder;
  /** How many subscriptions of hosts it carries. */
  subscriptions = 0;
  readonly #owner: ForwarderOwner;
  readonly #openChangeStream: ChangeStreamOpener;

  constructor(client: Client, owner: ForwarderOwner) {
    this.client = client;
    this.forwarder = new Forwarder(client, owner);
    this.#owner = owner;
    this.#openChangeStream = client.era === 'modern' ? openListenStream : legacyChangeStreams();
  }

  /** Restores a legacy host's log level, and starts to hear of list changes. `onLost` is called if that stops for good. */
  async start(host: ClientProfile, onLost: (error: unknown) => void): Promise<void> {
    const { client } = this;
    const connection = Client.connectionOf(client);
    const { channel, stream } = connection;
    if (client.era === 'legacy') {
      await stream?.tryOpen();
      const { logLevel: level } = this.#owner;
      if (level) await client.send('logging/setLevel', { level }).catch(() => {});
      // A server that asks for roots at its start has done so by this reply, so the first call knows to bring them.
      if (host.revision === MODERN && host.capabilities.roots) await settlesWithin(channel.graceMs, client.ping());
      return;
    }
    // A host's request brings its own capabilities. These are for the proxy's lists, and its streams that listen to tasks.
    const capabilities = capabilitiesForModern(host);
    connection.declare({ ...capabilities, extensions: { ...capabilities.extensions, [TASKS.id]: TASKS.settings } });
    const flags = this.#changingLists.map((list) => [filterKeyOf(list), true]);
    if (flags.length === 0) return;
    const listening = client.listen(Object.fromEntries(flags), (event) => {
      if (event.event === 'notification') this.#owner.events.notify(event.method, event.params);
      else if (event.event === 'gap') this.announceLists();
    });
    // A server that refuses to be listened to can still be called.
    listening.then(
      ({ closed }) => closed.catch(onLost),
      () => {},
    );
    await settlesWithin(channel.graceMs, listening);
  }

  /** For when changes may have been missed. */
  announceLists(): void {
    for (const list of this.#changingLists) this.#owner.events.notify(`notifications/${list}/list_changed`, {});
  }

  /** A modern server is asked each time, since its answer may depend on the client. */
  async describe(host: ClientProfile): Promise<ServerDescription> {
    const { client } = this;
    const _meta = modern.requestMeta({ revision: MODERN, capabilities: capabilitiesForModern(host), info: host.info });
    const { capabilities, instructions } =
      client.era === 'modern' ? await client.send('server/discover', { _meta }, { fresh: true }) : client;
    return {
      serverInfo: client.server,
      capabilities: capabilitiesForHost(objectOr(capabilities), client.protocolVersion, host.revision),
      instructions: typeof instructions === 'string' ? instructions : undefined,
    };
  }

  /** Rejects with a legacy server's error if it refuses every resource. */
  async subscribe(filter: SubscriptionFilter, onEvent: (event: SubscriptionEvent) => void): Promise<Subscription> {
    let refusal: unknown;
    const open: ChangeStreamOpener = async (...args) => {
      const stream = await this.#openChangeStream(...args);
      refusal = stream.filter.resourceSubscriptions ? undefined : stream.refusal;
      return stream;
    };
    const subscription = new Subscription(Client.connectionOf(this.client), open, onEvent);
    await subscription.change(filter).catch((error) => {
      refusal = error;
    });
    if (refusal) {
      subscription.close();
      throw refusal;
    }
    this.subscriptions++;
    const release = (): void => void this.subscriptions--;
    subscription.closed.then(release, release);
    return subscription;
  }

  /** The modern era has no notification from a client but the cancellation. */
  notify(method: string, params: JsonObject): void {
    if (this.client.era === 'modern') return;
    Client.connectionOf(this.client)
      .channel.sendOneWay(notificationFrame(method, params))
      .catch(() => {});
  }

  /** A session is ended even if it has tasks, since no host could reach them again. */
  close(): Promise<void> {
    return Client.connectionOf(this.client).close({ keepSession: false });
  }

  get #changingLists(): ListKind[] {
    return LIST_KINDS.filter((kind) => announces(this.client.capabilities, kind));
  }
}
