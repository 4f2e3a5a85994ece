// The fetch format on Node. test/runtimes has it on workerd, Bun and Deno.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Hono } from 'hono';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { bearer } from '../auth/support.js';
import { cli } from '../support/cli.js';
import { project } from '../support/project.js';
import { initializeRequest, legacyRequest, modernHeaders, modernRequest, textOf } from '../support/wire.js';

async function pack(files, ...flags) {
  const out = join(project(), 'dist');
  const { code, json } = await cli(['pack', project(files), '--format', 'fetch', '-o', out, '--json', ...flags]);
  return { code, out, ...json };
}

describe('packing refuses', () => {
  test('each thing that needs a store, by name and line, without starting anything', async () => {
    const { code, out, error } = await pack(
      {
        'a.mcp.ts': `export default class A {
          /** @cached 1m */ one() {}
          /** @throttled 1/s */ two() {}
          /** @locked */ three() {}
          /** @queued 1 */ four() {}
          /** @async */ five() {}
          /** @resumable */ six() {}
          /** @destructive */ seven() {}
          /** @scheduled 0 0 * * * */ private eight() {}
          nine() { const { handles } = this as any; return (this as any).memory; }
          ten() { return (this as any).confirm('Sure?'); }
          eleven() { (this as any).catalog.removeTool('one'); }
        }`,
        'b.mcp.ts': '/** @stateful */ export default class B { count = 0; next() { return ++this.count; } }',
        'c.mcp.js': `export const tools = [
          { name: 'c', run: (_args, call) => call.notifyResourceUpdated('a://b') },
          { name: 'd', run(_args, { withLock }) {} },
          { name: 'e', cacheMs: 5, run() {} },
        ];`,
      },
      '--no-check',
    );
    expect([code, error.code, existsSync(out)]).toEqual([2, 'serve.needs-store', false]);
    expect(error.message.split('\n  ').slice(1)).toEqual([
      'a.mcp.ts:2: The method one has @cached (cacheMs).',
      'a.mcp.ts:3: The method two has @throttled (throttle).',
      'a.mcp.ts:4: The method three has @locked (lock).',
      'a.mcp.ts:5: The method four has @queued (concurrency).',
      'a.mcp.ts:6: The method five has @async (task).',
      'a.mcp.ts:7: The method six has @resumable (resumable).',
      'a.mcp.ts:8: The method seven has @destructive (confirm) without @idempotent.',
      'a.mcp.ts:9: The method eight has @scheduled.',
      'a.mcp.ts:10: The code uses handles.',
      'a.mcp.ts:10: The code uses memory.',
      'a.mcp.ts:11: The method ten uses confirm without @readOnly or @idempotent.',
      'a.mcp.ts:12: The method eleven changes the catalog.',
      'b.mcp.ts: The class has @stateful.',
      'c.mcp.js:2: The code uses notifyResourceUpdated.',
      'c.mcp.js:3: The code uses withLock.',
      'c.mcp.js:4: A definition has @cached (cacheMs).',
    ]);
  });

  test('@isolated', async () => {
    const { error } = await pack({ 'a.mcp.ts': 'export default class A {\n/** @isolated */ one() {} }' }, '--no-check');
    expect(error.message).toContain('a.mcp.ts:2: The method one has @isolated.');
  });

  test.each([
    ["export const tools = [{ name: 'a', ...{ cacheMs: 5 }, run() {} }];", /tool a has @cached/],
    ["export const tools = [{ name: 'a', run: new Function('') }];", /Code generation from strings/],
  ])('what shows only at the start: %s', async (code, message) => {
    expect((await pack({ 'a.mcp.js': code })).error.message).toMatch(message);
  });
});

describe('packing tells', () => {
  const packageOf = (name, code, fields) => ({
    [`node_modules/${name}/package.json`]: JSON.stringify({ name, version: '1.0.0', ...fields }),
    [`node_modules/${name}/index.js`]: code,
  });

  test('what workerd cannot run, and of a field that a helper changes', async () => {
    const { warnings, nextSteps } = await pack(
      {
        ...packageOf('maker', "exports.make = (text) => new Function(text); exports.fork = require('cluster').fork;"),
        ...packageOf('plain', "exports.root = globalThis || Function('return this')(); // eval(text)"),
        'a.mcp.js': `import { execSync } from 'node:child_process';
          import { make } from 'maker';
          import { root } from 'plain';
          export default class A {
            count = 0;
            run() { this.#bump(); return [execSync('true'), make('1'), root]; }
            sum() { return new Function('return 1')(); }
            #bump() { this.count++; }
          }`,
      },
      '--no-check',
    );
    expect(warnings).toEqual(
      [
        'a.mcp.js:8: A call changes the field count',
        'a.mcp.js:1: node:child_process does not work on Workers',
        'a.mcp.js:7: Workers cannot run text as code',
        'The package maker uses what does not work on Workers: cluster, code generation.',
      ].map((text) => expect.stringContaining(text)),
    );
    expect(nextSteps.map((step) => step.split(' ')[0])).toEqual(['wrangler', 'bun', 'deno']);
  });

  test('what to do about native code and files, in this format', async () => {
    const files = {
      ...packageOf('fast', 'exports.go = () => 1;', { gypfile: true }),
      'rates.csv': '',
      'a.mcp.js': `import { go } from 'fast';
        export const tools = [{ name: 'a', run: () => go(new URL('rates.csv', import.meta.url)) }];`,
    };
    const { error } = await pack(files);
    expect(error.message).toMatch(
      /fast has native code. For Workers, use another package.*The fetch format has no files/s,
    );
    expect(error.message).not.toContain('--include');
    const { warnings, nextSteps } = await pack(files, '--external', 'fast', '--allow-missing', '--no-check');
    expect(warnings.at(-1)).toMatch(/fast has native code, so this server will not run on Workers/);
    expect(nextSteps.map((step) => step.split(' ')[0])).toEqual(['bun', 'deno']);
  });

  test.each([
    ["{ name: 'a', annotations: { readOnlyHint: true }, run: (_args, call) => call.confirm('Sure?') }", 1],
    ["{ name: 'a', annotations: { idempotentHint: true }, confirm: true, run() {} }", 1],
    ["{ name: 'a', annotations: { destructiveHint: true }, run: () => ({ confirm: true }) }", 0],
  ])('whether MCPRIG_STATE_KEYS is needed: %s', async (tool, count) => {
    const { warnings = [] } = await pack({ 'a.mcp.js': `export const tools = [${tool}];` }, '--no-check');
    expect(warnings).toEqual(Array(count).fill(expect.stringContaining('MCPRIG_STATE_KEYS')));
  });

  test("that it could not check code that imports a platform's module, even in a package", async () => {
    const { checked, warnings, nextSteps } = await pack({
      ...packageOf('db', "export { env } from 'cloudflare:workers';", { type: 'module' }),
      'a.mcp.js': "import { env } from 'db'; export const tools = [{ name: 'a', run: () => env.KV.get('a') }];",
    });
    expect({ checked, warnings, nextSteps }).toEqual({
      warnings: [expect.stringContaining('not checked, because Node cannot load cloudflare:workers')],
      nextSteps: [expect.stringMatching(/^wrangler dev /)],
    });
  });

  test('nothing of one that only a call imports, and checks as usual', async () => {
    const code = "export const tools = [{ name: 'a', run: async () => (await import('cloudflare:workers')).env.A }];";
    expect(await pack({ 'a.mcp.js': code })).toMatchObject({ checked: { tools: 1 } });
    const forNode = await cli(['pack', project({ 'a.mcp.js': code }), '-o', join(project(), 'out'), '--no-check']);
    expect([forNode.code, forNode.stderr]).toEqual([
      0,
      expect.stringContaining('Only Workers has cloudflare:workers.'),
    ]);
  });
});

describe('the packed server', () => {
  const SHOP = {
    'shop.mcp.ts': `import type { CallContext } from 'mcprig';
    export default class Shop {
      private memory = new Map<string, string>();
      declare catalog: CallContext['catalog'];
      declare log: CallContext['log'];
      constructor(private sizes: number[]) {}
      onInitialize() { this.catalog.addTool({ name: 'sizes', run: () => this.sizes.join(' ') }); }
      note() { this.memory.set('a', 'b'); this.log('noted'); }
      edit() { Reflect.get(this, 'catalog').removeTool('note'); }
      ask() { return Reflect.get(this, 'confirm')('Sure?'); }
      /** @destructive @idempotent */
      clear() { return 'Cleared'; }
    }`,
  };
  const ENV = { SHOP_SIZES: [1, 2], DATABASE: new (class Binding {})() };
  const TOKEN = 'a-long-enough-shared-token';
  let packed;
  let worker;
  beforeAll(async () => {
    packed = await pack(SHOP);
    worker = (await import(join(packed.out, 'index.mjs'))).default;
  });

  function send(message, { env, headers, url = 'http://localhost/mcp', method = 'POST', to = worker } = {}) {
    const init = { method, body: JSON.stringify(message), headers: { 'content-type': 'application/json', ...headers } };
    return to.fetch(new Request(url, init), { ...ENV, ...env });
  }
  function call(name, { params, headers, ...options } = {}) {
    const message = modernRequest('tools/call', { name, ...params }, { elicitation: {} });
    return send(message, { ...options, headers: { ...modernHeaders(message), ...headers } });
  }
  const resultOf = async (response) => (await (await response).json()).result;

  test('is the same for the same input, and small', async () => {
    const [first, second] = [packed, await pack(SHOP, '--no-check')].map(({ out }) =>
      readFileSync(join(out, 'index.mjs')),
    );
    expect(first.equals(second)).toBe(true);
    expect(packed.bytes).toBeLessThan(600_000);
    expect(packed.warnings).toEqual([
      expect.stringContaining('shop.mcp.ts:8: A call changes the field memory'),
      expect.stringContaining('MCPRIG_STATE_KEYS'),
    ]);
  });

  test('works inside Hono, with its bindings', async () => {
    const app = new Hono().all('/mcp', (context) => worker.fetch(context.req.raw, context.env));
    expect(textOf(await resultOf(call('sizes', { to: app, env: { SHOP_SIZES: [7] } })))).toBe('7');
  });

  test('refuses a binding in place of a setting', async () => {
    const written = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    onTestFinished(() => written.mockRestore());
    expect((await call('sizes', { env: { SHOP_SIZES: ENV.DATABASE } })).status).toBe(500);
    await expect.poll(() => written.mock.calls.join()).toContain('SHOP_SIZES is a binding');
  });

  test('starts again when its settings change', async () => {
    expect(textOf(await resultOf(call('sizes')))).toBe('1 2');
    expect(textOf(await resultOf(call('sizes', { env: { SHOP_SIZES: '[3]' } })))).toBe('3');
  });

  test('takes a Host beyond loopback only with a way to check callers, or MCPRIG_NO_AUTH', async () => {
    const statusWith = async (env, headers) =>
      (await call('sizes', { url: 'https://shop.example/mcp', env, headers })).status;
    const named = { MCPRIG_ALLOW_HOST: 'other.example, shop.example' };
    expect([await statusWith({}), await statusWith(named)]).toEqual([403, 500]);
    expect(await statusWith({ ...named, MCPRIG_NO_AUTH: true })).toBe(200);
    const guarded = { ...named, MCPRIG_BEARER_TOKEN: TOKEN };
    expect([await statusWith(guarded), await statusWith(guarded, bearer(TOKEN))]).toEqual([401, 200]);
    expect(await statusWith({ ...named, MCPRIG_BEARER_TOKEN: `${TOKEN}-2` }, bearer(TOKEN))).toBe(401);
  });

  test.each([
    [{ SHOP_SIZES: '' }, 'needs the environment variable SHOP_SIZES'],
    [{ MCPRIG_NO_AUTH: 'nope' }, 'Write true or false'],
    [{ MCPRIG_REQUIRE_CLAIMS: 'a=b' }, 'Did you mean MCPRIG_REQUIRE_CLAIM?'],
    [{ MCPRIG_ISSUER: 'https://issuer.example' }, 'Add MCPRIG_PUBLIC_URL'],
    [{ MCPRIG_STATE_KEYS: 'short' }, 'shorter than 32'],
    [{ MCPRIG_STORE: 'redis://localhost' }, 'has no store'],
  ])('with %o, says only in its log why it cannot start', async (env, reason) => {
    const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    onTestFinished(() => write.mockRestore());
    const response = await call('sizes', { env });
    expect([response.status, (await response.json()).error.message]).toEqual([
      500,
      'The server could not start. Its log says why.',
    ]);
    expect(write.mock.calls.join()).toContain(reason);
  });

  test('fails a call that reaches what needs a store', async () => {
    const idempotent = { params: { _meta: { 'mcprig/idempotencyKey': '8c1f0a4e-7d52-4b7b-9a35-2f6d1c9e0b11' } } };
    const texts = await Promise.all([call('edit'), call('ask'), call('clear'), call('note', idempotent)].map(resultOf));
    expect(texts.map(textOf)).toEqual(
      [
        /change to the catalog/,
        /must not run twice/,
        /MCPRIG_STATE_KEYS is not set/,
        /idempotency key needs a store/,
      ].map((text) => expect.stringMatching(text)),
    );
    const listen = modernRequest('subscriptions/listen', { notifications: { toolsListChanged: true } });
    expect((await send(listen, { headers: { ...modernHeaders(listen), 'mcp-name': '' } })).status).toBe(404);
  });

  test('asks before a destructive call', async () => {
    const env = { MCPRIG_STATE_KEYS: 'a-made-up-key-that-is-long-enough-to-use' };
    const { requestState } = await resultOf(call('clear', { env }));
    const inputResponses = { confirm: { action: 'accept', content: { confirm: true } } };
    expect(textOf(await resultOf(call('clear', { env, params: { requestState, inputResponses } })))).toBe('Cleared');
  });

  test('keeps a legacy session in its id, and refuses what the id cannot hold', async () => {
    const id = (await send(initializeRequest('2025-06-18', { elicitation: {} }))).headers.get('mcp-session-id');
    const headers = { 'mcp-session-id': id };
    const ask = async (method, params) => (await send(legacyRequest(method, params), { headers })).json();
    // As JSON, so no log message came first.
    expect((await ask('tools/call', { name: 'note' })).result.isError).toBeUndefined();
    expect(textOf((await ask('tools/call', { name: 'clear' })).result)).toContain('legacy client needs a store');
    expect((await ask('logging/setLevel', { level: 'debug' })).error.code).toBe(-32601);
    expect((await ask('resources/subscribe', { uri: 'a://b' })).error.code).toBe(-32601);
    for (const method of ['GET', 'DELETE']) expect((await send(undefined, { method, headers })).status).toBe(405);
    for (const damaged of ['', 'a.b', id.slice(0, -9), `a.${btoa('null')}`])
      expect((await send(legacyRequest('ping'), { headers: { 'mcp-session-id': damaged } })).status).toBe(404);
    const large = { experimental: { padding: { text: 'x'.repeat(3_000) } } };
    expect((await (await send(initializeRequest('2025-06-18', large))).json()).error.message).toContain('2 KiB');
  });
});
