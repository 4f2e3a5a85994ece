import { describe, test } from 'vitest';
import { BIN, start, untilOutput } from '../support/cli.js';
import { isRunning, stubbornFamily } from '../support/stubborn.js';
import { INITIALIZE } from './frames.js';

const ENDINGS = {
  'its host closes stdin': (child) => child.stdin.end(),
  SIGTERM: (child) => child.kill('SIGTERM'),
  SIGKILL: (child) => child.kill('SIGKILL'),
  'SIGKILL of its process group': (child) => process.kill(-child.pid, 'SIGKILL'),
};

describe.runIf(process.platform === 'linux').concurrent('a proxy leaves no process', () => {
  test.for(Object.keys(ENDINGS))('after %s', async (ending, { expect }) => {
    const { server, pids } = stubbornFamily();
    // The second command keeps the shell from replacing itself with the server.
    const inShell = ['sh', '-c', '"$@"; true', 'sh', process.execPath, ...server];
    const proxy = start('setsid', [process.execPath, BIN, 'proxy', '--era', 'legacy', '--', ...inShell]);
    proxy.child.stdin.write(INITIALIZE);
    await untilOutput(proxy.child.stdout, () => proxy.stdout.includes('"result"'));
    await expect.poll(() => pids().filter(isRunning)).toHaveLength(3);
    ENDINGS[ending](proxy.child);
    await proxy.exited;
    await expect.poll(() => pids().filter(isRunning)).toEqual([]);
  });
});
