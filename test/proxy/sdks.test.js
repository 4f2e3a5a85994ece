// The official clients in front of the proxy, and official servers behind it.
import * as sdk2 from '@modelcontextprotocol/client';
import { StdioClientTransport as Stdio2 } from '@modelcontextprotocol/client/stdio';
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as Stdio1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as Http1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import * as types from '@modelcontextprotocol/sdk/types.js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { EVERYTHING, listening, SDK2, targetWords } from '../client/servers.js';
import { BIN } from '../support/cli.js';
import { textOf } from '../support/wire.js';
import { proxyHttp } from './hosts.js';

const info = { name: 'test', version: '1' };
const capabilities = { elicitation: {}, sampling: {}, roots: {} };
const ANSWERS = [
  ['elicitation/create', types.ElicitRequestSchema, { action: 'accept', content: { name: 'Ada' } }],
  [
    'sampling/createMessage',
    types.CreateMessageRequestSchema,
    { role: 'assistant', model: 'm', content: { type: 'text', text: 'Paris' } },
  ],
  ['roots/list', types.ListRootsRequestSchema, { roots: [{ uri: 'file:///project' }] }],
];

const CLIENTS = {
  'SDK 1': { create: () => new Client1(info, { capabilities }), Stdio: Stdio1, Http: Http1 },
  'SDK 2': {
    create: () => new sdk2.Client(info, { capabilities, versionNegotiation: { mode: 'auto' } }),
    Stdio: Stdio2,
    Http: sdk2.StreamableHTTPClientTransport,
    era: 'modern',
  },
};

async function connect(name, over, target) {
  const { create, Stdio, Http, era } = CLIENTS[name];
  const client = create();
  for (const [method, schema, answer] of ANSWERS) client.setRequestHandler(era ? method : schema, () => answer);
  const args = [BIN, 'proxy', ...targetWords(target)];
  await client.connect(
    over === 'HTTP'
      ? new Http(new URL((await proxyHttp(target)).url))
      : new Stdio({ command: process.execPath, args, env: process.env, stderr: 'ignore' }),
  );
  onTestFinished(() => client.close());
  expect(client.getProtocolEra?.()).toBe(era);
  return { client, call: async (tool, args = {}) => textOf(await client.callTool({ name: tool, arguments: args })) };
}

describe.each(Object.keys(CLIENTS))('the client of %s', (name) => {
  test.each([
    ['HTTP', 'stdio', () => [EVERYTHING, 'stdio']],
    ['stdio', 'HTTP', () => listening([EVERYTHING, 'streamableHttp'])],
    ['stdio', 'HTTP+SSE', () => listening([EVERYTHING, 'sse'], '/sse')],
  ])('on %s uses server-everything on %s', async (over, _transport, start) => {
    const { client, call } = await connect(name, over, await start());
    expect((await client.listTools()).tools.map((tool) => tool.name)).toContain('trigger-elicitation-request');
    expect(await call('trigger-elicitation-request')).toContain('Ada');
    expect(await call('trigger-sampling-request', { prompt: 'Capital?' })).toContain('Paris');
    expect(await call('get-roots-list')).toContain('file:///project');
    const [{ uri }] = (await client.listResources()).resources;
    expect((await client.readResource({ uri })).contents[0].uri).toBe(uri);
    expect((await client.getPrompt({ name: 'simple-prompt' })).messages).toHaveLength(1);
    const ref = { type: 'ref/prompt', name: 'completable-prompt' };
    const { completion } = await client.complete({ ref, argument: { name: 'department', value: 'E' } });
    expect(completion.values).toEqual(['Engineering']);
  });

  test.each([
    ['HTTP', 'stdio', () => [SDK2, 'stdio', 'modern-only']],
    ['stdio', 'HTTP', () => listening([SDK2, 'http', 'modern-only'])],
  ])('on %s uses a modern server of SDK 2 on %s', async (over, _transport, start) => {
    const { client, call } = await connect(name, over, await start());
    await client.listTools();
    expect(await call('add', { a: 1, b: 2 })).toBe('{"sum":3}');
    expect(await call('route', { region: 'Zürich' })).toBe('routed to Zürich');
    const [who, capital, folders] = ANSWERS.map(([, , answer]) => answer);
    expect(JSON.parse(await call('interview'))).toMatchObject({ who, capital, folders });
    expect((await client.readResource({ uri: 'note://a' })).contents[0].text).toBe('first');
  });
});
