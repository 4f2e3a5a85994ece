import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { clientOf, LEGACY_SERVER, listen, MODERN_SERVER, mockHttp, text, tool, withSessions } from './servers.js';

async function meeting(methods, options) {
  const server = await mockHttp(methods);
  return { server, client: await clientOf(server.url, options) };
}

describe('lists', () => {
  const paged = (nextOf) => ({
    ...MODERN_SERVER,
    'tools/list': ({ params: { cursor } }) => ({ tools: [tool(`after ${cursor}`)], nextCursor: nextOf(cursor) }),
  });

  test('the empty cursor is followed', async () => {
    const { client } = await meeting(paged((cursor) => (cursor === undefined ? '' : undefined)));
    expect((await client.list('tools')).map(({ name }) => name)).toEqual(['after undefined', 'after ']);
  });

  test.each([
    ['stands still', () => ''],
    ['goes round', (cursor) => (cursor === 'a' ? 'b' : 'a')],
  ])('a cursor that %s is an error', async (_how, nextOf) => {
    const { client } = await meeting(paged(nextOf));
    await expect(client.list('tools')).rejects.toMatchObject({ code: 'server.cursor-loop' });
  });
});

test('calls that start together share one listing, but not its end', async () => {
  const { server, client } = await meeting({
    ...MODERN_SERVER,
    'tools/list': (_exchange, earlier) => earlier > 0 && MODERN_SERVER['tools/list'],
  });
  const stop = new AbortController();
  const first = client.callTool('work', {}, { signal: stop.signal }).catch((error) => error.name);
  const second = client.callTool('work');
  await expect.poll(() => server.seen('tools/list')).toHaveLength(1);
  stop.abort();
  expect([await first, await second]).toEqual(['AbortError', text('done')]);

  const other = await meeting(MODERN_SERVER);
  await Promise.all([1, 2, 3].map(() => other.client.callTool('work')));
  expect(other.server.seen('tools/list')).toHaveLength(1);
});

describe('a handshake that is refused for its version', () => {
  const only = (protocolVersion, data) => ({
    initialize: ({ params, refuse }) =>
      params.protocolVersion === protocolVersion
        ? { ...LEGACY_SERVER.initialize, protocolVersion }
        : refuse(400, -32602, 'Unsupported protocol version', data),
  });

  test('is made again with one that the server lists, unless ours was chosen', async () => {
    const { server, client } = await meeting(only('2025-03-26', { supported: ['2024-11-05', '2025-03-26'] }));
    expect(client.protocolVersion).toBe('2025-03-26');
    await expect(clientOf(server.url, { protocol: '2025-06-18' })).rejects.toMatchObject({ code: 'era.mismatch' });
  });

  test('says what to try if the server lists none', async () => {
    await expect(meeting(only('2025-03-26'))).rejects.toMatchObject({ fix: expect.stringContaining('--protocol') });
  });
});

describe('an HTTP+SSE server', () => {
  const opens = (endpoint) => (exchange) => exchange.event(`event: endpoint\ndata: ${endpoint}\n\n`);

  test('is found although it answers a POST with its stream', async () => {
    const server = await mockHttp({
      'server/discover': opens('/messages'),
      GET: opens('/messages'),
      initialize(exchange) {
        if (exchange.path === '/mcp') return opens('/messages')(exchange);
        exchange.status(202);
        return server.seen('GET')[0].event({ id: exchange.id, result: LEGACY_SERVER.initialize });
      },
    });
    expect((await clientOf(server.url)).transport).toBe('sse');
  });

  test('is named when its endpoint has lost the prefix of a proxy', async () => {
    const initialize = ({ path, status }) => status(path === '/mcp' ? 405 : 404);
    await expect(meeting({ GET: opens('/messages?session=1'), initialize })).rejects.toMatchObject({
      code: 'http.sse-endpoint',
      message: expect.stringContaining('/messages for messages, which answers HTTP 404'),
    });
  });
});

test('every request names the client, and a POST accepts both kinds of answer', async () => {
  const { server, client } = await meeting(LEGACY_SERVER);
  await client.callTool('work');
  for (const { headers } of server.seen())
    expect(headers).toMatchObject({
      accept: 'application/json, text/event-stream',
      'user-agent': expect.stringMatching(/^mcprig\//),
    });
});

describe.concurrent('the GET stream', () => {
  const answer = { roots: () => ({ roots: [] }) };

  test('is open before any call that may be asked on it, on a slow server and in a new session too', async () => {
    const open = new Set();
    let lost;
    const { client } = await meeting(
      {
        initialize: (exchange, earlier) => sleep(earlier ? 300 : 500).then(() => withSessions()(exchange, earlier)),
        async GET({ event, headers }, earlier) {
          await sleep(earlier ? 0 : 1_100);
          open.add(headers['mcp-session-id']);
          event(': open\n\n');
        },
        'tools/call': ({ headers: { 'mcp-session-id': session }, status }) =>
          session === lost ? status(404) : text(`${session} ${open.has(session)}`),
      },
      { answer },
    );
    const twoCalls = () => Promise.all([client.callTool('work'), client.callTool('work')]);
    expect(await twoCalls()).toEqual([text('s0 true'), text('s0 true')]);
    lost = 's0';
    expect(await twoCalls()).toEqual([text('s1 true'), text('s1 true')]);
  });

  test('is opened at once for a new session, however long the old one was to wait', async () => {
    const open = new Set();
    let lost;
    const { client } = await meeting(
      {
        initialize: withSessions(),
        GET({ event, headers, response }, earlier) {
          open.add(headers['mcp-session-id']);
          event('retry: 600000\n\n');
          if (!earlier) response.end();
        },
        'tools/call': ({ headers: { 'mcp-session-id': session }, status }) =>
          session === lost ? status(404) : text(`${session} ${open.has(session)}`),
      },
      { answer },
    );
    await client.callTool('work');
    lost = 's0';
    expect(await client.callTool('work')).toEqual(text('s1 true'));
  });

  test('holds up no call for good when it never answers', async () => {
    const { client } = await meeting({ ...LEGACY_SERVER, GET() {} }, { answer });
    expect(await client.callTool('work')).toEqual(text('done'));
  });

  test.each([
    ['at once', ': bye\n\n', (ms) => 2 + ms / 50],
    ['with a delay that no timer holds', 'retry: 99999999999\n\n', () => 1],
  ])('is not opened in a tight loop when it ends %s', async (_how, event, mostIn) => {
    const ends = (exchange) => void [exchange.event(event), exchange.response.end()];
    const { server, client } = await meeting({ ...LEGACY_SERVER, GET: ends }, { onNotification() {} });
    const began = performance.now();
    await sleep(300);
    await client.close();
    expect(server.seen('GET').length).toBeLessThanOrEqual(mostIn(performance.now() - began));
  });
});

describe('sessions', () => {
  test.each([
    [404, 'Not found'],
    [400, 'No valid session ID provided'],
  ])('one that is lost with %i is opened again, once for all calls', async (status, why) => {
    const { server, client } = await meeting({
      ...LEGACY_SERVER,
      initialize: withSessions(),
      'tools/call': (exchange) =>
        exchange.headers['mcp-session-id'] === 's0' ? exchange.refuse(status, -32000, why) : text('done'),
    });
    expect(await Promise.all([client.callTool('work'), client.callTool('work')])).toEqual([text('done'), text('done')]);
    expect(server.seen('initialize').map(({ headers }) => headers['mcp-session-id'])).toEqual([undefined, undefined]);
    await client.close();
    expect(server.seen('DELETE')[0].headers['mcp-session-id']).toBe('s1');
  });

  test('one that is lost every time is an error', async () => {
    const { server, client } = await meeting({
      initialize: withSessions(),
      'tools/list': (exchange) => exchange.status(404),
    });
    await expect(client.list('tools')).rejects.toMatchObject({ status: 404 });
    expect(server.seen('initialize')).toHaveLength(2);
  });

  test.each([200, 204])('a notification may be answered with %i', async (status) => {
    const { client } = await meeting({
      ...LEGACY_SERVER,
      'notifications/initialized': (exchange) => exchange.status(status, {}, 'null'),
    });
    expect(await client.callTool('work')).toEqual(text('done'));
  });
});

describe('streams', () => {
  const breaksOnce = (result) => (exchange, earlier) => {
    if (earlier > 0) return result;
    exchange.event(': working\n\n');
    return exchange.cut();
  };

  test('a list is sent again under a new id', async () => {
    const { server, client } = await meeting({ ...MODERN_SERVER, 'tools/list': breaksOnce({ tools: [] }) });
    expect(await client.list('tools')).toEqual([]);
    expect(new Set(server.seen('tools/list').map(({ id }) => id)).size).toBe(2);
  });

  test.each([
    ['its stream breaks', breaksOnce(text('done'))],
    ['its stream ends', (exchange) => void [exchange.event(': working\n\n'), exchange.response.end()]],
    ['it is accepted and no more', (exchange) => exchange.status(202)],
    ...[500, 502, 504, 524].map((status) => [`it gets ${status}`, (exchange) => exchange.status(status)]),
  ])('a call has an unknown outcome when %s', async (_how, reaction) => {
    const { server, client } = await meeting({ ...MODERN_SERVER, 'tools/call': reaction });
    await expect(client.callTool('work')).rejects.toMatchObject({ code: 'call.outcome-unknown' });
    expect(server.seen('tools/call')).toHaveLength(1);
  });

  test('a call is sent again when the user chose that', async () => {
    const { client } = await meeting({ ...MODERN_SERVER, 'tools/call': breaksOnce(text('done')) }, { resend: true });
    expect(await client.callTool('work')).toEqual(text('done'));
  });

  test.each([
    ['2025-03-26', 'id: e1\nretry: 20\ndata: \n\n'],
    ['2025-06-18', 'retry: 20\n\nid: e1\ndata\n\n'],
    ['2025-11-25', 'id: e1\r\nretry: 20\r\ndata:\r\n\r\n'],
  ])('%s resumes after %j', async (protocolVersion, priming) => {
    const { server, client } = await meeting({
      initialize: { ...LEGACY_SERVER.initialize, protocolVersion },
      'tools/call'(exchange) {
        exchange.event(priming);
        exchange.cut();
      },
      GET: (exchange) => exchange.event({ id: server.seen('tools/call')[0].id, result: text('resumed') }),
    });
    expect(await client.callTool('work')).toEqual(text('resumed'));
    expect(server.seen('GET').map(({ headers }) => headers['last-event-id'])).toEqual(['e1']);
    await expect.poll(() => server.seen('GET')[0].response.destroyed).toBe(true);
  });

  test('an event that is cut short is fetched again', async () => {
    const { server, client } = await meeting({
      ...LEGACY_SERVER,
      'tools/call'({ event, response }) {
        event('id: e1\nretry: 1\ndata:\n\nid: e2\ndata: {"jsonrpc":"2.0","resu');
        response.end();
      },
      GET: ({ event, headers }) =>
        event({ id: server.seen('tools/call')[0].id, result: text(headers['last-event-id']) }),
    });
    expect(await client.callTool('work')).toEqual(text('e1'));
  });

  test('what onProgress throws fails the call, and is not taken for a broken stream', async () => {
    const { client } = await meeting({
      ...MODERN_SERVER,
      'tools/call': ({ event, id }) =>
        event({ method: 'notifications/progress', params: { progressToken: id, progress: 1 } }),
    });
    await expect(client.callTool('work', {}, { onProgress: () => JSON.parse('') })).rejects.toThrow(SyntaxError);
  });

  test('data on several lines, with no blank line at the end, is read', async () => {
    const { client } = await meeting({
      ...MODERN_SERVER,
      'tools/call'({ event, id, response }) {
        event(`data: {"jsonrpc":"2.0",\r\ndata: "id":${id},"result":{"content":[]}}`);
        response.end();
      },
    });
    expect(await client.callTool('work')).toEqual({ content: [] });
  });

  test('giving up closes a modern response, and notifies a legacy server', async () => {
    const modern = await meeting({ ...MODERN_SERVER, 'tools/call': () => {} });
    const legacy = await meeting({ ...LEGACY_SERVER, 'tools/call': () => {} });
    for (const { client, server } of [modern, legacy]) {
      const stop = new AbortController();
      const call = client.callTool('work', {}, { signal: stop.signal });
      await expect.poll(() => server.seen('tools/call')).toHaveLength(1);
      stop.abort();
      await expect(call).rejects.toMatchObject({ name: 'AbortError' });
    }
    await expect.poll(() => modern.server.seen('tools/call')[0].response.destroyed).toBe(true);
    await expect.poll(() => legacy.server.seen('notifications/cancelled')).toHaveLength(1);
    expect(modern.server.seen('notifications/cancelled')).toEqual([]);
  });

  test.concurrent('a reply that comes a byte at a time is read, and one that never ends times out', async () => {
    const { client } = await meeting({
      ...MODERN_SERVER,
      async 'tools/call'({ id, response }, earlier) {
        response.writeHead(200, { 'content-type': earlier % 2 ? 'text/event-stream' : 'application/json' });
        const json = JSON.stringify({ jsonrpc: '2.0', id, result: text('世界') });
        for (const byte of Buffer.from(earlier % 2 ? `data: ${json}` : json))
          await sleep(1, response.write(Buffer.of(byte)));
        while (earlier > 1 && !response.destroyed) await sleep(5, response.write(' '));
        response.end();
      },
    });
    for (const _kind of ['JSON', 'events']) expect(await client.callTool('work')).toEqual(text('世界'));
    for (const _kind of ['JSON', 'events'])
      await expect(client.callTool('work', {}, { timeoutMs: 200 })).rejects.toMatchObject({ code: 'server.timed-out' });
  });

  test.concurrent('progress puts off the timeout, but not the deadline', async () => {
    const { client } = await meeting(
      {
        ...MODERN_SERVER,
        'tools/call'({ event, params: { _meta }, response }) {
          const tick = {
            method: 'notifications/progress',
            params: { progressToken: _meta.progressToken, progress: 1 },
          };
          const timer = setInterval(event, 20, tick);
          response.on('close', () => clearInterval(timer));
        },
      },
      { maxTimeMs: 1_500 },
    );
    await expect(client.callTool('work', {}, { timeoutMs: 1_000 })).rejects.toThrow(
      'did not finish tools/call within 1.5 s',
    );
  });
});

describe('mirrored headers', () => {
  const marked = (header, more) => ({ type: 'string', 'x-mcp-header': header, ...more });

  test('repeat the body, but never a secret; a tool with a bad mark is left out', async () => {
    const tools = [
      tool('größe', { region: marked('Region'), pin: marked('Pin', { writeOnly: true }) }),
      tool('bad', { ratio: marked('Ratio', { type: 'number' }) }),
    ];
    const { server, client } = await meeting({ ...MODERN_SERVER, 'tools/list': { tools } });
    expect(await client.list('tools')).toEqual([tools[0]]);
    await client.callTool('größe', { region: 'eu\r\nx: 1', pin: '1234' });
    const mirrored = Object.entries(server.seen('tools/call')[0].headers).filter(([name]) => name.startsWith('mcp-'));
    expect(Object.fromEntries(mirrored)).toEqual({
      'mcp-protocol-version': '2026-07-28',
      'mcp-method': 'tools/call',
      'mcp-name': '=?base64?Z3LDtsOfZQ==?=',
      'mcp-param-region': '=?base64?ZXUNCng6IDE=?=',
    });
  });

  test('-32020 lists again and retries once', async () => {
    const { server, client } = await meeting({
      ...MODERN_SERVER,
      'tools/list': (_exchange, earlier) => ({
        ttlMs: 60_000,
        tools: [tool('work', earlier ? { region: marked('Region') } : {})],
      }),
      'tools/call': (exchange) => (exchange.headers['mcp-param-region'] ? text('done') : exchange.refuse(400, -32020)),
    });
    expect(await client.callTool('work', { region: 'eu' })).toEqual(text('done'));
    await expect(client.callTool('work')).rejects.toMatchObject({ rpc: { code: -32020 } });
    expect(server.seen('tools/call')).toHaveLength(4);
  });
});

describe('redirects', () => {
  test('are followed within the origin, with the body and the credentials', async () => {
    const server = await mockHttp({
      'server/discover': (exchange) =>
        exchange.path === '/mcp' ? exchange.status(307, { location: '/mcp/' }) : MODERN_SERVER['server/discover'],
    });
    await clientOf(server.url.replace('//', '//ann:100%25%@'));
    expect(server.seen().at(-1).headers.authorization).toBe(`Basic ${btoa('ann:100%%')}`);
  });

  test('take nothing to another origin, nor does an SSE endpoint', async () => {
    const other = await mockHttp(MODERN_SERVER);
    const redirecting = await listen((_request, response) => response.writeHead(307, { location: other.url }).end());
    const sse = await mockHttp({ GET: (exchange) => exchange.event(`event: endpoint\ndata: ${other.url}\n\n`) });
    for (const url of [redirecting.origin, sse.url])
      await expect(clientOf(url)).rejects.toMatchObject({ code: 'http.other-origin' });
    expect(other.seen()).toEqual([]);
  });

  test('end when they loop', async () => {
    const server = await listen((_request, response) => response.writeHead(308, { location: '/again' }).end());
    await expect(clientOf(server.origin)).rejects.toMatchObject({ code: 'http.redirect-loop' });
  });
});

test('a wrong path is named, although its 404 holds a JSON-RPC error', async () => {
  const body = JSON.stringify({ jsonrpc: '2.0', error: { code: -32600, message: 'Not here' } });
  const server = await listen((_request, response) => response.writeHead(404).end(body));
  await expect(clientOf(server.origin)).rejects.toMatchObject({
    blame: 'unreachable',
    message: expect.stringContaining('HTTP 404: Not here'),
    fix: expect.stringContaining('Check the path'),
  });
});

test('a bot filter is named', async () => {
  const server = await listen((_request, response) =>
    response.writeHead(403, { 'content-type': 'text/html', server: 'shield' }).end('<title>Just a moment</title>'),
  );
  await expect(clientOf(server.origin)).rejects.toMatchObject({
    message: expect.stringContaining('HTTP 403: Just a moment'),
    fix: expect.stringContaining('A web page from shield'),
  });
});
