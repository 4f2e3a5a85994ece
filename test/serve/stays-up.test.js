// What one tool, or a burst of large requests, must not do to the server.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { cli, serveHttp, startCli, until } from '../support/cli.js';
import { hasNginx, startNginx } from '../support/nginx.js';
import { project, repoPath } from '../support/project.js';
import { http, modernHeaders, modernRequest, open, postModern, serveStdio, textOf } from '../support/wire.js';
import { alone, failureOf } from './lab.js';

const UNRULY = repoPath('test/serve/fixtures/unruly.mcp.js');
const isWindows = process.platform === 'win32';
const request = (name, args) => modernRequest('tools/call', { name, arguments: args });

describe.concurrent('process.exit()', () => {
  test.for(['exits', 'exitsByImport', 'exitsFromTimer', 'exitsAndCatches'])('fails only the call: %s', async (name) => {
    const server = serveStdio(UNRULY);
    const result = await server.call(name);
    expect(failureOf(result)).toMatchObject({ code: 'EXECUTION_FAILED', retryable: false });
    expect(textOf(result)).toMatch(/called process\.exit\(\d?\)/);
    await server.logged(new RegExp(`${name} failed.*unruly.mcp.js:\\d+`, 's'));
    expect(textOf(await server.call('hello'))).toBe('hello');
  });

  test('is logged and ignored after its call has ended', async () => {
    const server = serveStdio(UNRULY);
    await server.call('exitsAfterwards');
    await server.logged(/ignored a request to exit/);
    expect(textOf(await server.call('hello'))).toBe('hello');
  });

  test.skipIf(isWindows)('outside any call stops the server in good order, and says so', async () => {
    const server = await serveHttp(UNRULY, [], alone());
    expect(await server.stop('SIGUSR2')).toBe(1);
    expect(server.stderr).toMatch(/stopping the server.*shut down.*process\.exit\(3\)/s);
  });

  test('in top-level code is a load error with its line', async () => {
    const { code, stderr } = await cli([
      'serve',
      project({ 'a.mcp.js': '\nprocess.exit(0);\nexport const tools = [];' }),
    ]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/a\.mcp\.js:2.*process\.exit\(0\)/)]);
  });
});

describe('a tool that blocks the thread', () => {
  test('is named in the log, and costs a waiting call none of its deadline', async () => {
    const server = serveStdio(UNRULY);
    const innocent = server.call('innocent');
    await server.logged(/waiting/);
    await server.call('spins', { ms: 3_500 });
    expect(textOf(await innocent)).toBe('done');
    await server.logged(/tool spins has blocked the thread for .*unruly\.mcp\.js:\d+/);
    expect(server.stderr).not.toContain('innocent');
  });

  test.skipIf(isWindows).for([
    ['spins', 143],
    ['spinsInMicrotasks', 143],
    ['backtracks', 143],
    ['waitsInNativeCode', 'SIGKILL'],
  ])('survives one signal and not a second: %s', async ([name, ending]) => {
    const server = serveStdio(UNRULY);
    server.send(request(name));
    await server.logged(ending === 'SIGKILL' ? /spinning/ : /has blocked the thread/);
    server.child.kill('SIGTERM');
    await sleep(300);
    expect(server.child.exitCode ?? server.child.signalCode).toBeNull();
    // Repeated, since on a busy machine the watchdog may have started after the first.
    const repeat = setInterval(() => server.child.kill('SIGTERM'), ending === 'SIGKILL' ? 200 : 60_000);
    // A busy machine may not serve the interrupt in time.
    expect([ending, 'SIGKILL']).toContain(await server.stop());
    clearInterval(repeat);
  });

  test.skipIf(isWindows)('while the modules load is ended by one signal', async () => {
    const server = startCli(['serve', project({ 'a.mcp.js': 'console.error("spinning"); for (;;);' })]);
    await server.logged(/spinning/);
    expect(await server.stop()).toBe('SIGTERM');
  });
});

describe('large requests on a small heap', () => {
  const smallHeap = () => ({ env: { ...alone().env, NODE_OPTIONS: '--max-old-space-size=128' } });
  const large = () => request('keeps', { value: 'x'.repeat(4_000_000) });
  const kept = (server) => server.stderr.split('keeping').length - 1;

  test('get 503 once there is no room, also after their senders have left, while small ones and /health are served', async () => {
    const server = await serveHttp(UNRULY, [], smallHeap());
    const body = Buffer.from(JSON.stringify(large()));
    const options = { body, headers: modernHeaders(request('keeps')) };
    const answers = [];
    const burst = Array.from({ length: 60 }, () => http(server.url, options).then((answer) => answers.push(answer)));
    await until(() => answers.length + kept(server) === burst.length);
    expect(kept(server)).toBeGreaterThan(0);
    const refused = answers.filter(({ status }) => status === 503);
    expect(refused[0]).toMatchObject({ headers: { 'retry-after': '1' } });
    expect(answers.map(({ text }) => /limit of \d+ MiB of memory for requests/.test(text))).not.toContain(false);
    expect((await http(new URL('/health', server.url), { method: 'GET' })).status).toBe(200);

    await postModern(server.url, 'tools/call', { name: 'release' });
    await Promise.all(burst);
    expect(textOf((await http(server.url, options)).body.result)).toBe('string');
  });

  test('are refused on stdio too, and a cancelled call holds its room until its code ends', async () => {
    const server = serveStdio(UNRULY, [], smallHeap());
    for (let count = 0; count < 10; count++) {
      const call = large();
      server.send(call);
      server.send({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: call.id } });
    }
    expect(failureOf((await server.ask(large())).result)).toMatchObject({ code: 'RATE_LIMITED', retryable: true });
    await server.call('release');
    expect(textOf((await server.ask(large())).result)).toBe('string');
  });

  test('one whose parsed form alone would fill the heap is refused', async () => {
    const server = serveStdio(UNRULY, [], smallHeap());
    const { error } = await server.ask(request('keeps', { value: Array(4_000_000).fill({}) }));
    expect(error.message).toContain('--max-old-space-size');
    expect(textOf(await server.call('hello'))).toBe('hello');
  });
});

test.skipIf(!hasNginx || isWindows)(
  "the manual's nginx sends what a draining instance refuses to another",
  async () => {
    const servers = await Promise.all([0, 1, 2].map(() => serveHttp(UNRULY, [], alone())));
    const url = await startNginx(servers.map((server) => server.url));
    const body = request('keeps', { value: 1 });
    void open(servers[0].url, { body, headers: modernHeaders(body) }).catch(() => {});
    await servers[0].logged(/keeping/);
    servers[0].child.kill('SIGTERM');
    await until(async () => (await http(new URL('/health', servers[0].url), { method: 'GET' })).status === 503);
    const replies = await Promise.all(
      Array.from({ length: 30 }, () => postModern(url, 'tools/call', { name: 'hello' })),
    );
    expect(replies.map(({ body: reply }) => textOf(reply.result))).toEqual(replies.map(() => 'hello'));
  },
);
