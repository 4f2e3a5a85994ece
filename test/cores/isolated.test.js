import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { limits } from '../../src/common/limits.ts';
import {
  acted,
  CAN_ANSWER,
  clientOf,
  EFFECTS,
  effectsOf,
  failureOf,
  newId,
  newStore,
  release,
  said,
  YES,
} from '../state/desk.js';
import { CLIENTS, connect } from '../state/official-clients.js';
import { cli, serveHttp, until } from '../support/cli.js';
import { project, repoPath, writeFiles } from '../support/project.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { postModern, serveStdio, textOf } from '../support/wire.js';

const MILL = repoPath('test/cores/fixtures/isolated');
const env = { EFFECTS, MILL_GRAIN: 'spelt' };

let server;
let onRedis;
afterAll(() => onRedis?.stop('SIGKILL'));
beforeAll(async () => {
  server = await serveHttp(MILL, ['--store', newStore()], { env });
  Object.assign(server, clientOf(server.url));
});

const as = (caller) => async (name, args, extra) => {
  const options = { headers: { authorization: `Bearer ${caller}` }, capabilities: CAN_ANSWER };
  return (await postModern(server.url, 'tools/call', { name, arguments: args, ...extra }, options)).body;
};

describe.each([
  ...CLIENTS.map((kind) => [kind, 'SQLite']),
  ...(hasRedis ? CLIENTS.slice(0, 2).map((kind) => [kind, 'Redis']) : []),
])('%s on %s', (kind, store) => {
  let call;
  beforeAll(async () => {
    if (store === 'Redis')
      onRedis ??= await serveHttp(MILL, ['--store', (await startRedis()).url, '--workers', '2'], { env });
    const client = await connect(kind, (store === 'Redis' ? onRedis : server).url);
    call = (name, args, options) =>
      client.callTool({ name, arguments: args }, ...(kind === 'sdk 1' ? [undefined, options] : [options]));
  });

  test('runs on a thread, with the settings, onInitialize and the caller', async () => {
    expect(JSON.parse(textOf(await call('describe', { when: '2031-05-06T00:00:00Z' })))).toEqual({
      isMainThread: false,
      grain: 'spelt',
      table: [1, 2],
      caller: 'visitor',
      year: 2031,
      canAsk: true,
    });
  });

  test('has input requests, progress, logs, memory, handles and locks', async () => {
    const progress = [];
    const result = await call('everything', {}, { onprogress: (each) => progress.push(each) });
    const roots = [{ uri: 'file:///project' }];
    expect(JSON.parse(textOf(result))).toEqual([
      'Ada',
      true,
      'Hello',
      roots,
      [2],
      ['a', 'b'],
      'INPUT_INVALID',
      'TypeError',
    ]);
    expect(progress).toContainEqual({ progress: 1, total: 2, message: 'grinding' });
    await (store === 'Redis' ? onRedis : server).logged(/a log/);
    expect(textOf(await call('interview', {}))).toBe('Hello, Ada');
  });

  test('reports progress from blocking code, while other calls go on', async () => {
    const id = newId();
    let progressed = false;
    const working = call('work', { id }, { onprogress: () => (progressed = true) });
    await until(() => progressed);
    expect(textOf(await call('plain', {}))).toBe('plain');
    release(id);
    expect(textOf(await working)).toBe('worked');
  });

  test('aborts the signal of a cancelled call', async () => {
    const id = newId();
    const controller = new AbortController();
    const listening = call('listen', { id }, { signal: controller.signal });
    await acted(id, 'start');
    controller.abort();
    await expect(listening).rejects.toThrow();
    await acted(id, 'CANCELLED');
  });
});

describe('results and errors', () => {
  test('input requests that are awaited together share a round', async () => {
    expect(Object.keys((await server.call('everything')).result.inputRequests)).toHaveLength(4);
  });

  test('a result is what it would be on the main thread', async () => {
    expect(await server.text('value', { kind: 'account' })).toBe('{"name":"Ada"}');
    expect((await server.call('value', { kind: 'bytes' })).result.content[0].resource.blob).toBe('YWJj');
    expect(failureOf(await server.call('value', { kind: 'map' })).code).toBe('OUTPUT_INVALID');
    expect((await server.call('value', { kind: 'none' })).result.content).toEqual([]);
  });

  test('an error keeps its code, and the log has its line', async () => {
    expect(failureOf(await server.call('fail', { how: 'tool' }))).toMatchObject({
      code: 'DEPENDENCY_UNAVAILABLE',
      retryable: true,
    });
    expect((await server.call('fail', { how: 'protocol' })).error).toMatchObject({ code: 7, data: { stone: 2 } });
    expect(await server.text('fail', { how: 'throw' })).toContain('Broke.');
    await server.logged(/Broke\.\n.*mill\.mcp\.ts:\d+/);
  });

  test('a missing capability is still a protocol error', async () => {
    expect((await server.call('interview', {}, {}, {})).error.data).toHaveProperty('requiredCapabilities');
  });

  test('runs as a task', async () => {
    const id = newId();
    const task = await server.startTask('job', { id });
    await acted(id, 'start');
    release(id);
    expect(textOf((await server.taskWhen('completed', task)).result)).toBe('worked');
  });

  test('keeps what the thread prints out of the protocol on stdio, and lets the server exit', async () => {
    const stdio = serveStdio(MILL, ['--store', newStore()], { env });
    expect(said(await stdio.modern('tools/call', { name: 'print' }))).toBe('printed');
    for (const line of [/by console/, /by descriptor/, /by a child/]) await stdio.logged(line);
    stdio.child.stdin.end();
    expect(await stdio.exited).toBe(0);
    expect(stdio.messages()).toHaveLength(1);
  });
});

describe('fails alone', () => {
  const beside = async (work) => {
    const id = newId();
    const other = server.text('work', { id });
    await acted(id, 'start');
    await work();
    release(id);
    expect(await other).toBe('worked');
  };

  test.each([
    ['exit', 'process.exit(3)'],
    ['rejection', 'Nobody awaits this.'],
    ['timer', 'From a timer.'],
  ])('after a stray %s', (how, message) =>
    beside(async () => expect(await server.text('fail', { how })).toContain(message)),
  );

  test('at its deadline, which frees its lock', () =>
    beside(async () => {
      expect(failureOf(await server.call('spin')).code).toBe('TIMED_OUT');
      expect(await server.text('stone')).toBe('free');
    }));

  test.each(['objects', 'numbers', 'buffers'])('at its memory cap, with %s', (what) =>
    beside(async () => expect(await server.text('hoard', { what })).toContain('memory limit of 128 MiB')),
  );

  test('and each thread that passes its cap really ends', async () => {
    const own = clientOf((await serveHttp(MILL, ['--store', newStore()], { env })).url);
    const texts = await Promise.all(Array.from({ length: 10 }, () => own.text('hoard', { what: 'buffers' })));
    for (const text of texts) expect(text).toContain('memory limit');
    await until(async () => Number(await own.text('threads', { that: 'ended' })) >= texts.length);
  });

  test('but not for garbage', async () => {
    expect(await server.text('churn')).toBe('churned');
  });
});

describe('callers', () => {
  test('one cannot use up the threads or the queue', async () => {
    const id = newId();
    const calls = Array.from({ length: limits.isolatedCallsPerCaller + 1 }, () => as('greedy')('work', { id }));
    expect(failureOf(await Promise.race(calls)).code).toBe('RATE_LIMITED');
    await until(() => effectsOf(id).length >= limits.isolatedThreadsPerCaller);
    expect(said(await as('other')('thread'))).toMatch(/^[1-9]/);
    expect(effectsOf(id)).toHaveLength(limits.isolatedThreadsPerCaller);
    release(id);
    expect((await Promise.all(calls)).filter((reply) => said(reply) === 'worked')).toHaveLength(calls.length - 1);
  });

  test('calls get a thread while others wait for input, or when every running one is killed', async () => {
    const id = newId();
    expect((await server.call('interview')).result.resultType).toBe('input_required');
    const stuck = Array.from({ length: limits.isolatedThreads }, (_, n) => as(`caller${n}`)('exitLater', { id }));
    await until(() => effectsOf(id).length === limits.isolatedThreads);
    const waiting = as('last')('thread');
    release(id);
    await Promise.all(stuck);
    expect(said(await waiting)).toMatch(/^[1-9]/);
  });

  test('a burst of calls starts no more threads than may run', async () => {
    const own = clientOf((await serveHttp(MILL, ['--store', newStore()], { env })).url);
    await Promise.all(Array.from({ length: 40 }, () => own.call('value', { kind: 'none' })));
    // The watchdog has one too.
    expect(Number(await own.text('threads', { that: 'started' }))).toBeLessThanOrEqual(limits.isolatedThreads + 1);
  });

  test("a timer that outlives its call never acts as the thread's next caller", async () => {
    const id = newId();
    const own = await serveHttp(MILL, ['--store', newStore()], { env });
    const call = (caller, name, args) =>
      postModern(own.url, 'tools/call', { name, arguments: args }, { headers: { authorization: `Bearer ${caller}` } });
    await call('ada', 'leaveTimer', { id });
    call('bob', 'listen', { id: `${id}-bob` }).catch(() => {});
    await acted(`${id}-bob`, 'start');
    release(id);
    expect(await until(() => effectsOf(id)[0])).toContain('shared by calls from different callers');
  });
});

describe('fields', () => {
  test('a stored field is saved, for each caller, even after a throw', async () => {
    const [ada, bob] = [as(newId()), as(newId())];
    await Promise.all([
      ada('mark', { name: 'a' }),
      ada('markHere', { name: 'b' }),
      ada('mark', { name: 'c', fails: true }),
    ]);
    await bob('mark', { name: 'z' });
    expect([said(await ada('marked')), said(await bob('marked'))]).toEqual(['a,b,c', 'z']);
  });

  test.each([
    ['markWhenSure', 'markHere'],
    ['markHereWhenSure', 'mark'],
  ])('%s fails, and loses nothing, if %s changes the state while it waits', async (waiter, other) => {
    const ada = as(newId());
    const { requestState } = (await ada(waiter, { name: 'late' })).result;
    await ada(other, { name: 'early' });
    expect(said(await ada(waiter, { name: 'late' }, { requestState, inputResponses: YES }))).toContain('Call again.');
    expect(said(await ada('marked'))).toBe('early');
  });

  test('a hidden write to a plain field fails the call, and a @transient one may change', async () => {
    expect(await server.text('changeInSecret')).toContain('changed the field table');
    expect(JSON.parse(await server.text('describe', { when: '2031-05-06T00:00:00Z' })).table).toEqual([1, 2]);
    expect(await server.text('count')).toBe('true');
  });

  test.each([
    ['private n = 0;\n/** @isolated */ add() { this.n++; }', /:3: This changes the field n/],
    [
      '#list: string[] = [];\n/** @isolated */ size() { return this._size(); }\n_size() { return this.#list.length; }\nadd(x: string) { this.#list.push(x); }',
      /:5: This changes the field #list, but the @isolated method size/,
    ],
    ['static n = 0;\n/** @isolated */ static add() { this.n += 1; }', /:3: This changes the field n/],
    ['/** @isolated */ grow() { const { catalog } = this as any; }', /:2: .* cannot use this\.catalog/],
    ['/** @isolated */ private work() {}\nrun() {}', /no effect on a method that is not served/],
    ["a() {} }\nexport const tools = [\n/** @isolated */\n{ name: 'b', run() {} }]; {", /@isolated has no effect here/],
    ['/** @isolated lots */ work() {}', /"lots" in @isolated is not a memory limit/],
  ])('refuses at load: %s', async (body, message) => {
    const { code, stderr } = await cli(['serve', project({ 'a.mcp.ts': `export default class A {\n${body}\n}` })]);
    expect(stderr).toMatch(message);
    expect(code).toBe(2);
  });
});

test('a reload lets a running call finish on the old code, inside middleware', async () => {
  const source = (word) => `
    import { appendFileSync, existsSync } from 'node:fs';
    export const middleware = [async (request, next) => { console.error('around ${word}'); return next(); }];
    export default class A {
      /** @isolated */
      say(file?: string) {
        if (file) appendFileSync(file, 'start\\n');
        while (file && !existsSync(file + '.released'));
        return '${word}';
      }
    }`;
  const folder = project({ 'a.mcp.ts': source('old') });
  const home = project({}, 'home');
  const watched = await serveHttp(folder, ['--watch'], { env: { MCPRIG_HOME: home } });
  const client = clientOf(watched.url);
  const id = newId();
  // As another process's compilation does, after a minute.
  for (const name of readdirSync(home, { recursive: true })) if (name.endsWith('.mjs')) rmSync(join(home, name));
  const running = client.text('say', { file: join(EFFECTS, id) });
  await acted(id, 'start');
  writeFiles(folder, { 'a.mcp.ts': source('new') });
  await until(async () => (await client.text('say')) === 'new');
  release(id);
  expect(await running).toBe('old');
  await watched.logged(/around old.*around new/s);
});

test('a memory limit without a unit is a load error that says so', async () => {
  const { stderr } = await cli([
    'serve',
    project({ 'a.mcp.ts': 'export default class A {\n/** @isolated 512 */ go() {} }' }),
  ]);
  expect(stderr).toContain('The memory limit "512" in @isolated has no unit.');
});

test.each([
  ['Top-level code', 'once(); export default class A {'],
  ['The constructor', 'export default class A { constructor() { once(); }'],
  ['onInitialize', 'export default class A { onInitialize() { once(); }'],
])('%s that fails only in the thread is named', async (what, head) => {
  const code = `import { isMainThread } from 'node:worker_threads';
    function once() { if (!isMainThread) throw new Error('In use'); }
    ${head}
    /** @isolated */ go() {} }`;
  const { url } = await serveHttp(project({ 'a.mcp.ts': code }));
  expect(await clientOf(url).text('go')).toContain(
    `${what} failed when it ran again in the thread of an @isolated method: In use`,
  );
});
