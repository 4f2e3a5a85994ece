// What crosses the proxy in each pair of eras, as seen on the wire.
import { writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { LEGACY_SERVER, MODERN_SERVER, mockHttp, mockStdio, targetWords, withSessions } from '../client/servers.js';
import { serverArguments } from '../official/suite.js';
import { cli, clockSpeed, serveHttp, until } from '../support/cli.js';
import { project } from '../support/project.js';
import { http, initializeRequest, modernRequest, postModern, textOf } from '../support/wire.js';
import { accepted, hostOf, isRunning, proxyHttp, rawServer, said } from './hosts.js';

const ERAS = ['legacy', 'modern'];
const TASKS = { extensions: { 'io.modelcontextprotocol/tasks': {} } };
const BIG = '12345678901234567890';

const requestsIn = ({ lines }, method) =>
  lines.map((line) => JSON.parse(line)).filter((sent) => sent.method === method);
const callsOf = (seen, name) => requestsIn(seen, 'tools/call').filter(({ params }) => params.name === name);

describe.each(ERAS)('a %s server', (serverEra) => {
  let proxy;
  beforeAll(async () => {
    proxy = await proxyHttp(rawServer(serverEra));
  });

  describe.each(ERAS)('behind a %s host', (hostEra) => {
    let host;
    beforeAll(async () => {
      host = await hostOf(hostEra, proxy.url, { capabilities: { elicitation: {} }, logLevel: 'error' });
    });

    test('is described by its own name and capabilities', () => {
      const { serverInfo, _meta, capabilities } = host.description;
      expect(serverInfo ?? _meta['io.modelcontextprotocol/serverInfo']).toEqual({ name: 'raw', version: '1' });
      expect(capabilities).toEqual({ tools: { listChanged: true }, resources: { subscribe: true }, logging: {} });
    });

    test("gives a result whole, in the host's era", async () => {
      const { result } = await host.call('exact');
      expect(host.responses.at(-1).text).toContain(`"big":${BIG}`);
      expect(result).toMatchObject({ extra: true, _meta: { 'example.com/mark': 1 } });
      expect(result.resultType).toBe(hostEra === 'modern' ? 'complete' : undefined);
      expect(host.responses.at(-1).text.match(/"resultType"/g) ?? []).toHaveLength(hostEra === 'modern' ? 1 : 0);
    });

    test("gets _meta and the trace, and only its own era's keys", async () => {
      const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
      const traced = await hostOf(hostEra, proxy.url, { headers: { traceparent } });
      const seen = said(await traced.call('seen', {}, { _meta: { 'example.com/mark': 2 } }));
      const { _meta } = callsOf(seen, 'seen').at(-1).params;
      expect(_meta).toMatchObject({ 'example.com/mark': 2, traceparent });
      expect('io.modelcontextprotocol/protocolVersion' in _meta).toBe(serverEra === 'modern');
    });

    test('serves methods that no revision defines, and its errors arrive', async () => {
      expect((await host.request('example/mirror', { value: [1] })).result.value).toEqual([1]);
      expect((await host.request('example/refuse', {})).error).toMatchObject({ code: 4711, message: 'No' });
      expect(host.responses.at(-1).text).toContain(`"data":[${BIG}]`);
      expect((await host.request('example/absent', {})).error).toEqual({ code: -32601, message: 'Unknown' });
      expect(host.responses.at(-1).status).toBe(hostEra === 'modern' ? 404 : 200);
      const { error } = await host.request('resources/read', { uri: 'note://none' });
      expect(error).toEqual({
        code: hostEra === 'modern' ? -32602 : -32002,
        message: 'None',
        data: { uri: 'note://none' },
      });
    });

    test('asks the host, and a legacy one gets the call once', async () => {
      const { question, answer } = await host.ask('ask', { tag: 'why' });
      expect(question.message).toBe('why');
      expect(said(await answer(accepted('because'))).result).toEqual(accepted('because'));
      expect(callsOf(await host.seen(), 'ask')).toHaveLength(serverEra === 'modern' ? 2 : 1);
    });

    test("logs at the host's level", async () => {
      await host.call('log', { tag: 'a' });
      const seen = await host.seen();
      const level =
        serverEra === 'modern'
          ? callsOf(seen, 'log')[0].params._meta['io.modelcontextprotocol/logLevel']
          : requestsIn(seen, 'logging/setLevel')[0].params.level;
      expect(level).toBe(serverEra === 'legacy' && hostEra === 'modern' ? 'debug' : 'error');
      // This server ignores the level. The proxy applies it for a modern host, whose level is that of one request.
      const logs = hostEra === 'modern' ? ['a error'] : ['a debug', 'a error'];
      expect(host.got('notifications/message').map(({ data }) => data)).toEqual(logs);
    });

    test('reports progress and is cancelled', async () => {
      const plain = await hostOf(hostEra, proxy.url);
      const response = await plain.start('tools/call', { name: 'hang', _meta: { progressToken: 'mine' } });
      expect(await plain.next('notifications/progress')).toMatchObject({ progressToken: 'mine', progress: 1 });
      await response.cancel();
      await until(async () => {
        const seen = await plain.seen();
        const { id } = callsOf(seen, 'hang').at(-1);
        return requestsIn(seen, 'notifications/cancelled').some(({ params }) => params.requestId === id);
      });
    });

    test('announces list changes, and updates until the host unsubscribes', async () => {
      const stop = await host.listen(['note://a']);
      await host.call('touch', { uri: 'note://a' });
      await host.call('change');
      await host.next('notifications/tools/list_changed');
      expect(host.got('notifications/resources/updated')).toMatchObject([{ uri: 'note://a' }]);
      const ending = serverEra === 'modern' ? 'notifications/cancelled' : 'resources/unsubscribe';
      const before = requestsIn(await host.seen(), ending).length;
      await stop();
      await until(async () => requestsIn(await host.seen(), ending).length > before);
    });

    test('fails its calls when it dies, and is started again with the subscriptions', async () => {
      const again = await hostOf(hostEra, proxy.url);
      await again.listen(['note://b']);
      const { pid } = await again.seen();
      const { error } = await again.call('die');
      expect(error.message).toBe(
        'The server behind the proxy failed. The server exited with code 3. The outcome is unknown: die may or may not have run.',
      );
      const seen = await again.seen();
      expect(seen.pid).not.toBe(pid);
      expect(callsOf(seen, 'die')).toEqual([]);
      await again.next('notifications/tools/list_changed');
      await again.next('notifications/resources/updated');
      await again.call('touch', { uri: 'note://b' });
      await again.next('notifications/resources/updated', 1);
    });
  });

  test('gets a large integer exactly', async () => {
    const body = modernRequest('tools/call', { name: 'seen', arguments: { n: 'BIG' } });
    const headers = { 'mcp-protocol-version': '2026-07-28', 'mcp-method': 'tools/call', 'mcp-name': 'seen' };
    const reply = await http(proxy.url, { headers, body: JSON.stringify(body).replace('"BIG"', BIG) });
    expect(said(reply.body).lines.at(-1)).toContain(`"n":${BIG}`);
  });

  test("has its result fitted to an older host's revision", async () => {
    const host = await hostOf('legacy', proxy.url, { revision: '2025-03-26' });
    expect(host.description.protocolVersion).toBe('2025-03-26');
    expect((await host.call('exact')).result).not.toHaveProperty('structuredContent');
  });

  test.runIf(serverEra === 'legacy')('refuses a subscription with its own error', async () => {
    const host = await hostOf('legacy', proxy.url);
    const { error } = await host.request('resources/subscribe', { uri: 'note://secret' });
    expect(error).toEqual({ code: 4712, message: 'Not yours' });
  });

  test.runIf(serverEra === 'modern')('cannot ask a host that did not declare elicitation', async () => {
    const host = await hostOf('legacy', proxy.url);
    expect((await host.call('ask', { tag: 'x' })).error.message).toMatch(/needs the capabilities \{"elicitation"/);
    expect(host.got('elicitation/create')).toEqual([]);
  });
});

describe("a legacy server's call between rounds", () => {
  const options = { capabilities: { elicitation: {} } };

  test('is resumed once, by the same request with a valid response', async () => {
    const host = await hostOf('modern', (await proxyHttp(rawServer('legacy'))).url, options);
    const { retry, answer } = await host.ask('ask', { tag: 'a' });
    expect((await host.call('ask', { tag: 'b' }, retry(accepted('x')))).error.message).toMatch(/requestState/);
    expect((await answer({ action: 'perhaps' })).error.message).toMatch(/inputResponses.*action/);
    const again = (await host.call('ask', { tag: 'a' }, { ...retry(), inputResponses: {} })).result;
    const [key] = Object.keys(again.inputRequests);
    const last = { requestState: again.requestState, inputResponses: { [key]: accepted('x') } };
    expect(said(await host.call('ask', { tag: 'a' }, last)).result).toEqual(accepted('x'));
    expect((await host.call('ask', { tag: 'a' }, last)).error.message).toMatch(/already used/);
    expect(callsOf(await host.seen(), 'ask')).toHaveLength(1);
  });

  test('is cancelled after --answer-timeout', async () => {
    const host = await hostOf(
      'modern',
      (await proxyHttp(rawServer('legacy'), ['--answer-timeout', '50ms'])).url,
      options,
    );
    const { pid } = await host.seen();
    const { answer } = await host.ask('ask', { tag: 'a' });
    await until(() => !isRunning(pid));
    expect((await answer(accepted('late'))).error.message).toMatch(/expired/);
  });
});

test('a legacy server that asks for roots at its start gets those of each modern caller before the call', async () => {
  const { url } = await proxyHttp(rawServer('legacy', 'keeps-roots'));
  for (const uri of ['file:///a', 'file:///b']) {
    const host = await hostOf('modern', url, { capabilities: { roots: {} } });
    await host.request('tools/list');
    const { answer } = await host.ask('seen', {});
    expect(said(await answer({ roots: [{ uri }] })).roots).toEqual([{ uri }]);
  }
});

test('a legacy server that asks for roots at its start gets those of a legacy host with no GET stream', async () => {
  const host = await hostOf('legacy', (await proxyHttp(rawServer('legacy', 'keeps-roots'))).url, {
    capabilities: { roots: {} },
  });
  await until(async () => (await host.request('tools/list')) && host.got('roots/list').length > 0);
  await host.post({ jsonrpc: '2.0', id: host.got('roots/list')[0].id, result: { roots: [{ uri: 'file:///a' }] } });
  await until(async () => (await host.seen()).roots?.[0].uri === 'file:///a');
});

describe.each(ERAS)("a %s server's tasks", (serverEra) => {
  let url;
  beforeAll(async () => {
    const [folder, flags] = serverArguments();
    ({ url } = await proxyHttp((await serveHttp(folder, [...flags, '--era', serverEra])).url));
  });
  const confirmed = { action: 'accept', content: { confirm: true } };

  test('reach a legacy host, with their questions', async () => {
    const host = await hostOf('legacy', url, { capabilities: { elicitation: {} } });
    expect(host.description.capabilities.tasks.requests.tools.call).toEqual({});
    const { tools } = (await host.request('tools/list')).result;
    expect(tools.find(({ name }) => name === 'confirm_delete').execution.taskSupport).toMatch(/optional|required/);
    const { taskId } = (await host.call('confirm_delete', {}, { task: {} })).result.task;
    const result = host.request('tasks/result', { taskId });
    const { id, _meta } = await host.next('elicitation/create');
    expect(_meta['io.modelcontextprotocol/related-task']).toEqual({ taskId });
    expect((await host.request('tasks/get', { taskId })).result.status).toBe('input_required');
    await host.post({ jsonrpc: '2.0', id, result: confirmed });
    expect(textOf((await result).result)).toMatch(/deleted/i);
    // Our own server lists no tasks to an anonymous caller.
    if (serverEra === 'modern')
      expect((await host.request('tasks/list')).result.tasks).toMatchObject([{ taskId, status: 'completed' }]);

    const slow = (await host.call('slow_compute', { seconds: 60 }, { task: {} })).result.task;
    expect((await host.request('tasks/cancel', { taskId: slow.taskId })).result.status).toBe('cancelled');
    const other = await hostOf('legacy', url);
    expect((await other.request('tasks/list')).result?.tasks ?? []).toEqual([]);
  });

  test('reach a modern host, with their questions and notifications', async () => {
    const host = await hostOf('modern', url, { capabilities: { elicitation: {}, ...TASKS } });
    expect(host.description.capabilities.extensions).toMatchObject(TASKS.extensions);
    const { taskId } = (await host.call('confirm_delete')).result;
    await host.start('subscriptions/listen', { notifications: { taskIds: [taskId] } });
    const withStatus = (wanted) => until(() => host.got('notifications/tasks').find(({ status }) => status === wanted));
    const [key] = Object.keys((await withStatus('input_required')).inputRequests);
    await host.request('tasks/update', { taskId, inputResponses: { [key]: confirmed } });
    expect(textOf((await withStatus('completed')).result)).toMatch(/deleted/i);
    expect((await host.request('tasks/get', { taskId })).result.status).toBe('completed');
  });

  test.runIf(serverEra === 'modern')('are followed to their end for a host that has no tasks', async () => {
    const host = await hostOf('legacy', url, { revision: '2025-06-18' });
    expect(host.description.capabilities).not.toHaveProperty('tasks');
    expect((await host.call('failing_job')).result.isError).toBe(true);
  });
});

test('Apps is declared to each side, and an extension that may not cross eras is not', async () => {
  const extensions = { 'io.modelcontextprotocol/ui': { mimeTypes: ['text/html;profile=mcp-app'] } };
  const all = { ...extensions, 'example.com/other': {} };
  const server = await mockHttp({ ...LEGACY_SERVER, initialize: withSessions({ tools: {}, extensions: all }) });
  const host = await hostOf('modern', (await proxyHttp(server.url)).url, { capabilities: { extensions: all } });
  expect(server.seen('initialize')[0].params.capabilities).toEqual({ extensions });
  expect(host.description.capabilities.extensions).toEqual(extensions);
});

test('a parameter is mirrored into a header for a modern server, and checked for a modern host', async () => {
  const properties = { region: { type: 'string', 'x-mcp-header': 'Region' } };
  const server = await mockHttp({
    ...MODERN_SERVER,
    'tools/list': { tools: [{ name: 'work', inputSchema: { type: 'object', properties } }] },
  });
  const { url } = await proxyHttp(server.url);
  await (await hostOf('legacy', url)).call('work', { region: 'eu' });
  const call = (region) =>
    postModern(
      url,
      'tools/call',
      { name: 'work', arguments: { region: 'us' } },
      { headers: { 'mcp-param-region': region } },
    );
  expect(await call('eu')).toMatchObject({ status: 400, body: { error: { code: -32020 } } });
  await call('us');
  expect(server.seen('tools/call').map(({ headers }) => headers['mcp-param-region'])).toEqual(['eu', 'us']);
});

test.each(ERAS)('a request of a %s host whose connection breaks is not sent again', async (era) => {
  const cut = (exchange) => exchange.cut();
  const server = await mockHttp({ ...MODERN_SERVER, 'tools/call': cut, 'prompts/get': cut });
  const host = await hostOf(era, (await proxyHttp(server.url)).url);
  for (const method of ['tools/call', 'prompts/get']) {
    expect((await host.request(method, { name: 'work' })).error.message).toMatch(/Lost the connection/);
    expect(server.seen(method)).toHaveLength(1);
  }
});

test('a server that is slow to start does not hold up the handshake, and its lists are announced later', async () => {
  const gate = `${project()}/go`;
  const waiting = `while (!process.getBuiltinModule('node:fs').existsSync(${JSON.stringify(gate)})) await new Promise((go) => setTimeout(go, 20));`;
  const flags = ['--era', 'legacy', '--timeout', '10h'];
  const host = await hostOf('legacy', (await proxyHttp(mockStdio(waiting), flags, { env: clockSpeed(200) })).url);
  expect(host.description.capabilities.tools).toEqual({ listChanged: true });
  await host.listen();
  expect((await host.request('tools/list')).result).toEqual({ tools: [] });
  writeFileSync(gate, '');
  await host.next('notifications/tools/list_changed');
  expect((await host.request('tools/list')).result.tools).toHaveLength(1);
  expect((await host.request('prompts/list')).result).toEqual({ prompts: [] });
  expect((await host.request('logging/setLevel', { level: 'info' })).result).toEqual({});
});

describe('on stdio', () => {
  const run = (target, ...messages) =>
    cli(['proxy', ...targetWords(target)], {
      input: messages.map((message) => `${JSON.stringify(message)}\n`).join(''),
    });

  test('a handshake is answered although stdin has closed', async () => {
    const { code, stdout } = await run(rawServer('modern'), initializeRequest('2025-06-18'));
    expect([code, JSON.parse(stdout).result.serverInfo.name]).toEqual([0, 'raw']);
  });

  test('a server that does not start fails the handshake with the reason', async () => {
    const { stdout, stderr } = await run(
      ['-e', 'console.error("No key"); process.exit(7)'],
      initializeRequest('2025-06-18'),
    );
    expect(JSON.parse(stdout).error.message).toContain('exited with code 7');
    expect(stderr).toContain('No key');
  });
});
