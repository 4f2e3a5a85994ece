import { isIP } from 'node:net';
import { messageOf } from '../common/errors.ts';
import { settlesWithin } from '../common/eventually.ts';
import { requireNow } from '../common/installation.ts';
import { unguessableId } from './ids.ts';
import { checkEviction, infoField, refusalOf, withoutArguments } from './redis-settings.ts';
import { RESTORE_MS, type Store, type Subscriber } from './store.ts';

// The build makes the client one file, which loads faster than the package and takes a tenth of its space.
const { createClient, ErrorReply } = requireNow<typeof import('@redis/client')>('#redis');

/** A random value that each read and write also reads. When it changes, the database has been emptied. */
const EPOCH = 'mcprig:epoch';
/** Exists briefly after the epoch changes, for an instance that never saw the old epoch. */
const EPOCH_IS_NEW = 'mcprig:epoch-is-new';
const CHECK = 'mcprig:check';

const READ_EPOCH = `
  if not redis.call('GET', KEYS[1]) then
    redis.call('SET', KEYS[1], ARGV[1])
    redis.call('SET', KEYS[2], '1', 'PX', ARGV[2])
  end
  return redis.call('MGET', KEYS[1], KEYS[2])`;

// An empty argument stands for "absent" or "no expiry". Values are JSON, so none is empty.
const SWAP = `
  local epoch = redis.call('GET', KEYS[2])
  if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return {0, epoch} end
  if ARGV[2] == '' then redis.call('DEL', KEYS[1])
  elseif ARGV[3] == '' then redis.call('SET', KEYS[1], ARGV[2])
  else redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) end
  return {1, epoch}`;

const TICK_MS = 250;
const TIMEOUT_TICKS = 8;
const EVICTIONS_EVERY_MS = 1_000;
/** Each data loss delays locks briefly, so continuous eviction is reported at most this often. */
const EVICTION_LOSS_EVERY_MS = 10_000;
const NO_ANSWER = 'it does not answer';

/** Counts ticks, not elapsed time, so that our own blocked event loop is not mistaken for an unresponsive Redis. */
async function withTimeout<T>(step: Promise<T>): Promise<T> {
  for (let ticks = 0; ticks < TIMEOUT_TICKS; ticks++) if (await settlesWithin(TICK_MS, step)) return step;
  throw new Error(NO_ANSWER);
}

// One connection carries both commands and pub/sub messages, so a change is announced before any later read sees it.
const newClient = (url: string) =>
  createClient({
    url,
    RESP: 3,
    maintNotifications: 'disabled',
    commandOptions: { timeout: 0 },
    socket: { reconnectStrategy: false, ...tlsFor(url) },
  });

/** Node sends no SNI unless it is given `servername`, and hosted services choose their certificate by it. */
function tlsFor(url: string): { tls: true; servername: string } | undefined {
  const { protocol, hostname } = new URL(url);
  const isAddress = isIP(hostname) !== 0 || hostname.startsWith('[');
  return protocol === 'rediss:' && !isAddress ? { tls: true, servername: hostname } : undefined;
}

type Client = ReturnType<typeof newClient>;

export async function openRedis(url: string): Promise<Store> {
  const store = new RedisStore(url);
  await store.keepConnected();
  return store;
}

/** Nothing is queued while there is no connection: it could take effect long after its caller was told that it failed. */
class RedisStore implements Store {
  connectedAt = Number.NEGATIVE_INFINITY;
  emptiedAt = Number.NEGATIVE_INFINITY;
  onLoss: Store['onLoss'];
  readonly #url: string;
  /** Unlike keys, channels are common to all of a server's databases. */
  readonly #database: number;
  readonly #subscriptions: [channel: string, Subscriber][] = [];
  #client: Client | undefined;
  #problem: unknown;
  #timer: NodeJS.Timeout | undefined;
  #epoch: string | undefined;
  #evictedKeys: number | undefined;
  #countEvictionsAt = 0;
  #pendingCommands = 0;
  #silentTicks = 0;
  #closed = false;

  constructor(url: string) {
    this.#url = url;
    this.#database = Number(new URL(url).pathname.slice(1));
  }

  async get(key: string): Promise<string | undefined> {
    const [value, epoch] = await this.#send((client) => client.mGet([key, EPOCH]));
    if (epoch !== this.#epoch) await this.#send((client) => this.#readEpoch(client));
    return value ?? undefined;
  }

  async swap(key: string, expected: string | undefined, next: string | undefined, ttlMs?: number): Promise<boolean> {
    const args = [expected ?? '', next ?? '', ttlMs === undefined ? '' : String(Math.max(1, Math.ceil(ttlMs)))];
    const reply = await this.#send((client) => client.eval(SWAP, { keys: [key, EPOCH], arguments: args }));
    const [isWritten, epoch] = reply as [number, string | null];
    if (epoch !== this.#epoch) await this.#send((client) => this.#readEpoch(client));
    return isWritten === 1;
  }

  async keys(prefix: string): Promise<string[]> {
    const found = new Set<string>();
    const options = { MATCH: `${prefix.replace(/[\\*?[\]]/g, '\\$&')}*`, COUNT: 5_000 };
    let cursor = '0';
    do {
      const page = await this.#send((client) => client.scan(cursor, options));
      for (const key of page.keys) found.add(key);
      cursor = page.cursor;
    } while (cursor !== '0');
    return [...found];
  }

  async publish(channel: string, text: string): Promise<void> {
    await this.#send((client) => client.publish(this.#channelName(channel), text));
  }

  async subscribe(channel: string, subscriber: Subscriber): Promise<void> {
    await this.#send((client) => this.#listen(client, channel, subscriber));
    this.#subscriptions.push([channel, subscriber]);
  }

  /** Uses each command once, since an ACL refuses a command only when it is used. */
  async checkSettings(warn: (message: string) => void): Promise<void> {
    const key = `${CHECK}:${unguessableId()}`;
    try {
      await this.get(key);
      await this.#send((client) => client.scan('0', { MATCH: key, COUNT: 1 }));
      await this.publish(key, '');
      await this.#send((client) => this.#listen(client, key, { message() {}, gap() {} }));
      await this.swap(key, undefined, '1', RESTORE_MS);
      await this.swap(key, '1', undefined);
    } catch (error) {
      const refusal = refusalOf(this.#url, error);
      if (refusal) throw refusal;
    }
    checkEviction(this.#url, await this.#send((client) => client.info('memory')).catch(() => ''), warn);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    if (this.#client) this.#drop(this.#client, new Error('it is closed'));
  }

  /**
   * Polls the epoch, because a connection to a dead machine looks healthy to TCP, and Redis does not announce a flush.
   * Any reply counts as a sign of life, so a long queue of commands does not drop the connection.
   */
  async keepConnected(): Promise<void> {
    if (!this.#client) await this.#connect();
    else if (++this.#silentTicks > TIMEOUT_TICKS) this.#drop(this.#client, new Error(NO_ANSWER));
    else void Promise.allSettled([this.get(EPOCH), this.#countEvictions()]);
    if (!this.#closed) this.#timer = setTimeout(() => this.keepConnected(), TICK_MS).unref();
  }

  async #connect(): Promise<void> {
    const client = newClient(this.#url);
    client.on('error', (error) => this.#drop(client, error));
    try {
      await withTimeout(client.connect());
      client.unref();
      // A server that is still loading its data accepts connections, but refuses this.
      await withTimeout(this.#readEpoch(client));
      await withTimeout(Promise.all(this.#subscriptions.map((subscription) => this.#listen(client, ...subscription))));
      if (this.#closed) throw new Error('it is closed');
    } catch (error) {
      this.#drop(client, error);
      return;
    }
    this.#client = client;
    this.#silentTicks = 0;
    this.#reportGap();
  }

  async #readEpoch(client: Client): Promise<void> {
    const reply = await client.eval(READ_EPOCH, {
      keys: [EPOCH, EPOCH_IS_NEW],
      arguments: [unguessableId(), String(RESTORE_MS)],
    });
    const [epoch, isNew] = reply as [string, string | null];
    const known = this.#epoch;
    this.#epoch = epoch;
    if (known === undefined && isNew) this.emptiedAt = performance.now();
    else if (known !== undefined && known !== epoch) this.#reportLoss('Redis has been emptied');
  }

  async #countEvictions(): Promise<void> {
    if (performance.now() < this.#countEvictionsAt) return;
    this.#countEvictionsAt = performance.now() + EVICTIONS_EVERY_MS;
    const stats = await this.#send((client) => client.info('stats')).catch((error) => {
      // Some services and ACLs allow no INFO.
      if (/^(NOPERM|ERR unknown command)/.test(messageOf(error))) this.#countEvictionsAt = Number.POSITIVE_INFINITY;
      throw error;
    });
    const known = this.#evictedKeys;
    this.#evictedKeys = Number(infoField(stats, 'evicted_keys'));
    if (known === undefined || !(this.#evictedKeys > known)) return;
    this.#countEvictionsAt = performance.now() + EVICTION_LOSS_EVERY_MS;
    this.#reportLoss('Redis has evicted keys, so set its maxmemory-policy to noeviction');
  }

  #reportLoss(reason: string): void {
    this.emptiedAt = performance.now();
    this.onLoss?.(reason);
    // A connection that is still being made reports the gap once it can be used.
    if (this.#client) this.#reportGap();
  }

  #reportGap(): void {
    this.connectedAt = performance.now();
    for (const [, subscriber] of this.#subscriptions) subscriber.gap();
  }

  async #send<T>(command: (client: Client) => Promise<T>): Promise<T> {
    const client = this.#client;
    if (!client) throw this.#problem;
    // The connection keeps the process alive only while a reply is pending.
    if (this.#pendingCommands++ === 0) client.ref();
    try {
      return await command(client);
    } catch (error) {
      if (this.#client !== client) throw this.#problem;
      // After a failover the address leads to another server, which only a new connection reaches.
      if (!client.isReady || messageOf(error).includes('READONLY')) this.#drop(client, error);
      throw error;
    } finally {
      this.#silentTicks = 0;
      if (--this.#pendingCommands === 0) client.unref();
    }
  }

  #drop(client: Client, problem: unknown): void {
    if (this.#client === client) this.#client = undefined;
    this.#problem = problem instanceof ErrorReply ? withoutArguments(problem) : problem;
    if (client.isOpen) client.destroy();
  }

  #listen(client: Client, channel: string, subscriber: Subscriber): Promise<void> {
    return client.subscribe(this.#channelName(channel), (text) => subscriber.message(text));
  }

  #channelName(channel: string): string {
    return `${channel}@${this.#database}`;
  }
}
