// Node cannot duplicate a descriptor, so each way in which JavaScript reaches descriptor 1 is sent to stderr instead.
import childProcess from 'node:child_process';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { systemCodeOf } from '../common/errors.ts';
import { installedFile } from '../common/installation.ts';
import { isObject } from '../common/json.ts';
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

/** A child that inherited our stdin would eat requests, and one that inherited our stdout would corrupt replies. */
function withoutChannel(options: unknown): unknown {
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

let reachOfDiversion: 'thread' | 'workers' | undefined;

/** For this thread and the children that it starts. */
export function divertStdout(): void {
  reachOfDiversion = 'thread';
  rewriteArguments(childProcess.ChildProcess.prototype, ['spawn'], withoutChannel, (child) =>
    (child as childProcess.ChildProcess).once('exit', unblockStderr),
  );
  rewriteArguments(childProcess, ['spawnSync', 'execSync', 'execFileSync'], withoutChannel, unblockStderr);
  const writers = [
    'write',
    'writeSync',
    'writev',
    'writevSync',
    'writeFile',
    'writeFileSync',
    'appendFile',
    'appendFileSync',
  ];
  rewriteArguments(fs, [...writers, 'open', 'openSync'], toStderr);
  rewriteArguments(fs.promises, ['open', 'writeFile', 'appendFile'], toStderr);

  syncBuiltinESMExports();
}

/** Has each new worker thread do as this one did, if it did. A worker has its own `node:fs`, and loggers write from one. */
export function extendDiversionToWorkers(): void {
  if (reachOfDiversion !== 'thread') return;
  reachOfDiversion = 'workers';
  const threads = process.getBuiltinModule('node:worker_threads');
  const preload = ['--require', installedFile('dist/worker-preload.cjs')];
  threads.Worker = new Proxy(threads.Worker, {
    construct(Worker, [file, options], target) {
      const startWith = (flags: string[]) =>
        Reflect.construct(Worker, [file, { ...options, execArgv: [...preload, ...flags] }], target);
      try {
        return startWith(options?.execArgv ?? process.execArgv);
      } catch (error) {
        // Flags for the whole process, such as the size of the heap, cannot be named again for a worker.
        if (options?.execArgv || systemCodeOf(error) !== 'ERR_WORKER_INVALID_EXEC_ARGV') throw error;
        return startWith([]);
      }
    },
  });
  syncBuiltinESMExports();
}
