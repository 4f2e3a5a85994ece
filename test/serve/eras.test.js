import { beforeEach, describe, expect, test } from 'vitest';
import {
  http,
  initializeRequest,
  legacyRequest,
  MODERN,
  modernHeaders,
  modernRequest,
  notification,
  openSession,
  textOf,
} from '../support/wire.js';
import { LEGACY, labOnHttp, labOnStdio } from './lab.js';

const VERSION = 'io.modelcontextprotocol/protocolVersion';
const CAPABILITIES = 'io.modelcontextprotocol/clientCapabilities';

const verdict = ({ status, body }) => [status, body.error?.code];

let lab;
beforeEach(async () => {
  lab ??= await labOnHttp();
});

describe('a modern request over HTTP', () => {
  test.each([
    ['no _meta', undefined, MODERN, -32602],
    ['no version', { [CAPABILITIES]: {} }, MODERN, -32602],
    ['no capabilities', { [VERSION]: MODERN }, MODERN, -32602],
    ['no version header', { [VERSION]: MODERN, [CAPABILITIES]: {} }, undefined, -32020],
    ['a legacy version header', { [VERSION]: MODERN, [CAPABILITIES]: {} }, '2025-11-25', -32020],
    ['an unknown version that differs from the header', { [VERSION]: 'v9', [CAPABILITIES]: {} }, MODERN, -32020],
    ['an unknown version', { [VERSION]: 'v9', [CAPABILITIES]: {} }, 'v9', -32022],
    ['a legacy version', { [VERSION]: '2025-11-25', [CAPABILITIES]: {} }, '2025-11-25', -32022],
  ])('with %s is refused under its own id', async (_, _meta, version, code) => {
    const body = legacyRequest('tools/list', { _meta });
    const response = await http(lab.url, {
      body,
      headers: { 'mcp-method': 'tools/list', 'mcp-protocol-version': version },
    });
    expect([...verdict(response), response.body.id]).toEqual([400, code, body.id]);
  });

  test('that is refused its version is offered those that discovery lists', async () => {
    const { body } = await lab.post(
      'tools/list',
      { _meta: { [VERSION]: 'v9' } },
      { headers: { 'mcp-protocol-version': 'v9' } },
    );
    const { supportedVersions } = (await lab.modern('server/discover')).result;
    expect(supportedVersions.toSorted()).toEqual([...LEGACY, MODERN]);
    expect(body.error.data).toEqual({ requested: 'v9', supported: supportedVersions });
  });

  test.each([
    'initialize',
    'ping',
    'logging/setLevel',
    'resources/subscribe',
    'resources/unsubscribe',
    'tasks/list',
    'roots/list',
    'notifications/cancelled',
    'toString',
  ])('for %s finds no method', async (method) => expect(verdict(await lab.post(method))).toEqual([404, -32601]));

  const routed = { 'mcp-param-region': 'eu', 'mcp-param-shard': '7' };
  test.each([
    [{}, true],
    [{ 'mcp-name': '=?base64?cm91dGU=?=', 'mcp-param-region': '=?base64?ZXU=?=' }, true],
    [{ 'mcp-param-shard': '7.0', 'mcp-param-unknown': 'x' }, true],
    [{ 'mcp-session-id': 'stale', 'last-event-id': '1' }, true],
    [{ 'mcp-method': undefined }, false],
    [{ 'mcp-method': 'Tools/Call' }, false],
    [{ 'mcp-name': undefined }, false],
    [{ 'mcp-name': 'echo' }, false],
    [{ 'mcp-name': ['route', 'echo'] }, false],
    [{ 'mcp-param-region': undefined }, false],
    [{ 'mcp-param-region': 'us' }, false],
    [{ 'mcp-param-region': '=?base64?ZXU?=' }, false],
    [{ 'mcp-param-shard': '8' }, false],
  ])('with the headers %o is served: %s', async (headers, served) => {
    const params = { name: 'route', arguments: { region: 'eu', shard: 7 } };
    const response = await lab.post('tools/call', params, { headers: { ...routed, ...headers } });
    expect(verdict(response)).toEqual(served ? [200, undefined] : [400, -32020]);
    expect(response.headers).not.toHaveProperty('mcp-session-id');
  });

  test('needs no header for a null or absent argument, and may not send one', async () => {
    const params = { name: 'route', arguments: { region: null } };
    expect(verdict(await lab.post('tools/call', params))).toEqual([200, undefined]);
    expect(verdict(await lab.post('tools/call', params, { headers: routed }))).toEqual([400, -32020]);
  });

  test('is cancelled by a disconnect, and not by a stranger who guesses its id', async () => {
    const hold = (key) =>
      modernRequest('tools/call', { name: 'hold', arguments: { key }, _meta: { progressToken: 1 } });
    const request = hold('guessed');
    const [guessed, dropped] = await Promise.all([lab.open(request), lab.open(hold('dropped'))]);
    const body = notification('notifications/cancelled', { requestId: request.id });
    expect(await http(lab.url, { body, headers: { 'mcp-protocol-version': MODERN } })).toMatchObject({
      status: 202,
      text: '',
    });
    dropped.close();
    await lab.logged(/aborted dropped/);
    await lab.call('release', { key: 'guessed' });
    expect(textOf((await guessed.ended).body.result)).toBe('released guessed');
  });

  test('has an anonymous caller', async () => {
    expect(JSON.parse(textOf(await lab.call('whoami'))).caller.anonymous).toBe(true);
  });
});

test('one process serves both eras at once, and takes initialize after server/discover', async () => {
  const server = labOnStdio();
  const missing = { uri: 'lab://absent' };
  expect((await server.modern('server/discover')).result.supportedVersions).toContain(MODERN);
  expect((await server.ask(legacyRequest('ping'))).result).toEqual({});
  expect((await server.ask(legacyRequest('tools/list'))).error.code).toBe(-32602);
  expect((await server.ask(initializeRequest('2025-06-18'))).result.protocolVersion).toBe('2025-06-18');
  expect((await server.ask(legacyRequest('resources/read', missing))).error.code).toBe(-32002);
  expect((await server.modern('resources/read', missing)).error.code).toBe(-32602);

  await server.ask(legacyRequest('logging/setLevel', { level: 'debug' }));
  await server.call('report');
  expect(server.messages().filter(({ method }) => method)).toEqual([]);
});

describe('--era modern', () => {
  test('refuses a handshake and says what it speaks, and has no sessions', async () => {
    const server = await labOnHttp(['--era', 'modern']);
    const { body } = await http(server.url, { body: initializeRequest('2025-11-25') });
    expect(body.error).toMatchObject({ code: -32022, data: { supported: [MODERN], requested: '2025-11-25' } });
    expect((await server.modern('server/discover')).result.supportedVersions).toEqual([MODERN]);
    for (const method of ['GET', 'DELETE']) {
      const response = await http(server.url, { method, headers: { 'mcp-session-id': 'a' } });
      expect([response.status, response.headers.allow]).toEqual([405, 'POST']);
    }
  });
});

describe('--era legacy', () => {
  test('gives a modern client on HTTP no modern error, so that it falls back', async () => {
    const { url } = await labOnHttp(['--era', 'legacy']);
    const body = modernRequest('server/discover');
    expect(verdict(await http(url, { body, headers: modernHeaders(body) }))).toEqual([400, -32600]);
    expect((await (await openSession(url)).ask('ping')).result).toEqual({});
  });

  test('does not know server/discover on stdio, and stays up', async () => {
    const server = labOnStdio(['--era', 'legacy']);
    expect((await server.modern('server/discover')).error.code).toBe(-32601);
    expect((await server.ask(initializeRequest('2025-11-25'))).result.protocolVersion).toBe('2025-11-25');
  });
});
