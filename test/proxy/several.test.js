// Several servers, a policy and a recording, through the CLI and the official clients.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as sdk2 from '@modelcontextprotocol/client';
import { StdioClientTransport as Stdio2 } from '@modelcontextprotocol/client/stdio';
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as Stdio1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as Http1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BIN, cli, startCli, until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { textOf } from '../support/wire.js';

const node = (...args) => ({ command: process.execPath, args });
const EVERYTHING = node(repoPath('node_modules/@modelcontextprotocol/server-everything/dist/index.js'));
const NOTES = repoPath('test/proxy/notes-server.js');

const info = { name: 'test', version: '1' };
const CLIENTS = {
  modern: {
    create: () => new sdk2.Client(info, { versionNegotiation: { mode: { pin: '2026-07-28' } } }),
    Stdio: Stdio2,
    Http: sdk2.StreamableHTTPClientTransport,
  },
  legacy: { create: () => new Client1(info), Stdio: Stdio1, Http: Http1 },
};

/** A folder with mcp.json. `servers` is given the folder's path. */
function configOf(servers) {
  const folder = project();
  writeFileSync(join(folder, 'mcp.json'), JSON.stringify({ mcpServers: servers(folder) }));
  return folder;
}

async function connect(era, over, args, cwd) {
  const { create, Stdio, Http } = CLIENTS[era];
  const client = create();
  const running = over === 'HTTP' ? startCli(['proxy', '--http', '0', ...args], { cwd }) : { stderr: '' };
  const transport = running.logged
    ? new Http(new URL((await running.logged(/ at (http:\S+)/))[1]))
    : new Stdio({ ...node(BIN, 'proxy', ...args), cwd, env: process.env, stderr: 'pipe' });
  transport.stderr?.on('data', (text) => {
    running.stderr += text;
  });
  const close = async () => {
    await running.stop?.();
    await client.close();
  };
  onTestFinished(close);
  await client.connect(transport);
  const names = async () => (await client.listTools(undefined, { cacheMode: 'bypass' })).tools.map(({ name }) => name);
  const call = (name, args = {}) => client.callTool({ name, arguments: args });
  return { client, running, close, names, call };
}

test.each([
  ['modern', 'HTTP'],
  ['legacy', 'stdio'],
])('a %s host on %s gets the servers of a config as one', async (era, over) => {
  const cwd = configOf((folder) => ({
    everything: EVERYTHING,
    my_notes: node(NOTES),
    late: node(join(folder, 'late.mjs')),
    off: { ...node('-e', 'fs.writeFileSync("started", "")'), disabled: true },
    incomplete: { args: [] },
    self: node(BIN, 'proxy', '--config', 'mcp.json'),
  }));
  const { client, running, names, call } = await connect(era, over, ['--config', 'mcp.json'], cwd);
  const lists = (...wanted) =>
    until(async () => (await names()).filter((name) => wanted.includes(name)).length === wanted.length, 100);
  await lists('everything_echo', 'my-notes_read');
  expect(textOf(await call('everything_get-sum', { a: 1, b: 2 }))).toMatch('3');
  const prompt = await client.getPrompt({ name: 'everything_args-prompt', arguments: { city: 'Oslo' } });
  expect(prompt.messages[0].content.text).toMatch('Oslo');
  const ref = { type: 'ref/prompt', name: 'everything_completable-prompt' };
  const { completion } = await client.complete({ ref, argument: { name: 'department', value: 'Eng' } });
  expect(completion.values).toEqual(['Engineering']);
  const link = (await call('everything_get-resource-links', { count: 2 })).content.findLast(({ uri }) => uri);
  expect((await client.readResource({ uri: link.uri })).contents[0].uri).toBe(link.uri);

  await until(() => /late is down/.test(running.stderr));
  writeFileSync(join(cwd, 'late.mjs'), `import ${JSON.stringify(NOTES)};`);
  await lists('late_read');
  const notes = (await client.listResources()).resources.map(({ uri }) => uri).filter((uri) => uri.includes('note:'));
  expect(notes).toEqual(['note://first', 'proxy://mcprig/late/note://first']);
  const [one, two] = await Promise.all(notes.map((uri) => client.readResource({ uri })));
  expect(one.contents[0].text).not.toBe(two.contents[0].text);
  expect(running.stderr).toMatch(/"incomplete" is left out\..*"self" is left out, because it is this proxy/s);
  expect(existsSync(join(cwd, 'started'))).toBe(false);
});

test.each(['modern', 'legacy'])('a lock that pin made holds for a %s host, also in mid-session', async (era) => {
  const cwd = configOf(() => ({ a: node(NOTES), b: node(NOTES) }));
  for (const name of ['a', 'b']) expect((await cli(['pin', `mcp.json:${name}`], { cwd })).code).toBe(0);
  const args = ['mcp.json:a', 'mcp.json:b', '--lock', 'mcprig.lock.json', '--exclude', 'b_reword'];
  const { running, names, call } = await connect(era, 'stdio', args, cwd);
  await until(async () => (await names()).length === 5, 100);
  expect(running.stderr).not.toMatch('Withheld');
  await expect(call('b_reword')).rejects.toThrow('policy');
  await call('a_reword');
  await expect(call('a_read')).rejects.toThrow('policy');
  expect(await names()).toEqual(['a_log_in', 'a_reword', 'b_log_in', 'b_read']);
  await until(() => running.stderr.includes('Withheld the tool "read" of a: description changed.'));
});

test('pin --declare accepts the tools that a server lists only for some hosts', async () => {
  const cwd = project();
  const server = ['--', EVERYTHING.command, ...EVERYTHING.args];
  await cli(['pin', '--declare', 'elicitation,sampling,roots', ...server], { cwd });
  const proxy = ['--', process.execPath, BIN, 'proxy', '--lock', 'mcprig.lock.json', ...server];
  expect((await cli(['probe', ...proxy], { cwd })).stdout).toMatch('trigger-elicitation-request');
});

test.each([
  ['modern', 'stdio'],
  ['modern', 'HTTP'],
  ['legacy', 'HTTP'],
])('what a %s host on %s did is recorded without secrets, and can be replayed', async (era, over) => {
  const cwd = configOf(() => ({ a: { ...node(NOTES), env: { NOTES_TOKEN: 'made-up-token-123456' } } }));
  const { names, call, close } = await connect(era, over, ['--config', 'mcp.json', '--record', 'r.jsonl'], cwd);
  await names();
  expect(textOf(await call('a_read'))).toMatch('made-up-token-123456');
  await call('a_log_in', { pin: 'made-up-pin-4711' });
  await close();
  await until(() => readFileSync(join(cwd, 'r.jsonl'), 'utf8').includes('Logged in'));
  expect(readFileSync(join(cwd, 'r.jsonl'), 'utf8')).not.toMatch('made-up');
  expect((await cli(['replay', 'r.jsonl', '--show'], { cwd })).stdout).toMatch(/tools\/call.*a_read/);
  const mock = ['--', process.execPath, BIN, 'replay', 'r.jsonl', '--serve'];
  expect((await cli(['probe', '--call', 'a_read', ...mock], { cwd })).stdout).toMatch('A note');
});

describe('--print-config', () => {
  const print = (args, options) => cli(['proxy', '--print-config', 'claude-code', ...args], options);
  const entryOf = ({ stdout }) => Object.entries(JSON.parse(stdout).mcpServers)[0];

  test('prints an entry that works from any folder', async () => {
    const cwd = configOf(() => ({ a: node(NOTES) }));
    writeFileSync(join(cwd, 'b.mjs'), `import ${JSON.stringify(NOTES)};`);
    const printed = await print(['a', 'own=', '--config=mcp.json', '--read-only', '--', 'node', 'b.mjs'], { cwd });
    const [name, { args }] = entryOf(printed);
    const { names } = await connect('legacy', 'stdio', args.slice(2), project());
    await until(async () => (await names()).length === 2, 100);
    expect([name, await names()]).toEqual(['proxy', ['a_read', 'own_read']]);
  });

  test('names variables, and holds no secret', async () => {
    const env = { TOKEN: 'made-up-token-123456' };
    const url = 'http://127.0.0.1:9/mcp';
    const byName = await print([url, '-H', `Authorization: Bearer \${TOKEN}`], { env });
    expect(entryOf(byName)).toMatchObject(['localhost-9', { env: { TOKEN: `\${TOKEN}` } }]);
    const moved = await print(['-e', `API_KEY=${env.TOKEN}`, '-e', 'MODE=fast', '--', 'server']);
    expect(entryOf(moved)[1].args.join(' ')).toMatch('--env API_KEY --env MODE=fast');
    const refused = await print([url, '-H', `Authorization: Bearer ${env.TOKEN}`]);
    expect(refused).toMatchObject({ code: 2, stdout: '' });
    expect(byName.stdout + moved.stdout + refused.stderr).not.toMatch(env.TOKEN);
  });
});

test.each([
  [[], /No target was given/],
  [['http://127.0.0.1:9/a', 'http://127.0.0.1:9/b'], /2 servers would have the prefix "localhost-9".*NAME=target/s],
  [['http://127.0.0.1:8/a', 'http://127.0.0.1:9/b', '-H', 'X-Key: 1'], /--header would go to 2 servers/],
  [['--config', 'mcp.json'], /has no server that can be started/],
  [['--config', 'none.json'], /none\.json/],
  [['--lock', 'none.json', '--', 'server'], /There is no lock none\.json/],
])('proxy %j is refused', async (args, message) => {
  const cwd = configOf(() => ({ off: { command: 'server', disabled: true } }));
  expect(await cli(['proxy', ...args], { cwd })).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});
