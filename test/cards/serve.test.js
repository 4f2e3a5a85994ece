import { createServer } from 'node:http';
import express from 'express';
import { describe, expect, test } from 'vitest';
import { connect, fetchServerCard } from '../../src/client/index.ts';
import { conformance } from '../../src/features/conformance/conformance.ts';
import { createFetchHandler, createHandler } from '../../src/index.ts';
import { cardProblem } from '../../src/protocol/server-card.ts';
import { cleanUp } from '../support/cleanup.js';
import { project } from '../support/project.js';
import { http } from '../support/wire.js';

const SHOP = {
  name: 'My shop',
  version: '1.2.0',
  instructions: 'Only for staff.',
  tools: [{ name: 'refund', inputSchema: { type: 'object' }, run: () => 'done' }],
};
const MODULE = { 'shop.mcp.js': 'export const tools = [];' };
const PACKAGE = { name: '@acme/orders', description: 'Looks up orders', repository: 'github:acme/orders' };
const authenticate = () => undefined;

async function listening(handler, app = handler) {
  const server = createServer(app);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  cleanUp(() => handler.close().then(() => server.close().closeAllConnections()));
  return `http://127.0.0.1:${server.address().port}/api/mcp`;
}

const serve = async (options) => listening(await createHandler(SHOP, { store: ':memory:', ...options }));

async function getCard(source, options, url = 'http://localhost/mcp/server-card', init) {
  const handler = await createFetchHandler(source, { store: ':memory:', ...options });
  cleanUp(() => handler.close());
  return handler.fetch(new Request(url, init));
}

test('the card has the identity and the address, and passes every check', async () => {
  const url = await serve();
  expect(await fetchServerCard({ url })).toEqual({
    $schema: 'https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json',
    name: 'com.example/My-shop',
    version: '1.2.0',
    description: 'An MCP server.',
    remotes: [
      {
        type: 'streamable-http',
        url,
        supportedProtocolVersions: ['2026-07-28', '2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'],
      },
    ],
  });
  const { checks } = await conformance({ url }, { only: ['card'] });
  expect(checks.filter(({ status }) => status !== 'pass')).toMatchObject([{ id: 'card.https', status: 'skip' }]);
});

test('Express serves it on a route beside the endpoint', async () => {
  const handler = await createHandler(SHOP, { store: ':memory:', era: 'modern' });
  const url = await listening(handler, express().all(['/api/mcp', '/api/mcp/server-card'], handler));
  expect((await fetchServerCard({ url })).remotes).toMatchObject([{ url, supportedProtocolVersions: ['2026-07-28'] }]);
});

test('it needs no token, and has nothing of what does', async () => {
  const url = await serve({ authenticate });
  await expect(connect({ url })).rejects.toMatchObject({ blame: 'sign-in' });
  const card = await fetchServerCard({ url });
  expect(Object.keys(card)).toEqual(['$schema', 'name', 'version', 'description', 'remotes']);
  expect(JSON.stringify(card)).not.toMatch(/staff|refund/);
});

test('any origin may read the card, but not the endpoint, and Host is still checked', async () => {
  const url = await serve();
  const get = (path, headers) => http(url + path, { method: 'GET', headers });
  const origin = 'https://other.example';
  expect(await get('/server-card', { origin })).toMatchObject({
    status: 200,
    headers: { 'access-control-allow-origin': '*' },
  });
  expect((await get('', { origin })).status).toBe(403);
  expect((await get('?/server-card', { origin })).status).toBe(403);
  expect((await get('/server-card', { host: 'other.example' })).status).toBe(403);
});

test('HEAD, a weak or listed ETag, and other methods', async () => {
  const url = `${await serve()}/server-card`;
  const head = await fetch(url, { method: 'HEAD' });
  expect(Number(head.headers.get('content-length'))).toBe((await (await fetch(url)).text()).length);
  const statusWith = async (tag) => (await http(url, { method: 'GET', headers: { 'if-none-match': tag } })).status;
  expect(await statusWith(`"old", W/${head.headers.get('etag')}`)).toBe(304);
  expect(await statusWith('"old"')).toBe(200);
  expect((await fetch(url, { method: 'POST', body: '{}' })).status).toBe(405);
});

describe('the address', () => {
  const open = { noAuth: true, allowHost: ['shop.example'] };
  test.each([
    [{ ...open, publicUrl: 'https://shop.example/v1/mcp' }, 'http://localhost', {}, 'https://shop.example/v1/mcp'],
    [open, 'https://shop.example', {}, 'https://shop.example/mcp'],
    [open, 'http://shop.example', {}, undefined],
    [open, 'http://10.0.0.5:3000', {}, undefined],
    [open, 'http://localhost:3000', { 'x-forwarded-host': 'other.example' }, undefined],
  ])('with %j at %s and %j is %s', async (options, origin, headers, expected) => {
    const response = await getCard(SHOP, options, `${origin}/mcp/server-card?key=1`, { headers });
    expect(response.headers.get('content-type')).toBe('application/mcp-server-card+json');
    expect((await response.json()).remotes?.[0].url).toBe(expected);
  });
});

describe('package.json', () => {
  const placeholder = { name: 'com.example/shop', description: 'An MCP server.' };
  const stated = {
    description: 'Looks up orders',
    repository: { url: 'https://github.com/acme/orders', source: 'github' },
  };
  test.each([
    [{}, {}, { ...stated, name: 'io.github.acme/orders' }],
    [{ private: true }, {}, placeholder],
    [{}, { authenticate }, placeholder],
    [{ private: true, mcpName: 'com.acme/orders' }, { authenticate }, { ...stated, name: 'com.acme/orders' }],
    [{ mcpName: 'no slash' }, {}, { ...stated, name: placeholder.name }],
  ])('with %j and the options %o', async (more, options, expected) => {
    const folder = project({ ...MODULE, 'package.json': `\ufeff${JSON.stringify({ ...PACKAGE, ...more })}` });
    const { name, description, repository } = await (await getCard(folder, options)).json();
    expect({ name, description, repository }).toEqual(expected);
  });

  test('whatever it and the server say, the card is valid', async () => {
    const odd = { name: 'é', description: '😀'.repeat(200), homepage: 'https://ann:hunter2@acme.example/a b' };
    const folder = project({ ...MODULE, 'package.json': JSON.stringify(odd) });
    const card = await (await getCard(folder, { name: '店' })).json();
    expect(cardProblem(card)).toBeUndefined();
    expect(card.websiteUrl).toBe('https://acme.example/a%20b');
    expect(cardProblem(await (await getCard({ ...SHOP, version: '^1' })).json())).toBeUndefined();
  });
});
