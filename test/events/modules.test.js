// `@event` methods and `this.publish`, through features/testing and the command line.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { startServer } from '../../src/features/testing/index.ts';
import { selfSigned } from '../client/certificate.js';
import { cleanUp } from '../support/cleanup.js';
import { cli, serveHttp, startCli } from '../support/cli.js';
import { project, writeFiles } from '../support/project.js';
import { codeOf, NAME, numbers } from './shop.js';

async function started(source) {
  const server = await startServer(project({ 'shop.mcp.ts': source }));
  cleanUp(() => server.close());
  return server;
}

const TICKING = `export default class {
  /** @event order.shipped */
  shipped({ from = 0 }: { from?: number }, order: { n: number }) { return order.n >= from; }
  onInitialize() { let n = 0; setInterval(() => this.publish('order.shipped', { n: n++ }), 20).unref(); }
}`;

test('a method declares a type and is no tool, and only the declared fields are sent', async () => {
  const server = await started(`
    interface Order { n: number; at: Date }
    export default class {
      /** An order has left.
       * @event order.shipped poll push
       * @scope orders
       * @param args.year Only this year
       * @param order.n Its number */
      shipped(args: { year: number }, order: Order): boolean { return order.at.getUTCFullYear() === args.year; }
      /** @isolated */
      async ship(n: number, at: Date) { await this.publish('order.shipped', { n, at, card: '4242' }); }
    }`);
  const client = await server.connect({ caller: { id: 'ann', scopes: ['orders'] } });
  expect((await client.list('tools')).map(({ name }) => name)).toEqual(['ship']);
  expect(await client.list('events')).toMatchObject([
    {
      name: NAME,
      description: 'An order has left.',
      delivery: ['poll', 'push'],
      inputSchema: { properties: { year: { description: 'Only this year' } }, required: ['year'] },
      payloadSchema: { properties: { n: { description: 'Its number' }, at: { format: 'date-time' } } },
    },
  ]);
  const subscription = await client.followEvents(NAME, { arguments: { year: 2031 } });
  for (const n of [0, 1]) await client.callTool('ship', { n, at: `203${n}-01-01T00:00:00Z` });
  expect((await subscription.take(1))[0].data).toEqual({ n: 1, at: '2031-01-01T00:00:00.000Z' });
  expect(await (await server.connect({ caller: { id: 'bob' } })).list('events')).toEqual([]);
});

test("match sees its subscriber's own state", async () => {
  const server = await started(`
    /** @stateful
     * @auth required */
    export default class {
      watched: number[] = [];
      watch(n: number) { this.watched.push(n); }
      /** @event order.shipped */
      shipped(_: {}, { n }: { n: number }) { return this.watched.includes(n); }
    }`);
  const subscriptions = [];
  for (const [n, id] of ['ann', 'bob'].entries()) {
    const client = await server.connect({ caller: { id } });
    await client.callTool('watch', { n });
    subscriptions.push(await client.followEvents(NAME));
  }
  for (const n of [0, 1]) await server.publish(NAME, { n });
  expect(await Promise.all(subscriptions.map((each) => each.take(1).then(numbers)))).toEqual([[0], [1]]);
});

test("plain definitions are served, and a module's own `events` and JSDoc's @event on a class are left alone", async () => {
  const server = await startServer(
    project({
      'a.mcp.js': `export const events = [{ name: 'order.shipped', payloadSchema: { type: 'object' } }];`,
      'b.mcp.js': `export const events = [{ name: 'gig' }];\n/** @event B#change */\nexport default class { publish() { return 'mine'; } }`,
    }),
  );
  cleanUp(() => server.close());
  const client = await server.connect();
  expect(await client.list('events')).toMatchObject([{ name: NAME }]);
  expect((await client.callTool('publish')).content[0].text).toBe('mine');
});

test.each([
  ['/** @event */ a(_: {}, p: { n: 1 }) { return true; }', '@event needs a value'],
  ['/** @events a */ a(_: {}, p: { n: 1 }) { return true; }', '@events is not a tag'],
  ['/** @evnet a */ a(_: {}, p: { n: 1 }) { return true; }', '@evnet is not a tag'],
  ['/* @event a */ a(_: {}, p: { n: 1 }) { return true; }', 'no effect in a plain comment'],
  ['/** @event a sse */ a(_: {}, p: { n: 1 }) { return true; }', '"sse" in @event is not a delivery mode'],
  ['/** @event a/b */ a(_: {}, p: { n: 1 }) { return true; }', 'has an invalid name'],
  ['/** @event a */ a(p: { n: 1 }) { return true; }', 'takes two parameters'],
  ['/** @event a */ a(_: {}, p: { n: 1 }) {}', 'must return whether'],
  ['/** @event a */ a(id: string, p: { n: 1 }) { return true; }', 'must be one object'],
  ['/** @event a */ a(_: {}, p: string) { return true; }', 'a payload that is not an object'],
  ['/** @event a */ private a(_: {}, p: { n: 1 }) { return true; }', 'not served'],
  ['/** @event a\n@cached */ a(_: {}, p: { n: 1 }) { return true; }', '@cached has no effect on an event type'],
])('a load error names the line: %s', async (method, message) => {
  const error = await started(`export default class {\n${method}\n}`).catch((thrown) => thrown);
  expect(error.message).toContain(message);
  expect(error.message).toMatch(/shop\.mcp\.ts:[23]/);
});

test('under --watch a stream outlives a reload, and ends when its type is removed', async () => {
  const source = (method) =>
    `export default class { async ship(n: number) { await this.publish('order.shipped', { n }); }\n${method} }`;
  const event = (more) =>
    source(`/** @event order.shipped */ shipped(_: { ${more} }, order: { n: number }) { return true; }`);
  const folder = project({ 'shop.mcp.ts': event('') });
  const client = await connect({ url: (await serveHttp(folder, ['--watch'])).url });
  cleanUp(() => client.close());
  const changes = [];
  await client.listen({ eventsListChanged: true }, ({ method }) => changes.push(method));
  const subscription = await client.followEvents(NAME);
  writeFiles(folder, { 'shop.mcp.ts': event('region?: string') });
  await expect.poll(() => changes).toEqual(['notifications/events/list_changed']);
  await client.callTool('ship', { n: 1 });
  expect(numbers(await subscription.take(1))).toEqual([1]);
  const second = await client.followEvents(NAME, { arguments: { region: 'eu' } });
  writeFiles(folder, { 'shop.mcp.ts': event('') });
  expect(await codeOf(second.take(1))).toBe(-32026);
  writeFiles(folder, { 'shop.mcp.ts': source('') });
  expect(await codeOf(subscription.take(1))).toBe(-32023);
});

const reportsOf = ({ stdout }) =>
  stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
async function probe(args, options) {
  const running = startCli(['probe', ...args, '--event', NAME, '--json'], options);
  return { code: await running.exited, reports: reportsOf(running) };
}

test.each(['poll', 'push', 'webhook'])('probe --event follows by %s', async (mode) => {
  const folder = project({ 'shop.mcp.ts': TICKING });
  const { code, reports } = await probe([folder, '--delivery', mode, '--arg', 'from=20', '--count', '2']);
  expect(code).toBe(0);
  expect(reports).toMatchObject([{ event: 'subscribed', mode }, { event: 'event', name: NAME }, { event: 'event' }]);
  expect(Math.min(...numbers(reports.slice(1)))).toBeGreaterThanOrEqual(20);
});

test('probe receives over HTTPS from a server that trusts its certificate, and no secret is logged', async () => {
  const [trusted, other] = [selfSigned(), selfSigned()];
  const pem = ({ key, cert }) => key + cert;
  const folder = project({
    'shop.mcp.ts': TICKING,
    'ca.pem': trusted.cert,
    'a.pem': pem(trusted),
    'b.pem': pem(other),
  });
  const env = { MCPRIG_BEARER_TOKEN: 'a-made-up-token-of-enough-length', NODE_EXTRA_CA_CERTS: join(folder, 'ca.pem') };
  const server = await serveHttp(folder, ['--allow-webhook', 'https://127.0.0.1'], { env });
  const args = [
    server.url,
    '-H',
    `Authorization: Bearer ${env.MCPRIG_BEARER_TOKEN}`,
    '--delivery',
    'webhook',
    '--count',
    '1',
  ];
  expect((await probe([...args, '--webhook-cert', join(folder, 'a.pem')])).code).toBe(0);
  expect((await probe([...args, '--webhook-cert', join(folder, 'b.pem')])).reports[0].error.message).toContain(
    'tls_error',
  );
  expect((await probe(args)).reports[0].error.fix).toContain('--webhook-cert');
  const traced = await cli(['probe', ...args, '--event', NAME, '--trace']);
  expect(traced.stderr).toContain('events/subscribe');
  expect(server.stderr + traced.stderr).not.toMatch(/whsec_[\w+/]{8}/);
});

test('pack carries events only where they are used, and the fetch format refuses them', async () => {
  const packed = async (source) => {
    const folder = project({ 'shop.mcp.ts': source });
    const out = join(folder, '../out');
    expect(await cli(['pack', folder, '--out', out])).toMatchObject({ code: 0 });
    return { folder, out };
  };
  const { folder, out } = await packed(TICKING);
  const command = [
    '--',
    process.execPath,
    join(out, 'server.mjs'),
    '--store',
    ':memory:',
    '--allow-webhook',
    'http://127.0.0.1',
  ];
  const followed = await cli(['probe', '--event', NAME, '--delivery', 'webhook', '--count', '1', ...command]);
  expect(followed).toMatchObject({ code: 0, stdout: expect.stringContaining('{"n":') });
  const holdsEvents = (path) =>
    readdirSync(path, { recursive: true }).some(
      (name) => /\.[cm]?js$/.test(name) && readFileSync(join(path, name), 'utf8').includes('event-head'),
    );
  expect([holdsEvents(out), holdsEvents((await packed('export default class { a() {} }')).out)]).toEqual([true, false]);
  const refused = await cli(['pack', folder, '--format', 'fetch', '--out', join(folder, '../fetch')]);
  expect(refused.stderr).toContain('The method shipped has @event');
});

test('code that a reload has replaced gets one warning when it publishes', async () => {
  const folder = project({ 'shop.mcp.ts': TICKING });
  const server = await serveHttp(folder, ['--watch']);
  const client = await connect({ url: server.url });
  cleanUp(() => client.close());
  await (await client.followEvents(NAME)).take(1);
  expect(server.stderr).not.toContain('still publishes');
  writeFiles(folder, { 'shop.mcp.ts': TICKING.replace('20', '21') });
  await server.logged(/still publishes/);
  await (await client.followEvents(NAME)).take(10);
  expect(server.stderr.match(/still publishes/g)).toHaveLength(1);
});

test.each(['', '@isolated'])('a scheduled method publishes %s', async (tag) => {
  // The module sets its clock to just before a full minute.
  const folder = project({
    'shop.mcp.ts': `const Real = Date;
    const ahead = 117_000 - (Real.now() % 60_000);
    globalThis.Date = class extends Real {
      constructor(...args) { super(...(args.length > 0 ? args : [Real.now() + ahead])); }
      static now() { return Real.now() + ahead; }
    };
    export default class {
      /** @event order.shipped */
      shipped(_: {}, order: { n: number }) { return true; }
      /** @scheduled * * * * *
       * ${tag} */
      async tick() { await this.publish('order.shipped', { n: 7 }); }
    }`,
  });
  const client = await connect({ url: (await serveHttp(folder, ['--schedule'])).url });
  cleanUp(() => client.close());
  // A cursor of another log replays all that is kept, so the run may also come first.
  const subscription = await client.followEvents(NAME, { cursor: `${'0'.repeat(16)}.0.0` });
  expect(numbers(await subscription.take(1))).toEqual([7]);
});

test('probe names the flag or the setting that is missing', async () => {
  const { url } = await serveHttp(project({ 'shop.mcp.ts': TICKING }));
  const stderrOf = async (...args) => (await cli(['probe', url, ...args])).stderr;
  expect(await stderrOf('--call', NAME)).toContain('Use --event.');
  expect(await stderrOf('--event', NAME, '--max-age', '5m')).toContain('Add --cursor.');
  expect(await stderrOf('--event', NAME, '--delivery', 'webhook')).toMatch(/--local-issuer.*MCPRIG_BEARER_TOKEN/s);
});

test('an error of the filter fails a test step, also one that expects no event', async () => {
  const tests = ['push', 'poll'].flatMap((mode) =>
    [true, undefined].map((never) => ({
      name: `${mode} ${never}`,
      call: 'ship',
      timeout: '30s',
      expect: { events: [{ name: NAME, mode, never }] },
    })),
  );
  const cwd = project({
    'a.mcptest.yaml': JSON.stringify({ tests }),
    'shop.mcp.ts': `export default class {
      /** @event order.shipped */
      shipped(_: {}, order: { n: number }): boolean { throw new Error('No such customer'); }
      async ship() { await this.publish('order.shipped', { n: 1 }); }
    }`,
  });
  const { json } = await cli(['test', '--json', 'a.mcptest.yaml', '.'], { cwd });
  const failed = { status: 'fail', message: expect.stringMatching(/reported an error: .*\(ref \w+\)/) };
  expect(json.checks).toMatchObject(tests.map(() => failed));
});

test('an mcpb bundle delivers events, and pack counts their types', async () => {
  const out = join(project(), 'shop.mcpb');
  const release = { name: 'shop', version: '1.0.0', description: 'Ships orders.', author: 'Acme' };
  const folder = project({ 'shop.mcp.ts': TICKING, 'package.json': JSON.stringify(release) });
  const packed = await cli(['pack', folder, '--format', 'mcpb', '--out', out]);
  expect(packed).toMatchObject({ code: 0, stdout: expect.stringContaining('1 event type,') });
  // Node 20 has no SQLite.
  for (const mode of ['push', 'poll']) {
    const { reports } = await probe([out, '--env', 'MCPRIG_STORE=:memory:', '--delivery', mode, '--count', '1']);
    expect(reports).toMatchObject([{ mode }, { event: 'event', name: NAME }]);
  }
});
