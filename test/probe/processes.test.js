import { describe, expect, test } from 'vitest';
import { StdioTransport } from '../../src/transport/stdio.ts';
import { mockStdio, probe, said, targetWords } from '../client/servers.js';
import { startCli } from '../support/cli.js';
import { project } from '../support/project.js';
import { isRunning, stubbornFamily } from '../support/stubborn.js';

describe.runIf(process.platform === 'linux').concurrent('the whole process tree is ended', () => {
  test('after a listing', async ({ expect }) => {
    const { server, pids } = stubbornFamily('');
    expect((await probe(server)).code).toBe(0);
    expect(pids()).toHaveLength(3);
    await expect.poll(() => pids().filter(isRunning)).toEqual([]);
  });

  test('when the server crashes, without a call to close()', async ({ expect }) => {
    const { server, pids } = stubbornFamily('process.exit(1);');
    const transport = new StdioTransport({ command: process.execPath, args: server });
    await new Promise((resolve) => {
      transport.onLost = resolve;
    });
    const [, inItsGroup, outside] = pids();
    process.kill(outside, 'SIGKILL');
    await expect.poll(() => isRunning(inItsGroup)).toBe(false);
  });

  test.for([
    ['SIGINT', 'tools/call', 130],
    ['SIGINT', 'initialize', 130],
    ['SIGTERM', 'tools/call', 143],
    ['SIGKILL', 'tools/call', 'SIGKILL'],
  ])('on %s during %s', async ([signal, method, code], { expect }) => {
    const { server, pids } = stubbornFamily(`on['${method}'] = () => console.error('stuck');`);
    const running = startCli(['probe', '--trace', '--call', 'work', ...targetWords(server)]);
    await said(running, /! stuck/);
    expect(await running.stop(signal)).toBe(code);
    expect(pids()).toHaveLength(3);
    await expect.poll(() => pids().filter(isRunning)).toEqual([]);
  });
});

test('--env and --cwd reach the server, on top of our own environment', async () => {
  const cwd = project();
  const server = mockStdio(
    `on['tools/call'] = () => ({ content: [{ type: 'text', text: [process.cwd(), process.env.GIVEN, process.env.KEPT].join() }] });`,
  );
  const { stdout } = await probe(server, ['--call', 'work', '--cwd', cwd, '-e', 'GIVEN=a=long value'], {
    env: { KEPT: 'b' },
  });
  expect(stdout).toBe(`${cwd},a=long value,b\n`);
});
