// Polls and streams, through createHandler.

import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { EventsClientExtension } from '@modelcontextprotocol/client/ext/events';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect, startWebhookReceiver } from '../../src/client/index.ts';
import { limits } from '../../src/common/limits.ts';
import { createHandler, ToolError } from '../../src/index.ts';
import { cleanUp } from '../support/cleanup.js';
import { project } from '../support/project.js';
import { postModern } from '../support/wire.js';
import { codeOf, listening, NAME, numbers, orders, poll, shipped, shop, upTo } from './shop.js';

function withLimits(changed) {
  const before = { ...limits };
  Object.assign(limits, changed);
  onTestFinished(() => Object.assign(limits, before));
}

async function receiverFor(mode) {
  const receiver = mode === 'webhook' ? await startWebhookReceiver() : undefined;
  cleanUp(() => receiver?.close());
  return receiver;
}

const PRIVATE = 'Bob, 12 Elm Street';
const GENERIC = /^An event could not be checked against the subscription \(ref [\da-f]{12}\)\.$/;

const failingOn =
  (isBad, error = () => new Error(PRIVATE)) =>
  (_args, { n }) => {
    if (isBad(n)) throw error();
    return true;
  };

describe.each(['poll', 'push', 'webhook'])('by %s', (mode) => {
  const follow = async (client, options) =>
    client.followEvents(NAME, { delivery: mode, minPollMs: 10, receiver: await receiverFor(mode), ...options });
  const taken = async (subscription, count) => {
    const found = numbers(await subscription.take(count));
    return mode === 'webhook' ? found.sort((a, b) => a - b) : found;
  };

  test("match gets the arguments and runs as the subscriber, so no one gets another's events", async () => {
    const server = await shop();
    await server.publish({ n: 0, region: 'eu' });
    const ann = await follow(await server.as('ann'), { arguments: { region: 'eu' } });
    const bob = await follow(await server.as('bob'));
    await server.publish(
      { n: 1, region: 'eu', owner: 'bob' },
      { n: 2, region: 'us' },
      { n: 3, region: 'eu', owner: 'ann' },
      { n: 4, region: 'eu' },
    );
    expect(await taken(ann, 2)).toEqual([3, 4]);
    expect(await taken(bob, 3)).toEqual([1, 2, 4]);
  });

  test('a cursor from one instance replays on another', async () => {
    const store = join(project(), 'store.db');
    const [first, second] = [await shop({ store }), await shop({ store })];
    const { cursor } = await poll(await first.as());
    await first.publish(...orders(30));
    const subscription = await follow(await second.as(), { cursor });
    await first.publish(...orders(10, 30));
    expect(await taken(subscription, 40)).toEqual(upTo(40));
  });

  test('a cursor older than what is kept gives a gap, and then what is left', async () => {
    withLimits({ eventLogBytes: 2_000 });
    const server = await shop();
    const client = await server.as();
    const { cursor } = await poll(client);
    for (const order of orders(40)) await server.publish(order);
    await expect.poll(async () => (await poll(client, { cursor })).truncated).toBe(true);
    const left = numbers((await poll(client, { cursor })).events);
    expect(left).toEqual(upTo(left.length, 40 - left.length));
    expect(left.length).toBeGreaterThan(8);
    const notices = [];
    const subscription = await follow(client, { cursor, onNotice: (notice) => notices.push(notice) });
    expect(await taken(subscription, left.length)).toEqual(left);
    expect(notices).toEqual([{ notice: 'gap' }]);
  });

  test('ACCESS_DENIED from match ends the subscription with Forbidden', async () => {
    const match = () => {
      throw new ToolError('ACCESS_DENIED', 'You have left the team.');
    };
    const server = await shop({ events: [shipped({ match })] });
    const subscription = await follow(await server.as());
    await server.publish({ n: 1 });
    expect(await codeOf(subscription.take(1))).toBe(-32024);
  });

  test('an event on which match fails is tried again, and none is skipped', async () => {
    let failures = 2;
    const match = async (_args, { n }) => {
      if (n === 1 && failures-- > 0) throw new Error('The database is down.');
      return true;
    };
    const server = await shop({ events: [shipped({ match })] });
    const subscription = await follow(await server.as());
    await server.publish(...orders(3));
    expect(await taken(subscription, 3)).toEqual([0, 1, 2]);
  });

  test.each([
    ['an Error', () => new Error(PRIVATE)],
    ['a ToolError', () => new ToolError('DEPENDENCY_UNAVAILABLE', PRIVATE)],
  ])(
    '%s from match is told only by its reference, and in the end the event is skipped with a gap',
    async (_, error) => {
      withLimits({ matchAttempts: 3, matchRetryMs: 1 });
      const server = await shop({ events: [shipped({ match: failingOn((n) => n === 1, error) })] });
      const notices = [];
      const options = { maxOutageMs: 1, onNotice: (notice) => notices.push(notice) };
      const subscription = await follow(await server.as(), options);
      await server.publish(...orders(3));
      expect(await taken(subscription, 2)).toEqual([0, 2]);
      subscription.take(1).catch(() => {});
      await expect.poll(() => notices.at(-1)).toEqual({ notice: 'gap' });
      const told = notices.slice(0, -1);
      expect(told.length > 0).toBe(mode !== 'webhook');
      for (const notice of told) expect(notice).toEqual({ notice: 'error', message: expect.stringMatching(GENERIC) });
    },
  );
});

test('polls that reach any instance wait once for all the bad events so far, and again for a later one', async () => {
  const options = { store: join(project(), 'store.db'), events: [shipped({ match: failingOn((n) => n < 0) })] };
  const servers = [await shop(options), await shop(options)];
  const clients = await Promise.all(servers.map((server) => server.as()));
  const { cursor } = await poll(clients[0]);
  await servers[0].publish({ n: -1 }, { n: 1 }, { n: -2 }, { n: -3 }, { n: 2 });
  for (const attempt of upTo(limits.matchAttempts + 1)) {
    const { rpc } = await poll(clients[attempt % 2], { cursor }).catch((error) => error);
    expect(rpc).toEqual({
      code: -32603,
      message: expect.stringMatching(GENERIC),
      data: { correlationId: expect.any(String) },
    });
  }
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + limits.matchRetryMs });
  onTestFinished(() => vi.useRealTimers());
  const page = await poll(clients[1], { cursor });
  expect([numbers(page.events), page.truncated]).toEqual([[1, 2], true]);
  expect(await codeOf(poll(await servers[0].as('bob'), { cursor }))).toBe(-32603);
  await servers[0].publish({ n: -4 });
  expect(await codeOf(poll(clients[0], { cursor: page.cursor }))).toBe(-32603);
});

test('followEvents refuses an unknown option, and says which revision events need', async () => {
  const server = await shop();
  await expect((await server.as()).followEvents(NAME, { mode: 'poll' })).rejects.toMatchObject({
    message: 'followEvents() has no option "mode".',
    fix: expect.stringContaining('delivery'),
  });
  const legacy = await connect({ url: server.url, headers: { 'x-user': 'ann' } }, { era: 'legacy' });
  cleanUp(() => legacy.close());
  await expect(legacy.followEvents(NAME)).rejects.toThrow('Events need MCP 2026-07-28');
  await expect(legacy.list('events')).rejects.toThrow('Events need MCP 2026-07-28');
});

test('maxEvents gives a cursor inside a batch, and maxAgeMs skips older events', async () => {
  const server = await shop();
  const client = await server.as();
  const { cursor, ...first } = await poll(client);
  expect(first).toMatchObject({ events: [], truncated: false, hasMore: false, nextPollMs: 1_000 });
  await server.publish(...orders(5));
  const page = await poll(client, { cursor, maxEvents: 2 });
  expect([numbers(page.events), page.hasMore]).toEqual([[0, 1], true]);
  const rest = await poll(client, { cursor: page.cursor, maxEvents: 3 });
  expect([numbers(rest.events), rest.hasMore]).toEqual([[2, 3, 4], false]);

  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 60_000 });
  onTestFinished(() => vi.useRealTimers());
  await server.publish({ n: 5 });
  const recent = await poll(client, { cursor, maxAgeMs: 30_000 });
  expect([numbers(recent.events), recent.truncated]).toEqual([[5], true]);
  vi.setSystemTime(Date.now() + limits.eventMs + 1);
  expect(await poll(client, { cursor })).toMatchObject({ events: [], truncated: true, cursor: recent.cursor });
  expect(await poll(client, { cursor: recent.cursor })).toMatchObject({ events: [], truncated: false });
});

test('a cursor from a store that has been lost gives a gap', async () => {
  const { cursor } = await poll(await (await shop()).as());
  const server = await shop();
  await server.publish({ n: 1 });
  expect(await poll(await server.as(), { cursor })).toMatchObject({ events: [{ data: { n: 1 } }], truncated: true });
});

test('a client that takes events slowly gets all of them, once', async () => {
  withLimits({ queuedEvents: 20 });
  const server = await shop();
  const subscription = await (await server.as()).followEvents(NAME);
  await server.publish(...orders(300));
  expect(numbers(await subscription.take(300))).toEqual(upTo(300));
});

test('the client drops an event whose id it has seen', async () => {
  const server = await shop();
  const subscription = await (await server.as()).followEvents(NAME);
  for (const [n, id] of ['a', 'a', 'b'].entries()) await server.publishAs(NAME, { n }, { id });
  expect(await subscription.take(2)).toMatchObject([{ eventId: 'a', data: { n: 0 } }, { eventId: 'b' }]);
  await expect(subscription.take(1, { timeoutMs: 20 })).rejects.toThrow('0 of 1 "order.shipped" event came');
});

test('a stream sends heartbeats that move the cursor past events that do not match', async () => {
  const server = await shop();
  const client = await server.as();
  const subscription = await client.followEvents(NAME, { arguments: { region: 'eu' }, heartbeatMs: 1 });
  await server.publish({ n: 1 });
  subscription.take(1).catch(() => {});
  await expect.poll(() => subscription.cursor).toBe((await poll(client)).cursor);
});

test("one caller's streams do not use up another's", async () => {
  withLimits({ streamsPerCaller: 1 });
  const server = await shop();
  const ann = await server.as('ann');
  const first = await ann.followEvents(NAME);
  expect(await codeOf(ann.followEvents(NAME))).toBe(-32025);
  expect(await codeOf((await server.as('bob')).followEvents(NAME))).toBe('accepted');
  await first.close();
  await expect.poll(() => codeOf(ann.followEvents(NAME))).toBe('accepted');
});

test('requests are refused with the codes of the specification', async () => {
  const events = [shipped({ delivery: ['poll'] }), shipped({ name: 'audit', scopes: ['admin'] })];
  const server = await shop({ events });
  const client = await server.as();
  expect((await client.list('events')).map(({ name, delivery }) => [name, delivery])).toEqual([[NAME, ['poll']]]);
  expect(await codeOf(poll(client, { name: 'absent' }))).toBe(-32023);
  expect(await codeOf(poll(client, { name: 'audit' }))).toBe(-32024);
  expect(await codeOf(poll(await server.as('ann admin'), { name: 'audit' }))).toBe('accepted');
  expect(await codeOf(client.followEvents(NAME, { delivery: 'push' }))).toBe(-32026);
  for (const params of [
    { arguments: { region: 1 } },
    { arguments: { x: 'x'.repeat(9_000) } },
    { cursor: 'x' },
    { maxEvents: 0 },
  ])
    expect(await codeOf(poll(client, params))).toBe(-32602);
  const headers = { 'x-user': 'ann', 'mcp-name': NAME, 'mcp-param-region': 'us' };
  const { status, body } = await postModern(
    server.url,
    'events/poll',
    { name: NAME, arguments: { region: 'eu' } },
    { headers },
  );
  expect([status, body.error.code]).toEqual([400, -32020]);
});

test.each([
  [['order.shiped', { n: 1 }], 'Did you mean "order.shipped"?'],
  [[NAME, { n: 'one' }], 'was not published: payload/n must be'],
  [[NAME, { n: 1, tags: new Map() }], '"tags" is of the class Map'],
  [[NAME, { n: 1, text: 'x'.repeat(300_000) }], 'over the limit of 250 KiB'],
  [[NAME, { n: 1 }, { id: '' }], '1 to 256 characters'],
  [[NAME, { n: 1 }, { eventId: 'a' }], 'no option "eventId"'],
])('publish refuses bad input: %#', async (event, message) => {
  await expect((await shop()).publishAs(...event)).rejects.toThrow(message);
});

test('a server with no event types, or no store, does not offer the extension', async () => {
  const server = await shop({ events: [] });
  await expect((await server.as()).followEvents(NAME)).rejects.toThrow('does not declare');
  const { body } = await postModern(server.url, 'events/list', {}, { headers: { 'x-user': 'ann' } });
  expect(body.error.code).toBe(-32601);
  await expect(createHandler({ name: 'shop', events: [shipped()] }, { store: false })).rejects.toThrow('has @event');
});

test.each(['poll', 'push', 'webhook'])("the official SDK's client gets events by %s", async (delivery) => {
  const server = await shop();
  let receive;
  const url = await listening((request, response) => receive(request, response));
  const events = new EventsClientExtension({ webhook: { url }, pollIntervalFloorMs: 10 });
  receive = toNodeHandler({ fetch: events.createWebhookHandler() });
  const client = new Client(
    { name: 'test', version: '1' },
    { versionNegotiation: { mode: 'auto' }, extensions: [events] },
  );
  await client.connect(
    new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: { 'x-user': 'ann' } } }),
  );
  cleanUp(() => client.close());
  const subscription = await events.subscribe({ name: NAME, arguments: { region: 'eu' }, delivery });
  await server.publish({ n: 1, region: 'us' }, { n: 2, region: 'eu' });
  expect((await subscription[Symbol.asyncIterator]().next()).value).toMatchObject({ name: NAME, data: { n: 2 } });
  await subscription.cancel();
});
