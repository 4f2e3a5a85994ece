// Which era a server is spoken to in, and what must change on the way.
import { describe, expect, test } from 'vitest';
import { LEGACY_SERVER, MODERN_SERVER, mockHttp, withSessions } from '../client/servers.js';
import { cli, clockSpeed } from '../support/cli.js';
import { hostOf, proxyHttp, rawServer, said } from './hosts.js';

const ROOTS = { capabilities: { roots: {} } };
const roots = [{ uri: 'file:///a' }];

test.each([
  [[], ['legacy', 'modern', 'legacy']],
  [
    ['--era', 'auto'],
    ['modern', 'modern', 'modern'],
  ],
  [
    ['--era', 'legacy'],
    ['legacy', 'legacy', 'legacy'],
  ],
])('with %j, a server of both eras serves a legacy, a modern and a legacy host as %j', async (flags, expected) => {
  const server = await mockHttp({ ...LEGACY_SERVER, ...MODERN_SERVER, initialize: withSessions({ tools: {} }) });
  const { url } = await proxyHttp(server.url, flags);
  for (const era of ['legacy', 'modern', 'legacy']) await (await hostOf(era, url)).request('example/mark');
  const eraOf = ({ headers }) => (headers['mcp-protocol-version'] === '2026-07-28' ? 'modern' : 'legacy');
  expect(server.seen('example/mark').map(eraOf)).toEqual(expected);
});

describe('a modern host of a legacy server', () => {
  test('gets includeContext only if it has the capability, and the server is told of any other that it lacks', async () => {
    const { url } = await proxyHttp(rawServer('legacy'));
    const hostWith = (sampling) => hostOf('modern', url, { capabilities: { sampling } });
    const hint = { includeContext: 'thisServer' };
    expect((await (await hostWith({ context: {} })).ask('sample', hint)).question).toMatchObject(hint);
    const plain = await hostWith({});
    expect(said(await plain.call('sample', { tools: [] })).error.message).toContain('{"sampling":{"tools":{}}}');
    expect((await plain.ask('sample', hint)).question).toEqual({ messages: [], maxTokens: 9 });
  });

  test('has its roots applied before its very first request, and is not asked for them by a malformed call', async () => {
    const { url } = await proxyHttp(rawServer('legacy', 'keeps-roots'), [], { env: clockSpeed(0.2) });
    const host = await hostOf('modern', url);
    Object.assign(host, ROOTS);
    expect(said(await (await host.ask('seen', {})).answer({ roots })).roots).toEqual(roots);
    expect((await host.call(7)).error.code).toBe(-32602);
    expect(said(await host.call('open', 7)).error.message).toMatch(/No call/);
  });

  test('that does not send its roots holds up no later request', async () => {
    const proxy = await proxyHttp(rawServer('legacy'), [], { env: clockSpeed(10) });
    const host = await hostOf('modern', proxy.url, ROOTS);
    await host.ask('open', {});
    expect((await host.request('tools/list')).result.tools).not.toEqual([]);
  });

  test.each([
    ['resources', 'resources/read', 'prompts'],
    ['prompts', 'prompts/get', 'resources'],
  ])('finds no %s where the server declares them and lacks their methods', async (list, use, undeclared) => {
    const { url } = await proxyHttp((await mockHttp({ initialize: withSessions({ [list]: {} }) })).url);
    const [modern, legacy] = [await hostOf('modern', url), await hostOf('legacy', url)];
    expect((await modern.request(`${list}/list`)).result[list]).toEqual([]);
    expect((await modern.request(use, list === 'prompts' ? { name: 'a' } : { uri: 'a://b' })).error.code).toBe(-32602);
    expect((await modern.request(`${undeclared}/list`)).error.code).toBe(-32601);
    expect((await legacy.request(`${list}/list`)).error.code).toBe(-32601);
  });

  test('gets isError for arguments that are refused before a task exists', async () => {
    const server = await mockHttp({
      ...LEGACY_SERVER,
      initialize: withSessions({ tools: {}, tasks: { requests: { tools: { call: {} } } } }),
      'tools/list': {
        tools: [{ name: 'work', inputSchema: { type: 'object' }, execution: { taskSupport: 'required' } }],
      },
      'tools/call': ({ refuse }) => refuse(200, -32602, 'No topic'),
    });
    const capabilities = { extensions: { 'io.modelcontextprotocol/tasks': {} } };
    const host = await hostOf('modern', (await proxyHttp(server.url)).url, { capabilities });
    expect((await host.call('work')).result).toMatchObject({ isError: true, content: [{ text: 'No topic' }] });
    expect((await host.call('work', 7)).error.code).toBe(-32602);
  });
});

test.each(['tools.unknown', 'resources.not-found'])(
  '%s judges the answer that follows a round for roots',
  async (id) => {
    const { url } = await proxyHttp(rawServer('legacy', 'keeps-roots'));
    const { stdout } = await cli(['conformance', url, '--json', '--protocol', '2026-07-28', '--only', id]);
    expect(JSON.parse(stdout).checks).toMatchObject([{ id, status: 'pass' }]);
  },
);
