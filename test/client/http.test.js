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
    ['a gateway gives up', (exchange) => exchange.status(504)],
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

  test('progress puts off the timeout, but not the deadline', async () => {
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

test('a bot filter is named', async () => {
  const server = await listen((_request, response) =>
    response.writeHead(403, { 'content-type': 'text/html', server: 'shield' }).end('<title>Just a moment</title>'),
  );
  await expect(clientOf(server.origin)).rejects.toMatchObject({
    message: expect.stringContaining('HTTP 403: Just a moment'),
    fix: expect.stringContaining('A web page from shield'),
  });
});
