// A host's config behind the proxy: what each entry gets, and the entry that takes their place.
import { readFileSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BIN, cli, until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { textOf } from '../support/wire.js';

const WHERE = repoPath('test/proxy/fixtures/where-server.cjs');
const server = (more, ...args) => ({ command: process.execPath, args: [WHERE, ...args], ...more });
const config = (mcpServers) => JSON.stringify({ mcpServers });
const proxy = (...args) => ({ command: process.execPath, args: [BIN, 'proxy', ...args] });
const SECRET = 'made-up-token-123456';

async function hostOf({ command, args }, cwd, env) {
  const transport = new StdioClientTransport({ command, args, cwd, env: { ...process.env, ...env }, stderr: 'pipe' });
  const client = new Client({ name: 'test', version: '1' });
  const host = {
    stderr: '',
    call: (name) => client.callTool({ name, arguments: {} }),
    where: async (prefix) => JSON.parse(textOf(await host.call(prefix ? `${prefix}_where` : 'where'))),
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
  };
  transport.stderr.on('data', (text) => {
    host.stderr += text;
  });
  onTestFinished(() => client.close());
  await client.connect(transport);
  return host;
}

describe('variables', () => {
  const env = {
    A: 'one',
    B: 'two',
    C: 'three',
    D: 'four',
    E: 'five',
    F: 'six',
    FREE: 'x',
    MCPRIG_BEARER_TOKEN: SECRET,
  };
  const seen = ({ env: got }) => Object.keys(env).filter((name) => name in got);
  const cwd = () =>
    project({
      'mcp.json': config({
        a: server({ env: { K: `\${A}`, NOTES: `\${HOME}/notes` } }),
        b: server({ env_vars: ['B'], env: { MODE: 'own', A: 'own' } }),
        off: server({ disabled: true }, `\${env:C}`),
        url: { url: 'http://127.0.0.1:9/mcp', bearer_token_env_var: 'D', env_http_headers: { X: 'E' }, enabled: false },
        incomplete: { args: 7, headers: { X: `\${F}` } },
        plain: server(),
      }),
    });

  test('one that an entry names reaches no other server', async () => {
    const host = await hostOf(proxy('--config', 'mcp.json'), cwd(), env);
    const [a, b, plain] = await Promise.all(['a', 'b', 'plain'].map(host.where));
    expect([a.env.K, b.env.A, b.env.B, plain.env.HOME]).toEqual(['one', 'own', 'two', process.env.HOME]);
    expect([seen(a), seen(plain)]).toEqual([['A', 'FREE'], ['FREE']]);
  });

  test("nor a server that is named alone, or one beside the proxy's own header", async () => {
    const args = ['mcp.json:plain', 'http://127.0.0.1:9/mcp', '-H', `X-Key: \${FREE}`];
    expect(seen(await (await hostOf(proxy(...args), cwd(), env)).where('plain'))).toEqual([]);
    expect(seen(await (await hostOf(proxy('mcp.json:plain'), cwd(), env)).where())).toEqual(['FREE']);
  });

  test("--env goes to the entry that names it, or else to all, and replaces no entry's own value", async () => {
    const flags = ['A=given', 'C=given', 'MODE=given', 'HOME=/given'].flatMap((each) => ['-e', each]);
    const host = await hostOf(proxy('--config', 'mcp.json', ...flags), cwd());
    const [a, b, plain] = await Promise.all(['a', 'b', 'plain'].map(host.where));
    expect([a.env.K, a.env.MODE, b.env.A, b.env.MODE]).toEqual(['given', 'given', 'own', 'own']);
    expect([seen(plain), plain.env.MODE, plain.env.HOME]).toEqual([[], 'given', process.env.HOME]);
  });
});

test.each(['.cursor/mcp.json', '.mcp.json', 'claude_desktop_config.json'])(
  'what %s turns off stays off, though its host reads no such key',
  async (file) => {
    const servers = {
      a: server({ disabledTools: ['crash'], excludeTools: ['babble'] }),
      off: server({ disabled: true }),
      other: server({ enabled: false }),
    };
    const host = await hostOf(proxy('--config', file), project({ [file]: config(servers) }));
    expect(await host.names()).toEqual(['a_where']);
    await expect(host.call('a_crash')).rejects.toThrow('Unknown tool "a_crash"');
    await expect(host.call('off_where')).rejects.toThrow('Unknown tool');
  },
);

test('an entry that leads back through a script is left out, and no server runs twice', async () => {
  const self = { command: 'sh', args: ['-c', '"$0" "$1" proxy --config mcp.json', process.execPath, BIN] };
  const cwd = project({ 'mcp.json': config({ self, a: server({ env: { STARTS: 'starts' } }) }) });
  const host = await hostOf(self, cwd);
  await until(() => host.stderr.includes('self is left out, because it leads back to this proxy.'));
  await host.where('a');
  expect(await host.names()).toEqual(['a_where', 'a_crash', 'a_babble']);
  expect(new Set(readFileSync(join(cwd, 'starts'), 'utf8').trim().split('\n')).size).toBe(1);
});

test('errors and warnings name their server, and one that worked is not called a wrong command', async () => {
  const host = await hostOf(proxy('--config', 'mcp.json'), project({ 'mcp.json': config({ a: server() }) }));
  await host.call('a_babble');
  await expect(host.call('a_crash')).rejects.toThrow('The server a behind the proxy failed.');
  await until(() =>
    /a: The server sent something that is not an MCP.*a is down.*It worked until then/s.test(host.stderr),
  );
});

describe('one entry in place of the others', () => {
  const print = (host, args, options) => cli(['proxy', ...args, '--print-config', host], options);

  test("the manual's steps give an entry that works alike from any folder", async () => {
    const a = { command: process.execPath, args: ['./a.cjs', `\${workspaceFolder}`, `\${KEPT}`] };
    const cwd = project({
      '.cursor/mcp.json': config({ a, b: server() }),
      'a.cjs': `require(${JSON.stringify(WHERE)})`,
    });
    const inPlace = await print('cursor', ['--config', '.cursor/mcp.json'], { cwd });
    expect(inPlace.stderr).toMatch(/Cursor reads .* itself, so it would also start "a", "b" without the proxy/);

    renameSync(join(cwd, '.cursor/mcp.json'), join(cwd, 'servers.json'));
    const args = ['--config', 'servers.json', '--host', 'cursor'];
    expect((await cli(['pin', ...args], { cwd })).stdout).toMatch(/^Pinned "a" .*\nPinned "b" /);
    const printed = await print('cursor', [...args, '--lock', 'mcprig.lock.json', '--exclude', 'crash,babble'], {
      cwd,
    });
    expect(printed.stderr).not.toMatch('without the proxy');
    const host = await hostOf(JSON.parse(printed.stdout).mcpServers.proxy, project());
    const folder = realpathSync(cwd);
    expect(await host.where('a')).toMatchObject({ cwd: folder, args: [folder, `\${KEPT}`] });
    await host.where('b');
    expect(await host.names()).toEqual(['a_where', 'b_where']);
  });

  test('an input stays one for VS Code, and becomes a variable that a shell can set for others', async () => {
    const inputs = [{ id: 'gh-token', type: 'promptString' }];
    const servers = { a: server({ env: { K: `\${input:gh-token}` } }, `\${env:HOME}`) };
    const cwd = project({ 'servers.json': JSON.stringify({ inputs, servers }) });
    const args = ['--config', 'servers.json', '-e', `gh-token=${SECRET}`];
    const [vscode, cursor] = await Promise.all(['vscode', 'cursor'].map((id) => print(id, args, { cwd })));
    const { inputs: asked, servers: printed } = JSON.parse(vscode.stdout);
    expect([asked, printed.proxy.env]).toEqual([
      [expect.objectContaining(inputs[0])],
      { 'gh-token': `\${input:gh-token}` },
    ]);
    expect(JSON.parse(cursor.stdout).mcpServers.proxy.env).toEqual({ 'gh-token': `\${env:GH_TOKEN}` });
    expect(cursor.stderr).toMatch('Set GH_TOKEN in');
    expect((await (await hostOf(printed.proxy, project(), { 'gh-token': SECRET })).where('a')).env.K).toBe(SECRET);
  });

  test('a secret for an entry that is turned off is not printed', async () => {
    const cwd = project({ 'mcp.json': config({ a: server(), off: server({ disabled: true }, `\${API_KEY}`) }) });
    const { code, stdout } = await print('cursor', ['--config', 'mcp.json', '-e', `API_KEY=${SECRET}`], { cwd });
    expect([code, stdout.includes(SECRET)]).toEqual([0, false]);
  });
});

test('pin --config goes on after a server that fails, and --check names each server', async () => {
  const cwd = project({ 'mcp.json': config({ dead: { command: process.execPath, args: ['-e', '0'] }, a: server() }) });
  const pin = (...args) => cli(['pin', '--config', 'mcp.json', ...args], { cwd });
  expect(await pin()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^"dead" is not pinned\..*\nPinned "a"/),
  });
  const { code, json } = await pin('--check', '--json');
  expect([code, json.checks.filter(({ status }) => status === 'fail').map(({ target }) => target)]).toEqual([
    1,
    ['dead'],
  ]);
  writeFileSync(join(cwd, 'mcp.json'), config({ a: server() }));
  expect((await pin('--check')).code).toBe(0);
  expect((await cli(['pin', 'mcp.json'], { cwd })).stderr).toMatch('write --config mcp.json');
});

test.each([
  [[], /--config FILE/],
  [['mcp.json'], /write --config mcp\.json/],
  [['--config', 'mcp.json', '--config', 'other.json'], /only once/],
  [['--config', 'mcp.json', '--lock', 'none.json', '--print-config', 'cursor'], /There is no lock/],
  [['--config', 'mcp.json', '--directory', 'none'], /Correct --directory/],
  [['--config', 'mcp.json', '--host', '0.0.0.0'], /--http HOST:PORT/],
])('proxy %j is refused, with the next step', async (args, message) => {
  const cwd = project({ 'mcp.json': config({ a: server() }) });
  expect(await cli(['proxy', ...args], { cwd })).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});
