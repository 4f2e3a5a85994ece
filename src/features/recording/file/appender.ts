// Adds lines to a recording that other processes add to, and may replace, at the same time.
import {
  closeSync,
  existsSync,
  fchmodSync,
  fstatSync,
  mkdirSync,
  openSync,
  readSync,
  realpathSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { FileLock } from '../../../common/file-lock.ts';
import { stringify } from '../../../common/json.ts';
import type { ConversationHeader } from './format.ts';
import { conversationOf, Recording } from './recording.ts';

interface Addition {
  /** It is written before the first line of its conversation. */
  opening: ConversationHeader;
  text: string;
}

export class Appender {
  /** With any symbolic links resolved. */
  readonly path: string;
  /** How many lines each of our conversations has in the file. */
  readonly #counts = new Map<string, number>();
  #descriptor: number | undefined;
  #inode = 0;

  /** Refuses a file that is not a recording. */
  constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true });
    this.#open(path);
    this.path = realpathSync(path);
  }

  wrote(conversation: string): boolean {
    return this.#counts.has(conversation);
  }

  /** It takes no lock. If the file turns out to have been replaced, the new one gets the lines that it lacks. */
  append(lines: readonly Addition[]): void {
    for (let due = lines; due.length > 0; ) {
      const ordinals = this.#write(this.#descriptor ?? this.#reopen(), due);
      FileLock.awaitRelease(this.path);
      if (statSync(this.path, { throwIfNoEntry: false })?.ino === this.#inode) return;
      this.#reopen();
      due = due.filter(({ opening }, index) => (ordinals[index] as number) > this.#countOf(opening));
    }
  }

  /** Appending opens it again. */
  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }

  #countOf({ conversation }: ConversationHeader): number {
    return this.#counts.get(conversation) ?? 0;
  }

  /** Returns the position of each line in its conversation. It uses one append, which other writers cannot split. */
  #write(descriptor: number, lines: readonly Addition[]): number[] {
    let all = '';
    const ordinals = lines.map(({ opening, text }) => {
      const count = this.#countOf(opening);
      if (count === 0) {
        const afterCut = (all === '' && endsMidLine(descriptor)) || undefined;
        all += `${afterCut ? '\n' : ''}${stringify({ ...opening, afterCut })}\n`;
      }
      all += `${text}\n`;
      const ordinal = Math.max(count, 1) + 1;
      this.#counts.set(opening.conversation, ordinal);
      return ordinal;
    });
    writeFileSync(descriptor, all);
    return ordinals;
  }

  #open(path: string): number {
    if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) throw new Error('it is not a regular file');
    if (existsSync(path)) Recording.read(path, (file) => file.entries().next());
    const descriptor = openSync(path, 'a+', 0o600);
    fchmodSync(descriptor, 0o600);
    this.#descriptor = descriptor;
    this.#inode = fstatSync(descriptor).ino;
    return descriptor;
  }

  #reopen(): number {
    this.close();
    const descriptor = this.#open(this.path);
    for (const id of this.#counts.keys()) this.#counts.set(id, 0);
    Recording.read(this.path, (file) => {
      for (const { bytes } of file.lines()) {
        const id = conversationOf(bytes);
        const count = this.#counts.get(id);
        if (count !== undefined) this.#counts.set(id, count + 1);
      }
    });
    return descriptor;
  }
}

function endsMidLine(descriptor: number): boolean {
  const { size } = fstatSync(descriptor);
  const last = Buffer.alloc(1);
  return size > 0 && readSync(descriptor, last, 0, 1, size - 1) === 1 && last.toString() !== '\n';
}
