import { existsSync, readdirSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { Client } from '../../src/client/client.ts';
import { connect } from '../../src/client/connect.ts';
import { deferred } from '../../src/common/eventually.ts';
import { bearer, issuer } from '../auth/support.js';
import { cleanUp } from '../support/cleanup.js';
import { BIN, cli } from '../support/cli.js';
import { postModern, textOf } from '../support/wire.js';
import { answer, call, inputOf, listening, newFile, recordingOf } from './support.js';

const asked = (id, action, result) => [
  call(id, 'ship'),
  {
    server: {
      id: `q${id}`,
      method: 'elicitation/create',
      params: { message: 'Ship?', requestedSchema: { type: 'object', properties: {} } },
    },
  },
  { client: { id: `q${id}`, result: { action } } },
  answer(id, result),
];

const FILE = recordingOf([
  ...[call(1, 'count', { a: 1, b: 2 }), answer(1, 'first'), call(2, 'count', { a: 1, b: 2 }), answer(2, 'second')],
  ...[
    call(3, 'find', { query: 'kettle' }),
    answer(3, 'found'),
    call(4, 'find', { query: 'something else entirely' }),
    answer(4, 'none'),
  ],
  ...asked(5, 'accept', 'shipped'),
  ...asked(6, 'decline', 'kept'),
  ...[call(7, 'login', { password: '{{secret:PASSWORD}}' }), answer(7, 'Not {{secret:PASSWORD}}')],
  ...[call(8, 'login', { password: '{{secret:PASSWORD_2}}' }), answer(8, 'Welcome')],
  ...[
    { ...call(9, 'slow'), at: 1_000 },
    { ...answer(9, 'slow'), at: 1_400 },
  ],
]);

async function clientOf(era, { flags = [], env, ...options } = {}) {
  const client = await connect(
    { command: process.execPath, args: [BIN, 'replay', FILE, '--serve', ...flags], env },
    { era, ...options },
  );
  cleanUp(() => client.close());
  return async (name, args) => textOf(await client.callTool(name, args));
}

let mock;
beforeAll(async () => {
  mock = await listening(['replay', FILE, '--serve']);
});

test.concurrent.each(['legacy', 'modern'])('%s: repeats come in order, and answers choose among them', async (era) => {
  const actions = ['decline', 'accept', 'cancel'];
  const call = await clientOf(era, { answer: { form: () => ({ action: actions.shift() }) } });
  const counts = [
    await call('count', { b: 2, a: 1 }),
    await call('count', { a: 1, b: 2 }),
    await call('count', { a: 1, b: 2 }),
  ];
  expect(counts).toEqual(['first', 'second', 'second']);
  expect([await call('ship'), await call('ship')]).toEqual(['kept', 'shipped']);
  await expect(call('ship')).rejects.toThrow(/no tools\/call ship with these answers/);
});

test('each modern caller has its own position', async () => {
  const { origin, sign } = await issuer();
  const { url } = await listening(['replay', FILE, '--serve', '--issuer', origin]);
  const count = async (sub) => {
    const headers = bearer(await sign({ sub, aud: url }));
    const { body } = await postModern(url, 'tools/call', { name: 'count', arguments: { a: 1, b: 2 } }, { headers });
    return textOf(body.result);
  };
  expect([await count('ann'), await count('bob'), await count('ann')]).toEqual(['first', 'first', 'second']);
});

test.concurrent('a miss shows the nearest recorded call', async () => {
  const { error } = (await postModern(mock.url, 'tools/call', { name: 'find', arguments: { query: 'kettles' } })).body;
  expect(error).toMatchObject({
    code: 404,
    message: expect.stringMatching(/line 9.*kettle.*differs at arguments\/query/),
  });
  await mock.logged(/warning: The recording has no such tools\/call find/);
});

test.concurrent('HTTP refuses what a real server would', async () => {
  const responses = await Promise.all([
    postModern(mock.url, 'tools/call', { name: 'ship' }),
    postModern(mock.url, 'tools/call', { name: 'slow' }, { headers: { 'mcp-name': 'other' } }),
    postModern(mock.url, 'prompts/list'),
  ]);
  expect(responses.map(({ status, body }) => [status, body.error.code])).toEqual([
    [400, -32021],
    [400, -32020],
    [404, -32601],
  ]);
});

test.concurrent('a placeholder takes any secret and then keeps to it, unless its value was given', async () => {
  const [free, strict] = await Promise.all([
    clientOf('modern'),
    clientOf('modern', { env: { MCPRIG_SECRET_PASSWORD: 'wrong', MCPRIG_SECRET_PASSWORD_2: 'right' } }),
  ]);
  const login = (call, password) => call('login', { password });
  expect([await login(free, 'abc'), await login(free, 'xyz'), await login(free, 'abc')]).toEqual([
    'Not abc',
    'Welcome',
    'Not abc',
  ]);
  expect(await login(strict, 'right')).toBe('Welcome');
  await expect(login(strict, 'other')).rejects.toThrow(/no such/);
});

test.concurrent('--timing keeps the recorded delay, and a client that hangs up is still answered', async () => {
  const { stdout, code } = await cli(['replay', FILE, '--serve', '--timing'], {
    input: inputOf([call(1, 'slow'), call(2, 'find', { query: 'kettle' })]),
  });
  expect([
    code,
    ...stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).id),
  ]).toEqual([0, 0, 2, 1]);
});

test.concurrent('--era serves one era only', async () => {
  await expect(clientOf('legacy', { flags: ['--era', 'modern'] })).rejects.toThrow(/does not speak/);
  expect(await (await clientOf('auto', { flags: ['--era', 'legacy'] }))('slow')).toBe('slow');
});

test.concurrent('a legacy session starts afresh, gets a change from before its GET stream, and needs no store file', async () => {
  const changed = { server: { method: 'notifications/tools/list_changed' } };
  const file = recordingOf([call(1, 'add'), changed, answer(1, 'first'), call(2, 'add'), answer(2, 'second')]);
  const home = newFile('home');
  const { url } = await listening(['replay', file, '--serve'], { env: { MCPRIG_HOME: home } });
  for (const _session of [1, 2]) {
    const client = await connect({ url }, { era: 'legacy' });
    expect(textOf(await client.callTool('add'))).toBe('first');
    const { promise, resolve } = deferred();
    // This opens the GET stream. The change may arrive before the subscription is listening.
    Client.connectionOf(client).addListener(({ method }) => resolve(method));
    await client.listen({ toolsListChanged: true }, () => {});
    expect(await promise).toBe('notifications/tools/list_changed');
    await client.close();
  }
  expect(existsSync(home) ? readdirSync(home, { recursive: true }).filter((name) => /\.db/.test(name)) : []).toEqual(
    [],
  );
});

test.concurrent('a call that waits for an input response does not keep the mock running after stdin closes', async () => {
  const params = {
    protocolVersion: '2025-11-25',
    capabilities: { elicitation: {} },
    clientInfo: { name: 'a', version: '1' },
  };
  const { stdout, code } = await cli(['replay', FILE, '--serve'], {
    input: inputOf([{ client: { id: 'again', method: 'initialize', params } }, call(1, 'ship')]),
  });
  expect(code).toBe(0);
  expect(stdout).toMatch(/elicitation\/create.*\n.*"id":1,"error".*shutting down/);
});
