import { existsSync, mkdirSync, readFileSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf, usageError } from './errors.ts';
import { decodeUtf8 } from './text.ts';

export const pathOf = (place: string | URL): string => (typeof place === 'string' ? place : fileURLToPath(place));

/** Readers see the old file or the new one, never half of either. A link stays a link. */
export function writeAtomically(given: string, content: string | Uint8Array, mode = 0o600): void {
  const path = existsSync(given) ? realpathSync(given) : given;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const draft = `${path}.${process.pid}-${Math.random().toString(36).slice(2)}.tmp`;
  try {
    writeFileSync(draft, content, { mode });
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

export function tryReadFile(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch {
    return undefined;
  }
}

/** The text of a file that the user wrote. */
export function decodeFile(path: string, bytes: Uint8Array): string {
  try {
    return decodeUtf8(bytes);
  } catch {
    throw usageError('file.encoding', `${path} is not UTF-8 text.`, 'Save it with the UTF-8 encoding.');
  }
}

export function readTextFile(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw usageError(
      'file.unreadable',
      `Cannot read ${path}: ${messageOf(error)}`,
      'Check the path and its permissions.',
    );
  }
  return decodeFile(path, bytes);
}

/** `refuse` makes the error from the rest of a sentence that starts with the file. */
export function readJsonFile(path: string, refuse: (problem: string) => Error): unknown {
  const text = readTextFile(path);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw refuse(`is not JSON: ${messageOf(error)}`);
  }
}
