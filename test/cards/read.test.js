import { createServer } from 'node:http';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { CARD_CHECKS } from '../../src/checks/card/checks.ts';
import { ServedCard } from '../../src/checks/card/served-card.ts';
import { runChecks } from '../../src/checks/check.ts';
import { fetchServerCard } from '../../src/client/index.ts';
import { limits } from '../../src/common/limits.ts';
import { cardProblem } from '../../src/protocol/server-card.ts';
import { cardAt } from '../conformance/servers/card.js';
import { cleanUp } from '../support/cleanup.js';

const CARD = cardAt('https://shop.example.com/mcp');
const CARD_TYPE = 'application/mcp-server-card+json';
const withRemote = (more) => ({ ...CARD, remotes: [{ ...CARD.remotes[0], ...more }] });
const answer = (status, type, body) => (response) => response.writeHead(status, { 'content-type': type }).end(body);

async function serve(respond) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    respond(response);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  cleanUp(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, requests };
}

const statusesOf = async (card) => new Set((await runChecks(CARD_CHECKS, card)).map(({ status }) => status));

test('no credential is sent for a card, and one with a byte order mark is read', async () => {
  const { url, requests } = await serve(answer(200, CARD_TYPE, `\ufeff${JSON.stringify(CARD)}`));
  const target = { url: `${url.replace('//', '//ann:pw@')}/?key=k`, headers: { authorization: 'Bearer t', key: 'k' } };
  expect(await fetchServerCard(target)).toEqual(CARD);
  expect(requests).toMatchObject([{ url: '/mcp/server-card', headers: { accept: CARD_TYPE } }]);
  expect(Object.keys(requests[0].headers).filter((name) => /auth|key/.test(name))).toEqual([]);
  expect(await fetchServerCard({ cardUrl: `${url}/other.json` })).toEqual(CARD);
  expect(requests[1].url).toBe('/mcp/other.json');
});

test.each([
  ['404', answer(404, CARD_TYPE, '{}')],
  ['401', answer(401, 'application/json', '{"error":"unauthorized"}')],
  ['500', answer(500, 'text/plain', 'Oops')],
  ['a page', answer(200, 'text/html', '<h1>Shop</h1>')],
  ['a large page', answer(200, 'text/html', ' '.repeat(limits.cardBytes + 1))],
  ['its own JSON', answer(200, 'application/json', '{"name":"shop","version":"1","description":"Up"}')],
  ['a stream', (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).write(': open\n\n')],
])('a server that answers every path with %s has no card and no finding', async (_, respond) => {
  const { url } = await serve(respond);
  expect(await fetchServerCard({ url })).toBeUndefined();
  expect(await statusesOf(new ServedCard({ url }, 60_000))).toEqual(new Set(['skip']));
});

test('a redirect to another origin is not followed, and neither it nor silence is a finding', async () => {
  const other = await serve(answer(200, CARD_TYPE, JSON.stringify(CARD)));
  const moved = await serve((response) => response.writeHead(302, { location: other.url }).end());
  await expect(fetchServerCard(moved)).rejects.toMatchObject({ code: 'http.other-origin' });
  expect(await statusesOf(new ServedCard(moved, 60_000))).toEqual(new Set(['skip']));
  expect(other.requests).toEqual([]);
  const silent = await serve(() => {});
  await expect(fetchServerCard(silent, { timeoutMs: 20 })).rejects.toThrow('did not answer in time');
  expect(await statusesOf(new ServedCard(silent, 20))).toEqual(new Set(['skip']));
});

test.each([
  ['{', 'it is not JSON'],
  [' '.repeat(limits.cardBytes + 1), 'it is over the limit'],
  [JSON.stringify({ ...CARD, name: undefined }), 'card/name is required'],
])('an invalid card is an error that says why: %#', async (body, said) => {
  await expect(fetchServerCard(await serve(answer(200, CARD_TYPE, body)))).rejects.toMatchObject({
    code: 'card.invalid',
    message: expect.stringContaining(said),
  });
});

describe('validation', () => {
  test.each([
    [{ $schema: 'https://example.com/server-card.json' }, '$schema'],
    [{ name: 'a/b/c' }, 'name'],
    ...['^1.2.3', '~1.2.3', '>=1.2.3', '1.x', '1.*', '1 - 2'].map((version) => [{ version }, 'version']),
    [{ description: '' }, 'description'],
    [{ title: 'x'.repeat(101) }, 'title'],
    [{ websiteUrl: '/home' }, 'websiteUrl'],
    [{ repository: { url: 'https://example.com', source: 'git', subfolder: '../x' } }, 'repository/subfolder'],
    [withRemote({ url: '/mcp' }), 'remotes/0/url'],
    [withRemote({ extensionsInfo: { events: {} } }), 'remotes/0/extensionsInfo'],
  ])('refuses %j', (change, path) => expect(cardProblem({ ...CARD, ...change })).toContain(`card/${path} must be`));

  test.each([
    { version: '2.1.0-x.1' },
    { version: '2026-10-01' },
    { description: '😀'.repeat(100), vendor: 1 },
    withRemote({ url: '{base}/mcp', extensionsInfo: { 'io.modelcontextprotocol/events': {} } }),
  ])('accepts %j', (change) => expect(cardProblem({ ...CARD, ...change })).toBeUndefined());

  test('never throws', () => {
    const field = fc.constantFrom(...Object.keys(CARD), 'icons', 'repository');
    const property = fc.property(field, fc.jsonValue(), (name, value) => {
      expect(cardProblem({ ...CARD, [name]: value }) ?? `card/${name}`).toContain(`card/${name}`);
    });
    fc.assert(property, { seed: 2127 });
  });
});

describe('a card on a public host', () => {
  /** Judges it as if it had come from there. Nothing is sent. */
  async function resultFor(id, json, origin = 'https://shop.example.com') {
    const card = new ServedCard({ url: `${origin}/mcp` }, 1);
    card.request = async () => ({ url: new URL('/mcp/server-card', origin), isCard: true, json });
    return (await runChecks([CARD_CHECKS.find((check) => check.id === id)], card))[0];
  }
  const header = (more) => ({ headers: [{ name: 'Authorization', ...more }] });

  test.each([
    [{ url: 'http://10.1.2.3:8080/mcp' }, 'fail'],
    [{ url: 'http://orders.svc.cluster.local/mcp' }, 'fail'],
    [{ url: 'https://ann:Zq81hTk20sPwX@shop.example.com/mcp' }, 'fail'],
    [header({ value: 'Bearer Zq81hTk20sPwX' }), 'fail'],
    [{ variables: { tenant: { isSecret: true, default: 'Zq81hTk20sPwX' } } }, 'fail'],
    [{ url: 'https://{host}/mcp?api_key={key}' }, 'pass'],
    [header({ value: 'Bearer {token}', isSecret: true, variables: { token: { isSecret: true } } }), 'pass'],
    [header({ default: 'Bearer <your token>' }), 'pass'],
    [{ headers: [{ name: 'X-Region', default: 'us-east-1' }] }, 'pass'],
  ])('with the remote %j: card.public is %s', async (remote, status) => {
    const result = await resultFor('card.public', withRemote(remote));
    expect(result.status).toBe(status);
    expect(JSON.stringify(result)).not.toContain('Zq81');
  });

  test.each([
    ['https://shop.example.com', 'pass'],
    ['http://shop.example.com', 'fail'],
    ['http://192.168.1.4', 'skip'],
    ['http://shop:3000', 'skip'],
  ])('at %s: card.https is %s', async (origin, status) => {
    expect((await resultFor('card.https', CARD, origin)).status).toBe(status);
  });
});
