// What each caller may see, use and reach.
import { beforeAll, describe, expect, test } from 'vitest';
import { serveHttp } from '../support/cli.js';
import {
  http,
  initializeRequest,
  legacyRequest,
  modernHeaders,
  modernRequest,
  open,
  postModern,
  textOf,
} from '../support/wire.js';
import { ALL_MODULES, bearer, issuer } from './support.js';

const capabilities = { elicitation: { form: {} } };
const withTasks = { extensions: { 'io.modelcontextprotocol/tasks': {} } };

let first, second, server;

beforeAll(async () => {
  [first, second] = await Promise.all([issuer(), issuer()]);
  server = await serveHttp(ALL_MODULES, ['--issuer', first.origin, '--issuer', second.origin]);
});

function callerWith(headers) {
  const ask = (method, params, given = capabilities) =>
    postModern(server.url, method, params, { headers, capabilities: given });
  const call = async (name, args, more) => (await ask('tools/call', { name, arguments: args, ...more })).body;
  const listen = (notifications) => {
    const body = modernRequest('subscriptions/listen', { notifications }, withTasks);
    return open(server.url, { body, headers: { ...modernHeaders(body), ...headers } });
  };
  const inSession = (session, options) =>
    open(server.url, { ...options, headers: { ...headers, 'mcp-session-id': session } });
  return {
    ask,
    call,
    listen,
    inSession,
    text: async (name, args) => textOf((await call(name, args)).result),
    tools: async () => (await ask('tools/list')).body.result.tools.map(({ name }) => name),
    legacy: async (session, method, params) =>
      (await inSession(session, { body: legacyRequest(method, params) })).ended,
    session: async () =>
      (await http(server.url, { body: initializeRequest('2025-11-25'), headers })).headers['mcp-session-id'],
  };
}

const signedIn = async (claims, from = first) => callerWith(bearer(await from.sign({ aud: server.url, ...claims })));
const anonymous = callerWith({});

describe('scopes', () => {
  test('lists show what the caller may use, and are private', async () => {
    const [plain, reader, writer] = await Promise.all(
      ['', 'vault:read', 'vault:read vault:write'].map((scope) => signedIn({ scope })),
    );
    expect(await writer.tools()).toContain('rotate');
    expect(await reader.tools()).not.toContain('rotate');
    expect(await plain.tools()).toContain('whoami');
    expect(await anonymous.tools()).toEqual(['greet']);
    for (const list of ['resources', 'prompts']) {
      expect((await reader.ask(`${list}/list`)).body.result[list]).toHaveLength(1);
      expect((await plain.ask(`${list}/list`)).body.result).toMatchObject({ [list]: [], cacheScope: 'private' });
    }
    expect((await plain.call('rotat')).error.message).not.toContain('rotate');
    expect((await anonymous.ask('server/discover')).body.result).toMatchObject({
      instructions: 'Greets visitors.',
      cacheScope: 'private',
    });
  });

  test.each([
    ['tools/call', { name: 'rotate' }, 'vault:read vault:write'],
    ['resources/read', { uri: 'vault://key' }, 'vault:read'],
    ['prompts/get', { name: 'audit', arguments: { depth: 'deep' } }, 'vault:read'],
    [
      'completion/complete',
      { ref: { type: 'ref/prompt', name: 'audit' }, argument: { name: 'depth', value: '' } },
      'vault:read',
    ],
    ['subscriptions/listen', { notifications: { resourceSubscriptions: ['vault://key'] } }, 'vault:read'],
    ['resources/subscribe', { uri: 'vault://key' }, 'vault:read'],
  ])('%s without them gets 403 and every scope that it needs', async (method, params, scope) => {
    const caller = await signedIn({ scope: 'vault:write vault' });
    const refusals = [
      method !== 'resources/subscribe' && (await caller.ask(method, params)),
      method !== 'subscriptions/listen' && (await caller.legacy(await caller.session(), method, params)),
    ];
    for (const { status, headers } of refusals.filter(Boolean)) {
      expect(status).toBe(403);
      expect(headers['www-authenticate']).toContain(`error="insufficient_scope", scope="${scope}", resource_metadata=`);
    }
  });

  test('a wildcard covers the scopes below it, and no others', async () => {
    const caller = await signedIn({ scope: 'vault:* *' });
    expect(await caller.text('rotate')).toBe('rotated');
    expect((await caller.ask('tools/call', { name: 'sign' })).status).toBe(403);
  });
});

test('@auth optional lets anonymous callers into that module alone, and still refuses a bad token', async () => {
  expect(await anonymous.text('greet')).toBe('Hello, anonymous');
  expect(await (await signedIn()).text('greet')).toBe('Hello, ann');
  expect((await callerWith(bearer('stale')).ask('tools/call', { name: 'greet' })).status).toBe(401);
  expect((await anonymous.ask('tools/call', { name: 'whoami' })).status).toBe(401);
  const { status, headers } = await anonymous.ask('tools/call', { name: 'sign' });
  expect(status).toBe(401);
  expect(headers['www-authenticate']).toMatch(/^Bearer scope="lobby:sign", resource_metadata=/);
});

describe.each([
  ['another subject', () => signedIn({ sub: 'bob' })],
  ['the same subject from another issuer', () => signedIn({}, second)],
])("%s cannot reach a caller's", (_who, makeOther) => {
  let owner, renewed, other;
  beforeAll(async () => {
    [owner, renewed, other] = await Promise.all([signedIn(), signedIn({ jti: 'renewed' }), makeOther()]);
  });

  test('cached result', async () => {
    const kept = await owner.text('counted');
    expect(await other.text('counted')).not.toBe(kept);
    expect(await renewed.text('counted')).toBe(kept);
  });

  test.each(['sealed', 'held'])('%s call', async (name) => {
    const { requestState, inputRequests } = (await owner.call(name)).result;
    const [[key, { params }]] = Object.entries(inputRequests);
    const content = Object.fromEntries(Object.keys(params.requestedSchema.properties).map((field) => [field, true]));
    const answer = { requestState, inputResponses: { [key]: { action: 'accept', content } } };
    expect((await other.call(name, undefined, answer)).error.message).toMatch(/not issued for this request and caller/);
    expect(textOf((await renewed.call(name, undefined, answer)).result)).toBe('true');
  });

  test('task', async () => {
    const { taskId } = (await owner.ask('tools/call', { name: 'long' }, withTasks)).body.result;
    for (const method of ['tasks/get', 'tasks/update', 'tasks/cancel']) {
      const { body } = await other.ask(method, { taskId, inputResponses: {} }, withTasks);
      expect(body.error.message).toMatch(/no such task/);
    }
    const session = await other.session();
    expect((await other.legacy(session, 'tasks/list')).body.result.tasks).toEqual([]);
    expect((await other.legacy(session, 'tasks/result', { taskId })).body.error.message).toMatch(/no such task/);
    const stream = await other.listen({ taskIds: [taskId] });
    await expect.poll(() => stream.messages()[0]?.params.notifications.taskIds).toEqual([]);
    expect((await renewed.ask('tasks/get', { taskId }, withTasks)).body.result.status).toBe('working');
  });

  test('handle and memory', async () => {
    const handle = await owner.text('keep', { value: 'mine' });
    expect(await other.text('recall', { handle })).toMatch(/unknown, expired or revoked/);
    expect(await other.text('recall')).toBe('null');
    expect([await renewed.text('recall', { handle }), await renewed.text('recall')]).toEqual(['mine', 'mine']);
  });

  test('legacy session and its stream', async () => {
    const session = await owner.session();
    for (const stranger of [other, anonymous]) {
      expect((await stranger.legacy(session, 'tools/list')).status).toBe(404);
      for (const method of ['GET', 'DELETE']) expect((await stranger.inSession(session, { method })).status).toBe(404);
    }
    expect((await renewed.legacy(session, 'tools/list')).status).toBe(200);
  });
});

test('a stream ends when its token does, and no sooner', async () => {
  const lasting = await signedIn({ sub: 'cat' });
  const [session, { body }] = await Promise.all([
    lasting.session(),
    lasting.ask('tools/call', { name: 'long' }, withTasks),
  ]);
  const staying = await lasting.listen({ toolsListChanged: true });
  const exp = Math.floor(Date.now() / 1000) + 3;
  const brief = await signedIn({ sub: 'cat', exp });
  const streams = [
    brief.listen({ toolsListChanged: true }),
    brief.inSession(session, { method: 'GET' }),
    brief.inSession(session, { body: legacyRequest('tasks/result', { taskId: body.result.taskId }) }),
  ];
  const endings = streams.map(async (stream) => [(await (await stream).ended).status, Date.now() > exp * 1000 - 100]);
  expect(await Promise.all(endings)).toEqual(Array(3).fill([200, true]));
  expect(staying.incoming.readableEnded).toBe(false);
  expect((await lasting.legacy(session, 'ping')).status).toBe(200);
});
