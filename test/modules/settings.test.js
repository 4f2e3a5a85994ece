import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { createHandler } from 'mcprig';
import { describe, expect, test } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { project, writeFiles } from '../support/project.js';
import { postModern, textOf } from '../support/wire.js';
import { serveFiles, serveFolder, startFiles } from './support.js';

const SHOP = `export default class {
  /** @param pageSize {@max 100} */
  constructor(private apiKey: string, private pageSize = 20, private debug = false, private tags: string[] = [],
    private since?: Date, private clock = () => 0, ...unused: string[]) {}
  show() { return [this.apiKey, this.pageSize, this.debug, this.tags, this.since?.getUTCFullYear(), process.env.OTHER]; }
  leak() { throw new Error('Refused ' + this.apiKey); }
}`;

const folder = project({ 'my-shop.mcp.ts': SHOP });
const show = async (server) => JSON.parse(await server.text('show'));

test('variables are typed, and their values stay out of errors', async () => {
  const env = {
    MY_SHOP_API_KEY: '00123456',
    MY_SHOP_PAGE_SIZE: '5',
    MY_SHOP_DEBUG: 'yes',
    MY_SHOP_TAGS: '["a"]',
    MY_SHOP_SINCE: '2020-06-01T00:00:00Z',
  };
  const server = serveFolder(folder, [], { env });
  expect(await show(server)).toEqual(['00123456', 5, true, ['a'], 2020, null]);
  expect(await server.text('leak')).toMatch(/^Refused \[MY_SHOP_API_KEY\]/);
});

test.each([
  [{}, /my-shop\.mcp\.ts:3: .*needs the environment variable MY_SHOP_API_KEY/],
  [{ MY_SHOP_API_KEY: '' }, /needs the environment variable MY_SHOP_API_KEY/],
  [{ MY_SHOP_API_KEY: 'k', MY_SHOP_PAGE_SIZE: 'many' }, /MY_SHOP_PAGE_SIZE must be number/],
  [{ MY_SHOP_API_KEY: 'k', MY_SHOP_PAGE_SIZE: '101' }, /MY_SHOP_PAGE_SIZE must be <= 100/],
])('%j stops the start', async (env, message) => {
  expect(await cli(['serve', folder], { env })).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test('files saved on Windows are read, and the real environment wins over .env', async () => {
  const onWindows = (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
  const windows = project({ 'my-shop.mcp.ts': onWindows(SHOP) });
  writeFiles(windows, { '.env': onWindows('MY_SHOP_API_KEY="a #b"\n# Note\nMY_SHOP_PAGE_SIZE=1\nexport OTHER=x\n') });
  expect(await show(serveFolder(windows, [], { env: { MY_SHOP_PAGE_SIZE: '2' } }))).toEqual([
    'a #b',
    2,
    false,
    [],
    null,
    'x',
  ]);
});

test("a module gets its own folder's .env, then the served folder's, and never a neighbour's", async () => {
  const db = (name) =>
    `export default class { constructor(private url = 'none', private pool = 0) {} ${name}() { return this.url + this.pool; } }`;
  const server = serveFiles({
    '.env': 'DB_POOL=1',
    'live/.env': 'DB_URL=live\nDB_POOL=2',
    'live/db.mcp.ts': db('live'),
    'trial/.env/pyvenv.cfg': '',
    'trial/db.mcp.ts': db('trial'),
  });
  expect([await server.text('live'), await server.text('trial')]).toEqual(['live2', 'none1']);
});

const reading = (name) => `export default class { ${name}() { return process.env.REGION ?? 'unset'; } }`;

test('an ambiguous value stops the start', async () => {
  const { code, stderr } = await startFiles({ 'a.mcp.js': reading('a'), '.env': 'A=1\nPASSWORD=abc#123xyz' });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/\.env:2: The value of PASSWORD has a #/)]);
  expect(stderr).not.toMatch(/abc|123xyz/);
});

describe('.env files that disagree', () => {
  const modules = { 'a/a.mcp.js': reading('a'), 'b/b.mcp.js': reading('b') };

  test.each([
    ['a/.env', 'b/.env', 'REGION'],
    ['a/.env', '.env', 'REGION'],
    ['.env', 'b/.env', 'MCPRIG_STORE'],
  ])('%s and %s about %s stop the start', async (one, other, name) => {
    const { code, stderr } = await startFiles({ ...modules, [one]: `${name}=north`, [other]: `\n${name}=south` });
    expect(code).toBe(2);
    expect(stderr).toMatch(new RegExp(`${other}:2: ${name} has another value in .*${one}:1`));
    expect(stderr).not.toMatch(/north|south/);
  });

  test.each([
    ['the environment overrides both', { 'a/.env': 'REGION=1', 'b/.env': 'REGION=2' }, { REGION: 'east' }],
    [
      'every module overrides the served folder',
      { '.env': 'REGION=1', 'a/.env': 'REGION=east', 'b/.env': 'REGION=east' },
    ],
    ['one is empty', { '.env': 'REGION=east', 'a/.env': 'REGION=' }],
  ])('are fine where %s', async (_, files, env) => {
    const server = serveFiles({ ...modules, ...files }, [], { env });
    expect([await server.text('a'), await server.text('b')]).toEqual(['east', 'east']);
  });
});

describe("serve's own settings in .env", () => {
  const COUNTER = `export default class {
    constructor(private owner = '') {}
    async count() { return this.owner + await this.memory.update('n', (n) => (n ?? 0) + 1); }
  }`;

  test('two replicas share the store, whose relative path starts at the file', async () => {
    const shop = project({ 'a.mcp.ts': COUNTER, '.env': 'MCPRIG_STORE=state/shop.db' });
    const replica = () => serveFolder(shop, [], { env: { MCPRIG_HOME: project(), MCPRIG_STORE: '' } });
    expect([await replica().text('count'), await replica().text('count')]).toEqual(['1', '2']);
    expect(existsSync(join(shop, 'state/shop.db'))).toBe(true);
  });

  test('the environment and --store win', async () => {
    const shop = project({ 'a.mcp.ts': COUNTER, '.env': 'MCPRIG_STORE=file.db' });
    await serveFolder(shop, [], { env: { MCPRIG_STORE: join(shop, 'env.db') } }).text('count');
    await serveFolder(shop, ['--store', join(shop, 'flag.db')]).text('count');
    expect(['file.db', 'env.db', 'flag.db'].map((name) => existsSync(join(shop, name)))).toEqual([false, true, true]);
  });

  test('MCPRIG_HOME moves the default store and the compiled modules', async () => {
    const shop = project({ 'a.mcp.ts': COUNTER, '.env': 'MCPRIG_HOME=.home' });
    await serveFolder(shop, [], { env: { MCPRIG_HOME: '', HOME: project() } }).text('count');
    for (const name of ['store.db', 'cache/modules']) expect(existsSync(join(shop, '.home', name))).toBe(true);
  });

  test('two handlers in one process each have their own store, token and parameters', async () => {
    const tokenOf = (owner) => `${owner}-0123456789abcdef`;
    const mount = async (owner) => {
      const env = `A_OWNER=${owner}\nMCPRIG_STORE=own.db\nMCPRIG_BEARER_TOKEN=${tokenOf(owner)}`;
      const shop = project({ 'a.mcp.ts': COUNTER, '.env': env });
      const handler = await createHandler(shop);
      const site = createServer(handler);
      await once(site.listen(0, '127.0.0.1'), 'listening');
      cleanUp(() => handler.close().then(() => site.close()));
      const url = `http://127.0.0.1:${site.address().port}/mcp`;
      const count = (holder) =>
        postModern(url, 'tools/call', { name: 'count' }, { headers: { authorization: `Bearer ${tokenOf(holder)}` } });
      return { shop, handler, count };
    };
    const [ann, bob] = await Promise.all([mount('ann'), mount('bob')]);
    expect(textOf((await ann.count('ann')).body.result)).toBe('ann1');
    expect(textOf((await bob.count('bob')).body.result)).toBe('bob1');
    expect([(await ann.count('bob')).status, (await bob.count('ann')).status]).toEqual([401, 401]);
    expect([ann, bob].map(({ shop }) => existsSync(join(shop, 'own.db')))).toEqual([true, true]);
    await Promise.all([ann.handler.close(), bob.handler.close()]);
    expect([process.env.A_OWNER, process.env.MCPRIG_BEARER_TOKEN]).toEqual([undefined, undefined]);
  });

  test('under --watch, an edit that cannot take effect is reported, and none of it is applied', async () => {
    const server = serveFiles({ 'a.mcp.js': reading('a'), '.env': 'REGION=north' }, ['--watch']);
    expect(await server.text('a')).toBe('north');
    for (const [files, message] of [
      [{ '.env': 'REGION=south\nMCPRIG_STORE=new.db' }, /changes MCPRIG_STORE.*Restart the server/s],
      [{ '.env': 'REGION=south\nMCPRIG_STATE_KEYS=short' }, /MCPRIG_STATE_KEYS is shorter/],
      [{ 'a.mcp.js': `throw new Error('Broken'); ${reading('a')}`, '.env': 'REGION=south' }, /Broken/],
    ]) {
      writeFiles(server.folder, files);
      await server.logged(message);
      expect(await server.text('a')).toBe('north');
    }
    writeFiles(server.folder, { 'a.mcp.js': reading('a') });
    await expect.poll(() => server.text('a')).toBe('south');
  });
});

test('{@default} only documents in a Photon module, and is passed in any other', async () => {
  const repo = (name) => `import type { Paging } from './paging.ts';
    export default class {
      constructor(private path = '.') {}
      /** @param path The repository {@default .} */
      ${name}(params: { path?: string } & Paging) { return [params.path ?? this.path, params.limit].join(); }
      /** @param count {@default 3} */
      ${name}Log(count: number, depth = 2) { return [count, depth].join(); }
    }`;
  const server = serveFiles({
    '.env': 'REPO_PATH=configured\nOWN_PATH=configured',
    'paging.ts': 'export interface Paging { /** @default 10 */ limit?: number }',
    'repo.photon.ts': repo('photon'),
    'own.mcp.ts': repo('own'),
  });
  expect([await server.text('photon'), await server.text('own')]).toEqual(['configured,', '.,10']);
  expect([await server.text('photonLog', { count: 1 }), await server.text('ownLog')]).toEqual(['1,2', '3,2']);
  const { photon, photonLog } = await server.tools();
  expect(photon.inputSchema.properties.path).toEqual({ type: 'string', description: 'The repository (default: .)' });
  expect(photonLog.inputSchema.required).toEqual(['count']);
});
