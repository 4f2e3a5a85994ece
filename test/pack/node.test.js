// What modules can do, once they are packed.
import { cpSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { bearer, issuer } from '../auth/support.js';
import { until } from '../support/cli.js';
import { newHome, project, repoPath } from '../support/project.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { postModern } from '../support/wire.js';
import { collector } from '../telemetry/collector.js';
import { connectPacked, packed, projectWith, startPacked, treeOf } from './support.js';

const SHOP = {
  'package.json': JSON.stringify({ name: '@acme/bakery', type: 'module' }),
  'src/.env': 'SHOP_API_KEY=k3Zq9-vT71xLw0pA',
  'node_modules/old/package.json': JSON.stringify({ name: 'old', version: '1.0.0' }),
  'node_modules/old/LICENSE': 'Copyright the authors of old',
  'node_modules/old/index.js': `const { ToolError } = require('mcprig');
    class Oven {}
    module.exports = { name: Oven.name, mode: process.env.OLD_MODE, base: require('path').basename('/a/b'),
      refuse() { throw new ToolError('INPUT_INVALID', 'From a package.'); } };`,
  'src/env.ts': `process.env.OLD_MODE = 'set first';`,
  'src/legacy.cjs': `exports.viaRequire = require('old').name;`,
  'src/ui/board.html': '<p>Böard</p>',
  'src/guide.md': '# Guide',
  'data/rates.json': '{ "eur": 2 }',
  'data/.env.local': 'X=1',
  'src/shop.mcp.ts': `import './env.ts';
    import old from 'old';
    import { execSync } from 'node:child_process';
    import { readFileSync } from 'node:fs';
    import { z } from 'zod';
    import * as mini from 'zod/mini';
    import { z as z3 } from 'zod/v3';
    import * as v from 'valibot';
    import { viaRequire } from './legacy.cjs';
    const Order = z.object({ id: z.string().trim(), count: z.number().default(3) });
    /**
     * @ui board
     * @resource guide ./guide.md
     */
    export default class Shop {
      constructor(private apiKey: string) {}
      key() { return this.apiKey; }
      order(order: z.infer<typeof Order>) { return order; }
      plain(count: number, when: Date | number = 1) { return [count, when instanceof Date]; }
      packages() { return [old.name, old.mode, old.base, viaRequire]; }
      refuse() { old.refuse(); }
      rates() { return readFileSync(new URL('../data/rates.json', import.meta.url), 'utf8'); }
      noisy() { console.log('noise'); execSync('echo noise', { stdio: 'inherit' }); return 'quiet'; }
      crash() {
        throw new Error('On line 25.');
      }
      block() { for (const end = Date.now() + 2500; Date.now() < end; ); }
      form() { return this.elicit({ message: 'Age?', requestedSchema: { type: 'object', properties: { age: { type: 'integer', default: 7 } } } }); }
      grow() { this.catalog.addTool({ name: 'grown', inputSchema: { $schema: 'http://json-schema.org/draft-07/schema#', type: 'object', required: ['a'] }, run: () => 'grown' }); }
      /** @resource item://{id} */
      item(id: string) { return id; }
    }
    export const tools = [
      { name: 'mini', inputSchema: mini.object({ a: mini.string() }), run: ({ a }) => a },
      { name: 'zod3', inputSchema: z3.object({ a: z3.string() }), run: ({ a }) => a },
      { name: 'valibot', inputSchema: v.object({ a: v.string() }), run: ({ a }) => a },
      { name: 'raw', inputSchema: { type: 'object', properties: { a: { enum: ['x', {}] } } }, run: ({ a }) => a },
    ];
    export const middleware = [(request, next) => next(request)];`,
};

describe('a project with packages, pages and files', () => {
  const env = { SHOP_API_KEY: 'given' };
  const packShop = (cwd) => packed('src', ['--include', 'data', '--name', 'shop'], { cwd });
  let source;
  let result;
  let shop;
  beforeAll(async () => {
    source = projectWith(['mcprig', 'zod', 'valibot'], SHOP);
    result = await packShop(source);
    rmSync(source, { recursive: true });
    shop = await connectPacked(result.out, { env, answer: { form: () => ({ action: 'accept', content: {} }) } });
  });

  test('is reported with what it offers and needs', () => {
    expect(result.json).toMatchObject({
      checked: { tools: 15, resources: 3, prompts: 0 },
      settings: [{ variable: 'SHOP_API_KEY', required: true, isSecret: true }],
      parts: ['templates', 'valibot', 'zod3'],
      warnings: [],
    });
  });

  test('runs without its source', async () => {
    expect(await shop.text('key')).toBe('given');
    expect(JSON.parse(await shop.text('packages'))).toEqual(['Oven', 'set first', 'b', 'Oven']);
    expect(await shop.text('refuse')).toMatch(/From a package.*INPUT_INVALID/s);
    expect(await shop.text('rates')).toBe('{ "eur": 2 }');
    expect(await shop.text('noisy')).toBe('quiet');
    await until(() => shop.stderr().match(/^noise/gm)?.length === 2);
    const read = async (uri) => (await shop.client.readResource(uri)).contents[0].text;
    expect(await read('ui://shop/board')).toBe('<p>Böard</p>');
    expect(await read('photon://shop/resources/guide')).toBe('# Guide');
    expect(await read('item://7')).toBe('7');
  });

  test('validates every kind of schema without Ajv', async () => {
    const out = join(project(), 'out');
    cpSync(result.out, out, { recursive: true });
    rmSync(join(out, 'dist/ajv.cjs'));
    const { text } = await connectPacked(out, { env });
    expect(JSON.parse(await text('order', { id: ' a ' }))).toEqual({ id: 'a', count: 3 });
    expect(JSON.parse(await text('plain', { count: 1, when: '2026-01-01T00:00:00Z' }))).toEqual([1, true]);
    expect(await text('plain', {})).toContain('INPUT_INVALID');
    for (const name of ['mini', 'zod3', 'valibot', 'raw']) {
      expect(await text(name, { a: 'x' })).toBe('x');
      expect(await text(name, { a: [] })).toContain('INPUT_INVALID');
    }
  });

  test('compiles a form, and a tool that is added at run time', async () => {
    expect(JSON.parse(await shop.text('form'))).toEqual({ action: 'accept', content: { age: 7 } });
    await shop.client.callTool('grow', {});
    expect(await shop.text('grown', { a: 1 })).toBe('grown');
    expect(await shop.text('grown')).toContain('INPUT_INVALID');
  });

  test('names the source line of an error, and of code that blocks the thread', async () => {
    await shop.text('crash');
    await until(() => /On line 25.*shop\.mcp\.ts:25:/.test(shop.stderr()));
    await shop.client.callTool('block', {});
    await until(() => /tool block has blocked the thread.*shop\.mcp\.ts:27/.test(shop.stderr()));
  });

  test('has the licences, and no path, secret or .env of its author', () => {
    const tree = treeOf(result.out);
    expect(tree['THIRD-PARTY-LICENSES.txt']).toMatch(
      /# old 1\.0\.0\n\nCopyright the authors of old.*# zod .*# .*\bajv\b/s,
    );
    expect(Object.keys(tree).filter((name) => name.includes('.env'))).toEqual([]);
    for (const [name, text] of Object.entries(tree))
      for (const part of ['my projects', 'my%20projects', repoPath('').slice(0, -1), 'k3Zq9'])
        expect(text.includes(part), `${part} in ${name}`).toBe(false);
  });

  test('is the same from another folder, with other secrets', async () => {
    const elsewhere = projectWith(
      ['mcprig', 'zod', 'valibot'],
      { ...SHOP, 'src/.env': 'SHOP_API_KEY=another-0ne-8812' },
      'other ü',
    );
    expect(treeOf((await packShop(elsewhere)).out)).toEqual(treeOf(result.out));
  });

  test('reads a .env beside server.mjs, and says where to put a missing setting', async () => {
    const server = startPacked(result.out);
    expect(await server.exited).toBe(2);
    expect(server.stderr).toMatch(/Set SHOP_API_KEY in the environment or in .*out.\.env/);
    const out = join(project(), 'out');
    cpSync(result.out, out, { recursive: true });
    writeFileSync(join(out, '.env'), 'SHOP_API_KEY="from a file"');
    expect(await (await connectPacked(out)).text('key')).toBe('from a file');
  });

  test('prints an entry that names the packed file', async () => {
    const server = startPacked(result.out, ['--print-config', 'cursor', '--era', 'modern']);
    expect(await server.exited).toBe(0);
    const { args, env: wanted } = JSON.parse(server.stdout).mcpServers.shop;
    expect(args).toEqual([expect.stringMatching(/out.server\.mjs$/), '--era', 'modern']);
    expect(Object.keys(wanted)).toEqual(['SHOP_API_KEY']);
  });

  test.each([
    [['--store', 'redis://127.0.0.1:1'], {}, '--with redis'],
    [['--http', '0', '--issuer', 'http://127.0.0.1:1'], {}, '--with oauth'],
    [['--schedule'], {}, '--with schedule'],
    [[], { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:1' }, '--with telemetry'],
    [
      [],
      { MCPRIG_SAMPLING_PROVIDER: 'openai', MCPRIG_SAMPLING_MODEL: 'm', MCPRIG_SAMPLING_URL: 'http://127.0.0.1:1' },
      '--with sampling',
    ],
    [['--watch'], {}, 'has no --watch'],
    [['--http', '0', '--local-issuer'], {}, 'has no --local-issuer'],
    [['folder'], {}, 'takes no path'],
    [['--nothing'], {}, 'server.mjs'],
  ])('refuses %j %j, and names the next step', async (args, variables, expected) => {
    const server = startPacked(result.out, args, { env: { ...env, ...variables } });
    expect(await server.exited).toBe(2);
    expect(server.stderr).toContain(expected);
  });
});

const COUNTER = (step) => `/** @stateful */
  export default class { private count = 0; add() { return this.count += ${step}; } }`;

/** Node 20 needs it for a store in a file. */
function installSqlite(out) {
  mkdirSync(join(out, 'node_modules'));
  symlinkSync(repoPath('node_modules/libsql'), join(out, 'node_modules/libsql'), 'junction');
}

test('a small server is under 1 MB, and keeps its state from one release to the next', async () => {
  const env = { MCPRIG_HOME: newHome() };
  const add = async (name, step) => {
    const source = project({ 'package.json': JSON.stringify({ name }), 'counter.mcp.ts': COUNTER(step) });
    const { out, json } = await packed(source, ['--no-check']);
    expect(json.bytes).toBeLessThan(1e6);
    installSqlite(out);
    return (await connectPacked(out, { env })).text('add');
  };
  expect(await add('bakery', 1)).toBe('1');
  expect(await add('bakery', 10)).toBe('11');
  expect(await add('brewery', 1)).toBe('1');
});

describe('with all parts', () => {
  let out;
  beforeAll(async () => {
    const source = projectWith(['@portel/photon-core'], {
      'counter.mcp.ts': COUNTER(1),
      'relay.mcp.ts': `import { connect } from 'mcprig/client';
        export default class {
          async relay(url: string) { return (await (await connect({ url })).callTool('add', {})).content; }
          /** @scheduled 0 9 * * * */
          daily() {}
        }`,
      'who.photon.ts': `import { getContext, Photon } from '@portel/photon-core';
        export default class extends Photon { who() { return getContext()?.caller?.id; } }`,
    });
    ({ out } = await packed(source, ['--with', 'all']));
  });

  test.skipIf(!hasRedis)('replicas share a Redis store, and the client calls one of them', async () => {
    const args = ['--store', (await startRedis()).url, '--schedule'];
    const first = startPacked(out, ['--http', '0', ...args]);
    const [, url] = await first.logged(/ at (http:\S+)/);
    const second = await connectPacked(out, { args });
    expect(await second.text('add')).toBe('1');
    expect(await second.text('relay', { url })).toBe('2');
    expect(await first.stop()).toBe(0);
    // The heartbeat's thread reports a failure to start as a warning.
    expect(first.stderr + second.stderr()).not.toMatch(/Error|Warning/);
  });

  test("it checks an issuer's tokens, gives Photon the caller, and exports spans", async () => {
    const [mock, otlp] = await Promise.all([issuer(), collector()]);
    const server = startPacked(out, ['--http', '0', '--issuer', mock.origin], { env: otlp.env });
    const [, url] = await server.logged(/Serving .* at (http:\S+)/);
    const call = (headers) => postModern(url, 'tools/call', { name: 'who' }, { headers });
    expect((await call({})).status).toBe(401);
    expect((await call(bearer(await mock.sign({ aud: url })))).text).toContain('ann');
    await otlp.span({ name: 'tools/call who' });
  });
});
