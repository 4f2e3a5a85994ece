// One server as an `Upstream`: it connects at first use, and again after the server is lost.
import type { Client } from '../../../client/client.ts';
import type { ConnectOptions } from '../../../client/connect.ts';
import { Backoff } from '../../../client/connection/waiting.ts';
import { MAY_REQUEST_INPUT } from '../../../client/driver/driver.ts';
import { hasCode, RemoteError } from '../../../client/errors.ts';
import type { Subscription, SubscriptionEvent } from '../../../client/features/subscription.ts';
import { messageOf } from '../../../common/errors.ts';
import { andThen, type Eventually } from '../../../common/eventually.ts';
import { type JsonObject, stringify } from '../../../common/json.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { Fault } from '../../../protocol/faults.ts';
import type { LogLevel } from '../../../protocol/log-levels.ts';
import type { Era } from '../../../protocol/revisions.ts';
import type { SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import { connectTo, credentialsOf, type ParsedTarget } from '../../../targets/target.ts';
import type { Answer, OpenUpstream, Requester, Upstream, UpstreamEvents, UpstreamScope } from '../upstream.ts';
import { ServerConnection } from './connection.ts';
import { type ConnectedEntry, type ConnectionCount, Pool, type PoolEntry, type Requirements } from './pool.ts';
import { capabilitiesForLegacy, faultForHost } from './translate.ts';

/** What all callers of one server have in common. */
export interface UpstreamServer {
  /** Its prefix, if it is one of several. */
  name?: string | undefined;
  connect(options: ConnectOptions): Promise<Client>;
  /** Removes the server's credentials from a text that a host will see. */
  redact(text: string): string;
  warn?: ((message: string) => void) | undefined;
}

interface Shared extends UpstreamServer, ConnectionCount {
  /** As the last connection for modern requests found it. */
  era?: Era;
  /** It has sent an elicitation or sampling request that outlasted its call, or that belonged to none. */
  asksOutsideCalls?: boolean;
  /** Set by the upstream of the anonymous callers. */
  onAsksOutsideCalls?: (() => void) | undefined;
}

const ANY: Requirements = { key: '', takesTurns: false, takesInput: false };
const CLOSED = new Fault('unavailable', 'The connection to the server has been closed. Try again.');

const ASKS_OUTSIDE_CALLS =
  'The server sent an input request outside its call. From now on, each anonymous call that could get one has a connection of its own. Have callers sign in to avoid that.';

export const serverUpstream = (target: ParsedTarget, options: ConnectOptions = {}, name?: string): OpenUpstream =>
  upstreamOf({
    name,
    connect: (own) => connectTo(target, { ...options, ...own, era: options.era ?? own.era }),
    warn: options.onWarning,
    redact: (text) => credentialsOf(target).text(text),
  });

export function upstreamOf(server: UpstreamServer): OpenUpstream {
  const shared: Shared = { ...server, count: 0 };
  return (events, scope) => new ServerUpstream(shared, events, scope);
}

class ServerUpstream implements Upstream {
  readonly #server: Shared;
  readonly #events: UpstreamEvents;
  readonly #scope: UpstreamScope;
  readonly #pool: Pool;
  readonly #lifetime = new AbortController();
  readonly #unfinished = new Set<Promise<unknown>>();
  #logLevel: LogLevel | undefined;
  #wasLost = false;

  constructor(server: Shared, events: UpstreamEvents, scope: UpstreamScope) {
    this.#server = server;
    this.#events = events;
    this.#scope = scope;
    // Sessions have a limit of their own.
    this.#pool = new Pool(
      scope === 'session' ? { count: 0 } : server,
      ({ connection }) => connection && this.#finishBeforeClose(connection.close()),
    );
    if (scope !== 'anonymous') return;
    server.onAsksOutsideCalls = () => {
      server.warn?.(ASKS_OUTSIDE_CALLS);
      for (const entry of this.#pool.entries) this.#retireIfUnsafe(entry);
    };
    if (server.asksOutsideCalls) server.onAsksOutsideCalls();
  }

  async describe(client: ClientProfile): Promise<ServerDescription | Fault> {
    const entry = await this.#acquire(client, undefined, false);
    return entry instanceof Fault
      ? entry
      : entry.connection.describe(client).catch((error) => this.#faultFor(error, entry));
  }

  request(method: string, params: JsonObject, requester: Requester): Eventually<Answer> {
    return andThen(this.#acquire(requester.client, requester.signal), (entry): Eventually<Answer> => {
      if (entry instanceof Fault) return entry;
      const { client, forwarder } = entry.connection;
      if (method === 'logging/setLevel') {
        this.#logLevel = params.level as LogLevel;
        if (client.era === 'modern') return {};
      }
      entry.hasRunCall ||= entry.takesTurns && MAY_REQUEST_INPUT.includes(method);
      const answer = forwarder.request(method, params, requester);
      if (!entry.takesTurns) return answer;
      return answer.finally(() => this.#endTurn(entry, requester));
    });
  }

  async subscribe(filter: SubscriptionFilter, requester: Requester): Promise<SubscriptionFilter | Fault> {
    const subscription = await this.#subscribeOnce(filter, requester);
    if (subscription instanceof Fault) return subscription;
    this.#keepSubscribed(subscription, requester).catch(() => {});
    return subscription.filter;
  }

  notify(method: string, params: JsonObject): void {
    for (const { connection } of this.#pool.entries) connection?.notify(method, params);
  }

  async close(): Promise<void> {
    this.#lifetime.abort();
    this.#pool.close(CLOSED);
    while (this.#unfinished.size > 0) await Promise.all(this.#unfinished);
  }

  /** A legacy server learns its client's capabilities once, so each set of them needs a connection of its own. */
  #requirementsOf(client: ClientProfile): Requirements {
    if (this.#scope === 'session' || this.#server.era === 'modern') return ANY;
    const capabilities = capabilitiesForLegacy(client);
    const { elicitation, sampling, roots } = capabilities;
    const takesTurns = this.#scope === 'anonymous' && Boolean(client.logLevel ?? elicitation ?? sampling ?? roots);
    // A client's name proves nothing, but two names are two callers.
    const key = stringify([takesTurns, capabilities, takesTurns && client.info?.name]);
    return { key, takesTurns, takesInput: takesTurns && Boolean(elicitation ?? sampling) };
  }

  /** What a server sends about a call after its turn would reach the next caller. */
  #endTurn(entry: ConnectedEntry, { signal }: Requester): void {
    // A server may go on with a cancelled call.
    if (signal.aborted) return void this.#pool.remove(entry);
    if (entry.connection.forwarder.awaitsInput) this.#noteInputOutsideCall();
    this.#retireIfUnsafe(entry);
    this.#pool.release(entry);
  }

  #retireIfUnsafe(entry: PoolEntry): void {
    if (this.#server.asksOutsideCalls && entry.takesInput && entry.hasRunCall) this.#pool.retire(entry);
  }

  #noteInputOutsideCall(): void {
    if (this.#server.asksOutsideCalls) return;
    this.#server.asksOutsideCalls = true;
    this.#server.onAsksOutsideCalls?.();
  }

  #acquire(client: ClientProfile, signal?: Requester['signal'], needsTurn = true): Eventually<ConnectedEntry | Fault> {
    const entry = this.#pool.take(this.#requirementsOf(client), needsTurn);
    if (entry || this.#lifetime.signal.aborted) return entry ?? CLOSED;
    return this.#pool.acquire({
      needs: () => this.#requirementsOf(client),
      open: (opened) => this.#finishBeforeClose(this.#open(opened, client)),
      signal,
      needsTurn,
    });
  }

  async #open(entry: PoolEntry, host: ClientProfile): Promise<void> {
    const isAnonymous = this.#scope === 'anonymous';
    const lose = (error: unknown): void => this.#lose(entry, error);
    let connection: ServerConnection | undefined;
    try {
      const client = await this.#server.connect({
        capabilities: capabilitiesForLegacy(host),
        // One caller's name must not stand for the others.
        ...(host.info && !isAnonymous && { info: host.info }),
        // A server of both eras then does for the host what it would do without the proxy.
        era: this.#scope === 'session' ? 'prefer-legacy' : 'auto',
        tasks: false,
        signal: this.#lifetime.signal,
      });
      if (this.#scope !== 'session') this.#server.era = client.era;
      Object.assign(entry, this.#requirementsOf(host));
      const upstream = this;
      connection = new ServerConnection(client, {
        events: this.#events,
        isShared: isAnonymous && !entry.takesTurns,
        takesTurns: entry.takesTurns,
        get logLevel() {
          return upstream.#logLevel;
        },
        onAsk: () => this.#pool.wake(entry.key),
        onInputOutsideCall: () => this.#noteInputOutsideCall(),
        faultFor: (error) => this.#faultFor(error, entry),
      });
      await connection.start(host, lose);
      client.ended.throwIfAborted();
      this.#lifetime.signal.throwIfAborted();
      client.ended.addEventListener('abort', () => lose(client.ended.reason));
    } catch (error) {
      lose(error);
      return connection?.close();
    }
    this.#pool.opened(entry, connection);
    this.#events.onState();
    if (this.#wasLost) connection.announceLists();
    this.#wasLost = false;
  }

  #lose(entry: PoolEntry, error: unknown): void {
    if (!this.#pool.remove(entry, this.#faultFor(error))) return;
    this.#wasLost = true;
    this.#events.onState(error);
  }

  #faultFor(error: unknown, entry?: PoolEntry): Fault {
    if (entry && hasCode(error, 'http.unreachable')) this.#lose(entry, error);
    const { name, redact } = this.#server;
    return new Fault(
      'internal',
      `The server ${name ? `${name} ` : ''}behind the proxy failed. ${redact(messageOf(error))}`,
    );
  }

  async #subscribeOnce(filter: SubscriptionFilter, requester: Requester): Promise<Subscription | Fault> {
    const { client, signal } = requester;
    const entry = await this.#acquire(client, signal);
    if (entry instanceof Fault) return entry;
    const { connection } = entry;
    const onEvent = (event: SubscriptionEvent): void => {
      if (event.event === 'notification') requester.notify(event.method, event.params);
      else if (event.event === 'gap') announceResources(filter, requester);
    };
    try {
      // Tasks that cross eras are the proxy's own.
      const taskIds = connection.client.era === 'modern' ? filter.taskIds : undefined;
      const subscription = await connection.subscribe({ ...filter, taskIds }, onEvent);
      const close = (): void => this.#finishBeforeClose(this.#unsubscribe(entry, subscription));
      if (signal.aborted) close();
      signal.addEventListener('abort', close);
      const forget = (): void => signal.removeEventListener('abort', close);
      subscription.closed.then(forget, forget);
      return subscription;
    } catch (error) {
      if (!(error instanceof RemoteError)) return this.#faultFor(error, entry);
      return faultForHost('resources/subscribe', error.rpc, connection.client.protocolVersion, client.revision);
    } finally {
      this.#pool.release(entry);
    }
  }

  /** A server may log what is unsubscribed, so that takes a turn too. The ping's reply follows such a log. */
  async #unsubscribe(entry: ConnectedEntry, subscription: Subscription): Promise<void> {
    if (!entry.takesTurns) return subscription.close();
    await this.#pool.takeTurn(entry);
    subscription.close();
    await entry.connection.client.ping().catch(() => {});
    this.#pool.release(entry);
  }

  async #keepSubscribed(first: Subscription, requester: Requester): Promise<void> {
    const { filter } = first;
    const backoff = new Backoff();
    for (let current: Subscription | Fault = first; ; ) {
      if (!(current instanceof Fault)) await current.closed.catch(() => {});
      if (requester.signal.aborted) return;
      await backoff.wait(this.#lifetime.signal);
      current = await this.#subscribeOnce(filter, requester);
      if (!(current instanceof Fault)) announceResources(filter, requester);
    }
  }

  #finishBeforeClose(work: Promise<unknown>): void {
    const done: Promise<unknown> = work.catch(() => {}).then(() => this.#unfinished.delete(done));
    this.#unfinished.add(done);
  }
}

/** For when updates may have been missed. */
function announceResources({ resourceSubscriptions = [] }: SubscriptionFilter, requester: Requester): void {
  for (const uri of resourceSubscriptions) requester.notify('notifications/resources/updated', { uri });
}
