// What differs between Node, workerd, Bun and Deno.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { buildSync } from 'esbuild';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startOf } from '../../src/common/process-start.ts';
import { until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { postModern, textOf } from '../support/wire.js';
import { hasRuntimes, packed, RUNTIMES, run, serveOn, workerdConfig } from './runtimes.js';

const say = async ({ url }, name, args) =>
  textOf((await postModern(url, 'tools/call', { name, arguments: args })).body.result);
const packedFrom = (code, ...flags) => packed(project({ 'a.mcp.ts': code }), ...flags);

describe.skipIf(!hasRuntimes)('the fetch format', () => {
  let out;
  beforeAll(async () => {
    out = await packedFrom(
      `import { setTimeout as sleep } from 'node:timers/promises';
      export default class A {
        async stray() { void Promise.reject(new Error('Forgotten')); await sleep(50); }
        async timer() { setTimeout(() => { throw new Error('Late'); }); await sleep(50); }
        exit() { process.exit(3); }
        ping() { return 'pong'; }
      }`,
      '--format=fetch',
    );
  });

  test.each(RUNTIMES)("outlives a tool's stray errors on %s", async (runtime) => {
    const server = await serveOn(runtime, out, {});
    for (const tool of ['stray', 'timer', ...(runtime === 'workerd' ? [] : ['exit'])]) {
      await say(server, tool);
      expect(await say(server, 'ping')).toBe('pong');
    }
  });

  test('names the compatibility date that it needs', async () => {
    // As under an older date, for which wrangler supplies Node's modules.
    writeFileSync(join(out, 'old.capnp'), workerdConfig(0, {}, { flags: ['disable_weak_ref'] }));
    const server = run('workerd', ['serve', 'old.capnp'], { cwd: out });
    await server.exited;
    expect(server.stderr).toContain('needs a compatibility_date of 2026-11-17 or later');
  });

  test('reaches a KV binding on workerd', async () => {
    // workerd turns each KV operation into a request to a service.
    const values = new Map();
    const kv = createServer(async (request, response) => {
      const { pathname } = new URL(request.url, 'http://localhost');
      if (request.method === 'PUT') values.set(pathname, await text(request));
      response.end(values.get(pathname));
    });
    await once(kv.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => kv.close());
    const code = `import { env } from 'cloudflare:workers';
      export default class A {
        async put(key: string, value: string) { await env.KV.put(key, value); }
        async get(key: string) { return env.KV.get(key); }
        async later(key: string) { return (await import('cloudflare:workers')).env.KV.get(key); }
      }`;
    const server = await serveOn(
      'workerd',
      await packedFrom(code, '--format=fetch'),
      {},
      { kvPort: kv.address().port },
    );
    await say(server, 'put', { key: 'a', value: 'kept' });
    expect([await say(server, 'get', { key: 'a' }), await say(server, 'later', { key: 'a' })]).toEqual([
      'kept',
      'kept',
    ]);
  });

  test('reaches bun:sqlite on Bun', async () => {
    const code = `import { Database } from 'bun:sqlite';
      export default class A { sum() { return String(new Database(':memory:').query('select 1 + 2 as n').get().n); } }`;
    expect(await say(await serveOn('bun', await packedFrom(code, '--format=fetch'), {}), 'sum')).toBe('3');
  });

  test('is what createFetchHandler points to on workerd', async () => {
    const folder = project();
    const contents = `import { createFetchHandler } from './dist/index.js';
      export default { fetch: () => createFetchHandler({ name: 'a' }).catch(({ fix }) => new Response(fix)) };`;
    const stdin = { contents, resolveDir: repoPath('') };
    buildSync({
      stdin,
      bundle: true,
      platform: 'node',
      format: 'esm',
      logLevel: 'error',
      outfile: join(folder, 'index.mjs'),
    });
    expect(await (await fetch((await serveOn('workerd', folder, {})).url)).text()).toContain('pack --format fetch');
  });
});

describe.skipIf(!hasRuntimes).each([
  ['Bun', []],
  ['Deno', ['run', '--allow-all']],
])('on %s', (name, args) => {
  const launch = (file, ...flags) => run(name.toLowerCase(), [...args, file, ...flags]);
  const SPINS = `import { once } from 'node:events';
    import { writeSync } from 'node:fs';
    import { createServer } from 'node:net';
    export default class A {
      async onInitialize() { await once(createServer().listen(0, '127.0.0.1'), 'listening'); }
      async ping() { await new Promise((resolve) => setTimeout(resolve, 500)); return 'pong'; }
      spin() { writeSync(2, 'spinning in ' + process.pid + '\\n'); for (;;); }
    }`;
  async function serve(...flags) {
    const server = launch(join(await packedFrom(SPINS), 'server.mjs'), '--http', '0', ...flags);
    server.url = await until(() => /http:\S+\/mcp/.exec(server.stderr)?.[0]);
    return server;
  }

  test('@isolated is refused at the start', async () => {
    const server = launch(join(await packedFrom('export default class A {\n/** @isolated */ go() {} }'), 'server.mjs'));
    expect(await server.exited).toBe(2);
    expect(server.stderr).toContain(`a.mcp.ts:2: @isolated does not work on ${name}`);
  });

  test('a healthy server logs no error', async () => {
    const server = await serve();
    expect(await say(server, 'ping')).toBe('pong');
    expect(server.stderr).not.toMatch(/error/i);
  });

  test('the compiler ends without an error', async () => {
    const app = `import { createFetchHandler } from ${JSON.stringify(repoPath('dist/index.js'))};
      const mcp = await createFetchHandler(import.meta.dirname, { store: false });
      await new Promise((resolve) => setTimeout(resolve, 1000));
      await mcp.close();`;
    const child = launch(
      join(project({ 'app.mjs': app, 'a.mcp.ts': 'export default class A { go() {} }' }), 'app.mjs'),
    );
    expect([await child.exited, child.stderr]).toEqual([0, '']);
  });

  test.runIf(name === 'Deno')('--workers is refused at the start', async () => {
    const server = launch(join(await packedFrom(SPINS), 'server.mjs'), '--http', '0', '--workers', '2');
    expect([await server.exited, server.stderr]).toEqual([
      2,
      expect.stringContaining('--workers does not work on Deno'),
    ]);
  });

  test.runIf(name === 'Bun')('workers drain on SIGTERM', async () => {
    const server = await serve('--workers', '2');
    expect([await say(server, 'ping'), await server.stop()]).toEqual(['pong', 0]);
  });

  test.runIf(name === 'Bun')('a blocked worker ends when its primary is killed', async () => {
    const server = await serve('--workers', '2');
    expect(await say(server, 'ping')).toBe('pong');
    say(server, 'spin').catch(() => {});
    const pid = Number(await until(() => /spinning in (\d+)/.exec(server.stderr)?.[1]));
    const isRunning = () => ![undefined, 'ended'].includes(startOf(pid));
    onTestFinished(() => isRunning() && process.kill(pid, 'SIGKILL'));
    expect(isRunning()).toBe(true);
    server.child.kill('SIGKILL');
    await expect.poll(isRunning).toBe(false);
    expect(server.stderr).not.toMatch(/error/i);
  });
});
