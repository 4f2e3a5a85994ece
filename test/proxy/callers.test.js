// No question, log, notification or task reaches another caller.
import { writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { bearer, issuer } from '../auth/support.js';
import { LEGACY_SERVER, mockHttp, withSessions } from '../client/servers.js';
import { clockSpeed, until } from '../support/cli.js';
import { project } from '../support/project.js';
import { http, initializeRequest } from '../support/wire.js';
import { accepted, hostOf, isRunning, proxyHttp, rawServer, said } from './hosts.js';

const NAMES = ['ann', 'bob', 'cy'];
const ASKS = { capabilities: { elicitation: {} }, logLevel: 'debug' };

let signer;
beforeAll(async () => {
  signer = await issuer();
});

async function signedInProxy(target, flags = [], options = {}) {
  const proxy = await proxyHttp(target, ['--issuer', signer.origin, ...flags], options);
  proxy.as = async (sub) => ({ headers: bearer(await signer.sign({ sub, aud: proxy.url })) });
  return proxy;
}

describe.each([
  ['legacy sessions', 'legacy', false],
  ['signed-in modern callers', 'modern', true],
  ['anonymous modern callers', 'modern', false],
])('%s', (_who, hostEra, isSignedIn) => {
  describe.each(['legacy', 'modern'])('of a %s server on stdio', (serverEra) => {
    const areApart = hostEra === 'legacy' || isSignedIn;
    let hosts;
    beforeAll(async () => {
      // On a busy machine, a wait for a turn must not run out.
      const proxy = await (isSignedIn ? signedInProxy : proxyHttp)(rawServer(serverEra), [], { env: clockSpeed(0.2) });
      const connect = async (name) => hostOf(hostEra, proxy.url, { ...ASKS, ...(await proxy.as?.(name)) });
      hosts = await Promise.all(NAMES.map(connect));
    });

    test('get only their own logs', async () => {
      await Promise.all(hosts.map((host, at) => host.call('log', { tag: NAMES[at] })));
      for (const [at, host] of hosts.entries())
        expect(host.got('notifications/message').map(({ data }) => data)).toEqual([
          `${NAMES[at]} debug`,
          `${NAMES[at]} error`,
        ]);
    });

    test('get only their own questions, while all are open', async () => {
      const open = await Promise.all(hosts.map((host, at) => host.ask('ask', { tag: NAMES[at] })));
      expect(open.map(({ question }) => question.message)).toEqual(NAMES);
      for (const at of [2, 0, 1])
        expect(said(await open[at].answer(accepted(NAMES[at])))).toMatchObject({
          tag: NAMES[at],
          result: accepted(NAMES[at]),
        });
    });

    test('get only the updates that they subscribed to', async () => {
      const [ann, bob] = hosts;
      await ann.listen(['note://ann']);
      await bob.listen(['note://bob']);
      await ann.call('touch', { uri: 'note://ann' });
      if (areApart) await ann.call('touch', { uri: 'note://bob' });
      if (areApart) await ann.call('change');
      await ann.next('notifications/resources/updated');
      await bob.call('touch', { uri: 'note://bob' });
      await bob.next('notifications/resources/updated');
      expect(ann.got('notifications/resources/updated')).toMatchObject([{ uri: 'note://ann' }]);
      expect(bob.got('notifications/resources/updated')).toMatchObject([{ uri: 'note://bob' }]);
      expect(bob.got('notifications/tools/list_changed')).toEqual([]);
    });

    test(areApart ? 'have a process each' : 'share a process while they take turns', async () => {
      const pids = new Set();
      for (const host of hosts) pids.add((await host.seen()).pid);
      expect(pids.size).toBe(areApart ? 3 : 1);
    });

    test.runIf(areApart && (hostEra === 'legacy' || serverEra === 'legacy'))(
      "cannot answer another's question",
      async () => {
        const [ann, bob] = hosts;
        const { id, retry, answer } = await ann.ask('ask', { tag: 'mine' });
        if (hostEra === 'legacy') await bob.post({ jsonrpc: '2.0', id, result: accepted('bob') });
        else expect((await bob.call('ask', { tag: 'mine' }, retry(accepted('bob')))).error.code).toBe(-32602);
        expect(said(await answer(accepted('ann'))).result).toEqual(accepted('ann'));
      },
    );
  });
});

describe('anonymous modern callers of a legacy server', () => {
  let url;
  beforeAll(async () => {
    ({ url } = await proxyHttp(rawServer('legacy')));
  });

  test('run side by side in one process if they declare no input, and then get no log or question', async () => {
    const [ann, bob] = await Promise.all([hostOf('modern', url), hostOf('modern', url)]);
    const waiting = ann.call('meet', { tag: 'x' });
    await bob.call('log', { tag: 'bob' });
    expect(said(await bob.call('ask', { tag: 'bob' })).error.code).toBe(-32603);
    expect(said(await bob.call('meet', { tag: 'x' }))).toBe(said(await waiting));
    expect([...ann.got('notifications/message'), ...bob.got('notifications/message')]).toEqual([]);
    const initialize = (await ann.seen()).lines
      .map((line) => JSON.parse(line))
      .find(({ method }) => method === 'initialize');
    expect(initialize.params.capabilities).toEqual({});
  });

  test('never get a process in which a cancelled call may still run', async () => {
    const host = await hostOf('modern', url, ASKS);
    const response = await host.start('tools/call', { name: 'hang', _meta: { progressToken: 1 } });
    const pid = Number((await host.next('notifications/progress')).message);
    expect((await host.seen()).pid).not.toBe(pid);
    response.cancel();
    await until(() => !isRunning(pid));
  });
});

describe('an input request that outlasts an anonymous call', () => {
  async function expectProcessForEachCall(host, used) {
    const pids = [used, (await host.seen()).pid, (await host.seen()).pid];
    expect(new Set(pids).size).toBe(3);
    // What the first call left running can go on.
    expect(isRunning(used)).toBe(true);
  }

  test('is refused between calls, and no connection that has run a call is used again', async () => {
    const proxy = await proxyHttp(rawServer('legacy'), [], { env: clockSpeed(0.2) });
    const [host, gate] = [await hostOf('modern', proxy.url, ASKS), `${project()}/go`];
    const pid = said(await host.call('job', { gate }));
    writeFileSync(gate, '');
    await proxy.logged(/late: code/);
    await proxy.logged(/input request outside its call/);
    await expectProcessForEachCall(host, pid);
    const plain = await hostOf('modern', proxy.url);
    expect((await plain.seen()).pid).toBe((await plain.seen()).pid);
  });

  test('has the same effect if the call ends without its response', async () => {
    const proxy = await proxyHttp(rawServer('legacy'), [], { env: clockSpeed(0.2) });
    const host = await hostOf('modern', proxy.url, ASKS);
    const first = await host.call('job');
    await proxy.logged(/input request outside its call/);
    const { requestState } = first.result;
    await expectProcessForEachCall(host, said(requestState ? await host.call('job', {}, { requestState }) : first));
  });

  test('never reaches a client of another name', async () => {
    const { url } = await proxyHttp(rawServer('legacy'));
    const [ann, bob] = await Promise.all(['ann', 'bob'].map((name) => hostOf('modern', url, { ...ASKS, name })));
    expect((await ann.seen()).pid).not.toBe((await bob.seen()).pid);
  });
});

test("one caller's question is not put to a call of theirs that waits between rounds", async () => {
  const proxy = await signedInProxy(rawServer('legacy'));
  const ann = await hostOf('modern', proxy.url, { ...ASKS, ...(await proxy.as('ann')) });
  const first = await ann.ask('ask', { tag: 'first' });
  const second = await ann.ask('ask', { tag: 'second' });
  expect(second.question.message).toBe('second');
  const answers = [said(await second.answer(accepted('2'))), said(await first.answer(accepted('1')))];
  expect(answers).toMatchObject([{ result: accepted('2'), pid: answers[1].pid }, { result: accepted('1') }]);
});

test("a caller's token and the server's tasks stay with their caller", async () => {
  const task = { taskId: 't1', status: 'working', createdAt: '', lastUpdatedAt: '', ttl: null };
  const server = await mockHttp({
    ...LEGACY_SERVER,
    initialize: withSessions({ tools: {}, tasks: { list: {}, requests: { tools: { call: {} } } } }),
    'tools/call': { task },
    'tasks/get': task,
    'tasks/list': { tasks: [task] },
  });
  const proxy = await signedInProxy(server.url, ['-H', 'X-Api-Key: own-key']);
  const [ann, bob] = await Promise.all(
    ['ann', 'bob'].map(async (name) => hostOf('legacy', proxy.url, await proxy.as(name))),
  );
  await ann.call('work', {}, { task: {} });
  expect((await ann.request('tasks/get', { taskId: 't1' })).result).toEqual(task);
  expect((await ann.request('tasks/list')).result.tasks).toEqual([task]);
  expect((await bob.request('tasks/get', { taskId: 't1' })).error.message).toMatch(/no such task/);
  expect((await bob.request('tasks/list')).result.tasks).toEqual([]);

  for (const { headers } of server.seen())
    expect([headers.authorization, headers['x-api-key']]).toEqual([undefined, 'own-key']);
  expect((await http(proxy.url, { body: initializeRequest('2025-11-25') })).status).toBe(401);
});

test("the listener's fixed token does not reach a server's environment", async () => {
  const token = 'a-made-up-token-of-enough-length-0123456789';
  const { url } = await proxyHttp(rawServer('legacy'), [], { env: { MCPRIG_BEARER_TOKEN: token } });
  const host = await hostOf('modern', url, { headers: bearer(token) });
  expect(JSON.stringify(await host.seen())).not.toContain(token);
});

describe('a process ends', () => {
  test('with its session, and the oldest session makes room', async () => {
    const { url } = await proxyHttp(rawServer('legacy'), ['--max-sessions', '1']);
    const first = (await (await hostOf('legacy', url)).seen()).pid;
    const host = await hostOf('legacy', url);
    const second = (await host.seen()).pid;
    await until(() => !isRunning(first));
    await host.open({ method: 'DELETE' });
    await until(() => !isRunning(second));
  });

  test.each(['legacy', 'modern'])('when its %s host has been idle', async (era) => {
    const { url } = await proxyHttp(rawServer('legacy'), ['--session-timeout', '1s']);
    const { pid } = await (await hostOf(era, url)).seen();
    await until(() => !isRunning(pid));
  });
});
