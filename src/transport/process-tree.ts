import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

/** All descendants of `pid`. Only Linux lists them cheaply; elsewhere we rely on the process group. */
export function descendantsOf(pid: number): number[] {
  try {
    const children = readdirSync(`/proc/${pid}/task`).flatMap((thread) =>
      readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').split(' '),
    );
    return children
      .filter(Boolean)
      .map(Number)
      .flatMap((child) => [child, ...descendantsOf(child)]);
  } catch {
    return [];
  }
}

/** Signals the process group of `leader`, and `descendants` that may have left it. Returns whether any process existed. */
export function signalTree(leader: number, descendants: readonly number[], signal: NodeJS.Signals | 0): boolean {
  if (process.platform === 'win32') {
    if (signal !== 0) spawnSync('taskkill', ['/pid', String(leader), '/t', '/f'], { stdio: 'ignore' });
    return false;
  }
  const reached = [-leader, ...descendants].map((pid) => {
    try {
      return process.kill(pid, signal);
    } catch {
      return false;
    }
  });
  return reached.includes(true);
}
