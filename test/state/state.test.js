import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { cli, until } from '../support/cli.js';
import { project } from '../support/project.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { modernHeaders, modernRequest, serveStdio, textOf } from '../support/wire.js';
import {
  ADA,
  acted,
  DESK,
  effectsOf,
  failureOf,
  instance,
  instances,
  keyed,
  newId,
  newStore,
  onStdio,
  release,
  said,
  sessionAt,
  YES,
} from './desk.js';

const times = (count, action) => Promise.all(Array.from({ length: count }, (_, n) => action(n)));
const upTo = (count) => Array.from({ length: count }, (_, n) => n + 1);
const sorted = (texts) => texts.map(Number).sort((x, y) => x - y);

describe.for([
  ['SQLite', true, newStore],
  ['Redis', hasRedis, async () => (await startRedis()).url],
])('three processes on %s', { concurrent: true }, ([, isInstalled, newAddress]) => {
  describe.skipIf(!isInstalled)('share', { concurrent: false }, () => {
    let store;
    let a;
    let b;
    let local;
    const any = (n) => [a, b, local][n % 3];
    beforeAll(async () => {
      store = await newAddress();
      local = onStdio(store);
      [a, b] = await instances(2, store);
    });

    test('updates and locks that lose nothing', async () => {
      for (const tool of ['add', 'increment']) {
        const key = newId();
        expect(sorted(await times(60, (n) => any(n).text(tool, { key })))).toEqual(upTo(60));
      }
    });

    test('memory by module, by caller and for the project', async () => {
      const key = `${newId()}: *é`;
      await a.use('memory', 'set', key, { list: [1, null] });
      await a.use('memory', 'set', key, 'for all', 'global');
      await local.use('memory', 'set', key, 'mine', 'caller');
      expect(await b.use('memory', 'list', key)).toEqual([{ key, value: { list: [1, null] } }]);
      expect([await b.text('peek', { key }), await b.text('peek', { key, scope: 'global' })]).toEqual([
        'null',
        '"for all"',
      ]);
      expect(await local.use('memory', 'getAll', 'caller')).toEqual({ [key]: 'mine' });
      expect((await b.use('memory', 'get', key, 'caller')).failed).toMatch(/AUTHENTICATION_REQUIRED/);
      expect((await b.use('memory', 'set', key, 'é'.repeat(550_000))).failed).toMatch(/limit of 1 MiB/);
      expect((await b.use('memory', 'get', '\ud83d')).failed).toMatch(/whole characters/);
      expect([await b.use('memory', 'delete', key), await a.use('memory', 'has', key)]).toEqual([true, false]);
      expect(await a.text('setWithinUpdate', { key })).toBe('inner outer');
      expect(await local.text('fillAndClear', { count: 450 })).toBe('450 ');
    });

    test('handles that belong to one caller, expire and can be revoked', async () => {
      const handle = await a.use('handles', 'create', []);
      expect(sorted(await times(10, (item) => any(item % 2).text('append', { handle, item })))).toEqual(upTo(10));
      expect((await local.use('handles', 'get', handle)).failed).toMatch(/unknown, expired or revoked/);
      expect([await local.use('handles', 'revoke', handle), await b.use('handles', 'revoke', handle)]).toEqual([
        false,
        true,
      ]);
      expect(await a.text('append', { handle, item: 1 })).toMatch(/unknown, expired or revoked/);
      const brief = await a.use('handles', 'create', 1, { ttlMs: 100 });
      await until(async () => (await b.use('handles', 'get', brief)).failed);
    });

    test('a lock that holds until the code ends or its process does', async () => {
      const [late, next, last] = [newId(), newId(), newId()];
      const doomed = await instance(store);
      // A call that will run again holds nothing while it waits.
      await a.call('tillQuestion');
      expect(failureOf(await a.call('tillInAHurry', { id: late }))).toMatchObject({
        code: 'TIMED_OUT',
        retryable: false,
      });
      expect(failureOf(await b.call('tillInAHurry', { id: next }))).toMatchObject({
        code: 'TIMED_OUT',
        retryable: true,
      });
      doomed.call('till', { id: next }).catch(() => {});
      await sleep(200);
      expect(effectsOf(next)).toEqual([]);
      release(late);
      await acted(next, 'start');
      await doomed.stop('SIGKILL');
      release(last);
      expect(await b.text('till', { id: last })).toBe('worked');
    });

    test('a lock that a stream of calls on one instance does not keep from another', async () => {
      const key = newId();
      let hasGotIn = false;
      const stream = times(4, async () => {
        while (!hasGotIn) await a.text('increment', { key });
      });
      await until(() => b.use('memory', 'has', key));
      for (let count = 0; count < 3; count++) expect(await b.text('increment', { key })).toMatch(/^\d+$/);
      hasGotIn = true;
      await stream;
    });

    test("a throttle for each caller, which counts a call's rounds once", async () => {
      const replies = await times(8, (n) => any(n % 2).call('scarce'));
      expect(replies.filter((reply) => said(reply) === 'granted')).toHaveLength(3);
      const refused = await (await sessionAt(b)).call('scarce', {}, { requestState: 'not a round' });
      expect(failureOf(refused)).toMatchObject({ code: 'RATE_LIMITED', retryable: true });
      expect(await local.text('scarce')).toBe('granted');
      const round = await a.answering('scarceQuestion', {}, ADA);
      expect(await b.text('scarceQuestion', {}, round)).toBe('Ada');
      expect(await b.text('scarceQuestion', {}, round)).toMatch(/already been used/);
      await a.text('paced');
      await until(async () => (await b.text('paced')) === 'granted', 200);
    });

    test('a cache for each caller, of successes only', async () => {
      const id = newId();
      const [session, stranger] = [await sessionAt(a), await sessionAt(a)];
      const quotes = [];
      for (const client of [local, local, session, session.at(b), stranger, a, a])
        quotes.push(said(await client.call('quote', { id })));
      expect(quotes.map((quote) => quotes.indexOf(quote))).toEqual([0, 0, 2, 2, 4, 5, 6]);
      for (let count = 0; count < 2; count++) await local.call('quote', { id, fails: true });
      expect(effectsOf(id)).toHaveLength(7);
      for (const item of ['tea', 'jam']) {
        const { result } = await local.modern('resources/read', { uri: `desk://price/${item}`, name: 'same' });
        expect(result.contents[0].text).toBe(`price of ${item}`);
      }
      const first = await local.text('freshQuote');
      await until(async () => (await local.text('freshQuote')) !== first, 100);
    });

    test('idempotency keys: a repeat gets the result, and a concurrent or altered one is refused', async () => {
      const [id, key] = [newId(), keyed(newId())];
      const first = a.call('work', { id }, key);
      await acted(id, 'start');
      expect(await b.text('work', { id }, key)).toMatch(/still running/);
      release(id);
      expect((await first).result).toEqual((await b.call('work', { id }, key)).result);
      expect(await b.text('work', { id: newId() }, key)).toMatch(/another request/);
      expect(effectsOf(id)).toEqual(['start', 'end']);
      expect(await b.text('work', { id }, keyed('order-1'))).toMatch(/at least 32/);
      await local.call('work', { id }, key);
      expect(effectsOf(id)).toHaveLength(4);
    });

    test('idempotency keys for a task, and for a last round whose reply was lost', async () => {
      const [id, key] = [newId(), keyed(newId())];
      expect(await a.startTask('job', { id }, key)).toBe(await b.startTask('job', { id }, key));
      for (const [tool, text] of [
        ['ship', 'shipped'],
        ['erase', 'erased'],
      ]) {
        const args = { id: newId() };
        const round = await a.answering(tool, args, YES, keyed(newId()));
        for (const server of [b, b, a]) expect(await server.text(tool, args, round)).toBe(text);
        expect(effectsOf(args.id).filter((effect) => effect === tool)).toHaveLength(1);
      }
    });

    test('an idempotency key gets the result of a call whose connection broke', async () => {
      const [id, key] = [newId(), keyed(newId())];
      const body = modernRequest('tools/call', { name: 'work', arguments: { id }, ...key });
      const sent = request(a.url, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...modernHeaders(body) },
      });
      sent.on('error', () => {}).end(JSON.stringify(body));
      await acted(id, 'start');
      sent.destroy();
      await sleep(200);
      release(id);
      await until(async () => !/still running/.test(await b.text('work', { id }, key)));
      expect([await b.text('work', { id }, key), effectsOf(id)]).toEqual(['worked', ['start', 'end']]);
    });
  });
});

test.concurrent('projects in one store share nothing, unless they share a name', async () => {
  const [store, key] = [newStore(), newId()];
  const counter = `export default class {
    async add(key: string) { return String(await (this as any).memory.update(key, (count: number) => count + 1)); }
  }`;
  const [first, second] = [1, 2].map(() => project({ 'counter.mcp.ts': counter }));
  const add = async (folder, ...args) => textOf(await serveStdio(folder, args).call('add', { key }));
  expect(await Promise.all([add(first), add(second), add(first, '--store', store)])).toEqual(['1', '1', '1']);
  const again = [add(first), add(second, '--store', store), add(first, '--store', store, '--name', 'bank')];
  expect(await Promise.all(again)).toEqual(['2', '2', '1']);
});

test.concurrent.for(['', '.', 'postgres://127.0.0.1/db', 'redis://127.0.0.1/db', 'redis://:50%@127.0.0.1'])(
  'a store of "%s" stops the start',
  async (store) => {
    const { code, stderr } = await cli(['serve', DESK, '--store', store]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('neither a file nor a Redis URL')]);
  },
);
