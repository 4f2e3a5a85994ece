// Replaces a recording in one step. The draft is also the lock: while it exists, nobody else starts one.
import {
  closeSync,
  fstatSync,
  fsyncSync,
  lstatSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { systemCodeOf } from '../../common/errors.ts';
import { Recording } from './recording.ts';

/** A draft that has not grown for this long was left by a process that died. */
const ABANDONED_MS = 10_000;
const POLL_MS = 5;
const CHUNK_BYTES = 1024 * 1024;

export const NEW_LINE = Buffer.from('\n');

const draftOf = (path: string): string => `${path}.mcprig-draft`;

export const inodeAt = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.ino;

/** Blocks while another process rewrites the file. A recorder must also be able to finish as its process exits. */
export function awaitRewrite(path: string): void {
  for (;;) {
    const draft = lstatSync(draftOf(path), { throwIfNoEntry: false });
    if (!draft) return;
    if (Math.abs(Date.now() - draft.mtimeMs) > ABANDONED_MS) rmSync(draftOf(path), { force: true });
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
  }
}

function openDraft(path: string): number {
  for (;;) {
    awaitRewrite(path);
    try {
      return openSync(draftOf(path), 'wx', 0o600);
    } catch (error) {
      if (systemCodeOf(error) !== 'EEXIST') throw error;
    }
  }
}

function writeLines(descriptor: number, lines: Iterable<Buffer | string>): void {
  let pieces: Buffer[] = [];
  let size = 0;
  for (const line of lines) {
    pieces.push(typeof line === 'string' ? Buffer.from(line) : line, NEW_LINE);
    size += line.length;
    if (size < CHUNK_BYTES) continue;
    writeFileSync(descriptor, Buffer.concat(pieces));
    [pieces, size] = [[], 0];
  }
  writeFileSync(descriptor, Buffer.concat(pieces));
  fsyncSync(descriptor);
}

/** `linesFor` gives the new lines from the file as it is now. `path` must not be a link. */
export function rewrite(path: string, linesFor: (file: Recording) => Iterable<Buffer | string>): void {
  const descriptor = openDraft(path);
  const isOurs = (): boolean => inodeAt(draftOf(path)) === fstatSync(descriptor).ino;
  try {
    Recording.read(path, (file) => writeLines(descriptor, linesFor(file)));
    if (!isOurs()) throw new Error('another process took over while this one was held up');
    renameSync(draftOf(path), path);
  } finally {
    if (isOurs()) rmSync(draftOf(path));
    closeSync(descriptor);
  }
}

/** `text` with the line ending of the line whose place it takes. */
export const inPlaceOf = (old: Buffer, text: string): string => (old.at(-1) === 0x0d ? `${text}\r` : text);
