// Files in memory, keyed by relative paths with `/` separators.
import { lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { messageOf, usageError } from '../../common/errors.ts';

export type Tree = Map<string, Buffer>;

export function readTree(folder: string): Tree {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => name.replaceAll('\\', '/'));
  const files = names.sort().filter((name) => statSync(join(folder, name)).isFile());
  return new Map(files.map((name) => [name, readFileSync(join(folder, name))]));
}

const cannotWrite = (
  folder: string,
  error: unknown,
  fix = 'Name a folder that you may write in, on a disk with room.',
) => usageError('new.unwritable', `Cannot write in ${folder}: ${messageOf(error)}`, fix);

export function makeScratchFolder(): string {
  try {
    return mkdtempSync(join(tmpdir(), 'mcprig-new-'));
  } catch (error) {
    throw cannotWrite(tmpdir(), error, 'Set TMPDIR to a folder that you may write in.');
  }
}

export function refuseOverwriting(folder: string, names: string[]): void {
  let taken: string[];
  try {
    // A broken symbolic link counts as an existing file.
    taken = names.filter((name) => lstatSync(join(folder, name), { throwIfNoEntry: false }));
  } catch (error) {
    throw cannotWrite(folder, error);
  }
  if (taken.length === 0) return;
  const message = `${folder} already has ${taken.join(', ')}. Nothing was written.`;
  throw usageError('new.exists', message, 'Name another folder, or move those files away.');
}

/** Writes all of the files or none, and never overwrites one. */
export function writeTree(folder: string, tree: Tree): void {
  const made: string[] = [];
  try {
    for (const [name, content] of tree) {
      const path = join(folder, name);
      made.push(...[mkdirSync(dirname(path), { recursive: true }) ?? []].flat());
      // Created empty first, so that it is removed too if the disk fills during the write.
      writeFileSync(path, '', { flag: 'wx' });
      made.push(path);
      writeFileSync(path, content);
    }
  } catch (error) {
    for (const path of made) rmSync(path, { recursive: true, force: true });
    throw cannotWrite(folder, error);
  }
}
