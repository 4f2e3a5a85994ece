// A store that loses data, or cannot take it, while it is in use.
import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, renameSync, rmSync, truncateSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { openStore } from '../../src/store/open.ts';
import {
  acted,
  clientOf,
  DESK,
  EFFECTS,
  effectsOf,
  failureOf,
  instance,
  instances,
  keyed,
  newId,
  newStore,
  release,
  sessionAt,
} from '../state/desk.js';
import { cleanUp } from '../support/cleanup.js';
import { BIN, start, until } from '../support/cli.js';
import { project } from '../support/project.js';
import { hasRedis, startRedis } from '../support/redis.js';

async function opened(address) {
  const store = await openStore(address);
  cleanUp(() => store.close());
  return store;
}

describe.skipIf(!hasRedis)('a live Redis', { concurrent: true }, () => {
  test.for(['FLUSHALL', 'FLUSHDB'])('after %s has its locks, tasks, sessions and running keys again', async (flush) => {
    const redis = await startRedis();
    const [a, b] = await instances(2, `${redis.url}/0`);
    const [holder, waiter, job, payment, key] = [newId(), newId(), newId(), newId(), keyed(newId())];
    const session = await sessionAt(a);
    const taskId = await a.startTask('job', { id: job });
    const calls = [a.text('till', { id: holder }), a.text('work', { id: payment }, key)];
    await Promise.all([acted(holder, 'start'), acted(payment, 'start')]);
    release(waiter);
    calls.push(b.text('till', { id: waiter }));
    await until(async () => /wanted/.test(await redis.send('GET', (await redis.send('KEYS', '*:lock:*'))[0])));

    await redis.send(flush);
    const [task, repeat] = await Promise.all([b.task('get', taskId), b.call('work', { id: payment }, key)]);
    expect([task.result?.status, failureOf(repeat)?.code]).toEqual(['working', 'RATE_LIMITED']);
    await until(async () => (await session.at(b).status()) === 200);
    await b.logged(/has waited 2 s for the lock "till"/);
    expect([effectsOf(waiter), effectsOf(payment)]).toEqual([[], ['start']]);
    for (const id of [holder, job, payment]) release(id);
    expect(await Promise.all(calls)).toEqual(['worked', 'worked', 'worked']);
    await b.taskWhen('completed', taskId);
    await a.logged(/The store has lost data: Redis has been emptied/);
  });

  test('reports a flush before the read or write that finds it resolves, and to a newcomer', async () => {
    const redis = await startRedis();
    const store = await opened(redis.url);
    const losses = [];
    store.onLoss = (reason) => losses.push(reason);
    for (const [count, use] of [() => store.get('key'), () => store.swap('key', undefined, '1')].entries()) {
      await redis.send('FLUSHALL');
      await use();
      expect(losses).toHaveLength(count + 1);
    }
    await redis.send('FLUSHALL');
    expect((await opened(redis.url)).emptiedAt).toBeGreaterThan(0);
  });

  test('that evicts a running task gets it again', async () => {
    const redis = await startRedis();
    const server = await instance(redis.url);
    const taskId = await server.startTask('job', { id: newId() });
    await until(async () => /cmdstat_info:calls=([3-9]|\d\d)/.test(await redis.send('INFO', 'commandstats')), 200);
    await redis.send('CONFIG', 'SET', 'maxmemory-policy', 'volatile-random', 'maxmemory', '1');
    await until(async () => (await redis.send('KEYS', '*:task:*')).length === 0);
    await redis.send('CONFIG', 'SET', 'maxmemory', '0');
    await server.logged(/Redis has evicted keys/);
    await server.taskWhen('working', taskId);
  });

  test('that is full fails a write', async () => {
    const redis = await startRedis();
    const store = await opened(redis.url);
    await store.swap('key', undefined, '1');
    await redis.send('CONFIG', 'SET', 'maxmemory', '1');
    await expect(store.swap('key', '1', '2')).rejects.toThrow(/OOM/);
    expect(await store.get('key')).toBe('1');
  });
});

describe.skipIf(process.platform === 'win32')('a SQLite file', () => {
  const replace = (file) => {
    copyFileSync(file, `${file}.copy`);
    renameSync(`${file}.copy`, file);
  };

  test.for([
    ['deleted', (file) => rmSync(file)],
    ['replaced', replace],
    ['truncated', (file) => truncateSync(file)],
    ['without its log', (file) => rmSync(`${file}-wal`)],
    ['without the index of its log', (file) => rmSync(`${file}-shm`)],
  ])('that is %s fails every use', async ([, harm]) => {
    const file = newStore();
    const store = await opened(file);
    await store.swap('key', undefined, '1');
    harm(file);
    for (const use of [store.swap('key', '1', '2'), store.get('key'), store.keys(''), store.publish('news', '1')])
      await expect(use).rejects.toThrow(/was deleted or replaced while in use. Restart/);
  });

  test('that is moved back works again', async () => {
    const file = newStore();
    const store = await opened(file);
    renameSync(file, `${file}.away`);
    await expect(store.swap('key', undefined, '1')).rejects.toThrow();
    renameSync(`${file}.away`, file);
    expect(await store.swap('key', undefined, '1')).toBe(true);
  });

  test('whose log is deleted keeps the writes that were reported, through a kill', async () => {
    const file = newStore();
    const first = await instance(file);
    expect(await first.text('add', { key: 'count' })).toBe('1');
    rmSync(`${file}-wal`);
    expect(failureOf(await first.call('add', { key: 'count' })).code).toBe('DEPENDENCY_UNAVAILABLE');
    await first.logged(/-wal was deleted/);
    await first.stop('SIGKILL');
    expect([existsSync(`${file}-wal`), await (await instance(file)).text('add', { key: 'count' })]).toEqual([
      false,
      '2',
    ]);
  });

  const canMount = spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'none', project()]).status === 0;

  test.skipIf(!canMount)('on a full disk reports as stored only what it has stored', async () => {
    const disk = project();
    const serve = [process.execPath, BIN, 'serve', DESK, '--http', '0', '--store', `${disk}/store.db`];
    const mount = 'mount -t tmpfs -o size=600k none "$0" && exec "$@"';
    const running = start('unshare', ['-rm', 'sh', '-c', mount, disk, ...serve], { env: { EFFECTS } });
    const server = clientOf((await running.logged(/ at (http:\S+)/))[1]);
    const stored = [];
    for (const key of 'abcdefghij')
      if ((await server.use('memory', 'set', key, 'x'.repeat(1e5))) === null) stored.push(key);
    expect([stored.length > 0, stored.length < 10, await server.use('memory', 'keys')]).toEqual([true, true, stored]);
    await running.logged(/disk is full/);
  });
});
