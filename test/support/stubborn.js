import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { mockStdio } from '../client/servers.js';
import { project } from './project.js';

export function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** A server that ignores the end of its input and SIGTERM, with one such child in its group and one outside. */
export function stubbornFamily(source = '') {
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
