// Streamable HTTP through an adapter other than node:http's, which shows that the adapter's interface is enough.
import fc from 'fast-check';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { Authenticator } from '../../src/auth/resource-server/authenticator.ts';
import { TokenCache } from '../../src/auth/resource-server/token-cache.ts';
import { limits } from '../../src/common/limits.ts';
import { enableAuthOn } from '../../src/features/serve/server-auth.ts';
import { Catalog } from '../../src/server/catalog/catalog.ts';
import { withAccepted } from '../../src/server/http/accept.ts';
import { mcpEndpoint } from '../../src/server/http/mcp-endpoint.ts';
import { createRouter } from '../../src/server/http/router.ts';
import { ServerLog } from '../../src/server/log.ts';
import { Server } from '../../src/server/server.ts';
import { IN_MEMORY } from '../../src/store/store.ts';
import { HttpGuard } from '../../src/transport/http-guard.ts';
import { send } from './memory-http.js';

afterEach(() => vi.useRealTimers());

const JSON_HEADERS = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
const META = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': {},
};
const frame = (method, params, id = 1) => JSON.stringify({ jsonrpc: '2.0', id, method, params });

/** Its token is its scope, and lasts a minute. */
async function verify(scope) {
  const expiresAt = Date.now() + 60_000;
  return scope === 'bad' ? 'No.' : { subject: 'ann', scopes: [scope], expiresAt, claims: { exp: expiresAt / 1_000 } };
}

function serve({ auth } = {}) {
  const server = new Server({ store: { address: IN_MEMORY, name: 'http' }, log: new ServerLog(() => {}) });
  const catalog = new Catalog({ info: { name: 'memory', version: '1.0.0' } });
  const waiting = [];
  catalog.addTool({ name: 'hello', scopes: auth && ['greet'], run: () => 'héllo' });
  catalog.addTool({
    name: 'wait',
    run(_args, call) {
      call.progress(1);
      return new Promise((finish) => waiting.push({ finish, signal: call.signal }));
    },
  });
  catalog.finishLoading();
  void server.use(catalog);
  onTestFinished(() => server.drain({ callMs: 0, taskMs: 0 }).then(() => server.close()));
  const route = createRouter(mcpEndpoint(server), {
    guard: new HttpGuard({ hosts: [], origins: ['https://app.example'], anyAddress: false }),
    authenticator:
      auth &&
      new Authenticator({
        url: 'http://localhost/mcp',
        issuers: ['https://issuer.example'],
        tokens: new TokenCache(verify),
        protect: enableAuthOn(server),
      }),
  });
  const request = (options) => send(route, options).started;
  const post = (body, headers) => request({ headers: { ...JSON_HEADERS, ...headers }, chunks: [body] });
  const modern = (method, { _meta, ...params }, headers) =>
    post(frame(method, { ...params, _meta: { ...META, ..._meta } }), {
      'mcp-protocol-version': '2026-07-28',
      'mcp-method': method,
      'mcp-name': params.name,
      ...headers,
    });
  const openSession = async (headers) => {
    const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
    const response = await post(frame('initialize', params), headers);
    return { ...headers, 'mcp-session-id': response.headers['mcp-session-id'] };
  };
  return { server, catalog, waiting, route, request, post, modern, openSession };
}

test.for([
  ['the health check under any Host', { method: 'GET', url: '/health', headers: { host: 'other.example' } }, 200],
  ['another Host', { headers: { host: 'other.example' } }, 403],
  ['another Origin', { headers: { origin: 'https://other.example' } }, 403],
  ['another path', { url: '/other' }, 404],
  ['a GET without a session', { method: 'GET' }, 405],
  ['an unknown session', { method: 'GET', headers: { 'mcp-session-id': 'none' } }, 404],
  ['no Content-Type', {}, 415],
  ['an Accept without either type', { headers: { ...JSON_HEADERS, accept: 'text/html' } }, 406],
  ['a declared length over the limit', { headers: { ...JSON_HEADERS, 'content-length': `${2 ** 30}` } }, 413],
  ['broken JSON', { headers: JSON_HEADERS, chunks: ['{'] }, 400],
])('%s', async ([, options, status]) => {
  expect((await serve().request(options)).status).toBe(status);
});

test('an allowed origin passes its preflight', async () => {
  const { status, headers } = await serve().request({ method: 'OPTIONS', headers: { origin: 'https://app.example' } });
  expect([status, headers['access-control-allow-origin']]).toEqual([204, 'https://app.example']);
});

test('a call is answered as JSON, or as a stream if the client takes only that', async () => {
  const { modern } = serve();
  expect((await modern('tools/call', { name: 'hello' })).json.result.content[0].text).toBe('héllo');
  const { events, closed } = await modern('tools/call', { name: 'hello' }, { accept: 'text/*' });
  expect([events[0].data.result.content[0].text, closed]).toEqual(['héllo', true]);
});

test('progress opens a stream, and disconnecting cancels a modern call', async () => {
  const { modern, waiting } = serve();
  const response = await modern('tools/call', { name: 'wait', _meta: { progressToken: 'p' } });
  expect(response.events.map(({ data }) => data.method)).toEqual(['notifications/progress']);
  expect(waiting[0].signal.aborted).toBe(false);
  response.destroy();
  await expect.poll(() => waiting[0].signal.aborted).toBe(true);
});

test("a legacy call's stream is resumed with Last-Event-ID", async () => {
  const { post, request, openSession, waiting } = serve();
  const session = await openSession();
  const first = await post(frame('tools/call', { name: 'wait', _meta: { progressToken: 'p' } }, 7), session);
  first.destroy();
  waiting[0].finish('done');
  const resumed = await request({ method: 'GET', headers: { ...session, 'last-event-id': first.events.at(-1).id } });
  await expect.poll(() => resumed.closed).toBe(true);
  // The reply was not ready, so the connection began with an id to resume from.
  const [primer, ...rest] = resumed.events;
  expect(primer.id).toBe(first.events.at(-1).id);
  expect(rest.map(({ data }) => [data.id, data.result.content[0].text])).toEqual([[7, 'done']]);
});

test('a GET stream holds notifications back for a slow client, and ends with its session', async () => {
  const { request, openSession, catalog, server } = serve();
  const headers = await openSession();
  const stream = await request({ method: 'GET', headers });
  const methods = () => stream.events.flatMap(({ data }) => data.method ?? []);
  const { position } = server.streams;
  stream.needsDrain = true;
  catalog.addTool({ name: 'new', run: () => '' });
  await expect.poll(() => server.streams.position).toBeGreaterThan(position);
  expect(methods()).toEqual([]);
  stream.drain();
  expect(methods()).toEqual(['notifications/tools/list_changed']);
  expect((await request({ method: 'DELETE', headers })).status).toBe(200);
  await expect.poll(() => stream.closed).toBe(true);
});

test('bodies count against the memory limit while they arrive, and not after their client disconnects', async () => {
  const heap = vi.spyOn(process.getBuiltinModule('node:v8'), 'getHeapStatistics');
  heap.mockReturnValue({ heap_size_limit: 1_200_000 });
  onTestFinished(() => heap.mockRestore());
  const { route, post } = serve();
  const padding = ' '.repeat(10 * limits.uncountedRequestBytes);
  let disconnect;
  async function* unfinished() {
    yield padding;
    await new Promise((resolve) => {
      disconnect = resolve;
    });
  }
  const slow = send(route, { headers: JSON_HEADERS, chunks: unfinished(), aborts: true });
  await expect.poll(() => disconnect).toBeDefined();
  expect(await post(padding)).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
  disconnect();
  await expect.poll(() => slow.closed).toBe(true);
  expect((await post(padding)).json.error.code).toBe(-32700);
});

test('tokens and scopes are checked, and the metadata names the issuer', async () => {
  const { modern, request } = serve({ auth: true });
  const call = (authorization) => modern('tools/call', { name: 'hello' }, { authorization });
  const responses = await Promise.all([undefined, 'Bearer bad', 'Bearer other', 'Bearer greet'].map(call));
  expect(responses.map(({ status }) => status)).toEqual([401, 401, 403, 200]);
  const url = '/.well-known/oauth-protected-resource/mcp';
  expect(responses[0].headers['www-authenticate']).toBe(
    `Bearer scope="greet", resource_metadata="http://localhost${url}"`,
  );
  expect(responses[2].headers['www-authenticate']).toContain('insufficient_scope');
  expect((await request({ method: 'GET', url })).json).toMatchObject({
    resource_name: 'memory',
    authorization_servers: ['https://issuer.example'],
    scopes_supported: ['greet'],
  });
});

test('streams of both eras end when their token expires', async () => {
  const { request, modern, openSession } = serve({ auth: true });
  const token = { authorization: 'Bearer greet' };
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
  const streams = [
    await request({ method: 'GET', headers: await openSession(token) }),
    await modern('subscriptions/listen', { notifications: { toolsListChanged: true } }, token),
  ];
  await vi.advanceTimersByTimeAsync(59_000);
  expect(streams.map(({ closed }) => closed)).toEqual([false, false]);
  await vi.advanceTimersByTimeAsync(1_001);
  expect(streams.map(({ closed }) => closed)).toEqual([true, true]);
});

test('the health check fails once the server is shutting down', async () => {
  const { server, request } = serve();
  await server.drain({ callMs: 0, taskMs: 0 });
  expect(await request({ method: 'GET', url: '/health' })).toMatchObject({
    status: 503,
    headers: { connection: 'close' },
  });
});

const accepted = (accept) => new Promise((resolve) => withAccepted({ headers: { accept } }, undefined, resolve));

test.for([
  [undefined, true, true],
  ['*/*', true, true],
  ['*/*; charset=utf-8', true, true],
  ['text/event-stream,application/json', true, true],
  ['text/html, image/gif, *; q=.2, */*; q=.2', true, true],
  ['Application/JSON; charset=UTF-8', true, false],
  ['application/json;version=2', true, false],
  ['application/*', true, false],
  ['text/event-stream', false, true],
  ['application/json;q=0, */*', false, true],
  ['application/json, text/event-stream;q=0.0', true, false],
  ['nonsense', false, false],
])('Accept: %s', async ([header, json, events]) => {
  expect(await accepted(header)).toEqual({ json, events });
});

test('a type that is listed is accepted, whatever precedes it', () =>
  fc.assert(
    fc.asyncProperty(fc.stringMatching(/^[\w*/;=., ]*$/), async (other) => {
      expect((await accepted(`${other}, application/json`)).json).toBe(true);
    }),
  ));
