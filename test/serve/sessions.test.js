import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, describe, expect, test } from 'vitest';
import {
  http,
  initializeRequest,
  legacyRequest,
  MODERN,
  notification,
  open,
  openSession as openAnySession,
  textOf,
} from '../support/wire.js';
import { LEGACY, labOnHttp, paramsOf } from './lab.js';

let lab;
beforeEach(async () => {
  lab ??= await labOnHttp();
});

const openSession = (url, revision = '2025-06-18') => openAnySession(url, revision);
const ping = () => legacyRequest('ping');
const hold = (key) => legacyRequest('tools/call', { name: 'hold', arguments: { key }, _meta: { progressToken: 1 } });
const getStream = (url, { headers }) => open(url, { method: 'GET', headers });

describe('the handshake', () => {
  test.each([...LEGACY.map((revision) => [revision, revision]), [MODERN, '2025-11-25'], ['1999', '2025-11-25']])(
    'answers %s with %s, whatever the header says',
    async (asked, agreed) => {
      const { body, headers } = await http(lab.url, {
        body: initializeRequest(asked),
        headers: { 'mcp-protocol-version': asked },
      });
      expect(body.result.protocolVersion).toBe(agreed);
      expect(headers['mcp-session-id']).toMatch(/^[!-~]{22,}$/);
    },
  );

  test.each([
    ['without its params', legacyRequest('initialize'), 'protocolVersion is required'],
    [
      'with huge capabilities',
      initializeRequest('2025-11-25', { experimental: { a: { b: 'x'.repeat(9_000) } } }),
      'limit of 8 KiB',
    ],
  ])('%s opens no session', async (_, request, message) => {
    const { body, headers } = await http(lab.url, { body: request });
    expect(body.error.message).toContain(message);
    expect(headers).not.toHaveProperty('mcp-session-id');
  });
});

describe('a session', () => {
  test.each(['POST', 'GET', 'DELETE'])('is needed for %s: 400 if absent, 404 if unknown', async (method) => {
    const { headers } = await openSession(lab.url);
    const send = async (given) =>
      (await http(lab.url, { method, headers: given, body: method === 'POST' ? ping() : undefined })).status;
    expect(await send({ 'mcp-protocol-version': '2025-11-25' })).toBe(400);
    expect(await send({ 'mcp-session-id': 'invented' })).toBe(404);
    expect(await send({ ...headers, 'mcp-protocol-version': '1999' })).toBe(400);
  });

  test('has its own log level, and mirrors no headers', async () => {
    const [quiet, chatty] = await Promise.all([openSession(lab.url), openSession(lab.url)]);
    await quiet.ask('logging/setLevel', { level: 'error' });
    await chatty.ask('logging/setLevel', { level: 'debug' });
    const logs = async ({ post }) =>
      paramsOf((await post(legacyRequest('tools/call', { name: 'report' }))).messages(), 'notifications/message');
    expect([(await logs(quiet)).length, (await logs(chatty)).length]).toEqual([1, 3]);
    expect((await quiet.ask('logging/setLevel', { level: 'loud' })).error.code).toBe(-32602);
    expect(textOf((await quiet.ask('tools/call', { name: 'route', arguments: { shard: 1 } })).result)).toBe(
      '{"shard":1}',
    );
  });

  test('hears of changes on its GET stream, and of a resource only while it subscribes', async () => {
    const session = await openSession(lab.url);
    const stream = await getStream(lab.url, session);
    expect([stream.status, stream.headers['content-type']]).toEqual([200, 'text/event-stream']);
    const heard = () => stream.messages().map(({ method, params }) => params?.uri ?? method);
    const listChanged = 'notifications/tools/list_changed';
    await session.ask('resources/subscribe', { uri: 'lab://readme' });
    await lab.call('change');
    await expect.poll(heard).toEqual(['lab://readme', listChanged]);
    await session.ask('resources/unsubscribe', { uri: 'lab://readme' });
    await lab.call('change');
    await expect.poll(heard).toEqual(['lab://readme', listChanged, listChanged]);
  });

  test('may open its GET stream again, which ends the old one', async () => {
    const session = await openSession(lab.url);
    const old = await getStream(lab.url, session);
    expect((await getStream(lab.url, session)).status).toBe(200);
    expect((await old.ended).incoming.complete).toBe(true);
  });

  test('cancels only its own calls, and a disconnect cancels none', async () => {
    const [one, other] = await Promise.all([openSession(lab.url), openSession(lab.url)]);
    const begin = (key, { headers }) => open(lab.url, { body: { ...hold(key), id: 1 }, headers });
    (await begin('survivor', one)).close();
    const cancelled = await begin('victim', other);
    await other.post(notification('notifications/cancelled', { requestId: 1 }));
    await lab.logged(/aborted victim/);
    expect((await cancelled.ended).messages().filter((message) => 'id' in message)).toEqual([]);
    expect(lab.stderr).not.toContain('aborted survivor');
    await lab.call('release', { key: 'survivor' });
  });

  test('ends on DELETE, with its stream and its calls', async () => {
    const session = await openSession(lab.url);
    const { headers } = session;
    const streams = [await getStream(lab.url, session), await open(lab.url, { body: hold('deleted'), headers })];
    expect((await http(lab.url, { method: 'DELETE', headers })).status).toBe(200);
    await Promise.all(streams.map(({ ended }) => ended));
    await lab.logged(/aborted deleted/);
    expect((await session.post(ping())).status).toBe(404);
  });
});

describe('limits', () => {
  test('a full table refuses newcomers by name, evicts nobody and leaves modern requests alone', async () => {
    const server = await labOnHttp(['--max-sessions', '2']);
    const [first, second] = [await openSession(server.url), await openSession(server.url)];
    const greet = () => http(server.url, { body: initializeRequest('2025-11-25') });
    expect(await greet()).toMatchObject({
      status: 503,
      body: { error: { message: expect.stringContaining('--max-sessions') } },
    });
    expect((await first.post(ping())).status).toBe(200);
    expect((await server.post('tools/list')).status).toBe(200);
    await http(server.url, { method: 'DELETE', headers: second.headers });
    expect((await greet()).status).toBe(200);
  });

  test('an idle session expires, unless it holds its stream or has a call running', async () => {
    const server = await labOnHttp(['--session-timeout', '2s', '--max-sessions', '3']);
    const listening = await openSession(server.url);
    await getStream(server.url, listening);
    const working = await openSession(server.url);
    const call = await open(server.url, { body: hold('long'), headers: working.headers });
    const idle = await openSession(server.url);
    await sleep(2_600);
    expect((await openSession(server.url)).greeting.status).toBe(200);
    await server.call('release', { key: 'long' });
    await call.ended;
    const statuses = await Promise.all([idle, listening, working].map(async ({ post }) => (await post(ping())).status));
    expect(statuses).toEqual([404, 200, 200]);
  });
});

describe('a batch', () => {
  test('is answered member by member in 2025-03-26', async () => {
    const { post } = await openSession(lab.url, '2025-03-26');
    const requests = [
      legacyRequest('tools/call', { name: 'pause', arguments: { ms: 5 } }),
      ping(),
      initializeRequest('2025-03-26'),
    ];
    const { status, body } = await post([...requests, notification('notifications/initialized'), 7]);
    const replyTo = ({ id }) => body.find((reply) => reply.id === id);
    expect([status, body.length]).toEqual([200, 4]);
    expect([...requests, { id: null }].map(replyTo)).toMatchObject([
      { result: { content: [{ text: 'paused' }] } },
      { result: {} },
      { error: { code: -32600 } },
      { error: { code: -32600 } },
    ]);
    expect(await post([notification('notifications/initialized')])).toMatchObject({ status: 202, text: '' });
    expect((await post([])).body.error.code).toBe(-32600);
  });

  test('is refused whole in any other revision, and without a session', async () => {
    const { headers } = await openSession(lab.url, '2025-06-18');
    for (const given of [headers, {}]) {
      expect(await http(lab.url, { body: [ping()], headers: given })).toMatchObject({
        status: 400,
        body: { error: { code: -32600 } },
      });
    }
  });
});
