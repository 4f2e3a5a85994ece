// `probe --listen`: reports a server's changes until it is stopped, and reconnects after outages and restarts.
import { createHash } from 'node:crypto';
import { Backoff, retryTransient, unlessAborted } from '../../client/connection/waiting.ts';
import { hasCode, RemoteError } from '../../client/errors.ts';
import { gapSince } from '../../client/features/subscription.ts';
import type { Client, Subscription, SubscriptionEvent, SubscriptionFilter } from '../../client/index.ts';
import { messageOf, ToolkitError } from '../../common/errors.ts';
import { exactJson, type JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { quote } from '../../common/text.ts';
import { ITEM_KEYS, KINDS, LIST_NAMES, LISTS, type ListName, offers } from '../../protocol/methods.ts';
import type { ResourceContents } from '../../protocol/shapes/content.ts';

export type ListenEvent =
  | SubscriptionEvent
  | { event: 'listening'; filter: SubscriptionFilter }
  | { event: 'list'; list: ListName; added: string[]; removed: string[]; changed: string[] }
  | { event: 'resource'; uri: string; contents: ResourceContents[] };

export interface ListenOptions {
  /** The resources to subscribe to. By default, every one that the server lists. */
  uris: readonly string[] | undefined;
  /** How long to keep trying to reconnect, or to fetch a change. */
  maxOutageMs: number;
  signal: AbortSignal;
  report(event: ListenEvent): void;
  warn(message: string): void;
}

const digestOf = (value: unknown): string => createHash('sha256').update(exactJson(value)).digest('base64');

const noSubscriptions = (): ToolkitError =>
  new ToolkitError({
    code: 'listen.unsupported',
    blame: 'peer',
    message: 'The server offers no change notifications.',
    fix: 'It must declare listChanged or resources.subscribe. Over legacy HTTP it must also serve a GET stream.',
  });

class Listener {
  readonly #options: ListenOptions;
  /** Digests of what was seen last, so that only real changes are reported. */
  readonly #lists = new Map<ListName, Map<string, string>>();
  readonly #contents = new Map<string, string>();
  /** Pending fetches by name, so that a burst of notifications causes one fetch. */
  readonly #pending = new Map<string, () => Promise<void>>();
  #queue: Promise<void> = Promise.resolve();
  #subscription: Subscription | undefined;

  constructor(options: ListenOptions) {
    this.#options = options;
  }

  get isListening(): boolean {
    return this.#subscription !== undefined;
  }

  /** Listens on one connection until it ends. `lostAt` is when the previous connection was lost. */
  async run(client: Client, lostAt: Date | undefined): Promise<void> {
    const { uris, signal, report, warn } = this.#options;
    this.#subscription = undefined;
    if (!lostAt) await this.#fetchLists(client);
    this.#subscription = await client.listen(this.#filter(), (event) => this.#onEvent(client, event));
    const { filter, closed } = this.#subscription;
    if (!Object.values(filter).some((part) => (Array.isArray(part) ? part.length > 0 : part))) throw noSubscriptions();
    for (const uri of uris ?? [])
      if (!filter.resourceSubscriptions?.includes(uri)) warn(`The server does not send updates for ${quote(uri)}.`);
    if (lostAt) this.#onEvent(client, gapSince(lostAt));
    else {
      report({ event: 'listening', filter });
      // A list may have changed between the first fetch and the subscription.
      this.#schedule('lists', () => this.#fetchLists(client));
    }
    await unlessAborted(signal, closed);
  }

  #filter(): SubscriptionFilter {
    const listed = [...(this.#lists.get('resources')?.keys() ?? [])];
    if (!this.#options.uris && listed.length > limits.subscribedUris)
      this.#options.warn(
        `Only the first ${limits.subscribedUris} resources are watched. Name others with --subscribe.`,
      );
    const resourceSubscriptions = [...(this.#options.uris ?? listed.slice(0, limits.subscribedUris))];
    const eventsListChanged = this.#lists.has('events') || undefined;
    return {
      toolsListChanged: true,
      promptsListChanged: true,
      resourcesListChanged: true,
      eventsListChanged,
      resourceSubscriptions,
    };
  }

  #onEvent(client: Client, event: SubscriptionEvent): void {
    this.#options.report(event);
    const read = (uri: string) => this.#schedule(`read ${uri}`, () => this.#read(client, uri));
    if (event.event === 'gap') {
      this.#schedule('lists', () => this.#fetchLists(client));
      for (const uri of this.#subscription?.filter.resourceSubscriptions ?? []) read(uri);
    } else if (event.event === 'notification') {
      const feature = /^notifications\/(\w+)\/list_changed$/.exec(event.method)?.[1];
      if (feature) this.#schedule(feature, () => this.#fetchLists(client, feature));
      else if (typeof event.params.uri === 'string') read(event.params.uri);
    }
  }

  /** A fetch that fails for a passing reason joins the queue again, so that it does not hold up the others. */
  #schedule(name: string, fetch: () => Promise<void>): void {
    const { maxOutageMs, signal, warn } = this.#options;
    const attempt = (): Promise<void> => {
      const isQueued = this.#pending.has(name);
      this.#pending.set(name, fetch);
      if (isQueued) return Promise.resolve();
      const done = this.#queue.then(() => {
        const latest = this.#pending.get(name);
        this.#pending.delete(name);
        return latest?.();
      });
      this.#queue = done.catch(() => {});
      return done;
    };
    retryTransient(attempt, maxOutageMs, signal).catch(
      (error) => signal.aborted || warn(`A change was not fetched: ${messageOf(error)}`),
    );
  }

  async #fetchLists(client: Client, feature?: string): Promise<void> {
    const { signal, uris, report } = this.#options;
    for (const list of LIST_NAMES) {
      if (!offers(client.capabilities, LISTS[list]) || (feature && feature !== KINDS[list])) continue;
      const items: JsonObject[] = await client.list(list, { signal }).catch((error) => {
        if (error instanceof RemoteError && error.rpc.code === -32601) return [];
        throw error;
      });
      const now = new Map(items.map((item) => [String(item[ITEM_KEYS[list]]), digestOf(item)]));
      const before = this.#lists.get(list) ?? now;
      this.#lists.set(list, now);
      const added = [...now.keys()].filter((name) => !before.has(name));
      const removed = [...before.keys()].filter((name) => !now.has(name));
      const changed = [...now.keys()].filter((name) => before.has(name) && before.get(name) !== now.get(name));
      if (added.length + removed.length + changed.length > 0) report({ event: 'list', list, added, removed, changed });
      if (list === 'resources' && !uris && added.length + removed.length > 0)
        await this.#subscription?.change(this.#filter());
    }
  }

  async #read(client: Client, uri: string): Promise<void> {
    const { contents } = await client.readResource(uri, { signal: this.#options.signal });
    const digest = digestOf(contents);
    if (this.#contents.get(uri) !== digest) this.#options.report({ event: 'resource', uri, contents });
    this.#contents.set(uri, digest);
  }
}

/** Ends only by throwing. On stdio and HTTP+SSE a client cannot outlive its transport, so `connect` makes a new one. */
export async function listen(first: Client, connect: () => Promise<Client>, options: ListenOptions): Promise<never> {
  const { maxOutageMs, signal, report } = options;
  const listener = new Listener(options);
  const backoff = new Backoff();
  let lostAt: Date | undefined;
  for (let client = first; ; client = await retryTransient(connect, maxOutageMs, signal)) {
    try {
      await listener.run(client, lostAt);
    } catch (error) {
      const isTransportLost = hasCode(error, 'server.exited') || hasCode(error, 'server.stream-closed');
      if (!isTransportLost || !listener.isListening) throw error;
      lostAt = new Date();
      report({ event: 'lost' });
    } finally {
      await client.close();
    }
    await backoff.wait(signal);
  }
}
