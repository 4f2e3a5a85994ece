// On stdio, stdin and stdout carry the protocol, so a module's `console.log` or `process.stdin` must not reach them.
import fs from 'node:fs';
import { Socket } from 'node:net';
import { Readable, Writable } from 'node:stream';
import { divertStdout } from './divert-stdout.ts';
import { dropWritesToStalledStderr } from './stderr.ts';

function tryReopen(descriptor: number): number | undefined {
  const { O_WRONLY, O_APPEND, O_NONBLOCK, O_NOCTTY } = fs.constants;
  try {
    return fs.openSync(`/proc/self/fd/${descriptor}`, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
  } catch {
    return undefined;
  }
}

/** Moves the stdout pipe to a new descriptor, so that native code cannot write to it. Linux allows this, but not for a socket. */
function moveStdoutPipe(): Writable | undefined {
  const fd = tryReopen(1);
  if (fd === undefined) return undefined;
  fs.closeSync(1);
  // A new descriptor gets the lowest free number.
  if (tryReopen(2) === undefined) fs.openSync('/dev/null', 'w');
  return new Socket({ fd, readable: false });
}

/** After a plain `stat` of a pipe or a socket, Node's next `realpathSync` resolves no links, and so imports go wrong. */
const isPipe = (descriptor: number): boolean => fs.fstatSync(descriptor, { bigint: true }).isFIFO();

function takeOutput(): Writable {
  const { stdout } = process;
  // A host that loads the server into its own Electron process may carry the protocol through a replaced `write`.
  if (process.versions.electron) return stdout;
  if (stdout instanceof Socket) return (process.platform === 'linux' && isPipe(1) && moveStdoutPipe()) || stdout;
  // Bun's is never a socket, and makes a pipe non-blocking, where `writeSync` would fail once it is full.
  if (process.versions.bun) return stdout;
  // Node writes to a file or a device through `fs.writeSync`, so the protocol keeps the unpatched function.
  const { writeSync } = fs;
  return new Writable({
    write(chunk: Buffer, _encoding, done) {
      try {
        for (let written = 0; written < chunk.length; ) written += writeSync(1, chunk, written);
      } catch (error) {
        return done(error as Error);
      }
      done();
    },
  });
}

/** Takes stdin and stdout for the protocol. From here on, whatever else is written to stdout goes to stderr. */
export function claimStdio(mayStartProcesses = true): { input: Readable; output: Writable } {
  const { stdin, stderr } = process;
  const output = takeOutput();
  let emptyInput: Readable | undefined;
  Object.defineProperties(process, {
    stdout: { get: () => stderr },
    stdin: { get: () => (emptyInput ??= Readable.from([])) },
  });
  divertStdout(mayStartProcesses);
  dropWritesToStalledStderr();
  return { input: stdin, output };
}
