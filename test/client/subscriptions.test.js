import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { beforeAll, describe, expect, test } from 'vitest';
import { BIN } from '../support/cli.js';
import {
  clientOf,
  JOBS,
  LEGACY_SERVER,
  listening,
  MODERN_SERVER,
  mockHttp,
  ourServer,
  SDK2,
  text,
  withSessions,
} from './servers.js';

async function listeningTo(client, filter) {
  const events = [];
  const subscription = await client.listen(filter, (event) => events.push(event));
  return {
    subscription,
    kinds: () => events.map(({ event }) => event),
    uris: () => events.map(({ params }) => params?.uri),
  };
}

const acknowledge = ({ event, id, params }) =>
  event({
    method: 'notifications/subscriptions/acknowledged',
    params: { ...params, _meta: { 'io.modelcontextprotocol/subscriptionId': id } },
  });

let url;
beforeAll(async () => {
  url = await listening(ourServer());
});

test.concurrent.for([
  ['modern', 'HTTP'],
  ['modern', 'stdio'],
  ['legacy', 'HTTP'],
  ['legacy', 'stdio'],
])('changing a filter loses no event: %s on %s', async ([era, transport], { expect }) => {
  const client = await clientOf(transport === 'HTTP' ? url : [BIN, 'serve', JOBS], { era });
  const named = (name) => `jobs://${era}-${transport}-${name}`;
  const kept = Array.from({ length: 30 }, (_item, index) => named(`${index}-kept`));
  const { subscription, uris } = await listeningTo(client, { resourceSubscriptions: [...kept, named('old')] });
  let change;
  for (const [index, uri] of kept.entries()) {
    if (index === 5) change = subscription.change({ resourceSubscriptions: [...kept, named('new')] });
    await client.callTool('touch', { uri });
  }
  await change;
  for (const name of ['old', 'new']) await client.callTool('touch', { uri: named(name) });
  await expect.poll(() => new Set(uris())).toEqual(new Set([...kept, named('new')]));
  await client.close();
  await subscription.closed;
});

test.each(['http', 'stdio'])('SDK 2 is heard on %s', async (transport) => {
  const client = await clientOf(transport === 'http' ? await listening([SDK2, 'http']) : [SDK2, 'stdio'], {
    era: 'modern',
  });
  const { uris } = await listeningTo(client, { resourceSubscriptions: ['note://a'] });
  await client.callTool('write', { value: 'second' });
  await expect.poll(uris).toEqual(['note://a']);
});

describe('reconnecting', () => {
  test.each([
    ['is cut', ({ cut }) => cut()],
    ['ends with a result', ({ event, id }) => event({ id, result: {} })],
    [
      'ends with a cancellation',
      ({ event, id }) => event({ method: 'notifications/cancelled', params: { requestId: id } }),
    ],
  ])('a stream that %s is opened again, through an outage', async (_how, end) => {
    const server = await mockHttp({
      ...MODERN_SERVER,
      'subscriptions/listen': (exchange, earlier) => (earlier === 1 ? exchange.status(503) : acknowledge(exchange)),
    });
    const { kinds } = await listeningTo(await clientOf(server.url), { toolsListChanged: true });
    end(server.seen('subscriptions/listen')[0]);
    await expect.poll(kinds).toEqual(['lost', 'gap']);
    server.seen('subscriptions/listen')[2].event({ method: 'notifications/tools/list_changed' });
    await expect.poll(kinds).toEqual(['lost', 'gap', 'notification']);
  });

  test('gives up when the outage outlasts the timeout', async () => {
    const server = await mockHttp({ ...MODERN_SERVER, 'subscriptions/listen': acknowledge });
    const { subscription } = await listeningTo(await clientOf(server.url, { timeoutMs: 1_000 }), {
      toolsListChanged: true,
    });
    server.stop();
    await expect(subscription.closed).rejects.toMatchObject({ code: 'http.unreachable' });
  });

  test('closing a legacy client is no outage', async () => {
    const server = await mockHttp({
      ...LEGACY_SERVER,
      initialize: withSessions({ tools: { listChanged: true } }),
      GET: ({ event }) => event('id: e1\ndata:\n\n'),
    });
    const client = await clientOf(server.url);
    const { kinds, subscription } = await listeningTo(client, { toolsListChanged: true });
    await client.close();
    await subscription.closed;
    expect(kinds()).toEqual([]);
  });

  test('a legacy stream resumes from its last event, and a new session subscribes again', async () => {
    const server = await mockHttp({
      ...LEGACY_SERVER,
      initialize: withSessions({ resources: { subscribe: true } }),
      'resources/subscribe': {},
      GET: (exchange, earlier) =>
        earlier === 1 ? exchange.status(404) : exchange.event('id: e1\nretry: 10\ndata:\n\n'),
    });
    const { kinds } = await listeningTo(await clientOf(server.url), { resourceSubscriptions: ['note://a'] });
    server.seen('GET')[0].cut();
    await expect.poll(kinds).toEqual(['lost', 'gap']);
    const sent = (method, name) => server.seen(method).map(({ headers }) => headers[name]);
    expect(sent('GET', 'last-event-id')).toEqual([undefined, 'e1', undefined]);
    expect(sent('resources/subscribe', 'mcp-session-id')).toEqual(['s0', 's1']);
  });
});

describe('the cache', () => {
  async function reading(respond, options) {
    const server = await mockHttp({
      ...MODERN_SERVER,
      'subscriptions/listen': acknowledge,
      'resources/read': async (exchange, earlier) => ({
        contents: [{ uri: exchange.params.uri, text: String(earlier) }],
        ttlMs: 60_000,
        cacheScope: 'private',
        ...(await respond?.(exchange, earlier)),
      }),
    });
    const client = await clientOf(server.url, options);
    const read = async (uri = 'note://a', more = {}) => (await client.readResource(uri, more)).contents[0].text;
    return { server, client, read };
  }
  const updated = { method: 'notifications/resources/updated', params: { uri: 'note://a' } };

  test('serves copies of what is fresh, to its own client alone', async () => {
    const { server, client, read } = await reading();
    (await client.readResource('note://a')).contents.pop();
    expect([await read(), await read('note://b'), await read('note://a', { fresh: true }), await read()]).toEqual([
      '0',
      '1',
      '2',
      '2',
    ]);
    expect((await (await clientOf(server.url)).readResource('note://a')).contents[0].text).toBe('3');
  });

  test.each([0, -5, undefined, '60000'])('keeps nothing whose ttlMs is %j', async (ttlMs) => {
    const { read } = await reading(() => ({ ttlMs }));
    expect([await read(), await read()]).toEqual(['0', '1']);
  });

  test('lets a result go stale', async () => {
    const { read } = await reading(() => ({ ttlMs: 50 }));
    await expect.poll(read).toBe('1');
  });

  test("never keeps a round's answer", async () => {
    const asking = { resultType: 'input_required', inputRequests: { where: { method: 'roots/list' } } };
    const { read } = await reading(({ params }) => !params.inputResponses && asking, {
      answer: { roots: () => ({ roots: [] }) },
    });
    expect([await read(), await read()]).toEqual(['1', '3']);
  });

  test('drops what a notification names, even while it is on its way, and everything after a gap', async () => {
    const { server, client, read } = await reading(async (_exchange, earlier) => {
      if (earlier === 2) await announce();
    });
    const { kinds } = await listeningTo(client, { resourceSubscriptions: ['note://a'] });
    const [stream] = server.seen('subscriptions/listen');
    const announce = async () => {
      const heard = kinds().length;
      stream.event(updated);
      await expect.poll(() => kinds().length).toBe(heard + 1);
    };
    expect([await read(), await read('note://b')]).toEqual(['0', '1']);
    await announce();
    expect([await read(), await read(), await read(), await read('note://b')]).toEqual(['2', '3', '3', '1']);
    stream.cut();
    await expect.poll(kinds).toContain('gap');
    expect(await read('note://b')).toBe('4');
  });

  test('is bounded, and the least recently used goes first', async () => {
    const { read } = await reading(() => ({ padding: 'x'.repeat(12 * 2 ** 20) }));
    const order = ['a', 'b', 'a', 'c', 'a', 'b'];
    const got = [];
    for (const name of order) got.push(await read(`note://${name}`));
    expect(got).toEqual(['0', '1', '0', '2', '0', '3']);
  });

  test('drops a list that has changed, and starts again when a cached cursor is refused', async () => {
    let generation = 0;
    const server = await mockHttp({
      ...MODERN_SERVER,
      'prompts/list'({ params: { cursor }, refuse }) {
        if (cursor === undefined)
          return { prompts: [{ name: `p${generation}` }], nextCursor: `c${generation}`, ttlMs: 60_000 };
        return cursor === `c${generation}` ? { prompts: [] } : refuse(200, -32602);
      },
      'tools/call'({ event, id }) {
        event({ method: 'notifications/prompts/list_changed' });
        event({ id, result: text('done') });
      },
    });
    const client = await clientOf(server.url);
    const firstPages = async () => {
      expect(await client.list('prompts')).toEqual([{ name: `p${generation}` }]);
      return server.seen('prompts/list').filter(({ params }) => !params.cursor).length;
    };
    expect([await firstPages(), await firstPages()]).toEqual([1, 1]);
    await client.callTool('work');
    expect(await firstPages()).toBe(2);
    generation++;
    expect(await firstPages()).toBe(3);
  });
});

test.for(['modern', 'legacy'])('a closed %s subscription is freed while its client stays open', async (era) => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const client = await clientOf(url, { era });
  const subscription = new WeakRef(await client.listen({ toolsListChanged: true }, () => {}));
  subscription.deref().close();
  await expect.poll(() => collect() ?? subscription.deref() === undefined).toBe(true);
});
