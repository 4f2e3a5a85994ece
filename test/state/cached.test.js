import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startServer } from 'mcprig/testing';
import { describe, expect, test } from 'vitest';
import { serveFolder } from '../modules/support.js';
import { cleanUp } from '../support/cleanup.js';
import { until } from '../support/cli.js';
import { project, writeFiles } from '../support/project.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { modernRequest, notification, textOf } from '../support/wire.js';

describe('a cached result', () => {
  const CRM = `export default class {
    constructor(private account = 'none') {}
    /** @cached 1h */
    show() { return [this.account, process.env.REGION, Math.random()].join(); }
    move(region: string) { process.env.REGION = region; }
  }`;
  const show = (folder, options, args = []) => serveFolder(folder, args, options).text('show');

  test('is shared only by processes that are configured alike', async () => {
    const folder = project({ 'crm.mcp.ts': CRM });
    const first = await show(folder, { env: { HOSTNAME: 'pod-1' } });
    expect(await show(folder, { env: { HOSTNAME: 'pod-2', SHLVL: '9' } })).toBe(first);
    expect(await show(folder, { env: { CRM_ACCOUNT: 'home' } })).toMatch(/^home,/);
    expect(await show(folder, { env: { REGION: 'eu' } })).toMatch(/^none,eu,/);
    expect(await show(folder, { cwd: project() })).not.toBe(first);
    writeFiles(folder, { '.env': 'CRM_ACCOUNT=work' });
    expect(await show(folder)).toMatch(/^work,/);
  });

  test('depends on a variable of each process if the code names it', async () => {
    const folder = project({ 'crm.mcp.ts': CRM.replace('env.REGION', 'env.HOSTNAME') });
    for (const HOSTNAME of ['pod-1', 'pod-2']) expect(await show(folder, { env: { HOSTNAME } })).toContain(HOSTNAME);
  });

  test('follows a variable that the code changes', async () => {
    const server = serveFolder(project({ 'crm.mcp.ts': CRM }));
    await server.text('show');
    await server.text('move', { region: 'us' });
    expect(await server.text('show')).toMatch(/^none,us,/);
  });
});

/** Each run notes itself in the file `id`, and waits for a file that says how it ends. */
const SLOW = `import { appendFileSync, existsSync, readFileSync } from 'node:fs';
  export default class {
    async #work(id) {
      appendFileSync(id, 'x');
      const run = readFileSync(id).length;
      while (!existsSync(id + run)) await new Promise((resolve) => setTimeout(resolve, 5));
      const ending = readFileSync(id + run, 'utf8');
      if (ending === 'fail') throw new Error('Run ' + run + ' failed.');
      if (ending === 'ask') return 'answered ' + (await this.confirm('Sure?'));
      return 'run ' + run;
    }
    /** @cached 1h */
    slow(id) { return this.#work(id); }
    /** @cached 1h
     * @timeout 2s */
    hasty(id) { return this.#work(id); }
    /** @cached 1h
     * @async */
    task(id) { return this.#work(id); }
    ping() {}
  }`;
const slowFolder = project({ 'slow.mcp.js': SLOW });

function work() {
  const id = join(project({ runs: '' }), 'runs');
  const runs = () => readFileSync(id).length;
  // Renamed into place, or the tool could read the file before it has its content.
  const end = (run, ending = '') => {
    writeFileSync(`${id}.new`, ending);
    renameSync(`${id}.new`, id + run);
  };
  return { id, runs, end, begun: (count) => until(() => runs() >= count) };
}

describe.for([
  ['one process', true, async () => undefined],
  ['two processes on SQLite', true, async () => join(project(), 'store.db')],
  ['two processes on Redis', hasRedis, async () => (await startRedis()).url],
])('identical calls at once in %s', ([, isInstalled, newStore]) => {
  let started;
  const servers = () =>
    (started ??= newStore().then(async (store) => {
      const start = () => serveFolder(slowFolder, store ? ['--store', store, '--name', 'slow'] : []);
      const a = start();
      await a.text('ping');
      const b = store ? start() : a;
      // A process works out its configuration at its first cached call.
      for (const server of [a, b]) {
        const { id, end } = work();
        end(1);
        await server.text('slow', { id });
      }
      return { a, b };
    }));

  /** Three calls that have reached the server. */
  async function followers(server, id, tool = 'slow') {
    const texts = Promise.all([1, 2, 3].map(() => server.text(tool, { id })));
    await server.text('ping');
    return { texts };
  }

  describe.skipIf(!isInstalled)('run once', () => {
    test('if the first succeeds', async () => {
      const [{ a, b }, { id, runs, end, begun }] = [await servers(), work()];
      const first = a.text('slow', { id });
      await begun(1);
      const { texts } = await followers(b, id);
      end(1);
      expect([await first, ...(await texts), runs()]).toEqual(['run 1', 'run 1', 'run 1', 'run 1', 1]);
    });

    test.for(['fails', 'is cancelled', 'asks', 'times out'])('more if the first %s', async (event) => {
      const [{ a, b }, { id, runs, end, begun }] = [await servers(), work()];
      const name = event === 'times out' ? 'hasty' : 'slow';
      const first = modernRequest('tools/call', { name, arguments: { id } }, { elicitation: { form: {} } });
      a.send(first);
      await begun(1);
      for (const run of [2, 3, 4]) end(run);
      const { texts } = await followers(b, id, name);
      if (event === 'is cancelled') a.send(notification('notifications/cancelled', { requestId: first.id }));
      else if (event !== 'times out') end(1, event === 'asks' ? 'ask' : 'fail');
      expect(await texts).toEqual(Array(3).fill(expect.stringMatching(/^run [234]$/)));
      // Calls that began just after one that times out have by then waited as long as they may.
      if (event !== 'times out') expect(runs()).toBe(2);
    });

    test('as tasks, each with its handle at once', async () => {
      const [{ a, b }, { id, runs, end, begun }] = [await servers(), work()];
      const tasks = { extensions: { 'io.modelcontextprotocol/tasks': {} } };
      const begin = async (server) =>
        (await server.modern('tools/call', { name: 'task', arguments: { id } }, tasks)).result.taskId;
      await begin(a);
      await begun(1);
      const taskId = await begin(b);
      end(1);
      const result = await until(async () => (await b.modern('tasks/get', { taskId }, tasks)).result.result);
      expect([textOf(result), runs()]).toEqual(['run 1', 1]);
    });
  });
});

test('a call does not wait for one whose process was killed', async () => {
  const start = () => serveFolder(slowFolder);
  const [a, b, { id, end, begun }] = [start(), start(), work()];
  a.send(modernRequest('tools/call', { name: 'slow', arguments: { id } }));
  await begun(1);
  const second = b.text('slow', { id });
  await a.stop('SIGKILL');
  end(2);
  expect(await second).toBe('run 2');
});

test('failures do not queue, and two callers never share a run', async () => {
  const server = await startServer(slowFolder);
  cleanUp(() => server.close());
  const [ann, bob] = await Promise.all(['ann', 'bob'].map((id) => server.connect({ caller: { id } })));
  const shared = work();
  const both = Promise.all([ann, bob].map((client) => client.callTool('slow', { id: shared.id })));
  await shared.begun(2);
  for (const run of [1, 2]) shared.end(run);
  expect((await both).map(textOf).sort()).toEqual(['run 1', 'run 2']);

  const { id, end, begun } = work();
  const calls = Promise.all([1, 2, 3, 4].map(() => ann.callTool('slow', { id })));
  await begun(1);
  for (const run of [1, 2]) end(run, 'fail');
  await begun(4);
  for (const run of [3, 4]) end(run, 'fail');
  expect(new Set((await calls).map(textOf)).size).toBe(4);
});
