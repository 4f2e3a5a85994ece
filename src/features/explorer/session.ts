// The explorer's connection, and all that it has heard. It draws nothing.
import type { Client, ConnectOptions, Subscription } from '../../client/index.ts';
import { messageOf, ToolkitError, usageError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
import { exactJson, type JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { type ItemOf, LIST_NAMES, type ListName } from '../../protocol/methods.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { connectTo, credentialsOf, type ParsedTarget } from '../../targets/target.ts';
import { tolerantList } from '../probe/overview.ts';
import type { Use } from '../probe/uses.ts';
import { ExplorerCall } from './call.ts';
import { History } from './history.ts';
import { Wire } from './wire-log.ts';

export interface Happening {
  at: Date;
  kind: 'connected' | 'notice' | 'log' | 'stderr' | 'warning' | 'error';
  text: string;
  data?: unknown;
}

const LIST_CHANGES = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
/** How long cancelled calls get to tell their server. */
const FAREWELL_MS = 3_500;

export class ExplorerSession {
  readonly lists: { [L in ListName]: ItemOf<L>[] } = { tools: [], resources: [], resourceTemplates: [], prompts: [] };
  readonly runs: ExplorerCall[] = [];
  readonly events = new History<Happening>();
  readonly wire = new Wire();
  readonly watched = new Set<string>();
  /** Hides every setting, for logs and the wire. */
  readonly secrets: Redactor;
  /** Hides only what is known to be secret, for results and commands. */
  readonly credentials: Redactor;
  status: 'connecting' | 'connected' | 'lost' = 'connecting';
  client: Client | undefined;
  onChange = (): void => {};
  readonly #target: ParsedTarget;
  readonly #options: ConnectOptions;
  readonly #closed = new AbortController();
  /** The lists that are being fetched, and whether each has changed again since. */
  readonly #fetching = new Map<ListName, boolean>();
  #subscription: Subscription | undefined;
  #tokensSeen = 0;

  constructor(target: ParsedTarget, options: ConnectOptions, secrets: Redactor) {
    this.#target = target;
    this.secrets = secrets;
    this.credentials = credentialsOf(target);
    this.#options = {
      ...options,
      logLevel: options.logLevel ?? 'info',
      signal: AbortSignal.any([this.#closed.signal, options.signal ?? []].flat()),
      onWarning: this.warn,
      onNotification: (method, params) => this.#hear(method, params),
      onWire: (event) => (event.kind === 'stderr' ? this.#note('stderr', event.text) : this.#onTraffic()),
      onTransport: (transport) => {
        const taps = [this.wire.tap(transport), options.onTransport?.(transport)];
        return (event) => {
          for (const tap of taps) tap?.(event);
        };
      },
    };
  }

  readonly warn = (message: string): void => this.#note('warning', message);

  get isListing(): boolean {
    return this.#fetching.size > 0;
  }

  async connect(): Promise<void> {
    const client = await connectTo(this.#target, this.#options);
    const { server, protocolVersion, capabilities, instructions } = client;
    this.client = client;
    this.status = 'connected';
    this.#subscription = undefined;
    this.#note('connected', `${protocolVersion} over ${client.transport}`, { server, capabilities, instructions });
    client.ended.addEventListener('abort', () => this.status === 'connected' && this.#lose(client.ended.reason));
    this.#fetch(LIST_NAMES);
    this.#listen(client);
  }

  /** A server that we started is started again. */
  async reconnect(): Promise<void> {
    if (this.status === 'connecting') return;
    this.status = 'connecting';
    this.onChange();
    await this.#hangUp();
    await this.connect().catch((error) => this.#lose(error));
  }

  async close(): Promise<void> {
    this.status = 'lost';
    this.#closed.abort();
    await this.#hangUp();
    this.wire.close();
  }

  start(use: Use, values: JsonObject): ExplorerCall {
    const { client } = this;
    if (!client || client.ended.aborted)
      throw usageError('explorer.offline', 'There is no connection.', 'Go back and press R to reconnect.');
    const run = new ExplorerCall(client, { use, values, action: use.actionFor(values) }, this);
    const oldest = this.runs.findIndex((other) => !other.isRunning);
    if (this.runs.push(run) > limits.explorerCalls && oldest !== -1) this.runs.splice(oldest, 1);
    return run;
  }

  /** Says whether changes to the resource are now told. */
  async toggleWatch(uri: string): Promise<boolean> {
    const wasWatched = this.watched.delete(uri);
    await this.#subscription?.change({
      ...LIST_CHANGES,
      resourceSubscriptions: wasWatched ? [...this.watched] : [...this.watched, uri],
    });
    if (wasWatched) return false;
    if (!this.#subscription?.filter.resourceSubscriptions?.includes(uri))
      throw usageError('explorer.unwatched', 'The server will not tell of changes to it.', 'Read it again.');
    this.watched.add(uri);
    return true;
  }

  async #hangUp(): Promise<void> {
    await settlesWithin(FAREWELL_MS, Promise.all(this.runs.map((run) => run.cancel())));
    this.#subscription?.close();
    await this.client?.close();
  }

  async #listen(client: Client): Promise<void> {
    const { tools, prompts, resources } = client.capabilities;
    if (!(tools?.listChanged || prompts?.listChanged || resources?.listChanged || resources?.subscribe)) return;
    try {
      const filter = { ...LIST_CHANGES, resourceSubscriptions: [...this.watched] };
      this.#subscription = await client.listen(filter, ({ event }) => {
        if (event === 'notification') return;
        this.status = event === 'lost' ? 'lost' : 'connected';
        this.#note('notice', event === 'lost' ? 'The stream of changes is lost.' : 'The stream of changes is back.');
        if (event === 'gap') this.#fetch(LIST_NAMES);
      });
      await this.#subscription.closed;
    } catch (error) {
      if (!client.ended.aborted) this.warn(`Changes are not followed: ${messageOf(error)}`);
    }
  }

  /** A burst of changes costs two fetches: the one under way, and one after it. */
  #fetch(lists: ListName[]): void {
    for (const list of lists) {
      const isUnderWay = this.#fetching.has(list);
      this.#fetching.set(list, true);
      if (!isUnderWay) this.#fetchUntilCurrent(list);
    }
  }

  async #fetchUntilCurrent(list: ListName): Promise<void> {
    for (let { client } = this; client && this.#fetching.get(list); { client } = this) {
      this.#fetching.set(list, false);
      try {
        Object.assign(this.lists, { [list]: await tolerantList(client, list, { warn: this.warn }) });
      } catch (error) {
        if (!client.ended.aborted) this.#fail(error);
      }
    }
    this.#fetching.delete(list);
    this.onChange();
  }

  /** A new token may be shown other lists, and no server announces that. */
  #onTraffic(): void {
    const tokens = this.#target.tokens?.size ?? 0;
    const hasNewToken = tokens > this.#tokensSeen;
    this.#tokensSeen = tokens;
    if (hasNewToken && this.status === 'connected') queueMicrotask(() => this.#fetch(LIST_NAMES));
    this.onChange();
  }

  #hear(method: string, params: JsonObject): void {
    if (method === 'notifications/subscriptions/acknowledged') return;
    const { level, data, uri, status } = params;
    const feature = /^notifications\/(tool|resource|prompt)s\/list_changed$/.exec(method)?.[1];
    if (feature) this.#fetch(LIST_NAMES.filter((list) => list.startsWith(feature)));
    if (method === 'notifications/message') {
      const text = typeof data === 'string' ? data : exactJson(this.secrets.json(data));
      this.#note(
        'log',
        `${typeof level === 'string' ? level : ''}: ${text}`,
        typeof data === 'string' ? undefined : data,
      );
    } else
      this.#note(
        'notice',
        `${method.replace('notifications/', '')} ${[uri, status].filter((word) => typeof word === 'string')}`,
        params,
      );
  }

  #lose(error: unknown): void {
    this.status = 'lost';
    this.#fail(error);
  }

  #fail(error: unknown): void {
    this.#note('error', messageOf(error), error instanceof ToolkitError ? error : undefined);
  }

  #note(kind: Happening['kind'], text: string, data?: unknown): void {
    const size = text.length + (data === undefined ? 0 : exactJson(this.secrets.json(data)).length);
    this.events.add({ at: new Date(), kind, text, data }, size);
    this.onChange();
  }
}
