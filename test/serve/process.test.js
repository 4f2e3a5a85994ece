import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { BIN, cli, serveHttp, start } from '../support/cli.js';
import { project } from '../support/project.js';
import {
  http,
  legacyRequest,
  modernHeaders,
  modernRequest,
  notification,
  open,
  openSession,
  postModern,
  serveStdio,
  textOf,
} from '../support/wire.js';
import { alone, LAB, labOnHttp, labOnStdio } from './lab.js';

const isWindows = process.platform === 'win32';
const callLine = (name, args) => JSON.stringify(modernRequest('tools/call', { name, arguments: args }));
const listen = () => modernRequest('subscriptions/listen', { notifications: { toolsListChanged: true } });

describe('on stdio', () => {
  test('bad lines are answered or ignored, and never end the process', async () => {
    const server = labOnStdio();
    const ignored = [
      '',
      '  \r',
      notification('example/absent'),
      { jsonrpc: '2.0', id: 'stray', result: {} },
      { id: 'stray', error: 1 },
    ];
    for (const line of [...ignored, 'Content-Length: 2', '7']) server.send(line);
    const bytes = Buffer.from(`\ufeff${callLine('echo', { value: '世\u2028界' })}\r\n`);
    const cut = bytes.indexOf('世') + 1;
    server.child.stdin.write(bytes.subarray(0, cut));
    await server.next(({ error }) => error?.code === -32600);
    server.child.stdin.end(bytes.subarray(cut));
    expect(await server.exited).toBe(0);
    expect(server.messages().map(({ error, result }) => error?.code ?? textOf(result))).toEqual([
      -32700,
      -32600,
      '世\u2028界',
    ]);
  });

  test('the end of stdin lets calls finish and ends listen streams, and a large last answer arrives whole', async () => {
    const value = 'x'.repeat(3_000_000);
    const input = [JSON.stringify(listen()), callLine('pause', { ms: 200 }), callLine('echo', { value })].join('\n');
    const { code, stdout } = await cli(['serve', LAB], { input });
    const results = stdout
      .trim()
      .split('\n')
      .flatMap((line) => JSON.parse(line).result ?? []);
    expect(code).toBe(0);
    expect(results.map((result) => (result.content ? textOf(result).length : result.resultType))).toEqual(
      expect.arrayContaining([value.length, 'paused'.length, 'complete']),
    );
  });

  test('a client that stops reading for good ends the server', async () => {
    const server = labOnStdio();
    server.send(callLine('hold', { key: 'orphan' }));
    await server.logged(/holding orphan/);
    server.child.stdout.destroy();
    server.send(callLine('echo'));
    expect(await server.exited).toBe(0);
    expect(server.stderr).toContain('aborted orphan');
  });

  test.skipIf(isWindows).concurrent.for(['compiler', 'sync', 'async'])(
    'a host that never reads stderr is answered, also after a child (%s) has shared it, and the server ends',
    async (child) => {
      const server = serveStdio(LAB, child === 'compiler' ? ['--watch'] : [], alone());
      server.child.stderr.pause();
      const queuedBytes = Number(textOf(await server.call('flood', { child })));
      expect(queuedBytes).toBeLessThan(10 * 1024 * 1024);
      server.child.stdin.end();
      expect(await once(server.child, 'exit')).toEqual([0, null]);
    },
  );

  test.skipIf(process.platform !== 'linux')('a full disk under stdout is named, and no reply goes elsewhere', () => {
    const full = openSync('/dev/full', 'w');
    const options = { input: callLine('echo', { value: 'reply' }), stdio: ['pipe', full, 'pipe'], encoding: 'utf8' };
    const { stderr } = spawnSync(process.execPath, [BIN, 'serve', LAB], options);
    closeSync(full);
    expect(stderr).toMatch(/cannot be written to stdout.*ENOSPC/);
    expect(stderr).not.toContain('jsonrpc');
  });

  test('stdout may be a file', () => {
    const path = join(project(), 'replies');
    const file = openSync(path, 'w');
    // Workers must start even under a flag that Node refuses for them.
    spawnSync(process.execPath, ['--max-old-space-size=512', BIN, 'serve', LAB], {
      input: callLine('noisy'),
      stdio: ['pipe', file, 'ignore'],
    });
    closeSync(file);
    expect(textOf(JSON.parse(readFileSync(path, 'utf8')).result)).toBe('quiet');
  });

  test.skipIf(isWindows)(
    '/dev/stdout is not the channel either, nor on Linux is the descriptor of native code',
    async () => {
      // Node gives its children sockets, which cannot be opened by name. Other hosts give pipes, which can.
      const shell = start('sh', [
        '-c',
        '{ { "$@" | cat >&3; } 2>&1 | cat >&2; } 3>&1',
        'sh',
        process.execPath,
        BIN,
        'serve',
        LAB,
      ]);
      shell.child.stdin.end(callLine('device'));
      await shell.exited;
      expect(shell.stderr).toContain('noise from the device');
      if (process.platform === 'linux') expect(shell.stderr).toContain('noise from native code');
      expect(JSON.parse(shell.stdout).result.content).toEqual([]);
    },
  );
});

describe.skipIf(isWindows)('SIGTERM', () => {
  /** Its one tool runs until the process is sent SIGUSR2. */
  const slow = () =>
    project({
      'slow.mcp.js': `export const tools = [{ name: 'slow', run: () => new Promise((done) => {
        process.once('SIGUSR2', () => done('finished'));
        console.error('running');
      }) }];`,
    });

  test('over HTTP ends streams, takes no new work and lets running calls finish', async () => {
    const server = await serveHttp(slow(), [], alone());
    const session = await openSession(server.url, '2025-06-18');
    const body = listen();
    const streams = [
      await open(server.url, { body, headers: modernHeaders(body) }),
      await open(server.url, { method: 'GET', headers: session.headers }),
    ];
    const calls = [
      postModern(server.url, 'tools/call', { name: 'slow' }),
      session.post(legacyRequest('tools/call', { name: 'slow' })),
    ];
    await server.logged(/running.*running/s);

    server.child.kill('SIGTERM');
    const [listened] = await Promise.all(streams.map(({ ended }) => ended));
    expect(listened.body).toMatchObject({ id: body.id, result: { resultType: 'complete' } });
    expect(await http(new URL('/health', server.url), { method: 'GET' })).toMatchObject({
      status: 503,
      body: { ok: false },
    });
    expect((await postModern(server.url, 'tools/call', { name: 'slow' })).status).toBe(503);
    server.child.kill('SIGUSR2');
    for (const call of calls) expect(textOf((await call).body.result)).toBe('finished');
    expect(await server.exited).toBe(0);
  });

  test('on stdio refuses new requests and lets running calls finish', async () => {
    const server = serveStdio(slow());
    const listened = server.ask(listen());
    const call = server.call('slow');
    await server.logged(/running/);
    server.child.kill('SIGTERM');
    await listened;
    expect((await server.modern('tools/list')).error.message).toContain('shutting down');
    server.child.kill('SIGUSR2');
    expect(textOf(await call)).toBe('finished');
    expect(await server.exited).toBe(0);
  });

  test('sent twice does not wait', async () => {
    const server = await labOnHttp();
    const stream = await server.open(listen());
    await server.open(
      modernRequest('tools/call', { name: 'hold', arguments: { key: 'a' }, _meta: { progressToken: 1 } }),
    );
    server.child.kill('SIGTERM');
    await stream.ended;
    expect(await server.stop()).toBe(143);
  });
});
