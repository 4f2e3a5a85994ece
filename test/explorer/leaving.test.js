import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { mockStdio, probe } from '../client/servers.js';
import { hasTmux, inTerminal } from '../probe/terminal.js';
import { project } from '../support/project.js';
import { explore, isAlive, SHOP } from './support.js';

/** An explorer with a call under way, to a server whose child would never end by itself. */
async function busy() {
  const log = join(project(), 'log');
  const server = mockStdio(`
    const { appendFileSync } = await import('node:fs');
    const child = (await import('node:child_process')).spawn('sleep', ['300'], { stdio: 'ignore' });
    child.unref();
    const note = (text) => void appendFileSync(${JSON.stringify(log)}, text + ' ');
    note([process.ppid, process.pid, child.pid].join(' '));
    on['tools/call'] = () => note('called');
    on['notifications/cancelled'] = () => note('cancelled');`);
  const explorer = await explore(server, ['--era', 'legacy']);
  const said = () => readFileSync(log, 'utf8');
  await explorer.type('\r\r', /1 running/);
  await expect.poll(said).toContain('called');
  const pids = said().split(' ', 3).map(Number);
  expect(pids.map(isAlive)).toEqual([true, true, true]);
  return { ...explorer, said, pid: pids[0], allEnd: () => expect.poll(() => pids.filter(isAlive)).toEqual([]) };
}

describe.runIf(hasTmux)('the terminal is restored and the server is ended', () => {
  test.each([
    ['qq', 0],
    ['C-c', 0],
    ['SIGTERM', 143],
    ['SIGQUIT', 131],
  ])('after %s', async (way, code) => {
    const { tmux, shows, pid, said, isRestored, allEnd } = await busy();
    if (way.startsWith('SIG')) process.kill(pid, way);
    else tmux('send-keys', way);
    await shows(new RegExp(`exit ${code}$`));
    await isRestored();
    await allEnd();
    expect(said().includes('cancelled')).toBe(way !== 'SIGQUIT');
  });

  test('when the terminal is closed', async () => {
    const { tmux, allEnd } = await busy();
    tmux('kill-session');
    await allEnd();
  });

  test('a server that does not start is an ordinary error', async () => {
    await inTerminal(['probe', '-i', '--', 'no-such-program']).shows(/error: .*was not found.*exit 4/s);
  });
});

test.each([
  [[], 'needs a terminal'],
  [['--json'], 'cannot be used with'],
  [['--call', 'find'], 'cannot be used together'],
])('with no terminal, -i %j is refused', async (flags, words) => {
  const { code, stdout, stderr } = await probe(SHOP, ['-i', ...flags]);
  expect([code, stdout + stderr]).toEqual([2, expect.stringContaining(words)]);
});
