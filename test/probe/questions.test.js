import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, test } from 'vitest';
import { listening, MODERN_SERVER, mockHttp, ourServer, probe, SDK2, said, text } from '../client/servers.js';
import { startCli } from '../support/cli.js';
import { project } from '../support/project.js';
import { hasTmux, inTerminal } from './terminal.js';

const answers = (...pairs) => pairs.flatMap((pair) => ['--answer', pair]);

/** A server whose tool asks this under the key `q`, and gives back the answer. */
const askingFor = (params) =>
  mockHttp({
    ...MODERN_SERVER,
    'tools/call': ({ params: { inputResponses } }) =>
      inputResponses
        ? text(JSON.stringify(inputResponses.q))
        : { resultType: 'input_required', inputRequests: { q: { method: 'elicitation/create', params } } },
  });
const formOf = (properties, required) => ({
  message: 'Tell me\u001b[2J',
  requestedSchema: { type: 'object', properties, required },
});
const toppings = {
  type: 'array',
  items: { anyOf: ['ham', 'egg', 'kale'].map((name) => ({ const: name, title: name.toUpperCase() })) },
};
const page = { mode: 'url', message: 'Sign in', url: `https://example.com/${'long/'.repeat(30)}end` };

let url;
beforeAll(async () => {
  url = await listening(ourServer());
});

test('modules show a question that has no answer, and not the shutdown that follows', async () => {
  const folder = project({ 'a.mcp.js': "export default class { ship() { return this.confirm('Ship?'); } }" });
  const running = startCli(['probe', folder, '--call', 'ship']);
  expect([await running.exited, running.stderr]).toEqual([1, expect.stringMatching(/^error: The server asks: Ship\?/)]);
});

describe.concurrent.each(['modern', 'legacy'])('in the %s era', (era) => {
  const run = (...flags) => probe(url, ['--era', era, ...flags]);

  test('answers are found by name and typed by the form', async ({ expect }) => {
    const { stdout, stderr } = await run(
      '--call',
      'ship',
      ...answers('confirm=yes', 'parcel.code=007', 'boxes=2', 'colour=red'),
    );
    expect(JSON.parse(stdout)).toEqual({ code: '007', boxes: 2, speed: 'slow' });
    expect(stderr).toBe('warning: No input request used --answer "colour".\n');
  });

  test('a whole form is answered by its key', async ({ expect }) => {
    const { stdout } = await run('--call', 'ship', ...answers('confirm=yes', 'parcel={"code":"a","boxes":3}'));
    expect(JSON.parse(stdout)).toMatchObject({ code: 'a', boxes: 3 });
  });

  test('with no answer the question is printed, and --decline declines it', async ({ expect }) => {
    const { code, stdout, stderr } = await run('--call', 'ship', ...answers('confirm=true', 'code=a'));
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr).toMatch(
      /The server asks: How\?.*speed\?: slow \| fast = "slow".*add --answer boxes=VALUE, or --decline/s,
    );
    expect(await run('--call', 'ship', '--decline')).toMatchObject({ code: 0, stdout: 'kept\n' });
  });

  test('a task waits for its answer, which a later command gives', async ({ expect }) => {
    const id = (await run('--call', 'purge', '--detach')).stdout.trim();
    const { code, json } = await run('--task', id, '--json');
    expect([code, json.error]).toMatchObject([
      1,
      { code: 'question.unanswered', details: { taskId: id, question: { message: 'Purge?' } } },
    ]);
    expect(await run('--task', id, ...answers('confirm=true'))).toMatchObject({ code: 0, stdout: 'purged\n' });
  });

  test('a task is cancelled by its id, or by Ctrl-C', async ({ expect }) => {
    const { json } = await run('--call', 'wait', '--detach', '--json');
    expect((await run('--task', json.taskId, '--cancel')).stdout).toMatch(/^cancelled/);

    const running = startCli(['probe', url, '--era', era, '--call', 'wait', '--trace']);
    const [, id] = await said(running, /"tasks\/get","params":{"taskId":"(.+?)"/);
    expect(await running.stop('SIGINT')).toBe(130);
    expect((await run('--task', id, '--detach')).stdout).toMatch(/^cancelled/);
  });
});

test('a repeat under one idempotency key does not run again', async () => {
  const run = async (key) => (await probe(url, ['--call', 'count', '--idempotency-key', key])).stdout;
  const [first, second] = ['6f1c0a52-7d3e-4b1a-9c55-0e2f8a7b4d10', '6f1c0a52-7d3e-4b1a-9c55-0e2f8a7b4d11'];
  expect([await run(first), await run(first), await run(second)]).toEqual(['run 1\n', 'run 1\n', 'run 2\n']);
});

test('SDK 2 gets a whole form, a reply and roots', async () => {
  const folder = project();
  const { stdout } = await probe(
    [SDK2, 'stdio'],
    ['--call', 'interview', '--root', folder, ...answers('who={"name":"Ann"}', 'capital=Paris')],
  );
  expect(JSON.parse(stdout)).toMatchObject({
    who: { content: { name: 'Ann', age: 30 } },
    capital: { content: { text: 'Paris' } },
    folders: { roots: [{ uri: pathToFileURL(folder).href, name: 'shop' }] },
  });
});

test.each([
  [formOf({ toppings }), answers('q=ham, kale'), 0, '"toppings":["ham","kale"]'],
  [formOf({ n: { type: 'integer' } }), answers('n=many'), 2, 'answer/n must be integer'],
  [formOf({ n: { type: 'integer', default: 1 } }), [], 1, "--answer q='{}'"],
  [formOf({ '$(id)': { type: 'string' } }, ['$(id)']), [], 1, "--answer '$(id)'=VALUE"],
  [page, [], 1, page.url],
  [page, answers('url=accept'), 0, '{"action":"accept"}'],
])('a question and %#: %j', async (question, flags, code, words) => {
  const result = await probe((await askingFor(question)).url, ['--call', 'work', ...flags]);
  expect([result.code, result.stdout + result.stderr]).toEqual([code, expect.stringContaining(words)]);
});

test.each([
  [['--cancel'], 'Add --task'],
  [['--call', 'a', '--listen'], 'cannot be used together'],
  [['--call', 'a', '--detach'], 'so would its task'],
])('%j is wrong usage for a server that mcprig starts', async (flags, words) => {
  expect(await probe([SDK2, 'stdio'], flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
});

describe.runIf(hasTmux)('on a terminal', () => {
  test('a form is filled in, checked and corrected', async () => {
    const server = await askingFor(
      formOf(
        {
          name: { type: 'string', title: 'Your name' },
          age: { type: 'integer', minimum: 18 },
          toppings,
          spicy: { type: 'boolean' },
        },
        ['name', 'spicy'],
      ),
    );
    const terminal = inTerminal(['probe', server.url, '--call', 'work']);
    await terminal.shows(/Tell me\\u001b\[2J.*Your name 1\/4/s);
    await terminal.type('Enter', /This is required/);
    await terminal.type('Zoë', /❯ Zoë/);
    await terminal.type('Enter', /age 2\/4, optional/);
    await terminal.type('7\r', /must be >= 18/);
    await terminal.type('0\r', /\[ \] HAM/);
    await terminal.type('BTab', /❯ 70/);
    await terminal.type('BSpace', /❯ 7▏/);
    await terminal.type('1\r ', /\[x\] HAM/);
    await terminal.type('Up', /❯ \[ \] KALE/);
    await terminal.type(' \r', /❯ no/);
    await terminal.type('y\r', /❯ Accept/);
    await terminal.type('Enter', /exit 0/);
    expect(terminal.screen()).toContain(
      '{"action":"accept","content":{"name":"Zoë","age":71,"toppings":["ham","kale"],"spicy":true}}',
    );
  });

  test('a secret is masked while it is typed, and afterwards', async () => {
    const { url } = await askingFor(formOf({ password: { type: 'string' } }, ['password']));
    const terminal = inTerminal(['probe', url, '--call', 'work']);
    await terminal.shows(/password 1\/1/);
    await terminal.type('hunter2', /❯ •{7}▏/);
    await terminal.type('Enter', /password: •{6}\n.*❯ Accept/s);
    expect(terminal.screen()).not.toContain('hunter');
  });

  test('a page is shown whole, and Enter alone declines it', async () => {
    const terminal = inTerminal(['probe', (await askingFor(page)).url, '--call', 'work']);
    await terminal.shows(/on example\.com:.*❯ Decline/s);
    expect(terminal.screen()).toContain(page.url);
    await terminal.type('Enter', /{"action":"decline"}\nexit 0/);
  });

  test('one form follows another, and Ctrl-C leaves them', async () => {
    const terminal = inTerminal(['probe', url, '--era', 'legacy', '--call', 'ship']);
    await terminal.shows(/Ship it\?.*❯ no/s);
    await terminal.type('y\r\r', /How\?.*code 1\/3/s);
    await terminal.type('C-c', /Stopped.*exit 130/s);
  });
});
