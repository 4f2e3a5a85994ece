// Which servers may start, and how modules state their rules.
import { describe, expect, test } from 'vitest';
import { cli, serveHttp } from '../support/cli.js';
import { project, repoPath, writeFiles } from '../support/project.js';
import { http, postModern, serveStdio, textOf } from '../support/wire.js';
import { bearer, issuer, VAULT } from './support.js';

const FIXED = 'a-long-and-fixed-token';

const call = (server, name, token) =>
  postModern(server.url, 'tools/call', { name }, { headers: token && bearer(token) });
const moduleWith = (tags) => `/** ${tags} */\nexport default class { run() { return 'ran'; } }`;

describe.concurrent('serve --http exits with 2', () => {
  test.each(
    [
      [
        'for a scope that nothing would check',
        [VAULT, '--http', '0'],
        /vault\.mcp\.ts:\d+: The tool rotate needs a signed-in/,
      ],
      ['for an issuer without HTTPS', [VAULT, '--http', '0', '--issuer', 'http://id.example.com'], /https:\/\//],
      ['for an issuer with --no-auth', [VAULT, '--http', '0', '--local-issuer', '--no-auth'], /cannot be used with/],
      [
        'for the local issuer on another address',
        [VAULT, '--http', '0.0.0.0:0', '--local-issuer'],
        /cannot protect 0\.0\.0\.0/,
      ],
      [
        'for the local issuer behind a proxy',
        [VAULT, '--http', '0', '--local-issuer', '--public-url', 'https://a.example/mcp'],
        /cannot protect a\.example/,
      ],
      ...[
        ['--public-url', 'https://a.example/mcp'],
        ['--allow-host', 'a.example'],
      ].map((flag) => [
        `for ${flag[0]} with nothing to check who comes through the proxy`,
        [repoPath('examples'), '--http', '0', ...flag],
        /a\.example can be reached from other machines/,
      ]),
      ['for an empty fixed token', [VAULT, '--http', '0'], /at least 16/, { MCPRIG_BEARER_TOKEN: '' }],
    ].map(([name, args, message, env]) => ({ name, args, message, env })),
  )('$name', async ({ args, message, env }) => {
    const { code, stderr } = await cli(['serve', ...args], { env });
    expect(stderr).toMatch(message);
    expect(code).toBe(2);
  });

  test('for an issuer whose metadata spells it otherwise', async () => {
    const { origin } = await issuer();
    const { code, stderr } = await cli(['serve', VAULT, '--http', '0', '--issuer', `${origin}/`]);
    expect(stderr).toMatch(/only in the final slash/);
    expect(code).toBe(2);
  });
});

test('stdio and --no-auth check nothing', async () => {
  expect(textOf(await serveStdio(VAULT).call('rotate'))).toBe('rotated');
  expect(textOf((await call(await serveHttp(VAULT, ['--no-auth']), 'rotate')).body.result)).toBe('rotated');
});

test('a fixed token, also from .env, has every scope and offers no sign-in', async () => {
  const folder = project({ 'a.mcp.js': moduleWith('@scope admin'), '.env': `MCPRIG_BEARER_TOKEN=${FIXED}\r\n` });
  const server = await serveHttp(folder);
  expect(textOf((await call(server, 'run', FIXED)).body.result)).toBe('ran');
  for (const token of [undefined, `${FIXED}x`]) {
    const { status, headers } = await call(server, 'run', token);
    expect(status).toBe(401);
    expect(headers['www-authenticate']).not.toContain('resource_metadata');
  }
  expect((await http(new URL('/.well-known/oauth-protected-resource', server.url), { method: 'GET' })).status).toBe(
    404,
  );
  expect(server.stderr).not.toContain(FIXED);
});

test('neither a reload nor a running module can bring in a rule that nothing would check', async () => {
  const adder = `export const tools = [{ name: 'add', run: (_args, call) => call.catalog.addTool({ name: 'late', scopes: ['a'], run() {} }) }];`;
  const folder = project({ 'a.mcp.js': moduleWith('Open.'), 'b.mcp.js': adder });
  const server = await serveHttp(folder, ['--watch']);
  expect(textOf((await call(server, 'add')).body.result)).toMatch(/late needs a signed-in caller/);
  for (const [tags, message] of [
    ['@auth required', /a\.mcp\.js:2: The tool run needs a signed-in caller/],
    ['@auth sometimes', /"sometimes" means nothing after @auth/],
    ['@scope', /@scope needs a value/],
    ['@scope offline_access', /"offline_access" cannot be a scope/],
    ['@scopes a b', /@scopes is not supported/],
  ]) {
    writeFiles(folder, { 'a.mcp.js': moduleWith(tags) });
    await server.logged(message);
  }
  writeFiles(folder, { 'a.mcp.js': `/** @scope a */\nexport const tools = [{ name: 'run', run() {} }];` });
  await server.logged(/@scope has no effect here/);
});

test('a rule that a reload tightens holds for a token that is already known', async () => {
  const from = await issuer();
  const folder = project({ 'a.mcp.js': moduleWith('@auth optional') });
  const server = await serveHttp(folder, ['--watch', '--issuer', from.origin]);
  const token = await from.sign({ aud: server.url });
  const seen = async () => [
    (await call(server, 'run')).status,
    (await call(server, 'run', token)).status,
    (await postModern(server.url, 'tools/list', {}, { headers: bearer(token) })).body.result.tools.length,
  ];
  expect(await seen()).toEqual([200, 200, 1]);
  writeFiles(folder, { 'a.mcp.js': moduleWith('@scope admin') });
  await expect.poll(seen).toEqual([401, 403, 0]);
});

test("a class's rule reaches its subclasses, overrides, plain definitions and what it adds at run time", async () => {
  const source = `
    import { McpModule } from 'mcprig';
    /** @scope base */
    class Base extends McpModule {
      /** @scope parent */
      run(): string { return ''; }
    }
    export const tools = [{ name: 'plain', scopes: ['own'], run: () => 'ran' }];
    /** @scope child */
    export default class Child extends Base {
      /** Its own words. */
      override run(): string { return 'ran'; }
      onInitialize() { this.catalog.addTool({ name: 'late', run: () => 'ran' }); }
    }`;
  const from = await issuer();
  const server = await serveHttp(project({ 'a.mcp.ts': source }), ['--issuer', from.origin]);
  const token = await from.sign({ aud: server.url });
  const needs = async (name) => (await call(server, name, token)).body.error.data.scopes.join(' ');
  expect(await Promise.all(['run', 'plain', 'late'].map(needs))).toEqual([
    'base child parent',
    'base child own',
    'base child',
  ]);
});

test("two files of one name do not get each other's rule", async () => {
  const plain = `export const tools = [{ name: 'secret', run: () => 'ran' }];`;
  const folder = project({ 'a.mcp.js': moduleWith('@auth optional'), 'a.photon.js': plain });
  const { code, stderr } = await cli(['serve', folder]);
  expect(stderr).toMatch(/a\.mcp\.js and .*a\.photon\.js are both the module "a"/);
  expect(code).toBe(2);
});

test('a server that we start does not inherit what signs us in elsewhere', async () => {
  const env = {
    MCPRIG_CLIENT_SECRET: 'one',
    MCPRIG_IDP_CLIENT_SECRET: 'two',
    MCPRIG_ASSERTION: 'three',
    MCPRIG_BEARER_TOKEN: 'four',
    MCPRIG_SAMPLING_API_KEY: 'five',
    OTHER: 'kept',
  };
  const source = `export default class { run() { return ${JSON.stringify(Object.keys(env))}.map((name) => process.env[name]).join(); } }`;
  const { stdout } = await cli(['probe', project({ 'a.mcp.js': source }), '--call', 'run', '--json'], { env });
  expect(textOf(JSON.parse(stdout))).toBe(',,,,,kept');
});

test('a server and a client that need no sign-in load none of its libraries', async () => {
  const spy = `process.on('exit', () => console.error('loaded:', Object.keys(require.cache).join()));`;
  const folder = project({ 'a.mcp.js': moduleWith('Open.'), 'spy.cjs': spy });
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(`${folder}/spy.cjs`)}` };
  const server = await serveHttp(folder, [], { env });
  const { stderr } = await cli(['probe', server.url], { env });
  await server.stop();
  expect(stderr).toMatch(/loaded:.*undici/);
  expect(server.stderr).toContain('loaded:');
  expect(stderr + server.stderr).not.toMatch(/node_modules.(jose|oauth4webapi|oidc-provider|proper-lockfile|open)\b/);
});
