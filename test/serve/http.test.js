import { once } from 'node:events';
import { createServer } from 'node:net';
import { beforeEach, describe, expect, test } from 'vitest';
import { cli, startCli } from '../support/cli.js';
import { http, postModern } from '../support/wire.js';
import { LAB, labOnHttp } from './lab.js';

// The headers below name other hosts, but every request goes to our own loopback listener.
const list = (url, headers) => postModern(url, 'tools/list', {}, { headers });
const at = (server, path) => new URL(path, server.url).href;

describe('by default', () => {
  let lab;
  beforeEach(async () => {
    lab ??= await labOnHttp();
  });

  test.each([
    [{ host: 'localhost:1' }, 200],
    [{ host: '[::1]' }, 200],
    [{ origin: 'http://localhost:5173' }, 200],
    [{ host: 'evil.example' }, 403],
    [{ host: 'evil.example', origin: 'http://evil.example' }, 403],
    [{ host: 'localhost.evil.example' }, 403],
    [{ host: 'evil.example@localhost' }, 403],
    [{ host: '192.0.2.1' }, 403],
    [{ origin: 'https://evil.example' }, 403],
    [{ origin: 'http://127.0.0.1.evil.example' }, 403],
    [{ origin: 'null' }, 403],
    [{ origin: '' }, 403],
    [{ 'content-type': 'Application/JSON; charset=utf-8' }, 200],
    [{ 'content-type': 'text/plain' }, 415],
    [{ 'content-type': undefined }, 415],
    [{ accept: 'text/html' }, 406],
  ])('%o gets %i, and no page may read it', async (headers, status) => {
    const response = await list(lab.url, headers);
    expect(response.status).toBe(status);
    expect(response.headers).not.toHaveProperty('access-control-allow-origin');
  });

  test('a refusal names the flag that would allow it', async () => {
    expect((await list(lab.url, { host: 'a.example' })).body.error.message).toMatch(/a\.example.*--allow-host/);
    expect((await list(lab.url, { origin: 'https://a.example' })).body.error.message).toContain('--allow-origin');
  });

  test.each([
    [undefined, 'text/event-stream'],
    ['*/*', 'text/event-stream'],
    ['text/event-stream', 'text/event-stream'],
    ['application/json', 'application/json'],
    ['application/json, text/event-stream;q=0', 'application/json'],
  ])('Accept: %s gets a call with progress as %s', async (accept, type) => {
    const params = { name: 'report', _meta: { progressToken: 1 } };
    const { headers, body } = await postModern(lab.url, 'tools/call', params, { headers: { accept } });
    expect([headers['content-type'], body.result.content[0].text]).toEqual([type, 'reported']);
  });

  test.each([
    ['/mcp/', 200],
    ['/mcp?from=test', 200],
    ['/', 404],
    ['/mcp/x', 404],
    ['/sse', 404],
  ])('%s gets %i, with no redirect', async (path, status) => expect((await list(at(lab, path))).status).toBe(status));

  test.each(['GET', 'PUT', 'DELETE'])('%s without a session gets 405', async (method) => {
    expect(await http(lab.url, { method })).toMatchObject({ status: 405, headers: { allow: 'POST' } });
  });

  test('the health endpoint answers under any name', async () => {
    const response = await http(at(lab, '/health'), { method: 'GET', headers: { host: 'pod.example' } });
    expect([response.status, response.body]).toEqual([200, { ok: true }]);
  });

  test.each([
    ['', -32700],
    ['{"a":', -32700],
    [Buffer.from([0x22, 0xff, 0x22]), -32700],
    ['null', -32600],
    ['{}', -32600],
  ])('the body %j gets 400 and an error without an id', async (body, code) => {
    const response = await http(lab.url, { body });
    expect([response.status, response.body.error.code, 'id' in response.body]).toEqual([400, code, false]);
  });

  test('a port in use is named', async () => {
    const { host } = new URL(lab.url);
    expect(await cli(['serve', LAB, '--http', host])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`${host} is already in use`),
    });
  });
});

describe('behind a proxy', () => {
  const origin = 'https://app.example';
  let lab;
  beforeEach(async () => {
    lab ??= await labOnHttp([
      '--no-auth',
      '--public-url',
      'https://mcp.example/shop/mcp',
      '--allow-host',
      'Inner.example',
      '--allow-origin',
      `${origin}/`,
    ]);
  });

  test.each([
    [{ host: 'mcp.example' }, 200],
    [{ host: 'inner.example:8080' }, 200],
    [{ origin: 'https://mcp.example' }, 200],
    [{ host: 'sub.mcp.example' }, 403],
    [{ host: 'evil.example', 'x-forwarded-host': 'mcp.example' }, 403],
    [{ origin: 'http://app.example' }, 403],
    [{ origin: 'https://app.example:8443' }, 403],
    [{ origin: 'https://inner.example' }, 403],
  ])('%o gets %i', async (headers, status) => expect((await list(lab.url, headers)).status).toBe(status));

  test('the public path works beside /mcp', async () => {
    for (const path of ['/shop/mcp', '/shop/mcp/', '/mcp']) expect((await list(at(lab, path))).status).toBe(200);
  });

  test('an invited origin passes its preflight and can read answers, streams and errors', async () => {
    const wanted = 'content-type, mcp-method, mcp-param-region';
    const preflight = await http(lab.url, {
      method: 'OPTIONS',
      headers: { origin, 'access-control-request-headers': wanted },
    });
    expect(preflight).toMatchObject({
      status: 204,
      headers: { 'access-control-allow-headers': wanted, 'access-control-allow-methods': 'GET, POST, DELETE' },
    });
    const stream = await lab.post(
      'tools/call',
      { name: 'report', _meta: { progressToken: 1 } },
      { headers: { origin } },
    );
    const error = await http(lab.url, { body: '{', headers: { origin } });
    for (const { headers } of [preflight, await list(lab.url, { origin }), stream, error]) {
      expect(headers).toMatchObject({ 'access-control-allow-origin': origin, vary: 'Origin' });
      expect(headers['access-control-expose-headers']).toContain('Mcp-Session-Id');
    }
  });
});

describe('an address that is not known to be loopback', () => {
  // Stands in for a public address without being one: it is 127.0.0.1, written as IPv6.
  const address = '::ffff:127.0.0.1';
  const args = ['serve', LAB, '--http', `[${address}]:0`];

  test('is refused without --no-auth', async () => {
    expect(await cli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining('--no-auth') });
  });

  test('is served with --no-auth, to addresses but not to unknown names', async ({ skip }) => {
    const trial = createServer().listen(0, address);
    await once(trial, 'listening').catch(() => skip('This machine has no IPv6.'));
    trial.close();
    const [, port] = await startCli([...args, '--no-auth']).logged(/:(\d+)\/mcp/);
    const url = `http://127.0.0.1:${port}/mcp`;
    expect((await list(url, { host: '192.0.2.1' })).status).toBe(200);
    expect((await list(url, { host: 'evil.example' })).status).toBe(403);
    expect((await list(url, { origin: 'http://192.0.2.1' })).status).toBe(403);
  });
});

test.each([
  [['--htpp'], /unknown option '--htpp'.*--http/],
  [['extra'], /too many arguments/],
  [['--era', 'auto'], /modern, legacy/],
  [['--http', '70000'], /PORT or HOST:PORT/],
  [['--call-timeout', '30'], /a number and a unit/],
  [['--http', '0', '--allow-origin', '*'], /exact origin/],
  [['--allow-host', 'a.example'], /Add --http/],
])('serve %j is a usage error', async (args, message) => {
  expect(await cli(['serve', LAB, ...args])).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(message),
  });
});
