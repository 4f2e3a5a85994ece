// Starts every side in the same environment, and ends what it started.
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { scratchFolder } from './scratch.js';

const STOP_GRACE_MS = 3000;
const STDERR_KEPT = 4000;

// Built from nothing, so that no side inherits NODE_EXTRA_CA_CERTS (some 50 ms a start), NODE_OPTIONS or a proxy.
const environment = {
  PATH: process.env.PATH,
  HOME: scratchFolder('home'),
  MCPRIG_HOME: scratchFolder('mcprig-home'),
};

const running = new Set();
// Ahead of the listener that removes the scratch folder, which a live side may still write to.
process.prependListener('exit', () => {
  for (const { child } of running) child.kill('SIGKILL');
});

/** A signal alone would skip the exit listeners that end the servers and remove the scratch folder. */
export function exitOnSignals() {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

/** Runs Node with the given arguments. `ended` gives the exit code or signal once all output has been read. */
export function startNode({ args, env, cwd = environment.HOME }) {
  const child = spawn(process.execPath, args, { cwd, env: { ...environment, ...env } });
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr = (stderr + chunk).slice(-STDERR_KEPT);
  });
  // A write to a dead process is reported through `ended`, which knows why it died.
  child.stdin.on('error', () => {});
  const ended = new Promise((resolve) => child.on('close', (code, signal) => resolve(code ?? signal)));

  const started = {
    child,
    ended,
    exitError: () => new Error(`exited with ${child.exitCode ?? child.signalCode}\n${stderr}`),
    async stop() {
      child.stdin.end();
      child.kill();
      const force = setTimeout(() => child.kill('SIGKILL'), STOP_GRACE_MS);
      await ended;
      clearTimeout(force);
    },
  };
  running.add(started);
  ended.then(() => running.delete(started));
  return started;
}

export const stopAll = () => Promise.all([...running].map((started) => started.stop()));
