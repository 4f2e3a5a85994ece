import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'mcprig/client';
import { expect, test } from 'vitest';
import { start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { clientOf, mockStdio, text } from './servers.js';

test.concurrent.each([
  ['a banner', `console.log('Server started')`, 1],
  ['a JSON log line', `console.log('{"level":30,"id":1,"msg":"up"}')`, 1],
  ['output with no newline', `process.stdout.write('loading…')`, 1],
  ['a byte order mark', `process.stdout.write('\\ufeff')`, 0],
])('%s on stdout is survived', async (_what, source, count) => {
  const warnings = [];
  const client = await clientOf(mockStdio(`${source};`), { onWarning: (message) => warnings.push(message) });
  expect(await client.callTool('work')).toEqual(text('done'));
  expect(warnings).toEqual(Array(count).fill(expect.stringContaining('Logs belong on stderr')));
});

test.concurrent('a reply cut inside a character, with U+2028 and CRLF, is read whole', async () => {
  const client = await clientOf(
    mockStdio(`on['tools/call'] = ({ id }) => {
      const bytes = Buffer.from(JSON.stringify({ jsonrpc: '2.0', id, result: { content: [{ type: 'text', text: '世\\u2028界' }] } }) + '\\r\\n');
      const cut = bytes.indexOf('世') + 1;
      process.stdout.write(bytes.subarray(0, cut));
      setTimeout(() => process.stdout.write(bytes.subarray(cut)), 20);
    };`),
  );
  expect(await client.callTool('work')).toEqual(text('世\u2028界'));
});

test.concurrent.each([
  ['has no "jsonrpc"', `console.log(JSON.stringify({ id, result: {} }))`],
  ['nests too deeply', `({ content: [], deep: JSON.parse('['.repeat(300) + ']'.repeat(300)) })`],
  ['has the wrong shape', `({ content: 42 })`],
])('a reply that %s fails its call, and not by timing out', async (_how, reply) => {
  const client = await clientOf(mockStdio(`on['tools/call'] = ({ id }) => ${reply};`));
  await expect(client.callTool('work')).rejects.toMatchObject({ code: 'server.bad-reply' });
});

test.concurrent('answers to a notification do no harm', async () => {
  const client = await clientOf(
    mockStdio(`on['notifications/initialized'] = () => {
      for (const id of [null, 0]) for (const body of [{ result: {} }, { error: { code: -32601, message: 'No' } }]) send({ id, ...body });
    };`),
  );
  expect(await client.callTool('work')).toEqual(text('done'));
});

test.concurrent.each([
  ['progress', `{ method: 'notifications/progress', params: { progressToken: id, progress: 1 } }`],
  ['requests', `{ id: String(Math.random()), method: 'roots/list' }`],
])('%s cannot put off a handshake for ever', async (_what, message) => {
  const server = mockStdio(`on.initialize = ({ id }) => void setInterval(() => send(${message}), 20).unref();`);
  await expect(clientOf(server, { era: 'legacy', timeoutMs: 600 })).rejects.toMatchObject({ code: 'server.timed-out' });
});

test.concurrent('a call to a server that has stopped reading times out, and the server is ended', async () => {
  const client = await clientOf(
    mockStdio(`on.stall = () => (process.stdin.pause(), setInterval(() => {}, 1e3), { pid: process.pid });`),
  );
  const { pid } = await client.send('stall');
  const call = client.callTool('work', { text: 'x'.repeat(5e6) }, { timeoutMs: 100 });
  await expect(call).rejects.toMatchObject({ code: 'server.timed-out' });
  await client.close();
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
});

test.concurrent.skipIf(process.platform === 'win32')('a command that does not start is explained', async () => {
  const script = join(project({ 'run.sh': '#!/bin/sh\r\n' }), 'run.sh');
  await expect(connect({ command: script })).rejects.toMatchObject({ code: 'server.not-started' });
  chmodSync(script, 0o755);
  await expect(connect({ command: script })).rejects.toMatchObject({ fix: expect.stringContaining('CRLF') });
  await expect(connect({ command: join(script, 'x') })).rejects.toMatchObject({ code: 'server.not-found' });
  await expect(connect({ command: 'a\0b' })).rejects.toMatchObject({ code: 'server.not-started' });
});

test.concurrent('a time limit may be Infinity, but not nonsense', async () => {
  const client = await clientOf(mockStdio(), { timeoutMs: Number.POSITIVE_INFINITY });
  expect(await client.callTool('work', {}, { timeoutMs: 2 ** 40 })).toEqual(text('done'));
  for (const options of [{ timeoutMs: 0 }, { timeoutMs: '5s' }, { maxTimeMs: Number.NaN }])
    await expect(client.callTool('work', {}, options)).rejects.toMatchObject({ code: 'usage' });
});

test.concurrent('a 20 MB result arrives', async () => {
  const client = await clientOf(
    mockStdio(`on['tools/call'] = () => ({ content: [{ type: 'text', text: 'x'.repeat(2e7) }] });`),
  );
  expect((await client.callTool('work')).content[0].text.length).toBe(2e7);
});

test.concurrent('a flood on stderr blocks nothing, and its end explains an exit', async () => {
  const client = await clientOf(
    mockStdio(
      `on['tools/call'] = () => void process.stderr.write('chatter\\n'.repeat(1e6) + 'out of memory\\n', () => process.exit(7));`,
    ),
  );
  const { message, details } = await client.callTool('work').catch((error) => error);
  expect(message).toContain('exited with code 7');
  expect(details.stderr).toMatch(/^chatter\n.*out of memory$/s);
  expect(details.stderr.length).toBeLessThan(5_000);
});

test.concurrent('Content-Length framing is named', async () => {
  const server = mockStdio(`on.initialize = () => void process.stdout.write('Content-Length: 2\\r\\n\\r\\n{}');`);
  await expect(clientOf(server, { era: 'legacy', timeoutMs: 2_500 })).rejects.toMatchObject({
    fix: expect.stringContaining('one JSON value a line'),
  });
});

test.concurrent('a program that imports mcprig/client ends by itself after closing', async () => {
  const folder = project({
    'main.mjs': `
      import { connect } from 'mcprig/client';
      const client = await connect({ command: process.execPath, args: ${JSON.stringify(mockStdio())} });
      console.log(client.era, (await client.callTool('work')).content[0].text);
      await client.close();`,
  });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(repoPath(''), join(folder, 'node_modules/mcprig'), 'junction');
  const program = start(process.execPath, ['main.mjs'], { cwd: folder });
  expect([await program.exited, program.stdout]).toEqual([0, 'legacy done\n']);
});
