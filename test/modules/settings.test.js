import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { project, writeFiles } from '../support/project.js';
import { serveFiles, serveFolder } from './support.js';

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
