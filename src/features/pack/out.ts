// Writes the output. It removes or replaces only what an earlier `pack` wrote.
import {
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { usageError } from '../../common/errors.ts';
import { replaceFile, tryReadFile, unwritable } from '../../common/files.ts';
import { inOrder, tryParseJson } from '../../common/json.ts';
import { rename } from '../../common/rename.ts';
import { isUnder } from '../../modules/compile/tsconfig.ts';
import type { Files } from './format.ts';

/** The list of the files that `pack` wrote in a folder. */
export const RECORD_FILE = '.mcprig-pack.json';

export const isProgram = (content: string | Uint8Array): boolean =>
  Buffer.from(content.slice(0, 2)).toString() === '#!';

export function writeFiles(folder: string, files: Files): void {
  for (const [name, content] of files) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode: isProgram(content) ? 0o777 : 0o666 });
  }
}

/** Whether the path is in the folder, with no link on the way to it. */
const isPlainlyIn = (folder: string, path: string): boolean =>
  path === folder ||
  (isUnder(folder, path) &&
    isPlainlyIn(folder, dirname(path)) &&
    (dirname(path) === folder || !lstatSync(dirname(path), { throwIfNoEntry: false })?.isSymbolicLink()));

function writtenBefore(out: string): string[] {
  const names = tryParseJson(String(tryReadFile(join(out, RECORD_FILE))));
  const listed = Array.isArray(names) ? names.filter((name) => typeof name === 'string') : [];
  return listed.filter(
    (name) => isPlainlyIn(out, join(out, name)) && statSync(join(out, name), { throwIfNoEntry: false })?.isFile(),
  );
}

function refuseTaken(out: string, names: string[], before: string[]): void {
  const isTaken = (name: string): boolean =>
    !isPlainlyIn(out, join(out, name)) || (existsSync(join(out, name)) && !before.includes(name));
  const taken = existsSync(out) && !statSync(out).isDirectory() ? '' : names.find(isTaken);
  if (taken === undefined) return;
  throw usageError(
    'pack.out',
    `${join(out, taken)} exists, and pack did not write it.`,
    'Move it, or give -o another path.',
  );
}

function removeIfEmpty(folder: string, out: string): void {
  if (folder === out || readdirSync(folder).length > 0) return;
  rmdirSync(folder);
  removeIfEmpty(dirname(folder), out);
}

/** Everything is written beside its place first. If a move then fails, the old files are moved back. */
function replace(out: string, files: Files, old: string[]): void {
  mkdirSync(out, { recursive: true });
  const staging = mkdtempSync(join(out, '.mcprig-pack-'));
  const moves: [from: string, to: string][] = [];
  const move = (from: string, to: string): void => {
    mkdirSync(dirname(to), { recursive: true });
    rename(from, to);
    moves.push([from, to]);
  };
  try {
    writeFiles(join(staging, 'new'), files);
    for (const name of old) move(join(out, name), join(staging, 'old', name));
    for (const name of files.keys()) move(join(staging, 'new', name), join(out, name));
  } catch (error) {
    for (const [from, to] of moves.reverse()) rename(to, from);
    rmSync(staging, { recursive: true });
    throw error;
  }
  rmSync(staging, { recursive: true });
  for (const name of old) if (existsSync(dirname(join(out, name)))) removeIfEmpty(dirname(join(out, name)), out);
}

export function writeFolder(given: string, files: Files): void {
  const out = resolve(given);
  try {
    const before = writtenBefore(out);
    refuseTaken(out, [...files.keys()], before);
    const record = `${JSON.stringify([...files.keys()].sort(inOrder), undefined, 2)}\n`;
    const old = existsSync(join(out, RECORD_FILE)) ? [RECORD_FILE, ...before] : before;
    replace(out, new Map([[RECORD_FILE, record], ...files]), [...new Set(old)]);
  } catch (error) {
    throw unwritable('pack.out', given, '-o', error);
  }
}

/** An archive replaces only a file of its own kind, as its first bytes show. */
export function writeArchive(given: string, bytes: Uint8Array): void {
  const out = resolve(given);
  const startOf = (content: Uint8Array | undefined): string =>
    Buffer.from(content?.subarray(0, 4) ?? []).toString('hex');
  if (existsSync(out) && startOf(tryReadFile(out)) !== startOf(bytes))
    throw usageError('pack.out', `${out} exists, and pack did not write it.`, 'Move it, or give -o another path.');
  try {
    mkdirSync(dirname(out), { recursive: true });
    replaceFile(out, `${out}.${process.pid}.tmp`, 0o666, (descriptor) => writeFileSync(descriptor, bytes));
  } catch (error) {
    throw unwritable('pack.out', given, '-o', error);
  }
}
