// Whose call `this` is, inside callbacks and closures that calls share.

import { startServer } from 'mcprig/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { textOf } from '../support/wire.js';

const MODULE = repoPath('test/modules/fixtures/callers.mcp.ts');

const KNOWN =
  `callback promisified nested variable declaration bound factory listener unrecognisedConnection timer queue
  takenMembers memoised memoisedUnderIf memoisedInModule memoisedByKey memoisedFromFactory memoisedByHelper
  memoisedOption memoisedInCallback`.split(/\s+/);
const IN_DOUBT =
  'memoisedAsCallback fieldAsCallback sharedListener sharedTimer queueOfData pendingCalls memoisedMemory'.split(' ');
const DOUBT = /shared by calls from different callers.*const \{ caller, memory \} = this/;

async function serverOf(path) {
  const server = await startServer(path);
  onTestFinished(() => server.close());
  server.as = async (id) => {
    const logs = [];
    const onNotification = (method, params) => method === 'notifications/message' && logs.push(params.data);
    const client = await server.connect({ caller: { id }, logLevel: 'info', onNotification });
    return { logs, text: async (name, args, options) => textOf(await client.callTool(name, args, options)) };
  };
  return server;
}

/** The first caller runs a pattern, and then the second does. */
async function runBoth(pattern, hold) {
  const server = await serverOf(MODULE);
  const [first, second] = await Promise.all([server.as('user-1'), server.as('user-2')]);
  let hasRun = false;
  const onProgress = () => {
    hasRun = true;
  };
  const firstCall = first.text('run', { pattern, hold }, { onProgress });
  await (hold ? until(() => hasRun) : firstCall);
  const secondSaw = await second.text('run', { pattern });
  await second.text('release');
  const outcome = async (user, saw) => ({ saw, writes: await user.text('notes'), logs: user.logs.length });
  return [await outcome(first, await firstCall), await outcome(second, secondSaw)];
}

describe.each([
  ['still running', true],
  ['ended', false],
])('with the first call %s', (_state, hold) => {
  test.each(KNOWN)('%s sees the call that it works for', async (pattern) => {
    expect(await runBoth(pattern, hold)).toEqual([
      { saw: 'user-1', writes: '1', logs: 1 },
      { saw: 'user-2', writes: '1', logs: 1 },
    ]);
  });

  test.each(IN_DOUBT)('%s throws once a second caller could be meant', async (pattern) => {
    const [first, second] = await runBoth(pattern, hold);
    expect(first).toEqual({ saw: 'user-1', writes: '1', logs: 1 });
    expect(second).toMatchObject({ saw: expect.stringMatching(DOUBT), writes: 'null' });
  });
});

test.each(IN_DOUBT)('%s keeps working while there is one caller', async (pattern) => {
  const user = await (await serverOf(MODULE)).as('user-1');
  expect([await user.text('run', { pattern }), await user.text('run', { pattern })]).toEqual(['user-1', 'user-1']);
});

const serveClass = (body) => serverOf(project({ 'shop.mcp.ts': `export default class {\n${body}\n}` }));

test('work that a call leaves behind stays with its caller', async () => {
  const server = await serveClass(`
    #gate = new EventTarget(); #done = [];
    later() {
      const opened = new Promise((resolve) => this.#gate.addEventListener('open', resolve));
      this.#done.push(opened.then(() => new Promise((done) => setTimeout(() => done([1].map(() => this.caller.id)), 1))));
    }
    async open() { this.#gate.dispatchEvent(new Event('open')); return String(await Promise.all(this.#done)); }`);
  const [first, second] = await Promise.all([server.as('user-1'), server.as('user-2')]);
  await first.text('later');
  await second.text('later');
  expect(await second.text('open')).toBe('user-1,user-2');
});

test("a listener that waits for another caller's event stays with its own call", async () => {
  const server = await serveClass(`
    #listeners = [];
    wait() { this.progress(1); return new Promise((done) => this.#listeners.push((text) => done(this.caller.id + ' got ' + text))); }
    send() { for (const listener of this.#listeners) listener(this.caller.id); }`);
  const [first, second] = await Promise.all([server.as('user-1'), server.as('user-2')]);
  expect(await first.text('wait', {}, { onProgress: () => second.text('send') })).toBe('user-1 got user-2');
});

// The first job waits until the second caller has queued one, so that the second runs in the context of the first.
test.for(
  Object.entries({
    'a loop': `this.#jobs.push({ done }); if (this.#jobs.length === 1) this.#drain();`,
    'an awaited flush': `if (this.#jobs.push({ done }) === 1) await this.#flush();`,
    'a promise queue': `this.#queue ??= promiseQueue(async () => this.#work()); done(this.#queue());`,
    'a queue made by once': `done(this.#onceQueue()());`,
    'a queue made by a method': `if (!this.#queue) this.#open(); done(this.#queue());`,
    'a stream': `this.#queue ??= new Writable({ objectMode: true, write: (job, _, next) => void this.#work().then(job).then(() => next()) });
      this.#queue.write(done);`,
  }),
)('a job never runs as another caller in %s', async ([, enqueue]) => {
  const server = await serverOf(
    project({
      'node_modules/lib/package.json': '{ "type": "module", "main": "index.js" }',
      'node_modules/lib/index.js': `export const once = (make, made) => () => (made ??= make());
        export function promiseQueue(worker, jobs = []) {
          const next = () => worker().then((result) => { jobs.shift()(result); if (jobs[0]) next(); });
          return () => new Promise((done) => jobs.push(done) === 1 && next());
        }`,
      'shop.mcp.js': `import { Writable } from 'node:stream';
        import { once, promiseQueue } from 'lib';
        let open; const gate = new Promise((resolve) => { open = resolve; });
        export default class {
          #jobs = []; #queue; #calls = 0;
          #onceQueue = once(() => promiseQueue(async () => this.#work()));
          #open() { this.#queue = promiseQueue(async () => this.#work()); }
          async #work() { await gate; try { return this.caller.id; } catch (error) { return error.message; } }
          async #drain() { while (this.#jobs.length) { this.#jobs[0].done(await this.#work()); this.#jobs.shift(); } }
          async #flush() { await gate; for (const job of this.#jobs.splice(0)) job.done(await this.#work()); }
          save() {
            const result = new Promise(async (done) => { ${enqueue} });
            if (++this.#calls === 2) open(); else this.progress(1);
            return result;
          }
        }`,
    }),
  );
  const [first, second] = await Promise.all([server.as('user-1'), server.as('user-2')]);
  let secondCall;
  const onProgress = () => {
    secondCall = second.text('save');
  };
  expect(await first.text('save', {}, { onProgress })).not.toBe('user-2');
  expect(await secondCall).toMatch(DOUBT);
});

test('a listener that outlives its call is in doubt', async () => {
  const server = await serveClass(`
    #bus = new EventTarget(); #seen = '';
    connect() { this.#bus.addEventListener('x', () => { try { this.#seen = this.caller.id } catch (e) { this.#seen = e.message } }); }
    send() { this.#bus.dispatchEvent(new Event('x')); return this.#seen; }`);
  await (await server.as('user-1')).text('connect');
  expect(await (await server.as('user-2')).text('send')).toMatch(DOUBT);
});

test('a tool that one call adds works for whoever calls it', async () => {
  const server = await serveClass(
    `add(name: string) { this.catalog.addTool({ name, run: () => name + this.caller.id }); }`,
  );
  await (await server.as('user-1')).text('add', { name: 'who' });
  expect(await (await server.as('user-2')).text('who')).toBe('whouser-2');
});

test('tracked functions keep their name, length, source, kind and identity, with or without semicolons', async () => {
  const server = await serveClass(`
    #cache
    async look(n = 1) {
      const named = async (a, b) => a + b + n
      const table = { key: function () { return this } }
      function* count() { yield n }
      function Point(x) { this.x = x + n }
      if (!this.#cache) {
        this.#cache = []
        this.#cache.push(n)
        this.#cache?.at(5)?.toFixed().length
      }
      const bus = new EventTarget()
      let heard = 0
      bus.addEventListener('x', function once() { heard++; bus.removeEventListener('x', once) })
      for (const _ of [1, 2]) bus.dispatchEvent(new Event('x'))
      const elsewhere = () => { const k = 2; const twice = [(x) => x * k]; return twice[0](21) }
      return JSON.stringify([named.name, named.length, named.constructor.name, /a \\+ b/.test(String(named)), table.key.name,
        table.key() === table, [count].flatMap((f) => [...f()]), new Point(1).x, new Point(1).constructor === Point, heard, this.#cache, (0, eval)(String(elsewhere))()])
    }`);
  const expected = ['named', 2, 'AsyncFunction', true, 'key', true, [1], 2, true, 1, [1], 42];
  expect(JSON.parse(await (await server.as('user-1')).text('look'))).toEqual(expected);
});
