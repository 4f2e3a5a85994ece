import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { connect, fetchServerCard } from '../../src/client/index.ts';
import { withCard } from '../conformance/servers/card.js';
import { listen } from '../conformance/servers/reference.js';
import { doctor } from '../doctor/support.js';
import { cleanUp } from '../support/cleanup.js';
import { cli, serveHttp, start, startCli, untilOutput } from '../support/cli.js';
import { freePort } from '../support/programs.js';
import { project, repoPath } from '../support/project.js';

const shop = (more) =>
  project({
    'shop.mcp.ts': 'export default class { /** Says hello. */ greet() { return "Hello"; } }',
    'package.json': JSON.stringify({
      name: 'orders',
      version: '1.4.0',
      description: 'Looks up orders',
      homepage: 'https://acme.example/orders',
      repository: 'github:acme/orders',
      ...more,
    }),
  });

const urlOf = async (running) => (await running.logged(/ at (http:\S+)/))[1];

async function reference(change, options) {
  const server = await listen({ fault: withCard(change), ...options });
  cleanUp(server.close);
  return server.url;
}

async function cardChecksOf(url) {
  const { checks } = (await doctor(url)).json;
  return Object.fromEntries(checks.filter(({ id }) => id.startsWith('card.')).map((check) => [check.id, check]));
}

test('probe shows the card of serve --http, and doctor finds that it is true', async () => {
  const { url } = await serveHttp(shop());
  const { card } = JSON.parse((await cli(['probe', url, '--json'])).stdout);
  expect(card).toMatchObject({ name: 'io.github.acme/orders', remotes: [{ url }] });
  expect((await cli(['probe', url])).stdout).toMatch(/Server Card\n {2}io.github.acme\/orders.*\n {4}Looks up orders/);
  expect((await cardChecksOf(url))['card.consistent']).toMatchObject({ status: 'pass', message: '' });
});

test('probe goes on past an invalid card, and shows the text of a valid one as text', async () => {
  const invalid = await cli(['probe', await reference(({ json }) => delete json.version)]);
  expect(invalid).toMatchObject({ code: 0, stderr: expect.stringContaining('card/version is required') });
  const { stdout } = await cli(['probe', await reference(({ json }) => (json.remotes[0].url += '\x1b[2J'))]);
  expect(stdout).toContain('/mcp\\u001b[2J');
});

test('doctor only warns of an invalid card', async () => {
  const { code, of } = await doctor(await reference(({ json }) => delete json.version));
  expect([code, of('card.schema').status]).toEqual([0, 'warn']);
});

test('doctor names each contradiction', async () => {
  const change = ({ json }) => {
    json.version = '2.0.0';
    json.remotes[0].supportedProtocolVersions = ['2025-11-25'];
  };
  const { status, message } = (await cardChecksOf(await reference(change, { modernOnly: true })))['card.consistent'];
  expect([status, ...message.split('\n')]).toEqual([
    'warn',
    'The Server Card contradicts the server.',
    'The card has the version "2.0.0", but the server says "1.0.0".',
    'The card lists 2025-11-25, which the server does not support.',
    'The card leaves out 2026-07-28, which the server supports.',
  ]);
  const sse = await cardChecksOf(await reference(({ json }) => (json.remotes[0].type = 'sse')));
  expect(sse['card.consistent'].message).toContain('as HTTP+SSE');
});

test('doctor and probe contact no URL of a card', async () => {
  const seen = [];
  const other = await listen({ fault: (c) => void seen.push(c.url) });
  cleanUp(other.close);
  const url = await reference(({ json }) => {
    json.remotes[0].url = other.url;
    Object.assign(json, { websiteUrl: other.url, icons: [{ src: other.url }] });
  });
  expect((await cli(['probe', url])).stdout).toContain(other.url);
  expect((await cardChecksOf(url))['card.consistent'].message).toContain('only its identity');
  expect(seen).toEqual([]);
});

test("a proxy has its own card, without its server's address, and a recorder has none", async () => {
  const upstream = await reference(() => {});
  const url = await urlOf(startCli(['proxy', upstream, '--http', '0']));
  expect((await cardChecksOf(url))['card.consistent']).toMatchObject({ status: 'pass', message: '' });
  const card = await fetchServerCard({ url });
  expect(card).toMatchObject({ name: 'com.example/mcprig-proxy', remotes: [{ url }] });
  expect(JSON.stringify(card)).not.toContain(`${new URL(upstream).host}/`);
  const recording = join(project(), 'session.jsonl');
  const recorder = await urlOf(startCli(['record', upstream, '--http', '0', '-o', recording]));
  expect(await fetchServerCard({ url: recorder })).toBeUndefined();
});

test('a server that is packed for npm has the identity of its server.json', async () => {
  const out = join(project(), 'out');
  expect(await cli(['pack', shop({ private: true }), '--format', 'npm', '-o', out])).toMatchObject({ code: 0 });
  const { $schema, packages, ...identity } = JSON.parse(readFileSync(join(out, 'server.json'), 'utf8'));
  const url = await urlOf(start(process.execPath, [join(out, 'server.mjs'), '--http', '0']));
  expect(identity).toMatchObject({ name: 'io.github.acme/orders', version: '1.4.0' });
  expect(await fetchServerCard({ url })).toMatchObject(identity);
  const client = await connect({ url });
  await client.close();
  expect(client.server.version).toBe('1.4.0');
});

test('a server that is packed for fetch has a card', async () => {
  const out = join(project(), 'out');
  expect(await cli(['pack', shop(), '--format', 'fetch', '-o', out])).toMatchObject({ code: 0 });
  const script = `
    const { default: worker } = await import(${JSON.stringify(pathToFileURL(join(out, 'index.mjs')))});
    console.log(await (await worker.fetch(new Request('http://localhost/mcp/server-card'))).text());
    process.exit();`;
  const running = start(process.execPath, ['--input-type=module', '-e', script]);
  await running.exited;
  expect(JSON.parse(running.stdout)).toMatchObject({ name: 'io.github.acme/orders', description: 'Looks up orders' });
});

test('our client reads the card of an xmcp server, which hosts it at a place of its own', async () => {
  const port = await freePort();
  const running = start(process.execPath, [repoPath('test/cards/xmcp-server.js'), String(port)], { cwd: project() });
  await untilOutput(running.child.stdout, () => running.stdout.includes('running on'));
  const origin = `http://127.0.0.1:${port}`;
  expect(await fetchServerCard({ cardUrl: `${origin}/.well-known/mcp/server-card.json` })).toMatchObject({
    title: 'Books',
    version: '2.0.0',
    remotes: [{ type: 'streamable-http', url: `${origin}/mcp` }],
  });
  expect(await fetchServerCard({ url: `${origin}/mcp` })).toBeUndefined();
});
