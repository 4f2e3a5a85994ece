// A module that calls another server, and returns the result as it is.
import { stringify } from 'mcprig/client';
import { beforeAll, describe, expect, test } from 'vitest';
import { clientOf, LEGACY_SERVER, MODERN_SERVER, mockHttp, text } from '../client/servers.js';
import { serveHttp } from '../support/cli.js';
import { repoPath } from '../support/project.js';

const SERVER_INFO = 'io.modelcontextprotocol/serverInfo';
const ENVELOPE = {
  resultType: 'complete',
  _meta: {
    [SERVER_INFO]: { name: 'upstream', version: '1' },
    'io.modelcontextprotocol/related-task': { taskId: 'theirs' },
    'example.com/cost': 3,
  },
};
const KEPT = { _meta: { 'example.com/cost': 3 } };
const FAILURE = { ...text('No such order.'), isError: true, structuredContent: { reason: 'missing', order: null } };
const SUCCESS = { ...text('Found.'), structuredContent: { id: 7 } };

const upstream = (result) => mockHttp({ ...MODERN_SERVER, initialize: LEGACY_SERVER.initialize, 'tools/call': result });

let server;
let legacy;
beforeAll(async () => {
  server = await serveHttp(repoPath('test/serve/fixtures/forwarding.mcp.ts'));
  legacy = await clientOf(server.url, { era: 'legacy' });
});
const through = async (name, result) => legacy.callTool(name, { url: (await upstream(result)).url });

describe.each(['undeclared', 'ours', 'sdk1', 'inferred', 'sdk2'])('under the return type %s', (name) => {
  test.each([FAILURE, SUCCESS, text('Only text.'), { ...FAILURE, elapsed: 5 }])('%j is passed on', async (result) => {
    expect(await through(name, { ...result, ...ENVELOPE })).toEqual({ ...result, ...KEPT });
  });
});

test('a modern caller hears of our server, and not of the other', async () => {
  const client = await clientOf(server.url);
  const result = await client.callTool('ours', { url: (await upstream({ ...FAILURE, ...ENVELOPE })).url });
  expect(result).toEqual({
    ...FAILURE,
    resultType: 'complete',
    _meta: { ...KEPT._meta, [SERVER_INFO]: client.server },
  });
});

test('an error need not fit the output schema, and details that do not fit it arrive as text', async () => {
  expect(await through('typed', { ...SUCCESS, ...ENVELOPE })).toEqual({ ...SUCCESS, ...KEPT });
  expect(await through('typed', { ...SUCCESS, isError: true })).toEqual({ ...SUCCESS, isError: true });
  const content = [...FAILURE.content, ...text('{"reason":"missing","order":null}').content];
  expect(await through('typed', { ...FAILURE, ...ENVELOPE })).toEqual({ content, isError: true, ...KEPT });
});

test('a declared wrapper around a result stays data, unless it is an error', async () => {
  expect((await through('wrapped', SUCCESS)).structuredContent).toEqual({ ...SUCCESS, via: 'us' });
  expect((await through('wrapped', FAILURE)).isError).toBe(true);
});

test('an error is not cached, and a success is', async () => {
  const { url } = await upstream((_, earlier) => ({ ...(earlier === 1 ? SUCCESS : FAILURE), ...ENVELOPE }));
  for (const isError of [true, undefined, undefined])
    expect((await legacy.callTool('cached', { url })).isError).toBe(isError);
});

test('null for an absent field is not a fault of ours', async () => {
  const result = { content: [{ type: 'text', text: 'No such order.', annotations: null }], _meta: null };
  expect(await through('ours', { ...FAILURE, ...result })).toEqual(FAILURE);
});

const largeReply = ({ id, status }) => {
  const result = { content: [], structuredContent: { id: 9007199254740993n } };
  status(200, { 'content-type': 'application/json' }, stringify({ jsonrpc: '2.0', id, result }));
};

test.each(['ours', 'typed', 'later'])('a large integer passes through %s', async (name) => {
  const json = '{"id":9007199254740993}';
  const { content, structuredContent } = await through(name, largeReply);
  expect([content[0].text, stringify(structuredContent)]).toEqual([json, json]);
});

test('identical calls at once, and one from the cache, get a large integer exactly', async () => {
  const { url } = await upstream(largeReply);
  const call = async () => stringify((await legacy.callTool('cached', { url })).structuredContent);
  expect([...(await Promise.all([call(), call()])), await call()]).toEqual(Array(3).fill('{"id":9007199254740993}'));
});

test('a prompt and a resource are passed on too, without their cache hints', async () => {
  const prompt = { messages: [{ role: 'user', content: { type: 'text', text: 'Hello' } }] };
  const read = { contents: [{ uri: 'a://b', text: 'Hello' }] };
  const { url } = await mockHttp({
    ...MODERN_SERVER,
    'prompts/get': { ...prompt, ...ENVELOPE },
    'resources/read': { ...read, ...ENVELOPE, ttlMs: 60_000, cacheScope: 'public' },
  });
  expect(await legacy.getPrompt('prompt', { url })).toEqual({ ...prompt, ...KEPT });
  expect(await legacy.readResource(`via://${url}`)).toEqual({ ...read, ...KEPT });
});
