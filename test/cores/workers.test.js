import { Agent, fetch } from 'undici';
import { beforeAll, describe, expect, test } from 'vitest';
import { startOf } from '../../src/common/process-start.ts';
import {
  ADA,
  clientOf,
  EFFECTS,
  effectsOf,
  failureOf,
  newId,
  newStore,
  release,
  said,
  sessionAt,
  updatedUris,
} from '../state/desk.js';
import { CLIENTS, connect } from '../state/official-clients.js';
import { cleanUp } from '../support/cleanup.js';
import { cli, NO_PRELOAD, nodeOptions, serveHttp, until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { textOf } from '../support/wire.js';

const FARM = repoPath('test/cores/fixtures/workers');

/** Every request is on a new connection, so requests go to the workers in turn. */
async function farm(args = [], env = {}, store = newStore()) {
  const id = newId();
  const server = await serveHttp(FARM, ['--workers', '2', '--store', store, ...args], {
    env: { EFFECTS, FARM_ID: id, ...env },
  });
  // Its workers write to the scratch folder as they exit.
  cleanUp(() => server.stop('SIGKILL'));
  return Object.assign(server, clientOf(server.url), { id, pids: (what = 'start') => pidsIn(id, what) });
}

const pidsIn = (id, what = 'start') =>
  effectsOf(id).flatMap((line) => (line.startsWith(what) ? Number(line.split(' ')[1]) : []));
const times = async (count, work) => {
  const results = [];
  while (results.length < count) results.push(await work());
  return results;
};

function isRunning(pid) {
  try {
    return process.kill(pid, 0) && startOf(pid) !== 'ended';
  } catch {
    return false;
  }
}

describe.each(['SQLite', 'Redis'])('on %s', (kind) => {
  describe.skipIf(kind === 'Redis' && !hasRedis)('two workers', () => {
    let server;
    beforeAll(async () => {
      server = await farm([], {}, kind === 'Redis' ? (await startRedis()).url : newStore());
    });

    test.each(CLIENTS)('serve %s, whose every request goes to another', async (name) => {
      const dispatcher = new Agent({ pipelining: 0 });
      const transport = { fetch: (url, init) => fetch(url, { ...init, dispatcher }) };
      const client = await connect(name, server.url, { transport });
      const call = async (tool) => textOf(await client.callTool({ name: tool, arguments: {} }));
      expect(new Set(await times(6, () => call('pid'))).size).toBe(2);
      for (const tool of ['wait', 'resume'])
        expect(await times(2, () => call(tool))).toEqual(['Hello, Ada', 'Hello, Ada']);
    });

    test('share the key that seals input rounds', async () => {
      expect(await server.text('resume', {}, await server.answering('resume', {}, ADA))).toBe('Hello, Ada');
    });

    test('share tasks', async () => {
      const id = newId();
      const task = await server.startTask('job', { id });
      expect(await times(2, async () => (await server.task('get', task)).result.status)).toEqual([
        'working',
        'working',
      ]);
      release(id);
      expect(await times(2, async () => textOf((await server.taskWhen('completed', task)).result))).toEqual([
        'worked',
        'worked',
      ]);
    });

    test('share subscriptions', async () => {
      const uris = ['farm://field/a', 'farm://field/b'];
      const modern = await server.listen({ resourceSubscriptions: uris });
      const session = await sessionAt(server);
      for (const uri of uris) await session.ask('resources/subscribe', { uri });
      const legacy = await session.stream();
      for (const uri of uris) await server.call('touch', { uri });
      for (const stream of [modern, legacy])
        await expect.poll(() => new Set(updatedUris(stream))).toEqual(new Set(uris));
    });

    test('share throttles and stored fields', async () => {
      const replies = await times(4, () => server.call('scarce'));
      expect(replies.map((reply) => failureOf(reply)?.code)).toEqual([undefined, undefined, undefined, 'RATE_LIMITED']);
      const sizes = await Promise.all(Array.from({ length: 10 }, () => server.text('grow')));
      expect(sizes.map(Number).sort((a, b) => a - b)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    });
  });
});

describe('the start', () => {
  test('compiles once, and logs each line once', async () => {
    // The compiler's thread is the only one that a start makes.
    const preload = project({
      'spy.cjs': `process.on('worker', () => console.error('compiling'));`,
    });
    const env = { ...NO_PRELOAD, NODE_OPTIONS: `--require "${preload}/spy.cjs"`, MCPRIG_HOME: project({}, 'home') };
    const server = await farm(['--workers', '3'], env);
    expect(server.pids()).toHaveLength(3);
    for (const line of [/compiling/g, /Not running 1 scheduled/g, /Serving .* on 3 workers at http/g])
      expect(server.stderr.match(line)).toHaveLength(1);
  });

  test('ends with the error of a worker that cannot start, once', async () => {
    const id = newId();
    release(`${id}-broken`);
    const { code, stderr } = await cli(['serve', FARM, '--http', '0', '--workers', '3'], {
      env: { EFFECTS, FARM_ID: id },
    });
    expect(stderr).toMatch(
      /^error: .*farm\.mcp\.ts:\d+: The module threw while loading: No database\.\n {2}fix: .*\n$/,
    );
    expect(code).toBe(2);
  });

  test.each([
    [['--workers', '2'], /would speak stdio.*Add --http/s],
    [['--http', '0', '--workers', '2', '--watch'], /cannot be used with --watch/],
    [['--http', '0', '--workers', 'auto', '--local-issuer'], /cannot be used with --local-issuer/],
    [['--http', '0', '--workers', '2', '--store', ':memory:'], /:memory: is in one process.*Give --store/s],
    [['--http', '0', '--workers', '0'], /whole number above 0/],
    [['--http', '0', '--workers', '999'], /over the limit of 256/],
  ])('refuses %j', async (args, message) => {
    const { code, stderr } = await cli(['serve', FARM, ...args]);
    expect(stderr).toMatch(message);
    expect(code).toBe(2);
  });

  test('makes each scheduled run once', async () => {
    // Both workers' clocks are a few seconds before a full minute.
    const offset = 55_000 - (Date.now() % 60_000);
    const clock = `const Real = Date;
      globalThis.Date = class extends Real {
        constructor(...args) { super(...(args.length ? args : [Real.now() + ${offset}])); }
        static now() { return Real.now() + ${offset}; }
      };`;
    const server = await farm(['--schedule'], nodeOptions(`--require "${project({ 'clock.cjs': clock })}/clock.cjs"`));
    await until(() => effectsOf(`${server.id}-fed`).length > 0);
    expect(await server.stop()).toBe(0);
    expect(effectsOf(`${server.id}-fed`)).toHaveLength(1);
  });
});

describe('a worker is replaced', () => {
  test('when it dies, on the same port and with the sessions', async () => {
    const server = await farm();
    const session = await sessionAt(server);
    const before = server.pids();
    for (const pid of before) process.kill(pid, 'SIGKILL');
    await server.logged(/another starts in 100 ?ms: Worker \d+ was ended by SIGKILL/);
    await until(() => server.pids().length === 4);
    const reply = await until(() => session.call('pid').catch(() => {}));
    expect(server.pids().slice(2)).toContain(Number(said(reply)));
  });

  test('with backoff while it cannot start, until none is left', async () => {
    const server = await farm();
    const [first, second] = server.pids();
    release(`${server.id}-broken`);
    process.kill(first, 'SIGKILL');
    await server.logged(/could not start, and another starts in 400 ?ms: .*No database/);
    expect(await server.text('pid')).toBe(String(second));
    process.kill(second, 'SIGKILL');
    expect(await server.exited).toBe(2);
  });

  test('when it is stuck, and no client is left waiting for it', async () => {
    const server = await farm(['--call-timeout', '1s']);
    const id = newId();
    const stuck = server.call('spin', { id }).catch(() => 'closed');
    const pid = await until(() => pidsIn(id)[0]);
    const others = Array.from({ length: 6 }, () => server.text('pid').catch(() => 'closed'));
    await server.logged(new RegExp(`Worker ${pid} was blocked for 6`));
    expect(await stuck).toBe('closed');
    expect((await Promise.all(others)).filter((text) => text === 'closed').length).toBeLessThan(2);
    await until(() => server.pids().length === 3);
  });
});

describe('at the start', () => {
  const serve = async (code) => {
    const server = await serveHttp(project({ 'a.mcp.ts': code }), ['--workers', '2', '--store', newStore()]);
    cleanUp(() => server.stop('SIGKILL'));
    return Object.assign(server, clientOf(server.url));
  };

  test('a module may listen on ports of its own, which the workers share', async () => {
    const server = await serve(`import { createSocket } from 'node:dgram';
      import { once } from 'node:events';
      import { createServer } from 'node:net';
      await once(createSocket('udp4').bind(0, '127.0.0.1'), 'listening');
      const metrics = createServer();
      export default class A {
        async onInitialize() { await once(metrics.listen(0, '127.0.0.1'), 'listening'); }
        port(): string { return JSON.stringify(metrics.address()); }
      }`);
    const [first, second] = await times(2, () => server.text('port'));
    expect([first, second]).toEqual([expect.stringMatching(/"port":\d+/), first]);
  });

  test('each plain field that a call changes is named once', async () => {
    const server = await serve(`export default class A {
      private items: string[] = [];
      #count = 0;
      static total = 0;
      /** @transient */
      private cache = new Map<string, string>();
      private client: string | undefined;
      private startedAt = 0;
      onInitialize() { this.startedAt = 1; }
      add(item: string) { this.items.push(item); this.bump(); this.cache.set(item, item); this.client ??= 'a'; }
      again() { this.items = []; return this.startedAt; }
      private bump() { this.#count++; }
      static sum() { return ++this.total; }
    }`);
    const found = server.stderr.matchAll(/:(\d+): A call changes the field (\S+), which the other workers/g);
    expect(Array.from(found, ([, line, name]) => `${name} ${line}`).sort()).toEqual([
      '#count 12',
      'items 10',
      'total 13',
    ]);
  });
});

describe('stopping', () => {
  test('a worker that does not finish its drain is logged, and the command fails', async () => {
    const server = await farm();
    const id = newId();
    server.call('spin', { id }).catch(() => {});
    const pid = await until(() => pidsIn(id)[0]);
    server.child.kill('SIGTERM');
    await until(() => server.pids('stop').length === 1);
    process.kill(pid, 'SIGKILL');
    expect(await server.exited).toBe(143);
    expect(server.stderr).toMatch(new RegExp(`did not finish draining.*Worker ${pid} was ended by SIGKILL`));
  });

  test.each([
    ['SIGTERM', () => []],
    // A terminal sends it to each process.
    ['SIGINT', (server) => server.pids()],
  ])('%s drains every worker', async (signal, others) => {
    const server = await farm();
    const id = newId();
    const calls = [server.text('work', { id })];
    await until(() => pidsIn(id).length === 1);
    calls.push(server.text('work', { id }));
    await until(() => new Set(pidsIn(id)).size === 2);
    for (const pid of [server.child.pid, ...others(server)]) process.kill(pid, signal);
    const health = () =>
      fetch(new URL('/health', server.url), { dispatcher: new Agent() }).then(({ status }) => status);
    await expect.poll(() => times(2, health)).toEqual([503, 503]);
    release(id);
    expect(await Promise.all(calls)).toEqual(['worked', 'worked']);
    expect(await server.exited).toBe(0);
    expect(server.pids('stop').sort()).toEqual(server.pids().sort());
  });

  test.each([[['SIGKILL']], [['SIGTERM', 'SIGINT']]])(
    '%j leaves no worker, not even a blocked one',
    async (signals) => {
      const server = await farm();
      const id = newId();
      server.call('spin', { id }).catch(() => {});
      await until(() => pidsIn(id)[0]);
      for (const signal of signals) server.child.kill(signal);
      await server.exited;
      await expect.poll(() => server.pids().filter(isRunning)).toEqual([]);
    },
  );
});
