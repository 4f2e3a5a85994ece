// Reads a recording a line at a time, and any line again on demand, so that no file has to fit in memory.
import { closeSync, fstatSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { crypto } from '../../../common/crypto.ts';
import { messageOf, type ToolkitError, usageError } from '../../../common/errors.ts';
import { decodeFile } from '../../../common/files.ts';
import { isObject, parseStructure } from '../../../common/json.ts';
import { formatBytes, limits } from '../../../common/limits.ts';
import { type ConversationHeader, type Entry, type Event, FORMAT_VERSION, problemOf } from './format.ts';

const CHUNK_BYTES = 256 * 1024;
const LINE_FEED = 0x0a;

export interface Line {
  number: number;
  bytes: Buffer;
  /** It ends with a line feed. */
  isWhole: boolean;
}

/** The id of the conversation that one of a recorder's lines opens or is in. It is quicker than parsing. */
export const conversationOf = (bytes: Buffer): string =>
  /"(?:in|conversation)":\s*"(\w+)"/.exec(bytes.toString('latin1', 0, 100))?.[1] ?? '';

export class Recording {
  readonly path: string;
  /** The size when it was opened. Lines that are appended later are not read. */
  readonly size: number;
  /** The lines that a crash cut short. */
  readonly cuts = new Set<number>();
  #descriptor: number;
  /** Where each line starts, by its number. */
  readonly #offsets = [0, 0];

  /** Opens the file for as long as `use` runs. */
  static read<T>(path: string, use: (file: Recording) => T): T {
    const file = new Recording(path);
    try {
      return use(file);
    } finally {
      file.close();
    }
  }

  constructor(path: string) {
    this.path = path;
    try {
      this.#descriptor = openSync(path, 'r');
      const stats = fstatSync(this.#descriptor);
      if (!stats.isFile()) throw new Error('it is not a regular file');
      this.size = stats.size;
    } catch (error) {
      const message = `Cannot read ${path}: ${messageOf(error)}`;
      throw usageError('file.unreadable', message, 'Check the path and its permissions.');
    }
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  /** Reads from an unnamed copy from now on, so that the file can be replaced: Windows refuses while it is open. */
  detach(beside: string): void {
    const path = `${beside}.${crypto().randomUUID()}.tmp`;
    const copy = openSync(path, 'wx+', 0o600);
    rmSync(path);
    for (const chunk of this.#chunks(this.size)) writeFileSync(copy, chunk);
    this.close();
    this.#descriptor = copy;
  }

  /** `from` is the start of a line. */
  *lines(from = { offset: 0, number: 1 }): Generator<Line> {
    let pieces: Buffer[] = [];
    let { number } = from;
    this.#offsets[number] = from.offset;
    for (let { offset } = from; offset < this.size; offset += CHUNK_BYTES) {
      const chunk = this.bytes(offset, Math.min(offset + CHUNK_BYTES, this.size));
      let start = 0;
      for (let end = chunk.indexOf(LINE_FEED); end !== -1; end = chunk.indexOf(LINE_FEED, start)) {
        const last = chunk.subarray(start, end);
        this.#checkLength(number, offset + end);
        start = end + 1;
        this.#offsets[number + 1] = offset + start;
        yield { number: number++, bytes: pieces.length > 0 ? Buffer.concat([...pieces, last]) : last, isWhole: true };
        pieces = [];
      }
      if (start < chunk.length) pieces.push(chunk.subarray(start));
      this.#checkLength(number, offset + chunk.length);
    }
    if (pieces.length > 0) yield { number, bytes: Buffer.concat(pieces), isWhole: false };
  }

  /** Every entry, checked, with its line number. */
  *entries(): Generator<[Entry, number]> {
    const opened = new Set<string>();
    let broken: { number: number; error: unknown } | undefined;
    for (const line of this.lines()) {
      let entry: Entry | undefined;
      try {
        entry = this.parse(line);
      } catch (error) {
        const isCut = opened.size > 0 && line.bytes[0] === 0x7b && parseStructure(line.bytes.toString()) === undefined;
        if (broken || !isCut) throw broken?.error ?? error;
        this.cuts.add(line.number);
        if (line.isWhole) broken = { number: line.number, error };
        continue;
      }
      if (!entry) continue;
      if (broken && !(entry as ConversationHeader).afterCut) throw broken.error;
      broken = undefined;
      if ('recording' in entry) {
        if (opened.has(entry.conversation)) throw this.damage(line.number, 'its conversation was already opened');
        opened.add(entry.conversation);
      } else if (!('ignore' in entry) && !opened.has(entry.in))
        throw this.damage(line.number, 'no earlier line opens its conversation');
      yield [entry, line.number];
    }
    if (broken) throw broken.error;
  }

  /** Of the first `size` bytes, as they are now. */
  checksum(size = this.size): string {
    const hash = crypto().createHash('sha256');
    for (const chunk of this.#chunks(size)) hash.update(chunk);
    return hash.digest('hex');
  }

  /** Reads a line again that `entries` has already yielded. */
  eventAt(number: number): Event {
    const bytes = this.bytes(this.#offsets[number] ?? 0, this.#offsets[number + 1] ?? this.size);
    const entry = this.parse({ number, bytes, isWhole: true });
    if (!entry || !('in' in entry)) throw this.damage(number, 'it has changed since it was first read');
    return entry;
  }

  damage(number: number, problem: string): ToolkitError {
    return usageError(
      'recording.damaged',
      `${this.path} is not a usable recording: line ${number}: ${problem}.`,
      'Check the path. Otherwise correct or delete that line, or record again into a new file.',
    );
  }

  #checkLength(number: number, reaches: number): void {
    if (reaches - (this.#offsets[number] ?? 0) > limits.recordedLineBytes)
      throw this.damage(number, `it is over the limit of ${formatBytes(limits.recordedLineBytes)}`);
  }

  /** Undefined for a blank line. */
  parse({ number, bytes }: Line): Entry | undefined {
    const text = decodeFile(`${this.path}, line ${number},`, bytes);
    const value = parseStructure(text, limits.jsonDepth + 1);
    if (!isObject(value)) {
      if (text.trim() === '') return undefined;
      throw this.damage(number, 'it is not a JSON object');
    }
    if (typeof value.recording === 'number' && value.recording > FORMAT_VERSION) {
      const message = `${this.path} has format version ${value.recording} at line ${number}; this mcprig reads ${FORMAT_VERSION}.`;
      throw usageError('recording.newer', message, 'Upgrade mcprig.');
    }
    const problem = problemOf(value);
    if (problem) throw this.damage(number, problem);
    return value as unknown as Entry;
  }

  *#chunks(size: number): Generator<Buffer> {
    for (let offset = 0; offset < size; offset += CHUNK_BYTES)
      yield this.bytes(offset, Math.min(offset + CHUNK_BYTES, size));
  }

  bytes(start: number, end: number): Buffer {
    const bytes = Buffer.allocUnsafe(end - start);
    return bytes.subarray(0, readSync(this.#descriptor, bytes, 0, bytes.length, start));
  }
}
