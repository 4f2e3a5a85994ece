import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { bearer, issuer } from '../auth/support.js';
import { cli } from '../support/cli.js';
import { repoPath } from '../support/project.js';
import { http, MODERN, modernHeaders, modernRequest, open, postModern, textOf } from '../support/wire.js';
import { hasRuntimes, packed, RUNTIMES, serveOn } from './runtimes.js';

const SETTINGS = { EDGE_GREETING: 'Hello', MCPRIG_STATE_KEYS: 'a-made-up-key-that-is-long-enough-to-use' };
const PUBLIC_URL = 'https://mcp.example.com/mcp';

let out;
beforeAll(async () => {
  if (hasRuntimes) out = await packed(repoPath('test/runtimes/fixtures/edge.mcp.ts'), '--format=fetch', '--with=oauth');
});

/** The official client. Each request goes to another process than the one before it. */
async function connect(servers, era, headers) {
  let sent = 0;
  const versionNegotiation = { mode: era === 'modern' ? { pin: MODERN } : 'legacy' };
  const client = new Client(
    { name: 'official', version: '1' },
    { capabilities: { elicitation: {} }, versionNegotiation },
  );
  client.setRequestHandler('elicitation/create', ({ params }) => {
    const [name] = Object.keys(params.requestedSchema.properties);
    return { action: 'accept', content: { [name]: name === 'confirm' ? true : 42 } };
  });
  const transport = new StreamableHTTPClientTransport(new URL(servers[0].url), {
    requestInit: { headers },
    fetch: (_url, init) => fetch(servers[sent++ % servers.length].url, init),
  });
  await client.connect(transport);
  onTestFinished(() => client.close());
  return Object.assign(client, {
    call: (name, args = {}, options) => client.callTool({ name, arguments: args }, options),
  });
}

const call = (server, name, params, options) => postModern(server.url, 'tools/call', { name, ...params }, options);

describe.skipIf(!hasRuntimes).each(RUNTIMES)('%s', (runtime) => {
  const two = (variables) => Promise.all([1, 2].map(() => serveOn(runtime, out, { ...SETTINGS, ...variables })));
  let servers;
  beforeAll(async () => {
    servers = await two();
  });

  test.each(['modern', 'legacy'])('serves a %s client from any process', async (era) => {
    const client = await connect(servers, era);
    const logging = era === 'modern' ? { logging: {} } : {};
    expect(client.getServerCapabilities()).toEqual({
      tools: {},
      resources: {},
      prompts: {},
      completions: {},
      ...logging,
    });
    const greet = async () =>
      (await client.call('greet', { name: 'Ann', at: '2026-01-31T09:30:00Z' })).structuredContent;
    const [first, second] = [await greet(), await greet()];
    expect([first.text, second.text, first.instance === second.instance]).toEqual(['Hello Ann', 'Hello Ann', false]);
    expect((await client.readResource({ uri: 'edge://notes/7' })).contents[0].text).toBe('Note 7');
    expect(textOf(await client.call('refuse'))).toContain('Not today.');

    const steps = [];
    await client.call('count', { to: 3 }, { onprogress: ({ progress }) => steps.push(progress) });
    expect(steps).toEqual([1, 2, 3]);
  });

  test('validates arguments, whoever made their schema', async () => {
    const client = await connect(servers, 'modern');
    const texts = async (name, ...all) => (await Promise.all(all.map((args) => client.call(name, args)))).map(textOf);
    const invalid = expect.stringContaining('Invalid arguments');
    expect(await texts('greet', { name: [] }, { name: 'Ann', at: 'soon' })).toEqual([invalid, invalid]);
    expect(await texts('mail', { to: 'ann@example.com' }, { to: 'ann' })).toEqual(['1 to ann@example.com', invalid]);
    expect(await texts('added', { count: 2 }, { count: 0 })).toEqual(['2', invalid]);
    expect((await client.call('greet', { name: 'x'.repeat(2 ** 20) })).structuredContent.text).toHaveLength(
      2 ** 20 + 6,
    );
  });

  test('takes each input round in another process', async () => {
    expect(textOf(await (await connect(servers, 'modern')).call('order'))).toBe('Ordered 42');
    const options = { capabilities: { elicitation: {} } };
    const { requestState, inputRequests } = (await call(servers[0], 'order', {}, options)).body.result;
    const [key] = Object.keys(inputRequests);
    const answer = (value, state = requestState) =>
      call(
        servers[1],
        'order',
        { requestState: state, inputResponses: { [key]: { action: 'accept', content: { [key]: value } } } },
        options,
      );
    expect((await answer(2)).body.result.resultType).toBe('input_required');
    expect((await answer(0)).body.error.message).toContain('does not match its request');
    expect((await answer(2, `${requestState.slice(0, -8)}AAAAAAAA`)).body.error.message).toContain('was not issued');
  });

  test('fails what needs a store, and says so', async () => {
    expect(textOf(await (await connect(servers, 'legacy')).call('order'))).toContain('legacy client needs a store');
    expect(textOf(await (await connect(servers, 'modern')).call('hidden'))).toContain('needs a store');
  });

  test("keeps each request's timers and caller apart in one process", async () => {
    const [server] = servers;
    await call(server, 'cancelled');
    const results = await Promise.all([
      call(server, 'late'),
      call(server, 'count', { arguments: { to: 30 } }),
      call(server, 'late'),
    ]);
    const late = expect.stringContaining('deadline of 50 ms');
    expect(results.map(({ body }) => textOf(body.result))).toEqual([late, 'anonymous counted', late]);
    expect(textOf((await call(server, 'late')).body.result)).toEqual(late);
  });

  test('streams at once, and cancels a call whose client has left', async () => {
    const body = modernRequest('tools/call', { name: 'wait', _meta: { progressToken: 1 } });
    const response = await open(servers[0].url, { body, headers: modernHeaders(body) });
    await expect.poll(() => response.messages()[0]?.method).toBe('notifications/progress');
    response.close();
    await expect.poll(async () => textOf((await call(servers[0], 'cancelled')).body.result)).toBe('1');
  });

  test.runIf(runtime === 'workerd')('passes conformance in every revision', async () => {
    const calls = ['greet', 'count', 'order'].flatMap((name) => ['--allow-calls', name]);
    const { code, stdout } = await cli(['conformance', servers[0].url, '--all-revisions', ...calls]);
    expect(code, stdout).toBe(0);
  });

  test('checks Host, Origin and the size of a body', async () => {
    const [server] = servers;
    const refusal = async (headers) => (await call(server, 'cancelled', {}, { headers })).body.error.message;
    expect(await refusal({ host: 'mcp.example.com' })).toContain('MCPRIG_PUBLIC_URL');
    expect(await refusal({ origin: 'https://other.example' })).toContain('MCPRIG_ALLOW_ORIGIN');
    const headers = { 'content-length': String(33 * 2 ** 20) };
    expect((await http(server.url, { headers, body: '{}' })).status).toBe(413);
  });

  test("takes an issuer's tokens, and follows its keys", async () => {
    const tokens = await issuer();
    const guarded = await two({ MCPRIG_ISSUER: tokens.origin, MCPRIG_PUBLIC_URL: PUBLIC_URL });
    const as = async (sub, aud = PUBLIC_URL) => bearer(await tokens.sign({ sub, aud }));
    for (const era of ['modern', 'legacy']) {
      const client = await connect(guarded, era, await as(era));
      expect(textOf(await client.call('count', { to: 2 }))).toBe(`${era} counted`);
    }
    const [server] = guarded;
    const count = (headers) =>
      call(server, 'count', { arguments: { to: 5 } }, { headers: { host: 'mcp.example.com', ...headers } });
    const both = await Promise.all([count(await as('ann')), count(await as('bob'))]);
    expect(both.map(({ body }) => textOf(body.result))).toEqual(['ann counted', 'bob counted']);
    expect((await count(await as('ann', 'https://other.example'))).status).toBe(401);
    const [, metadata] = /resource_metadata="([^"]+)"/.exec((await count()).headers['www-authenticate']);
    const found = await http(new URL(new URL(metadata).pathname, server.url), { method: 'GET' });
    expect(found.body).toMatchObject({ resource: PUBLIC_URL, authorization_servers: [tokens.origin] });

    // On workerd no timer is shared.
    if (runtime !== 'workerd') {
      const guess = async (name) =>
        textOf(
          (await call(server, 'guess', { arguments: { starts: name === 'ann' } }, { headers: await as(name) })).body
            .result,
        );
      await guess('ann');
      expect(await guess('bob')).toBe('unknown');
    }

    for (const _rotation of [1, 2]) {
      await tokens.rotate();
      await expect.poll(async () => (await count(await as('ann'))).status, { interval: 250 }).toBe(200);
    }
  });
});
