import { createRequire } from 'node:module';
import { join } from 'node:path';
import { CANCEL, connect, DECLINE, startServer } from 'mcprig/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { site } from '../auth/support.js';
import { NO_PRELOAD, start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { textOf } from '../support/wire.js';

const DESK = repoPath('test/testing/desk.mcp.ts');

async function closedAfter(opening) {
  const opened = await opening;
  onTestFinished(() => opened.close());
  return opened;
}
const open = (options, path = DESK) => closedAfter(connect(path, options));
const text = async (client, name) => textOf(await client.callTool(name));

describe.each(['modern', 'legacy'])('%s', (era) => {
  test('answers every kind of question from the script', async () => {
    const answers = [{ name: 'Ann' }, true, ({ message }) => message.toUpperCase(), true];
    const client = await open({ era, answers, roots: [project({}, 'my root')] });
    expect(client.era).toBe(era);
    expect(JSON.parse(await text(client, 'interview'))).toEqual([
      { name: 'Ann', age: 30 },
      true,
      'USER: SAY HELLO',
      true,
    ]);
    expect(client.asked.map(({ kind }) => kind)).toEqual(['form', 'url', 'sampling', 'form']);
    answers.push(DECLINE, CANCEL, {});
    for (const action of ['decline', 'cancel', 'accept']) expect(await text(client, 'action')).toBe(action);
    expect(await text(client, 'where')).toBe('my root');
  });

  test.each([
    [[], /asks "Who\?", and no scripted answer is left/],
    [['Ann'], /does not fit the input request "Who\?"/],
    [[{ name: 'Ann', aeg: 3 }], /does not fit the input request "Who\?"/],
    [[{ name: 7 }], /name must be string/],
    [[{ name: 'Ann' }, 'yes'], /does not fit the input request "Sign"/],
    [[{ name: 'Ann' }, true, true], /does not fit the input request "user: Say hello"/],
    [[() => expect.fail('my own assertion')], /my own assertion/],
    [undefined, /elicitation|cannot be asked/],
  ])('the script %j fails the call', async (answers, message) => {
    const client = await open({ era, answers });
    const outcome = await client.callTool('interview').then(textOf, (error) => error.message);
    expect(outcome).toMatch(message);
  });

  test('clients of one server share its state and hear each other, and servers share nothing', async () => {
    const server = await closedAfter(startServer(DESK));
    const [ann, bob] = await Promise.all(['ann', 'bob'].map((id) => server.connect({ era, caller: { id } })));
    expect([await text(ann, 'greet'), await text(bob, 'greet')]).toEqual(['Hello ann #1', 'Hello bob #2']);
    expect([await text(ann, 'count'), await text(bob, 'count')]).toEqual(['1', '2']);
    const events = [];
    await ann.listen({ resourceSubscriptions: ['desk://news'] }, (event) => events.push(event));
    await bob.callTool('announce');
    await expect.poll(() => JSON.stringify(events)).toContain('desk://news');

    const fresh = await open({ era });
    expect([await text(fresh, 'greet'), await text(fresh, 'count')]).toEqual(['Hello local #1', '1']);
  });

  test("closing a client cancels its calls and nobody else's", async () => {
    const server = await closedAfter(startServer(DESK));
    const [leaving, staying] = [await server.connect({ era }), await server.connect({ era })];
    const onProgress = vi.fn();
    const [left, stayed] = [leaving, staying].map((client) =>
      client.callTool('wait', {}, { onProgress }).catch((error) => error.code),
    );
    await expect.poll(() => onProgress.mock.calls.length).toBe(2);
    await leaving.close();
    expect(await left).toBe('client.closed');
    expect(await text(staying, 'greet')).toMatch(/^Hello/);
    await expect.poll(() => server.log.filter((line) => line.includes('The wait was aborted'))).toHaveLength(1);
    await server.close();
    expect(await stayed).toBe('client.closed');
  });

  test("a fake caller's scopes are enforced", async () => {
    const server = await closedAfter(startServer(repoPath('templates/secure')));
    const namesFor = async (caller) =>
      (await (await server.connect({ era, caller })).list('tools')).map(({ name }) => name);
    expect(await namesFor({ id: 'ann' })).toEqual(['whoami']);
    expect(await namesFor({ id: 'ann', scopes: ['bookmarks:*'] })).toHaveLength(4);
    expect(await namesFor(undefined)).toHaveLength(4);
    expect(await namesFor('anonymous')).toEqual([]);
    const reader = await server.connect({ era, caller: { id: 'ann', scopes: ['bookmarks:read'] } });
    await expect(reader.callTool('remove', { url: 'x' })).rejects.toThrow(/bookmarks:write/);
  });
});

test('any revision can be asked for, and anyone may call modules that have no rule', async () => {
  const client = await open({ protocol: '2024-11-05', caller: 'anonymous' });
  expect([client.protocolVersion, await text(client, 'greet')]).toEqual(['2024-11-05', 'Hello anonymous #1']);
});

test('settings come from env, never from a .env file, and leave process.env alone', async () => {
  const folder = project({
    'shop.mcp.ts': 'export default class { constructor(private city: string) {} where() { return this.city; } }',
    '.env': 'SHOP_CITY=Production',
  });
  await expect(connect(folder)).rejects.toMatchObject({
    fix: 'Set SHOP_CITY in the environment or in the env option.',
  });
  const [oslo, rome] = [
    await open({ env: { SHOP_CITY: 'Oslo' } }, folder),
    await open({ env: { SHOP_CITY: 'Rome' } }, folder),
  ];
  expect([await text(oslo, 'where'), await text(rome, 'where'), process.env.SHOP_CITY]).toEqual([
    'Oslo',
    'Rome',
    undefined,
  ]);
});

test('a model provider that the shell names does not take the place of the script', async () => {
  vi.stubEnv('MCPRIG_SAMPLING_PROVIDER', 'openai').stubEnv('MCPRIG_SAMPLING_MODEL', 'm');
  vi.stubEnv('MCPRIG_SAMPLING_URL', (await site()).origin);
  onTestFinished(vi.unstubAllEnvs);
  const client = await open({ answers: [{ name: 'Ann' }, true, 'Scripted', true] });
  expect(await text(client, 'interview')).toContain('Scripted');
});

test('a store that is named outlasts the server', async () => {
  const store = join(project(), 'state.db');
  for (const count of ['1', '2']) {
    const client = await connect(DESK, { store });
    expect(await text(client, 'count')).toBe(count);
    await client.close();
  }
});

test("a module's ToolError keeps its code, and the log has its cause", async () => {
  const client = await open();
  expect((await client.callTool('fail'))._meta['mcprig/error']).toMatchObject({ code: 'DEPENDENCY_UNAVAILABLE' });
  expect(client.serverLog.join()).toContain('the real reason');
});

test('it can be required too', async () => {
  const required = createRequire(import.meta.url)('mcprig/testing');
  const client = await closedAfter(required.connect(DESK, { answers: [required.DECLINE] }));
  expect(await text(client, 'action')).toBe('decline');
});

test('calls work under fake timers', async () => {
  const client = await open();
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  expect([await text(client, 'greet'), await text(client, 'count')]).toEqual(['Hello local #1', '1']);
});

test.each([
  [{ answer: [true] }, 'Did you mean "answers"?'],
  [{ answers: true }, 'Write answers: [true].'],
  [{ caller: { id: 'ann', scope: 'a' } }, 'Did you mean "scopes"?'],
  [{ caller: 'ann' }, expect.stringContaining("{ id: 'ann'")],
  [{ era: 'old' }, expect.stringContaining('legacy')],
  [{ protocol: '2020-01-01' }, expect.stringContaining('2025-11-25')],
])('the options %j are refused', async (options, fix) => {
  await expect(connect(DESK, options)).rejects.toMatchObject({ code: 'usage', fix });
});

test('nothing is left running or listening after close, even in the middle of calls, questions and tasks', async () => {
  const script = `
    import { startServer } from 'mcprig/testing';
    const handlers = () => process.eventNames().map((name) => process.listenerCount(name)).join();
    const before = handlers();
    const server = await startServer(${JSON.stringify(DESK)});
    for (const era of ['modern', 'legacy']) {
      const answers = [];
      const asked = new Promise((resolve) => answers.push(() => new Promise(() => resolve())));
      const client = await server.connect({ era, answers });
      await client.listen({ toolsListChanged: true }, () => {});
      await client.startTool('waitAsTask');
      for (const name of ['wait', 'interview']) client.callTool(name).catch(() => {});
      await asked;
    }
    await server[Symbol.asyncDispose]();
    console.log(JSON.stringify({ log: server.log, isSame: handlers() === before }));`;
  const node = start(process.execPath, ['--input-type=module', '-e', script], { cwd: repoPath(''), env: NO_PRELOAD });
  expect([await node.exited, node.stderr]).toEqual([0, '']);
  const { log, isSame } = JSON.parse(node.stdout);
  expect(isSame).toBe(true);
  expect(log.filter((line) => line.includes('The wait was aborted'))).toHaveLength(4);
  expect(log.at(-1)).toContain('The desk is closed');
});
