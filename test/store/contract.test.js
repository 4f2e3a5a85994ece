import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { openStore } from '../../src/store/open.ts';
import { cleanUp } from '../support/cleanup.js';
import { start, until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { hasRedis, routeTo, startRedis } from '../support/redis.js';
import { Database } from '../support/sqlite.js';

const newFile = () => join(project(), 'new folder', 'store.db');

async function opened(address) {
  const store = await openStore(address);
  cleanUp(() => store.close());
  return store;
}

async function listen(store, channel) {
  const heard = { texts: [], gaps: 0 };
  await store.subscribe(channel, { message: (text) => heard.texts.push(text), gap: () => heard.gaps++ });
  return heard;
}

describe.for([
  ['SQLite', true, newFile],
  ['Memory', true, () => ':memory:'],
  ['Redis', hasRedis, async () => (await startRedis()).url],
])('%s', ([, isInstalled, newAddress]) => {
  describe.skipIf(!isInstalled)('keeps the contract', () => {
    let address;
    let one;
    let other;
    beforeAll(async () => {
      address = await newAddress();
      one = await opened(address);
      other = address === ':memory:' ? one : await opened(address);
    });

    test('any run of swaps acts as it would on a map', async () => {
      const value = fc.constantFrom(undefined, '1', '"é😀"', "'; --");
      const swaps = fc.array(fc.tuple(fc.constantFrom('a', 'A', 'a b'), value, value, fc.boolean()));
      let run = 0;
      const property = fc.asyncProperty(swaps, async (steps) => {
        const prefix = `model ${run++}:`;
        const model = new Map();
        for (const [key, expected, next, isFirst] of steps) {
          const matches = model.get(key) === expected;
          expect(await (isFirst ? one : other).swap(prefix + key, expected, next)).toBe(matches);
          if (matches) model.set(key, next);
          expect(await one.get(prefix + key)).toBe(model.get(key));
        }
      });
      await fc.assert(property, { numRuns: 50 });
    });

    test('of many swaps from one value, one wins', async () => {
      const tries = Array.from({ length: 40 }, (_, n) => (n % 2 ? one : other).swap('prize', undefined, String(n)));
      const won = await Promise.all(tries);
      expect(won.filter(Boolean)).toHaveLength(1);
      expect(await one.get('prize')).toBe(String(won.indexOf(true)));
    });

    test('an expired record is absent to every method, and a swap sets the expiry anew', async () => {
      await one.swap('life:kept', undefined, '1', 2_000);
      await one.swap('life:kept', '1', '2');
      await one.swap('life:short', undefined, '1', 2_000.5);
      await until(async () => (await other.get('life:short')) === undefined);
      expect(await other.keys('life:')).toEqual(['life:kept']);
      expect(await other.swap('life:short', '1', '2')).toBe(false);
      expect(await other.swap('life:short', undefined, '3')).toBe(true);
    });

    test('a prefix is taken literally', async () => {
      const prefixes = ['k*', 'k?', 'k[a]', 'k\\', 'k%', 'k_', 'ka', 'KA', 'ké'];
      for (const prefix of prefixes) await one.swap(`${prefix}😀`, undefined, '1');
      for (const prefix of prefixes) expect(await other.keys(prefix)).toEqual([`${prefix}😀`]);
    });

    test('a large value comes back whole', async () => {
      const large = JSON.stringify('é'.repeat(2_000_000));
      await one.swap('large', undefined, large);
      expect((await other.get('large')) === large).toBe(true);
    });

    test('subscribers get what is published from then on, on their channel, in order', async () => {
      await one.publish('news', 'too early');
      const listeners = [await listen(one, 'news'), await listen(other, 'news')];
      const texts = Array.from({ length: 100 }, (_, n) => `"${n}"\n😀`);
      await one.publish('news:other', 'elsewhere');
      for (const text of texts) await one.publish('news', text);
      await until(() => listeners.every((heard) => heard.texts.length >= texts.length));
      for (const heard of listeners) expect(heard).toEqual({ texts, gaps: 0 });
    });

    test('a closed store rejects, and its records stay', async () => {
      const store = await opened(address);
      await store.swap('lasting', undefined, '1');
      await store.close();
      await expect(store.get('lasting')).rejects.toThrow();
      expect(await one.get('lasting')).toBe(address === ':memory:' ? undefined : '1');
    });
  });
});

describe('SQLite', () => {
  test.skipIf(process.platform === 'win32')('keeps its files from other users', async () => {
    const file = newFile();
    await (await opened(file)).swap('key', undefined, '1');
    for (const path of [file, `${file}-wal`]) expect(statSync(path).mode & 0o077).toBe(0);
  });

  // On Node 20 both sides use libsql.
  test('is shared with a process that uses libsql', async () => {
    const file = newFile();
    const store = await opened(file);
    const heard = await listen(store, 'news');
    const script = `const [Database, file] = [require('libsql'), process.argv[1]];
      const database = new Database(file);
      database.exec("PRAGMA busy_timeout = 5000; INSERT INTO messages (channel, text, sent) VALUES ('news', 'é', 9e15)");
      for (let n = 0; n < 200; n++) database.exec("UPDATE records SET value = value + 1 WHERE key = 'count'");`;
    await store.swap('count', undefined, '0');
    const other = start(process.execPath, ['-e', script, file], { cwd: repoPath('.') });
    await until(() => heard.texts.length > 0, 1);
    for (let added = 0; added < 200; ) {
      const before = await store.get('count');
      added += await store.swap('count', before, String(Number(before) + 1));
    }
    await other.exited;
    expect([await store.get('count'), heard.texts]).toEqual(['400', ['é']]);
  });

  test('refuses a newer format by name, and leaves a file of another kind as it is', async () => {
    const folder = project();
    new Database(join(folder, 'newer.db')).exec('PRAGMA user_version = 2');
    await expect(openStore(join(folder, 'newer.db'))).rejects.toThrow(/format version 2.*up to 1/);
    const notes = 'These are not a database.\n'.repeat(100);
    writeFileSync(join(folder, 'notes.txt'), notes);
    await expect(openStore(join(folder, 'notes.txt'))).rejects.toThrow(/not a database/);
    expect(readFileSync(join(folder, 'notes.txt'), 'utf8')).toBe(notes);
  });

  test('says what to do when its file cannot be made', async () => {
    await expect(openStore(join(project({ file: '' }), 'file', 'store.db'))).rejects.toThrow(/--store.*MCPRIG_HOME/);
  });

  test('reads on while another writer holds the file, and writes once it lets go', async () => {
    const file = newFile();
    const store = await opened(file);
    await store.swap('key', undefined, '1');
    const writer = new Database(file);
    writer.exec('BEGIN IMMEDIATE');
    const swapped = store.swap('key', '1', '2');
    await sleep(50);
    expect(await store.get('key')).toBe('1');
    writer.exec("INSERT INTO records VALUES ('theirs', '1', 9e15); COMMIT");
    expect(await swapped).toBe(true);
    expect(await store.get('theirs')).toBe('1');
  });

  test('sees the writes of others after its own sweep found the file busy', async () => {
    const file = newFile();
    await opened(file);
    const writer = new Database(file);
    writer.exec('BEGIN IMMEDIATE');
    const store = await opened(file);
    expect(await store.get('theirs')).toBeUndefined();
    writer.exec("INSERT INTO records VALUES ('theirs', '1', 9e15); COMMIT");
    expect([await store.get('theirs'), await store.swap('theirs', '1', '2')]).toEqual(['1', true]);
  });

  test('reports messages that were swept before it saw them', async () => {
    const file = newFile();
    const heard = await listen(await opened(file), 'news');
    new Database(file).exec("INSERT INTO messages (channel, text, sent) VALUES ('news', '1', 0); DELETE FROM messages");
    await until(() => heard.gaps === 1);
    expect(heard.texts).toEqual([]);
  });
});

describe.skipIf(!hasRedis)('Redis', () => {
  let redis;
  beforeAll(async () => {
    redis = await startRedis();
  });

  test.concurrent.each(['cut', 'silence'])('after a %s it fails, reconnects and reports the gap', async (trouble) => {
    const route = await routeTo(redis);
    const store = await opened(route.url);
    const heard = await listen(store, trouble);
    route[trouble]();
    await expect(store.swap(trouble, undefined, '1')).rejects.toThrow();
    route.mend();
    await until(() => heard.gaps === 1);
    expect(await store.get(trouble)).toBeUndefined();
    await store.publish(trouble, 'back');
    await until(() => heard.texts.includes('back'));
  });

  test.concurrent('a queue that takes seconds to be answered is not taken for silence', async () => {
    // It passes on one reply at a time, as a server with a long queue does.
    const slow = createServer((near) => {
      const far = connect(redis.port, '127.0.0.1');
      async function* drip(chunks) {
        for await (const chunk of chunks)
          for (const reply of String(chunk).split(/(?<=^_\r\n)/m)) yield await sleep(30, reply);
      }
      pipeline(near, far, drip, near, () => {});
    }).listen(0, '127.0.0.1');
    await once(slow, 'listening');
    cleanUp(() => slow.close());
    const store = await opened(`redis://127.0.0.1:${slow.address().port}`);
    const values = await Promise.all(Array.from({ length: 100 }, () => store.get('absent')));
    expect(values).toEqual(Array(100).fill(undefined));
  });

  test('databases of one server share neither keys nor channels', async () => {
    const [first, second] = [await opened(`${redis.url}/1`), await opened(`${redis.url.replace('redis', 'valkey')}/2`)];
    const heard = await listen(second, 'news');
    await first.swap('key', undefined, '1');
    await first.publish('news', 'first');
    await second.publish('news', 'second');
    await until(() => heard.texts.length > 0);
    expect([heard.texts, await second.get('key')]).toEqual([['second'], undefined]);
  });

  test('a wrong password is named as the reason', async () => {
    const store = await opened(redis.url.replace('//', '//nobody:wrong@'));
    await expect(store.get('key')).rejects.toThrow(/WRONGPASS/);
  });
});
