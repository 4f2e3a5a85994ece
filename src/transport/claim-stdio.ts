import childProcess from 'node:child_process';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { Readable, type Writable } from 'node:stream';
import { isObject } from '../common/json.ts';

type Method = (this: unknown, ...args: unknown[]) => unknown;

function rewriteArguments(owner: object, names: string[], rewrite: (arg: unknown, position: number) => unknown): void {
  const methods = owner as Record<string, Method>;
  for (const name of names) {
    const original = methods[name] as Method;
    const wrapper: Method = function (...args) {
      return original.apply(this, args.map(rewrite));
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
]);

const toStderr = (arg: unknown, position: number): unknown => (position === 0 && STDERR_FOR.get(arg)) || arg;

/**
 * Takes stdin and stdout for the protocol. From here on, whatever else is written to stdout goes to stderr.
 * Node cannot duplicate a descriptor, so each way of reaching descriptor 1 is redirected instead.
 */
export function claimStdio(): { input: Readable; output: Writable } {
  const { stdin, stdout, stderr } = process;
  let emptyInput: Readable | undefined;
  Object.defineProperties(process, {
    stdout: { get: () => stderr },
    stdin: { get: () => (emptyInput ??= Readable.from([])) },
  });

  rewriteArguments(childProcess.ChildProcess.prototype, ['spawn'], withoutChannel);
  rewriteArguments(childProcess, ['spawnSync', 'execSync', 'execFileSync'], withoutChannel);

  // When stdout is a file, Node writes to it through `fs.writeSync`, so the channel keeps the original.
  const { writeSync } = fs;
  if (fs.fstatSync(1).isFile()) {
    stdout._write = (chunk: Buffer, _encoding, done) => {
      writeSync(1, chunk);
      done();
    };
  }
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
  return { input: stdin, output: stdout };
}
