import { once } from 'node:events';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { createFetchHandler, createHandler } from 'mcprig';
import { connect } from 'mcprig/client';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { bearer, issuer } from '../auth/support.js';
import { cleanUp } from '../support/cleanup.js';
import { start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { http, modernHeaders, modernRequest, postModern, textOf } from '../support/wire.js';

const DESK = repoPath('test/testing/desk.mcp.ts');
const SECURE = repoPath('templates/secure');
const PATH = '/api/v1/tools';
const MiB = 1024 * 1024;

async function handlerOf(path, options, create = createHandler) {
  const handler = await create(path, options);
  cleanUp(() => handler.close());
  return handler;
}

async function listening(listener) {
  const site = createServer(listener);
  await once(site.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => site.close().closeAllConnections());
  return `http://127.0.0.1:${site.address().port}`;
}

const withExpress =
  (...parsers) =>
  (handler) =>
    listening(
      express()
        .use([...parsers, (_request, _response, next) => setImmediate(next)])
        .use([PATH, handler.metadataPath], handler),
    );

/** Each mounts a handler at PATH and at its metadata path, and gives the site's origin. */
const MOUNTS = {
  'node:http': listening,
  Express: withExpress(),
  'Express after express.json()': withExpress(express.json({ limit: 64 * MiB })),
  'Express after express.raw()': withExpress(express.raw({ type: '*/*', limit: 64 * MiB })),
  'Express after express.text()': withExpress(express.text({ type: '*/*', limit: 64 * MiB })),
  Fastify(handler) {
    const app = Fastify({ bodyLimit: 64 * MiB, forceCloseConnections: true });
    app.addHook('onRequest', async (_request, reply) => void reply.header('x-from-hook', 'kept'));
    app.all(PATH, handler).all(handler.metadataPath, handler);
    cleanUp(() => app.close());
    return app.listen({ host: '127.0.0.1', port: 0 });
  },
};

const FETCH_MOUNTS = {
  'the fetch handler': ({ fetch }) => listening(getRequestListener(fetch, { overrideGlobalObjects: false })),
  Hono({ fetch, metadataPath }) {
    const app = new Hono().on('ALL', [PATH, metadataPath], (context) => fetch(context.req.raw, context));
    return listening(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  },
};

const greet = (url, headers) => postModern(url, 'tools/call', { name: 'greet' }, { headers });

const PUBLIC_URL = `https://mcp.example.com${PATH}`;
const handlers = new Map();
let tokens;

beforeAll(async () => {
  tokens = await issuer();
  const invited = { allowOrigin: 'https://App.example.com/', allowHost: ['inner.example.com'], noAuth: true };
  for (const create of [createHandler, createFetchHandler])
    handlers.set(create, {
      desk: await handlerOf(DESK, invited, create),
      secure: await handlerOf(SECURE, { issuer: tokens.origin, publicUrl: PUBLIC_URL }, create),
    });
});

describe.each(Object.entries({ ...MOUNTS, ...FETCH_MOUNTS }))('%s', (name, mount) => {
  let url;
  let secure;
  beforeAll(async () => {
    const ours = handlers.get(name in MOUNTS ? createHandler : createFetchHandler);
    secure = ours.secure;
    url = (await mount(ours.desk)) + PATH;
  });

  test.each(['modern', 'legacy'])('serves calls, questions and streams to a %s client', async (era) => {
    const client = await connect({ url }, { era, answer: { form: () => ({ action: 'decline' }) } });
    onTestFinished(() => client.close());
    expect(textOf(await client.callTool('action'))).toBe('decline');
    const events = [];
    await client.listen({ resourceSubscriptions: ['desk://news'] }, (event) => events.push(event));
    await client.callTool('announce');
    await expect.poll(() => JSON.stringify(events)).toContain('desk://news');
  });

  test('serves the official client', async () => {
    const client = new Client({ name: 'official', version: '1' });
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    onTestFinished(() => client.close());
    expect(textOf(await client.callTool({ name: 'greet', arguments: {} }))).toMatch(/^Hello anonymous/);
  });

  test('checks Host and Origin, and names its own options', async () => {
    const [byHost, byOrigin] = [
      await greet(url, { host: 'other.test' }),
      await greet(url, { origin: 'https://other.test' }),
    ];
    expect([byHost.status, byHost.body.error.message]).toEqual([
      403,
      expect.stringContaining('allowHost or publicUrl'),
    ]);
    expect([byOrigin.status, byOrigin.body.error.message]).toEqual([403, expect.stringContaining('allowOrigin')]);
    const invited = await greet(url, { host: 'inner.example.com', origin: 'https://app.example.com' });
    expect([invited.status, invited.headers['access-control-allow-origin']]).toEqual([200, 'https://app.example.com']);
    expect(invited.headers['x-from-hook']).toBe(name === 'Fastify' ? 'kept' : undefined);
  });

  test('keeps the limits on size and depth', async () => {
    const request = modernRequest('tools/call', { name: 'greet', arguments: { pad: 0 } });
    const post = (pad) =>
      http(url, {
        body: JSON.stringify(request).replace('"pad":0', `"pad":${pad}`),
        headers: { ...modernHeaders(request), 'transfer-encoding': 'chunked' },
      });
    const large = await post(`"${'x'.repeat(32 * MiB)}"`);
    expect([large.status, large.body.error.message]).toEqual([413, expect.stringContaining('32 MiB')]);
    for (const depth of [300, 100_000]) expect((await post('['.repeat(depth) + ']'.repeat(depth))).status).toBe(400);
  });

  test('takes only tokens for its public URL, and says where to get one', async () => {
    const origin = await mount(secure);
    const list = async (claims) =>
      postModern(
        origin + PATH,
        'tools/call',
        { name: 'list' },
        { headers: claims && bearer(await tokens.sign(claims)) },
      );
    const refused = await list();
    expect(refused.status).toBe(401);
    const [, metadataUrl] = /resource_metadata="([^"]+)"/.exec(refused.headers['www-authenticate']);
    expect(metadataUrl).toBe(`https://mcp.example.com${secure.metadataPath}`);
    const metadata = await http(origin + secure.metadataPath, { method: 'GET' });
    expect(metadata.body).toMatchObject({ resource: PUBLIC_URL, authorization_servers: [tokens.origin] });

    expect((await list({ aud: 'https://other.test', scope: 'bookmarks:read' })).status).toBe(401);
    expect((await list({ aud: PUBLIC_URL, scope: 'bookmarks:write' })).status).toBe(403);
    expect((await list({ aud: PUBLIC_URL, scope: 'bookmarks:read' })).body.result.structuredContent).toEqual({
      bookmarks: [],
    });
  });
});

test('a call that stays silent becomes a stream, so that it gets keep-alives', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(vi.useRealTimers);
  const folder = project({
    'a.mcp.js': `export const tools = [{ name: 'slow', run: () => new Promise((done) => process.emit('running', done)) }];`,
  });
  const origin = await listening(await handlerOf(folder));
  const request = modernRequest('tools/call', { name: 'slow' });
  const headers = { ...modernHeaders(request), 'content-type': 'application/json' };
  const head = fetch(origin, { method: 'POST', headers, body: JSON.stringify(request) });
  const [finish] = await once(process, 'running');
  vi.advanceTimersByTime(15_000);
  const response = await head;
  finish('done');
  expect(response.headers.get('content-type')).toBe('text/event-stream');
  expect(await response.text()).toMatch(/^:\n\n.*"text":"done"/s);
});

test('without an issuer there is no metadata', async () => {
  const { desk } = handlers.get(createHandler);
  expect((await http((await listening(desk)) + desk.metadataPath, { method: 'GET' })).status).toBe(404);
});

test('a body that was read and thrown away is refused at once', async () => {
  const { desk } = handlers.get(createHandler);
  const origin = await listening((request, response) => request.resume().on('end', () => desk(request, response)));
  const { status, body } = await greet(origin);
  expect([status, body.error.message]).toEqual([400, expect.stringContaining('mount the handler before')]);
});

test('a request that arrives beyond loopback needs a token or noAuth, whatever its Host says', async () => {
  const arrivingAt = (localAddress, handler) =>
    listening((request, response) => {
      Object.defineProperty(request.socket, 'localAddress', { value: localAddress, configurable: true });
      handler(request, response);
    });
  const statusAt = async (address, handler, headers) =>
    (await greet(await arrivingAt(address, handler), headers)).status;
  const local = await handlerOf(DESK);
  for (const address of ['::1', '::ffff:127.0.0.1', undefined]) expect(await statusAt(address, local)).toBe(200);
  for (const address of ['192.0.2.1', '::ffff:192.0.2.1', '2001:db8::1'])
    expect(await statusAt(address, local)).toBe(403);
  expect(await statusAt('192.0.2.1', await handlerOf(DESK, { noAuth: true }))).toBe(200);

  const token = 'a-long-enough-shared-token';
  vi.stubEnv('MCPRIG_BEARER_TOKEN', token);
  const guarded = await handlerOf(DESK).finally(vi.unstubAllEnvs);
  expect([await statusAt('192.0.2.1', guarded), await statusAt('192.0.2.1', guarded, bearer(token))]).toEqual([
    401, 200,
  ]);
});

test.each([
  [SECURE, {}, /needs a signed-in caller/, /Give the handler an issuer/],
  [SECURE, { noAuth: 'false' }, /noAuth must be a boolean/, /Correct/],
  [DESK, { issuers: ['https://a.test'] }, /no option "issuers"/, /Did you mean "issuer"/],
  [DESK, { publicUrl: PUBLIC_URL }, /authentication is not enabled/, /noAuth/],
  [DESK, { issuer: 'https://a.test' }, /one URL/, /Add publicUrl/],
  [DESK, { issuer: '', publicUrl: PUBLIC_URL }, /cannot be used as issuer/, /URL/],
  [DESK, { issuer: 'http://a.test', publicUrl: PUBLIC_URL }, /cannot be used as issuer/, /https/],
  [DESK, { issuer: 'https://a.test', noAuth: true }, /contradict/, /Remove/],
  [DESK, { allowOrigin: '*' }, /cannot be used as allowOrigin/, /exact origin/],
])('%#: bad options are refused with a fix', async (path, options, message, fix) => {
  await expect(createHandler(path, options)).rejects.toMatchObject({
    message: expect.stringMatching(message),
    fix: expect.stringMatching(fix),
  });
});

test('importing mcprig loads no server, and a closed handler lets the process end', async () => {
  const script = `
    import { createHandler } from 'mcprig';
    const loadedHttp = process.moduleLoadList.includes('NativeModule http');
    const { createServer } = await import('node:http');
    const { connect } = await import('mcprig/client');
    const handler = await createHandler(${JSON.stringify(DESK)}, { watch: true });
    const site = createServer(handler);
    await new Promise((resolve) => site.listen(0, '127.0.0.1', resolve));
    const url = 'http://127.0.0.1:' + site.address().port;
    const client = await connect({ url }, { era: 'legacy' });
    await client.listen({ toolsListChanged: true }, () => {});
    await client.callTool('count');
    await handler.close();
    const late = await client.callTool('greet').catch((error) => error.message);
    await client.close();
    site.close();
    console.log(JSON.stringify({ loadedHttp, late, trapsErrors: process.listenerCount('uncaughtException') > 0 }));`;
  const node = start(process.execPath, ['--input-type=module', '-e', script], { cwd: repoPath('') });
  expect([await node.exited, node.stderr]).toEqual([0, expect.stringContaining('The desk is closed')]);
  expect(JSON.parse(node.stdout)).toEqual({
    loadedHttp: false,
    late: expect.stringContaining('shutting down'),
    trapsErrors: false,
  });
});
