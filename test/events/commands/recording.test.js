import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, startCli, until } from '../../support/cli.js';
import { project } from '../../support/project.js';
import { modernRequest } from '../../support/wire.js';
import { connected, idsOf, SHIPPED, SHOP, ship, shopOnHttp } from './support.js';

const EU = { name: SHIPPED, arguments: { region: 'eu' } };

/** Follows two orders, and then resumes from the first. */
async function follow(client, mode) {
  const options = { arguments: EU.arguments, delivery: mode, heartbeatMs: 1_000, minPollMs: 1 };
  if (mode === 'poll') {
    const poll = (cursor) => client.request('events/poll', { ...EU, cursor });
    let { cursor } = await poll(null);
    const ids = [];
    for (const id of ['A', 'B']) {
      await ship(client, id);
      const result = await poll(cursor);
      ids.push(...idsOf(result.events));
      cursor = result.cursor;
    }
    return ids;
  }
  const first = await client.followEvents(SHIPPED, options);
  await ship(client, 'A');
  const events = await first.take(1);
  await first.close();
  await ship(client, 'B');
  const resumed = await client.followEvents(SHIPPED, { ...options, cursor: first.cursor });
  return idsOf([...events, ...(await resumed.take(1))]);
}

async function recorded(work, command = 'record') {
  const path = join(project(), 'r.jsonl');
  const flags = command === 'record' ? ['-o', path] : ['--record', path];
  const client = await connected([command, ...flags, '--', ...SHOP]);
  await client.list('tools');
  await work(client);
  await client.close();
  return path;
}

const replay = (path, change = 'none', ...flags) =>
  cli(['replay', path, '--allow-calls', 'all', '--env', `CHANGE=${change}`, ...flags, '--', ...SHOP]);

test.each([
  ['poll', 'record'],
  ['push', 'record'],
  ['push', 'proxy'],
])('%s, saved by %s, replays with other cursors, ids and times', async (mode, command) => {
  const path = await recorded(async (client) => expect(await follow(client, mode)).toEqual(['A', 'B']), command);
  const { code, stdout } = await replay(path);
  expect(code, stdout).toBe(0);
  expect(await follow(await connected(['replay', path, '--serve']), mode)).toEqual(['A', 'B']);
  expect(await replay(path, 'silent')).toMatchObject({ code: 1 });
  expect(await replay(path, 'payload')).toMatchObject({ code: 1, stdout: expect.stringContaining('other') });
  expect(await replay(path, 'payload', '--update')).toMatchObject({ code: 0 });
  expect(await replay(path, 'payload')).toMatchObject({ code: 0 });
  expect(await follow(await connected(['replay', path, '--serve']), mode)).toEqual(['other', 'other']);
});

test.each(['poll', 'push'])('%s is recorded from a server on HTTP, with its mirrored argument', async (mode) => {
  const [path, url] = [join(project(), 'r.jsonl'), await shopOnHttp()];
  const client = await connected(['record', '-o', path, url]);
  await client.list('events');
  expect(await follow(client, mode)).toEqual(['A', 'B']);
  await client.close();
  const { code, stdout } = await cli(['replay', path, '--allow-calls', 'all', url]);
  expect(code, stdout).toBe(0);
  expect((await cli(['replay', path, '--show'])).stdout).toContain(SHIPPED);
});

test('an open stream does not keep the recorder running once its host has left', async () => {
  const running = startCli(['record', '-o', join(project(), 'r.jsonl'), '--', ...SHOP]);
  running.child.stdin.write(`${JSON.stringify(modernRequest('events/stream', { ...EU, heartbeatMs: 1_000 }))}\n`);
  await until(() => running.stdout.includes('notifications/events/active'));
  running.child.stdin.end();
  expect(await running.exited).toBe(0);
});

test('the mock is quiet after the last recorded cursor, and sends heartbeats', async () => {
  const path = await recorded((client) => follow(client, 'push'));
  const methods = [];
  const mock = await connected(['replay', path, '--serve'], { onNotification: (method) => methods.push(method) });
  expect(await mock.request('events/poll', { ...EU, cursor: 'later' })).toMatchObject({ events: [], cursor: 'later' });
  await expect(mock.request('events/poll', { name: 'order.seen', cursor: 'later' })).rejects.toThrow('no such');
  await mock.followEvents(SHIPPED, { arguments: EU.arguments, delivery: 'push' });
  await until(() => methods.includes('notifications/events/heartbeat'));
  expect(methods).not.toContain('notifications/events/event');
});

test("a webhook's secret and a write-only argument are masked, and nobody is subscribed again", async () => {
  const secret = `whsec_${Buffer.alloc(32, 'ÿ~?>').toString('base64')}`;
  const params = {
    name: SHIPPED,
    arguments: { door: 'under-the-mat' },
    delivery: { mode: 'webhook', url: 'not a URL', secret },
  };
  const path = await recorded(async (client) => {
    await client.list('events');
    await expect(client.request('events/subscribe', params)).rejects.toThrow('-32602');
  });
  const text = readFileSync(path, 'utf8');
  expect(text).toContain('events/subscribe');
  for (const part of [secret.slice(6, 16), secret.slice(-10), 'under-the-mat']) expect(text).not.toContain(part);
  const { code, stderr } = await replay(path, 'none', '--trace');
  expect(code).toBe(0);
  expect(stderr).toContain('events/list');
  expect(stderr).not.toContain('events/subscribe');
  const mock = await connected(['replay', path, '--serve']);
  await expect(mock.request('events/subscribe', params)).rejects.toThrow('-32026');
});
