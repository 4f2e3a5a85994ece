import { isIP } from 'node:net';
import { createClient } from '@redis/client';
import { messageOf } from '../common/errors.ts';
import { settlesWithin } from '../common/eventually.ts';
import type { Store, Subscriber } from './store.ts';

// An empty argument stands for "absent" or "no expiry". Values are JSON, so none is empty.
const SWAP = `
  if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
  if ARGV[2] == '' then redis.call('DEL', KEYS[1])
  elseif ARGV[3] == '' then redis.call('SET', KEYS[1], ARGV[2])
  else redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) end
  return 1`;

const TICK_MS = 250;
const TICKS_TO_ANSWER = 8;
const SILENT = 'it does not answer';

/** Time is counted in ticks, so that a stretch of synchronous work here is not taken for silence there. */
async function inTime<T>(step: Promise<T>): Promise<T> {
  for (let ticks = 0; ticks < TICKS_TO_ANSWER; ticks++) if (await settlesWithin(TICK_MS, step)) return step;
  throw new Error(SILENT);
}

// One connection carries both commands and messages, so a caller hears of a change before any later read sees it.
const newClient = (url: string) =>
  createClient({
    url,
    RESP: 3,
    maintNotifications: 'disabled',
    commandOptions: { timeout: 0 },
    socket: { reconnectStrategy: false, ...tlsFor(url) },
  });

/** Node names no server in a handshake unless it is told to, and hosted services choose their certificate by that name. */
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
  readonly #url: string;
  /** Unlike keys, channels are common to all of a server's databases. */
  readonly #database: number;
  readonly #subscriptions: [channel: string, Subscriber][] = [];
  #client: Client | undefined;
  #problem: unknown;
  #timer: NodeJS.Timeout | undefined;
  #unanswered = 0;
  #silentTicks = 0;
  #closed = false;

  constructor(url: string) {
    this.#url = url;
    this.#database = Number(new URL(url).pathname.slice(1));
  }

  async get(key: string): Promise<string | undefined> {
    return (await this.#send((client) => client.get(key))) ?? undefined;
  }

  async swap(key: string, expected: string | undefined, next: string | undefined, ttlMs?: number): Promise<boolean> {
    const args = [expected ?? '', next ?? '', ttlMs === undefined ? '' : String(Math.max(1, Math.ceil(ttlMs)))];
    return (await this.#send((client) => client.eval(SWAP, { keys: [key], arguments: args }))) === 1;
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
    await this.#send((client) => client.publish(this.#named(channel), text));
  }

  async subscribe(channel: string, subscriber: Subscriber): Promise<void> {
    await this.#send((client) => this.#listen(client, channel, subscriber));
    this.#subscriptions.push([channel, subscriber]);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    if (this.#client) this.#drop(this.#client, new Error('it is closed'));
  }

  /**
   * Pings, because a connection to a machine that has vanished looks healthy to TCP.
   * Any reply is a sign of life, so a long queue of commands is not taken for silence.
   */
  async keepConnected(): Promise<void> {
    if (!this.#client) await this.#connect();
    else if (++this.#silentTicks > TICKS_TO_ANSWER) this.#drop(this.#client, new Error(SILENT));
    else this.#send((client) => client.ping()).catch(() => {});
    if (!this.#closed) this.#timer = setTimeout(() => this.keepConnected(), TICK_MS).unref();
  }

  async #connect(): Promise<void> {
    const client = newClient(this.#url);
    client.on('error', (error) => this.#drop(client, error));
    try {
      await inTime(client.connect());
      client.unref();
      // A server that is still loading its data accepts connections, but refuses this.
      await inTime(client.ping());
      await inTime(Promise.all(this.#subscriptions.map((subscription) => this.#listen(client, ...subscription))));
      if (this.#closed) throw new Error('it is closed');
    } catch (error) {
      this.#drop(client, error);
      return;
    }
    this.#client = client;
    this.#silentTicks = 0;
    this.connectedAt = performance.now();
    for (const [, subscriber] of this.#subscriptions) subscriber.gap();
  }

  async #send<T>(command: (client: Client) => Promise<T>): Promise<T> {
    const client = this.#client;
    if (!client) throw this.#problem;
    // Only a connection that owes us a reply keeps the process alive.
    if (this.#unanswered++ === 0) client.ref();
    try {
      return await command(client);
    } catch (error) {
      if (this.#client !== client) throw this.#problem;
      // After a failover the address leads to another server, which only a new connection reaches.
      if (!client.isReady || messageOf(error).includes('READONLY')) this.#drop(client, error);
      throw error;
    } finally {
      this.#silentTicks = 0;
      if (--this.#unanswered === 0) client.unref();
    }
  }

  #drop(client: Client, problem: unknown): void {
    if (this.#client === client) this.#client = undefined;
    this.#problem = problem;
    if (client.isOpen) client.destroy();
  }

  #listen(client: Client, channel: string, subscriber: Subscriber): Promise<void> {
    return client.subscribe(this.#named(channel), (text) => subscriber.message(text));
  }

  #named(channel: string): string {
    return `${channel}@${this.#database}`;
  }
}
