import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { createHandler } from '../../src/features/serve/handler.ts';
import { openStore } from '../../src/store/open.ts';
import { withoutArguments } from '../../src/store/redis-settings.ts';
import { ADA, acted, DESK, instances, keyed, newId, release, sessionAt, updatedUris, YES } from '../state/desk.js';
import { cli, until } from '../support/cli.js';
import { repoPath } from '../support/project.js';
import { hasRedis, startRedis } from '../support/redis.js';

const PASSWORD = 'made-up-p4ssw0rd';
const [, MANUAL] = /^ACL SETUSER mcprig (.+)$/m.exec(readFileSync(repoPath('docs/deployment.md'), 'utf8'));
const RULES = MANUAL.replace('PASSWORD', PASSWORD).split(' ');

async function redisWith(rules) {
  const redis = await startRedis();
  await redis.send('ACL', 'SETUSER', 'mcprig', ...rules);
  return { redis, url: `${redis.url.replace('//', `//mcprig:${PASSWORD}@`)}/1` };
}

async function check(url, warn = () => {}) {
  const store = await openStore(url);
  return store.checkSettings(warn).finally(() => store.close());
}

describe.skipIf(!hasRedis)('Redis', { concurrent: true }, () => {
  test("with the manual's ACL refuses nothing that any feature does", async () => {
    const { redis, url } = await redisWith(RULES);
    const [a, b] = await instances(2, url);
    const [id, order, uri, key] = [newId(), { id: newId() }, 'desk://card/1', keyed(newId())];
    await a.logged(new RegExp(`with the store ${redis.url}/1 at`));
    expect([await a.text('increment', { key: 'n' }, key), await b.text('increment', { key: 'n' }, key)]).toEqual([
      '1',
      '1',
    ]);
    expect(await b.text('fillAndClear', { count: 1 })).toMatch(/signed in/);
    expect([await b.use('memory', 'keys'), await b.use('memory', 'delete', 'n')]).toEqual([['n'], true]);
    expect(await b.use('handles', 'get', await a.use('handles', 'create', 7))).toBe(7);
    expect(await a.text('scarce')).toBe('granted');
    const session = await sessionAt(a);
    expect((await session.at(b).call('quote', { id })).result).toEqual(
      (await session.at(b).call('quote', { id })).result,
    );
    expect(await b.text('ship', order, await a.answering('ship', order, YES))).toBe('shipped');
    expect(await b.text('book', order, await a.answering('book', order, ADA))).toBe('Booked Ada');
    const stream = await b.listen({ resourceSubscriptions: [uri] });
    await a.call('touch', { uris: [uri] });
    await until(() => updatedUris(stream).length > 0);
    const taskId = await a.startTask('job', { id });
    await acted(id, 'start');
    await redis.send('FLUSHALL');
    await b.taskWhen('working', taskId);
    release(id);
    await b.taskWhen('completed', taskId);
    await Promise.all([a.stop(), b.stop()]);
    expect([await redis.send('ACL', 'LOG'), (a.stderr + b.stderr).includes(PASSWORD)]).toEqual([[], false]);
  });

  test("without any one rule of the manual's ACL is refused, with that ACL as the fix", async () => {
    const { redis, url } = await redisWith(RULES);
    const needed = RULES.filter((rule) => /^[~&+]/.test(rule));
    for (const missing of needed) {
      await redis.send(
        'ACL',
        'SETUSER',
        'mcprig',
        'reset',
        'resetchannels',
        ...RULES.filter((rule) => rule !== missing),
      );
      const fix = await check(url).catch((error) => error.fix);
      expect([missing, fix]).toEqual([
        missing,
        missing === '+info' ? undefined : `Allow the Redis user this: ${needed.join(' ')}`,
      ]);
    }
  });

  test('with a wrong or missing password, or no such database, stops the start', async () => {
    const { redis, url } = await redisWith(RULES);
    const wrong = url.replace(PASSWORD, 'not-the-p4ssw0rd');
    for (const transport of [[], ['--http', '0']]) {
      const { code, stderr } = await cli(['serve', DESK, '--store', wrong, ...transport]);
      expect([code, /WRONGPASS/.test(stderr), stderr.includes('p4ssw0rd')]).toEqual([2, true, false]);
    }
    await expect(createHandler(DESK, { store: wrong })).rejects.toThrow(/WRONGPASS/);
    await expect(check(`${redis.url}/99`)).rejects.toThrow(/DB index/);
    await redis.send('CONFIG', 'SET', 'requirepass', PASSWORD);
    await expect(check(redis.url)).rejects.toThrow(/NOAUTH/);
  });

  test('that would evict locks is refused, and one that would evict only what expires gets a warning', async () => {
    const [redis, warnings] = [await startRedis(), []];
    await redis.send('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
    await check(redis.url, (warning) => warnings.push(warning));
    await redis.send('CONFIG', 'SET', 'maxmemory', '100mb');
    await expect(check(redis.url)).rejects.toThrow(/allkeys-lru/);
    await redis.send('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    await check(redis.url, (warning) => warnings.push(warning));
    expect(warnings).toEqual([expect.stringContaining('volatile-lru')]);
  });
});

test('a password that an old Redis quotes back is left out', () => {
  const reply = `ERR unknown command \`HELLO\`, with args beginning with: \`3\`, \`AUTH\`, \`default\`, \`${PASSWORD}\`, `;
  expect(withoutArguments(new Error(reply)).message).toBe('ERR unknown command `HELLO`');
});
