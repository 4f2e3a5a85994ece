import { createClient } from '@redis/client';
import { settlesWithin } from '../common/eventually.ts';
import type { Store, Subscriber } from './store.ts';

// An empty argument stands for "absent" or "no expiry". Values are JSON, so none is empty.
const SWAP = `
  if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
  if ARGV[2] == '' then redis.call('DEL', KEYS[1])
  elseif ARGV[3] == '' then redis.call('SET', KEYS[1], ARGV[2])
  else redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) end
  return 1`;

const ANSWER_MS = 2_000;
const RECONNECT_MS = 100;
const PING_MS = 1_000;
/** A connection that answers no ping for this long is dead, whatever TCP thinks. */
const SILENCE_MS = 10_000;

async function inTime<T>(command: Promise<T>): Promise<T> {
  if (!(await settlesWithin(ANSWER_MS, command))) throw new Error('it does not answer');
  return command;
}

export async function openRedis(url: string): Promise<Store> {
  // One connection carries both commands and messages, so a caller hears of a change before any later read sees it.
  const client = createClient({
    url,
    RESP: 3,
    // A command queued during an outage could take effect long after its caller was told that it failed.
    disableOfflineQueue: true,
    pingInterval: PING_MS,
    maintNotifications: 'disabled',
    socket: {
      connectTimeout: ANSWER_MS,
      socketTimeout: SILENCE_MS,
      reconnectStrategy: (_retries, cause) => (opened ? RECONNECT_MS : cause),
    },
  });
  const subscribers: Subscriber[] = [];
  let opened = false;
  // Each failure also rejects the commands that it hits.
  client.on('error', () => {});
  client.on('ready', () => {
    for (const subscriber of subscribers) subscriber.gap();
  });
  const close = async (): Promise<void> => {
    if (client.isOpen) client.destroy();
  };
  await inTime(client.connect()).catch(async (error) => {
    await close();
    throw error;
  });
  opened = true;
  client.unref();

  return {
    get: async (key) => (await inTime(client.get(key))) ?? undefined,

    async swap(key, expected, next, ttlMs) {
      const args = [expected ?? '', next ?? '', ttlMs === undefined ? '' : String(Math.max(1, Math.ceil(ttlMs)))];
      return (await inTime(client.eval(SWAP, { keys: [key], arguments: args }))) === 1;
    },

    async keys(prefix) {
      const found = new Set<string>();
      const options = { MATCH: `${prefix.replace(/[\\*?[\]]/g, '\\$&')}*`, COUNT: 5_000 };
      let cursor = '0';
      do {
        const page = await inTime(client.scan(cursor, options));
        for (const key of page.keys) found.add(key);
        cursor = page.cursor;
      } while (cursor !== '0');
      return [...found];
    },

    async publish(channel, text) {
      await inTime(client.publish(channel, text));
    },

    async subscribe(channel, subscriber) {
      if (!client.isReady) throw new Error('it is offline');
      await inTime(client.subscribe(channel, (text) => subscriber.message(text)));
      subscribers.push(subscriber);
    },

    close,
  };
}
