// Reads a recording as it grows. It polls, because file events are lost on network and container mounts, and it keeps
// the file closed in between, because Windows cannot replace an open one.
import { type Stats, statSync } from 'node:fs';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { asToolkitError, type ToolkitError } from '../../../common/errors.ts';
import { unreadable } from '../../../common/files.ts';
import type { Entry } from './format.ts';
import { type Line, Recording } from './recording.ts';
import { isFinished } from './rewrite.ts';

const POLL_MS = 100;
const SLICE_MS = 25;
/** This much of the start and the end of what was read shows whether the file is still the same one. */
const COMPARED_BYTES = 256;

export interface Reader {
  /** Whatever came before is void: the file is read from its start. */
  restart(): void;
  /** Returns what is wrong with the entry, if it cannot be used. */
  add(entry: Entry): string | undefined;
  /** Called after a change to the follower's fields, or to the entries. */
  changed(): void;
}

export class Follower {
  /** `failed`: it is no recording, or cannot be read. It is tried again when it changes. */
  status: 'reading' | 'following' | 'missing' | 'failed' = 'reading';
  failure: ToolkitError | undefined;
  /** How many lines were left out, and what is wrong with the latest, as in `line 3: it is not a JSON object`. */
  damage: { lines: number; latest: string } | undefined;
  readonly #path: string;
  readonly #reader: Reader;
  #next = { offset: 0, number: 1 };
  #hasEntries = false;
  #seen: Stats | undefined;
  #edges: Buffer = Buffer.alloc(0);

  constructor(path: string, reader: Reader) {
    this.#path = path;
    this.#reader = reader;
  }

  /** Resolves once `signal` aborts. */
  async follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) await (this.read() ? nextTurn() : sleep(POLL_MS));
  }

  /** Reads what is new, for a short time. Returns whether there is more. */
  read(): boolean {
    const before = this.#seen;
    const stats = this.#stat();
    if (!stats) return false;
    this.#seen = stats;
    const isSame = before?.ino === stats.ino && before.size === stats.size && before.ctimeMs === stats.ctimeMs;
    if (isSame && this.status !== 'reading') return false;
    // A recorder only adds to a file.
    const wasEdited = before?.ino !== stats.ino || (before.size === stats.size && before.mtimeMs !== stats.mtimeMs);
    try {
      const hasMore = Recording.read(this.#path, (file) => {
        if (wasEdited || this.failure || !this.#edgesOf(file).equals(this.#edges)) this.#restart();
        const isCutShort = this.#readLines(file);
        this.#edges = this.#edgesOf(file);
        return isCutShort;
      });
      this.#become(hasMore ? 'reading' : 'following');
      return hasMore;
    } catch (error) {
      this.#become('failed', asToolkitError(error));
      return false;
    }
  }

  #stat(): Stats | undefined {
    let failure: ToolkitError | undefined;
    try {
      const stats = statSync(this.#path, { throwIfNoEntry: false });
      if (stats?.isFile()) return stats;
      if (stats) throw new Error('it is not a regular file');
    } catch (error) {
      failure = unreadable(this.#path, error);
    }
    const status = failure ? 'failed' : 'missing';
    if (this.#seen || status !== this.status) this.#become(status, failure);
    this.#seen = undefined;
    return undefined;
  }

  #become(status: Follower['status'], failure?: ToolkitError): void {
    this.status = status;
    this.failure = failure;
    this.#reader.changed();
  }

  #edgesOf(file: Recording): Buffer {
    const { offset } = this.#next;
    const length = Math.min(offset, COMPARED_BYTES);
    return Buffer.concat([file.bytes(0, length), file.bytes(offset - length, offset)]);
  }

  #restart(): void {
    this.#next = { offset: 0, number: 1 };
    this.#hasEntries = false;
    this.damage = undefined;
    this.#reader.restart();
  }

  #readLines(file: Recording): boolean {
    const stopAt = performance.now() + SLICE_MS;
    for (const line of file.lines(this.#next)) {
      // Its writer has not finished it yet.
      if (!isFinished(line)) break;
      this.#take(file, line);
      const ending = Number(line.isWhole);
      this.#next = { offset: this.#next.offset + line.bytes.length + ending, number: line.number + ending };
      if (performance.now() > stopAt) return true;
    }
    return false;
  }

  /** One bad line does not hide the rest, unless it is the first: then the file is something else. */
  #take(file: Recording, line: Line): void {
    try {
      const entry = file.parse(line);
      const problem = entry && this.#reader.add(entry);
      if (problem) throw file.damage(line.number, problem);
      this.#hasEntries ||= entry !== undefined;
    } catch (error) {
      const { code, message } = asToolkitError(error);
      if (!this.#hasEntries || (code !== 'recording.damaged' && code !== 'file.encoding')) throw error;
      const latest = message.slice(message.lastIndexOf(`line ${line.number}`), -1).replace(', is ', ': it is ');
      this.damage = { lines: (this.damage?.lines ?? 0) + 1, latest };
    }
  }
}
