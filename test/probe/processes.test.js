import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { mockStdio, probe, said, targetWords } from '../client/servers.js';
import { startCli } from '../support/cli.js';
import { project } from '../support/project.js';

function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** A server that ignores the end of its input and SIGTERM, with one such child in its group and one outside. */
function stubbornFamily(source) {
  const file = join(project({ pids: '[]' }), 'pids');
  const server = mockStdio(`
    import { spawn } from 'node:child_process';
    import { writeFileSync } from 'node:fs';
    const stay = 'process.on("SIGTERM", () => {}); setTimeout(() => {}, 60_000)';
    eval(stay);
    const children = [false, true].map((detached) => spawn(process.execPath, ['-e', stay], { detached, stdio: 'ignore' }));
    writeFileSync(${JSON.stringify(file)}, JSON.stringify([process.pid, ...children.map(({ pid }) => pid)]));
    ${source}`);
  return { server, pids: () => JSON.parse(readFileSync(file, 'utf8') || '[]') };
}

describe.runIf(process.platform === 'linux').concurrent('the whole process tree is ended', () => {
  test('after a listing', async ({ expect }) => {
    const { server, pids } = stubbornFamily('');
    expect((await probe(server)).code).toBe(0);
    expect(pids()).toHaveLength(3);
    await expect.poll(() => pids().filter(isRunning)).toEqual([]);
  });

  test.for([
    ['SIGINT', 'tools/call', 130],
    ['SIGINT', 'initialize', 130],
    ['SIGTERM', 'tools/call', 143],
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
