import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { deferred } from '../../../src/common/eventually.ts';
import { limits } from '../../../src/common/limits.ts';
import { defaultName, prefixInConfig, serverName } from '../../../src/features/proxy/aggregate/names.ts';
import { Fault } from '../../../src/protocol/faults.ts';
import { fakeServer, hostOf, MODERN, tool } from './fake-server.js';

afterEach(() => vi.useRealTimers());

const resource = (uri) => ({ uri, name: 'r' });
const template = (uriTemplate) => ({ uriTemplate, name: 't' });
const SAME = [resource('x://same')];
const TOOLS_CHANGED = { method: 'notifications/tools/list_changed' };
const TASK = { status: 'working', createdAt: 'now', lastUpdatedAt: 'now', ttl: null };
const RELATED = 'io.modelcontextprotocol/related-task';

async function afterSlowWait(work) {
  await vi.advanceTimersByTimeAsync(limits.slowServerMs);
  return work;
}

describe('names', () => {
  test.each([
    [{ url: 'https://mcp.linear.app/mcp' }, 'linear'],
    [{ url: 'http://127.0.0.1:3000/mcp' }, 'localhost-3000'],
    [{ url: 'http://tools/mcp' }, 'tools'],
    [{ command: 'npx', args: ['-y', '@modelcontextprotocol/server-filesystem@1.2.3', '/data'] }, 'filesystem'],
    [{ command: 'uvx', args: ['mcp-server-git==0.6.2'] }, 'git'],
    [{ command: '/usr/bin/python3', args: ['-m', 'my_tools'] }, 'my-tools'],
    [{ command: 'node', args: ['server.js'] }, 'server'],
    [{ command: 'weather', args: ['a-secret'] }, 'weather'],
    [{ command: 'node', args: ['mcprig.js', 'serve', '/a/shop.mcp.ts'], hosted: true }, 'shop'],
    [{ command: 'x', entry: { name: 'My_Server (new)' } }, 'My-Server-new'],
  ])('%j is called %s', (target, name) => expect(serverName(defaultName(target))).toBe(name));

  test('every name in a config gets a prefix of its own, in any order', () => {
    const path = 'github.com/modelcontextprotocol/servers/tree/main/src';
    const names = [
      'my-a',
      'my_a',
      '文件',
      '记忆',
      `${path}/memory`,
      `${path}/git`,
      `${'x'.repeat(40)}1`,
      `${'x'.repeat(40)}2`,
    ];
    const prefixes = names.map((name) => prefixInConfig(name, names));
    expect(prefixes.join(' ')).toMatch(
      /^my-a my-a-\w{6} server-\w{6} server-\w{6} memory git x{25}-\w{6} x{25}-\w{6}$/,
    );
    expect(new Set(prefixes).size).toBe(names.length);
    expect(names.map((name) => prefixInConfig(name, names.toReversed()))).toEqual(prefixes);
  });

  test('an item without a name is left out, and its server is named', async () => {
    const host = await hostOf({ a: fakeServer({ tools: [tool(7), tool('x')] }) });
    expect([await host.names(), host.warnings]).toEqual([['a_x'], ['Left out each tool of a that has no name.']]);
  });

  test('every page of every server is listed, and a call reaches its server without a list first', async () => {
    const a = fakeServer({ tools: [tool('x'), tool('b_x')], prompts: [{ name: 'p' }] });
    const b = fakeServer({ tools: [tool('x')] });
    const host = await hostOf({ a, b });
    expect((await host.call('a_b_x')).from).toBe(a);
    expect((await host.call('b_x')).from).toBe(b);
    await host.request('prompts/get', { name: 'a_p' });
    expect([...a.requests, ...b.requests].map(({ name }) => name)).toEqual(['b_x', 'p', 'x']);
    expect(await host.names()).toEqual(['a_x', 'a_b_x', 'b_x']);
    for (const name of ['x', 'c_x', '', 7, undefined])
      expect(await host.call(name)).toMatchObject({ reason: 'badParams' });
    expect(await host.request('tools/list', { cursor: '1' })).toMatchObject({ reason: 'badParams' });
    expect(await host.request('vendor/thing')).toMatchObject({ reason: 'unknownMethod' });
  });

  test('names that hosts would refuse become distinct ones that they take, and each leads back', async () => {
    const own = ['a.b', 'a/b', 'a_b', 'größe', `${'x'.repeat(70)}1`, `${'x'.repeat(70)}2`];
    const s = fakeServer({ tools: own.map((name) => tool(name)) });
    const shown = await (await hostOf({ s })).names();
    expect(new Set(shown).size).toBe(own.length);
    for (const name of shown) expect(name).toMatch(/^s_[\w-]{1,62}$/);
    s.tools.reverse();
    const host = await hostOf({ s });
    for (const name of shown) await host.call(name);
    expect(s.requests.map(({ name }) => name)).toEqual(own);
  });
});

describe('resources', () => {
  const reader = (text) => ({ 'resources/read': ({ uri }) => ({ contents: [{ uri, text }] }) });

  test('a URI is unchanged unless an earlier server has it too', async () => {
    const a = fakeServer({ resources: [resource('x://same'), resource('x://a')], handlers: reader('a') });
    const b = fakeServer({ resources: [resource('x://same'), resource('x://b')], handlers: reader('b') });
    const uris = await (await hostOf({ a, b })).names('resources');
    expect(uris).toEqual(['x://same', 'x://a', 'proxy://mcprig/b/x://same', 'x://b']);
    const host = await hostOf({ a, b });
    for (const [at, uri] of uris.entries())
      expect((await host.read(uri)).contents).toEqual([{ uri, text: at < 2 ? 'a' : 'b' }]);
  });

  test.each([
    ['starts late', (ready) => ({ started: ready })],
    ['lists late', (ready) => ({ handlers: { 'resources/list': () => ready.then(() => ({ resources: SAME })) } })],
  ])('a plain URI stays with the first server when that %s', async (_how, slowly) => {
    vi.useFakeTimers();
    const ready = deferred();
    const link = (uri) => ({ type: 'resource_link', uri });
    const a = fakeServer({ resources: SAME, ...slowly(ready.promise) });
    const b = fakeServer({
      resources: SAME,
      resourceTemplates: [template('x://{any}')],
      tools: [tool('t', { _meta: { ui: { resourceUri: 'ui://page' } } })],
      handlers: { 'tools/call': () => ({ content: [link('x://same'), link('https://example.com/')] }) },
    });
    const host = await hostOf({ a, b });
    expect(await afterSlowWait(host.names('resources'))).toEqual(['proxy://mcprig/b/x://same']);
    expect(await host.names('resourceTemplates')).toEqual(['proxy://mcprig/b/x://{any}']);
    expect((await host.request('tools/list')).tools[0]._meta.ui.resourceUri).toBe('ui://mcprig/b/ui://page');
    expect((await host.call('b_t')).content).toEqual([link('proxy://mcprig/b/x://same'), link('https://example.com/')]);
    expect((await host.read('x://same')).message).toMatch('may belong to a');
    expect((await host.read('proxy://mcprig/b/x://same')).from).toBe(b);
    ready.resolve();
    await afterSlowWait();
    expect((await host.read('x://same')).from).toBe(a);
  });

  test('a link that comes before any list does not take a URI that another server lists', async () => {
    const a = fakeServer({ resources: SAME });
    const b = fakeServer({ resources: [], handlers: { 'tools/call': () => ({ content: SAME }) } });
    const host = await hostOf({ b, a });
    expect((await host.call('b_t')).content[0].uri).toBe('proxy://mcprig/b/x://same');
    expect((await host.read('x://same')).from).toBe(a);
  });

  test('a server that is down costs those before it no plain URI, and an unlisted one is not guessed', async () => {
    const a = fakeServer({ resources: SAME });
    const host = await hostOf({ a, dead: fakeServer({ isDown: true }) });
    expect((await host.read('x://same')).from).toBe(a);
    expect((await host.read('x://unlisted')).message).toMatch(/may belong to dead.*proxy:\/\/mcprig\/SERVER\/x:/);
    await host.upstream.close();
  });

  test('templates that overlap are kept apart, for reads and for completion', async () => {
    const a = fakeServer({ resourceTemplates: [template('n://{id}')], capabilities: { completions: {} } });
    const b = fakeServer({ resourceTemplates: [template('n://x/{id}'), template('m://{id}'), template('{+any}')] });
    const host = await hostOf({ a, b });
    expect(await host.names('resourceTemplates')).toEqual([
      'n://{id}',
      'proxy://mcprig/b/n://x/{id}',
      'm://{id}',
      'proxy://mcprig/b/{+any}',
    ]);
    expect((await host.read('n://x/1')).from).toBe(a);
    expect((await host.read('proxy://mcprig/b/n://x/1')).from).toBe(b);
    expect((await host.read('m://1')).from).toBe(b);
    const complete = (uri) => host.request('completion/complete', { ref: { type: 'ref/resource', uri } });
    expect((await complete('n://{id}')).from).toBe(a);
    expect(await complete('m://{id}')).toEqual({ completion: { values: [] } });
  });

  test("a link in a tool's result leads to that tool's server, and cannot name another", async () => {
    const linking = (uri) => ({
      tools: [tool('t')],
      resources: [],
      handlers: { 'tools/call': () => ({ content: [{ type: 'resource_link', uri }, { resource: { uri } }] }) },
    });
    const [a, b, c] = ['tmp://1', 'tmp://1', 'proxy://mcprig/a/tmp://2'].map((uri) => fakeServer(linking(uri)));
    const host = await hostOf({ a, b, c });
    for (const [name, server] of Object.entries({ b, a, c })) {
      const [link, embedded] = (await host.call(`${name}_t`)).content;
      expect(embedded.resource.uri).toBe(link.uri);
      expect((await host.read(link.uri)).from).toBe(server);
    }
  });

  test('a URI that no list or link has is looked for, and never guessed', async () => {
    const having = (...uris) => ({
      resources: [],
      handlers: { 'resources/read': ({ uri }) => (uris.includes(uri) ? { uris } : new Fault('badParams', 'No.')) },
    });
    const host = await hostOf({ a: fakeServer(having('x://both')), b: fakeServer(having('x://both', 'x://b')) });
    expect((await host.read('x://b')).uris).toContain('x://b');
    expect(await host.read('x://none')).toMatchObject({ reason: 'missingResource' });
    expect((await host.read('x://both')).message).toMatch('proxy://mcprig/a/x://both, proxy://mcprig/b/x://both');
  });

  test('an update arrives under the URI that was subscribed to', async () => {
    const [a, b] = [1, 2].map(() => fakeServer({ resources: [resource('x://same')] }));
    const host = await hostOf({ a, b }, {}, MODERN);
    const resourceSubscriptions = ['x://same', 'proxy://mcprig/b/x://same'];
    expect(await host.subscribe({ resourceSubscriptions })).toEqual({ resourceSubscriptions });
    for (const { filter, requester } of [...a.subscriptions, ...b.subscriptions]) {
      expect(filter).toEqual({ resourceSubscriptions: ['x://same'] });
      requester.notify('notifications/resources/updated', { uri: 'x://same' });
    }
    expect(host.notifications.map(({ uri }) => uri)).toEqual(resourceSubscriptions);
  });
});

describe('Apps', () => {
  const app = (...more) =>
    fakeServer({ tools: [tool('show', { _meta: { ui: { resourceUri: 'ui://page' } } }), ...more], resources: [] });
  const appOnly = (name) => tool(name, { _meta: { ui: { visibility: ['app'] } } });

  test('two pages with one URI stay apart, and both stay ui://', async () => {
    const [a, b] = [app(), app()];
    const host = await hostOf({ a, b });
    const pages = (await host.request('tools/list')).tools.map(({ _meta }) => _meta.ui.resourceUri);
    expect(pages).toEqual(['ui://page', 'ui://mcprig/b/ui://page']);
    expect((await host.read(pages[0])).from).toBe(a);
    expect((await host.read(pages[1])).from).toBe(b);
  });

  test("an App calls its server's tools by their own names", async () => {
    const a = app(appOnly('refresh'), tool('save'), appOnly('b_take'));
    const b = app(tool('take'));
    const host = await hostOf({ a, b, plain: fakeServer({ tools: [tool('save')] }) });
    expect((await host.call('refresh')).from).toBe(a);
    expect((await host.call('save')).from).toBe(a);
    expect((await host.call('b_take')).from).toBe(b);
    expect((await host.call('show')).message).toMatch('a_show, b_show');
    expect(await host.names()).toEqual(['a_show', 'refresh', 'a_save', 'a_b_take', 'b_show', 'b_take', 'plain_save']);
  });
});

test('two tasks with one id stay apart', async () => {
  const tasking = () =>
    fakeServer({
      tools: [tool('t')],
      capabilities: { tasks: { list: {} } },
      handlers: {
        'tools/call': () => ({ task: { taskId: '1' } }),
        'tasks/list': () => ({ tasks: [{ ...TASK, taskId: '1' }, { taskId: 'incomplete' }] }),
        'tasks/result': ({ taskId }) => ({ content: [], _meta: { [RELATED]: { taskId } } }),
      },
    });
  const [a, b] = [tasking(), tasking()];
  const host = await hostOf({ a, b });
  expect(await host.call('b_t')).toEqual({ task: { taskId: 'b_1' } });
  expect((await host.request('tasks/result', { taskId: 'b_1' }))._meta[RELATED].taskId).toBe('b_1');
  expect(b.requests.at(-1)).toEqual({ method: 'tasks/result', taskId: '1' });
  expect(await host.request('tasks/list')).toEqual({ tasks: ['a_1', 'b_1'].map((taskId) => ({ ...TASK, taskId })) });
  a.events.notify('notifications/tasks/status', { taskId: '1' });
  expect(host.notifications.at(-1).taskId).toBe('a_1');
  expect(await host.request('tasks/get', { taskId: '1' })).toMatchObject({ reason: 'badParams' });
});

test('capabilities, instructions, logs and cache hints are merged', async () => {
  const a = fakeServer({
    tools: [tool('x')],
    instructions: 'Call x.',
    capabilities: { logging: {}, resources: { subscribe: true }, experimental: { x: {} }, extensions: { 'a/b': {} } },
    hint: { ttlMs: 500, cacheScope: 'public' },
  });
  const b = fakeServer({ tools: [], resources: [], hint: { ttlMs: 200, cacheScope: 'public' } });
  const host = await hostOf({ a, b, none: fakeServer() }, {}, MODERN);
  const { capabilities, instructions } = await host.describe();
  expect(capabilities).toEqual({
    tools: { listChanged: true },
    resources: { subscribe: true, listChanged: true },
    logging: {},
  });
  expect(instructions).toBe('# Server a\n\nThe names of its tools and prompts start with a_.\n\nCall x.');
  expect(await host.request('tools/list')).toMatchObject({ resultType: 'complete', ttlMs: 200, cacheScope: 'public' });
  b.hint = undefined;
  expect(await host.request('tools/list')).toMatchObject({ ttlMs: 0, cacheScope: 'private' });
  await host.request('logging/setLevel', { level: 'error' });
  expect([a.requests, b.requests]).toEqual([[{ method: 'logging/setLevel', level: 'error' }], []]);
  a.events.notify('notifications/message', { level: 'error', data: 1, logger: 'db' });
  expect(host.notifications).toMatchObject([{ logger: 'a/db' }]);
});

describe('a server that is dead or slow', () => {
  test('holds up neither the handshake nor a list, and joins with the log level', async () => {
    vi.useFakeTimers();
    const started = deferred();
    const slow = fakeServer({ tools: [tool('x')], capabilities: { logging: {} }, started: started.promise });
    const host = await hostOf({ slow, fast: fakeServer({ tools: [tool('x')] }) });
    expect((await host.call('fast_x')).from).toBeDefined();
    expect((await afterSlowWait(host.describe())).capabilities.prompts).toEqual({ listChanged: true });
    expect(await host.names()).toEqual(['fast_x']);
    await host.request('logging/setLevel', { level: 'error' });
    started.resolve();
    await vi.advanceTimersByTimeAsync(0);
    expect(host.notifications).toEqual([TOOLS_CHANGED]);
    expect(await host.names()).toEqual(['slow_x', 'fast_x']);
    expect(slow.requests).toEqual([{ method: 'logging/setLevel', level: 'error' }]);
    expect(host.warnings).toEqual(['slow is still starting, and will join when it is ready.', 'slow has joined.']);
  });

  test('is named once, leaves the list, and comes back', async () => {
    const a = fakeServer({ tools: [tool('x')] });
    const host = await hostOf({ a, b: fakeServer({ tools: [tool('x')] }) });
    await host.describe();
    a.isDown = true;
    a.events.onState(new Error('It exited.'));
    expect(await host.names()).toEqual(['b_x']);
    expect(await host.call('a_x')).toMatchObject({ reason: 'unavailable' });
    a.isDown = false;
    a.events.onState();
    await vi.waitUntil(() => host.notifications.length === 2);
    expect(await host.names()).toEqual(['a_x', 'b_x']);
    expect(host.warnings).toEqual(['a is down, and will join when it is back. It exited.', 'a has joined.']);
  });

  test('is not started again at once', async () => {
    const dead = fakeServer({ isDown: true });
    const describe = vi.spyOn(dead.upstream, 'describe');
    const pauses = vi.spyOn(timers, 'setTimeout');
    syncBuiltinESMExports();
    onTestFinished(() => {
      pauses.mockRestore();
      syncBuiltinESMExports();
    });
    const host = await hostOf({ dead, b: fakeServer() });
    await host.describe();
    await host.upstream.close();
    expect(describe).toHaveBeenCalledOnce();
    expect(pauses.mock.calls[0][0]).toBeGreaterThanOrEqual(1_000);
  });

  test('a late list is announced once, and is then used while the next is late', async () => {
    vi.useFakeTimers();
    const late = () => new Promise((resolve) => setTimeout(resolve, 2 * limits.slowServerMs, { tools: [tool('x')] }));
    const slow = fakeServer({ tools: [], handlers: { 'tools/list': late } });
    const host = await hostOf({ slow, fast: fakeServer({ tools: [tool('x')] }) });
    expect(await afterSlowWait(host.names())).toEqual(['fast_x']);
    expect(await host.names()).toEqual(['fast_x']);
    await afterSlowWait();
    expect(await afterSlowWait(host.names())).toEqual(['slow_x', 'fast_x']);
    await afterSlowWait();
    expect(host.notifications).toEqual([TOOLS_CHANGED]);
  });

  test('a list that never ends loses only its own server', async () => {
    const loop = fakeServer({ tools: [], handlers: { 'tools/list': () => ({ tools: [], nextCursor: 'again' }) } });
    const host = await hostOf({ loop, b: fakeServer({ tools: [tool('x')] }) });
    expect(await host.names()).toEqual(['b_x']);
    expect(host.warnings[0]).toMatch(/^loop is left out of tools\/list: .*never ends/);
  });
});
