// Starts processes, and ends those that are left when the run does.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { freePort } from '../../test/support/programs.js';

const OUTPUT_KEPT = 4_000;

const running = new Set();
process.prependListener('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

/** Resolves once the process has written something that matches `ready`. */
export async function start(command, args, ready, env) {
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
  running.add(child);
  const exited = once(child, 'exit').then(([code, signal]) => running.delete(child) && (code ?? signal));
  const stop = (signal) => {
    child.kill(signal);
    return exited;
  };
  const started = { child, exited, output: '', stop };
  started.match = await new Promise((resolve, reject) => {
    const hear = (chunk) => {
      started.output = (started.output + chunk).slice(-OUTPUT_KEPT);
      const match = ready.exec(started.output);
      if (match) resolve(match);
    };
    child.stdout.on('data', hear);
    child.stderr.on('data', hear);
    exited.then((how) => reject(new Error(`A process ended with ${how} as it started:\n${started.output}`)), reject);
  });
  return started;
}

export async function startRedis(program, folder) {
  const port = String(await freePort());
  const redis = await start(
    program,
    ['--bind', '127.0.0.1', '--port', port, '--dir', folder, '--save', ''],
    /Ready to/,
  );
  return { ...redis, url: `redis://127.0.0.1:${port}` };
}

/** The live processes that inherited this value in their environment, whoever their parent now is. Only Linux can tell. */
export function processesMarked(mark) {
  if (process.platform !== 'linux') return undefined;
  return readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/environ`, 'utf8').includes(mark);
    } catch {
      return false;
    }
  });
}
