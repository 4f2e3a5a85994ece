import fc from 'fast-check';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { ADA, instance, keyed, lastEventId, newId, newStore, sessionAt, TAKES_TASKS, YES } from '../state/desk.js';
import { until } from '../support/cli.js';
import { Database } from '../support/sqlite.js';
import { http, initializeRequest, legacyRequest, modernHeaders, modernRequest, open } from '../support/wire.js';
import { anyValue, edited, everywhere, mutated, oneMutated, runs, UNPRINTABLE } from './inputs.js';

const store = newStore();
let server;
let session;
beforeAll(async () => {
  server = await instance(store);
  session = await sessionAt(server, '2025-11-25', {});
});

afterEach(async () => {
  expect(server.stderr).not.toMatch(/outside any running call/);
  expect(await server.text('plain')).toBe('plain');
});

/** A result, or an error that is not a slip of ours. */
function expectClear({ status, body, text }) {
  expect(text).not.toMatch(/Internal error|Cannot read|is not (a function|iterable)/);
  if (status !== 202) expect(body.result ?? body.error.message).toBeTruthy();
}

const encoded = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

const holds = (usualRuns, input, check) => fc.assert(fc.asyncProperty(input, check), runs(usualRuns));

const TASK = { taskId: 'a'.repeat(36) };
const REQUESTS = [
  ['tools/list', { cursor: 'a' }],
  ['tools/call', { name: 'price', arguments: { item: 'a' }, task: { ttl: 1 }, _meta: { progressToken: 1 } }],
  ['tools/call', { name: 'greet', arguments: { id: 'a' }, inputResponses: ADA, ...keyed(newId()) }],
  ['resources/read', { uri: 'desk://price/a' }],
  ['resources/subscribe', { uri: 'desk://price/a' }],
  ['prompts/get', { name: 'letter', arguments: {} }],
  [
    'completion/complete',
    { ref: { type: 'ref/resource', uri: 'desk://price/{item}' }, argument: { name: 'item', value: '' } },
  ],
  ['logging/setLevel', { level: 'info' }],
  ['tasks/get', TASK],
  ['tasks/update', { ...TASK, inputResponses: YES }],
];

test('a modern request with any one part wrong', () =>
  holds(
    250,
    fc.constantFrom(...REQUESTS).chain(([method, params]) => {
      const request = modernRequest(method, params, TAKES_TASKS);
      return fc.tuple(fc.constant(modernHeaders(request)), mutated(request));
    }),
    async ([headers, body]) => expectClear(await http(server.url, { body, headers })),
  ));

test('a legacy message with any one part wrong', () => {
  const messages = [
    ...REQUESTS.map((request) => legacyRequest(...request)),
    initializeRequest('2025-11-25', { elicitation: { form: {} } }),
    { jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 1 } },
    { jsonrpc: '2.0', id: `task.${TASK.taskId}.0.key`, error: { code: 1, message: 'No.' } },
  ];
  const headers = { 'mcp-session-id': session.id };
  return holds(250, oneMutated(messages), async (body) => expectClear(await http(server.url, { body, headers })));
});

test.for(['both', 'modern', 'legacy'])('a value that is no text, in every place: %s', async (era) => {
  const { url } = era === 'both' ? server : await instance(store, ['--era', era]);
  const modern = REQUESTS.map((request) => modernRequest(...request, TAKES_TASKS));
  const legacy = [initializeRequest('2025-11-25', {}), ...REQUESTS.map((request) => legacyRequest(...request))];
  for (const request of [...modern, ...legacy]) {
    const headers = modern.includes(request) ? modernHeaders(request) : { 'mcp-session-id': session.id };
    for (const body of everywhere(request, UNPRINTABLE)) expectClear(await http(url, { body, headers }));
  }
});

test('any value of a header that we read', () => {
  const body = modernRequest('tools/call', { name: 'plain' });
  const usual = {
    ...modernHeaders(body),
    'mcp-name': '=?base64?cGxhaW4=?=',
    'mcp-session-id': session.id,
    accept: 'application/json;q=0.5, text/*',
    'content-type': 'application/json; charset=utf-8',
    host: 'localhost:80',
    origin: 'http://[::1]:80',
    traceparent: `00-${'1'.repeat(32)}-${'2'.repeat(16)}-01`,
  };
  const bytes = fc.string({ unit: fc.constantFrom(...'\t ,;:=?*/[]@%"\\0aé\x80\xff') });
  const header = fc.oneof(...Object.entries(usual).map(([name, text]) => fc.record({ [name]: edited(text, bytes) })));
  return holds(250, header, async (changed) => {
    const response = await http(server.url, { body, headers: { ...usual, ...changed } });
    expectClear(response);
    expect(response.status).toBeLessThan(500);
  });
});

test('an edited requestState is refused, and the real one still works', async () => {
  const args = { id: newId() };
  const round = await server.answering('ship', args, YES);
  await holds(60, edited(round.requestState), async (requestState) => {
    expect((await server.call('ship', args, { ...round, requestState })).error.code).toBe(-32602);
  });
  expect((await server.call('ship', args, round)).result.content).toBeDefined();
});

test('a cursor is followed or refused', () => {
  const cursors = fc.oneof(edited(encoded(['tools', 'job'])), mutated(['tools', 'job']).map(encoded));
  return holds(100, cursors, async (cursor) => {
    const { result, error } = await server.modern('tools/list', { cursor });
    expect(result?.tools ?? error.code).toEqual(result ? expect.any(Array) : -32602);
  });
});

test('an edited event id opens a stream, whose messages are all whole', async () => {
  const changes = await session.stream();
  const changeId = await until(() => lastEventId(changes));
  const callId = `call.${changeId.split('.')[1]}.1.MQ.0`;
  const withAnyRequestId = anyValue.map((id) => callId.replace('MQ', encoded(id)));
  const pieces = fc.constantFrom('', '.', '0', '9'.repeat(400), '-', 'e30', 'bnVsbA', '_');
  await holds(100, fc.oneof(edited(changeId, pieces), edited(callId, pieces), withAnyRequestId), async (id) => {
    const stream = await session.stream(id);
    expect(stream.status).toBe(200);
    await until(() => stream.text, 1);
    for (const { id: replyId } of stream.messages())
      expect(['string', 'number', 'undefined']).toContain(typeof replyId);
    stream.close();
  });
});

test('a stored record with any one part wrong gives a clear answer', async () => {
  const key = keyed(newId());
  const taskId = await server.startTask('failingJob', { inProtocol: false });
  await server.taskWhen('completed', taskId);
  const handle = await server.use('handles', 'create', [1]);
  const readers = {
    task: ['tasks/get', { taskId }],
    idempotency: ['tools/call', { name: 'plain', ...key }],
    throttle: ['tools/call', { name: 'scarce' }],
    handle: ['tools/call', { name: 'append', arguments: { handle, item: 2 } }],
  };
  const read = async (kind) => {
    const body = modernRequest(...readers[kind], TAKES_TASKS);
    return (await open(server.url, { body, headers: modernHeaders(body) })).ended;
  };
  const database = new Database(store);
  database.exec('PRAGMA busy_timeout = 5000');
  for (const kind of Object.keys(readers)) {
    database.prepare("DELETE FROM records WHERE key LIKE '%:idempotency:%'").run();
    await read(kind);
    const row = database.prepare('SELECT key, value FROM records WHERE key LIKE ?').get(`%:${kind}:%`);
    const damage = fc.oneof(edited(row.value), fc.oneof(mutated(JSON.parse(row.value)), anyValue).map(JSON.stringify));
    await holds(60, damage, async (text) => {
      database.prepare('UPDATE records SET value = ? WHERE key = ?').run(text, row.key);
      const response = await read(kind);
      if (kind !== 'handle') expectClear(response);
      else expect(response.body.result.content).toHaveLength(1);
    });
  }
});
