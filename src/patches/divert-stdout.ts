// On stdio, anything else that is written to stdout corrupts the protocol. Node has no `dup2`, so this patches each
// function that can write to descriptor 1, or pass it to a child, to use stderr instead.
import type { ChildProcess } from 'node:child_process';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { systemCodeOf } from '../common/errors.ts';
import { installedFile } from '../common/installation.ts';
import { isObject } from '../common/json.ts';
import { divertConsole } from './divert-console.ts';
import { unblockStderr } from './stderr.ts';

type Method = (this: unknown, ...args: unknown[]) => unknown;

function rewriteArguments(
  owner: object,
  names: string[],
  rewrite: (arg: unknown, position: number) => unknown,
  after?: (self: unknown) => void,
): void {
  const methods = owner as Record<string, Method>;
  for (const name of names) {
    const original = methods[name] as Method;
    const wrapper: Method = function (...args) {
      try {
        return original.apply(this, args.map(rewrite));
      } finally {
        after?.(this);
      }
    };
    // The copied properties include the hints that `util.promisify` reads.
    methods[name] = Object.defineProperties(wrapper, Object.getOwnPropertyDescriptors(original));
  }
}

/** A child that inherited our stdin would consume requests, and one that inherited our stdout would corrupt responses. */
function withoutProtocolStreams(options: unknown): unknown {
  if (!isObject(options)) return options;
  const stdio = options.stdio === 'inherit' ? [0, 1, 2] : options.stdio;
  if (!Array.isArray(stdio)) return options;
  const redirect = (slot: unknown, position: number): unknown => {
    const descriptor = slot === 'inherit' ? position : slot;
    if (descriptor === 0 || slot === process.stdin) return 'ignore';
    return descriptor === 1 ? 2 : slot;
  };
  return { ...options, stdio: stdio.map(redirect) };
}

const STDERR_FOR = new Map<unknown, unknown>([
  [1, 2],
  ['/dev/stdout', '/dev/stderr'],
  ['/dev/fd/1', '/dev/fd/2'],
  ['/proc/self/fd/1', '/proc/self/fd/2'],
]);

const toStderr = (arg: unknown, position: number): unknown => (position === 0 && STDERR_FOR.get(arg)) || arg;

let divertedIn: 'thread' | 'workers' | undefined;

function divertStdoutOfChildren(): void {
  const childProcess = process.getBuiltinModule('node:child_process');
  rewriteArguments(childProcess.ChildProcess.prototype, ['spawn'], withoutProtocolStreams, (child) =>
    (child as ChildProcess).once('exit', unblockStderr),
  );
  rewriteArguments(childProcess, ['spawnSync', 'execSync', 'execFileSync'], withoutProtocolStreams, unblockStderr);
}

/** For this thread and the children that it starts. Code that is known to start none need not load `child_process`. */
export function divertStdout(mayStartProcesses = true): void {
  divertedIn = 'thread';
  divertConsole();
  if (mayStartProcesses) divertStdoutOfChildren();
  for (const name of ['open', 'write', 'writev', 'writeFile', 'appendFile'])
    rewriteArguments(fs, [name, `${name}Sync`], toStderr);
  rewriteArguments(fs.promises, ['open', 'writeFile', 'appendFile'], toStderr);

  syncBuiltinESMExports();
}

/**
 * If stdout is diverted in this thread, patches `Worker` so that each new thread diverts it too. A worker has its own
 * `node:fs`, and loggers such as pino write from one.
 */
export function divertStdoutInWorkers(): void {
  if (divertedIn !== 'thread') return;
  divertedIn = 'workers';
  const threads = process.getBuiltinModule('node:worker_threads');
  const preload = ['--require', installedFile('dist/worker-preload.cjs')];
  threads.Worker = new Proxy(threads.Worker, {
    construct(Worker, [file, options], target) {
      const startWith = (flags: string[]) =>
        Reflect.construct(Worker, [file, { ...options, execArgv: [...preload, ...flags] }], target);
      try {
        return startWith(options?.execArgv ?? process.execArgv);
      } catch (error) {
        // Flags for the whole process, such as the size of the heap, cannot be passed to a worker.
        if (options?.execArgv || systemCodeOf(error) !== 'ERR_WORKER_INVALID_EXEC_ARGV') throw error;
        return startWith([]);
      }
    },
  });
  syncBuiltinESMExports();
}
