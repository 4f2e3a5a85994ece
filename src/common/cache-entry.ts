// Cache files. One that is missing, stale or damaged is only a cache miss.
import { crc32 } from 'node:zlib';
import { tryReadFile, writeAtomically } from './files.ts';

/** A CRC-32, to detect changes. It can collide, so an entry that is named by a checksum also stores its full key. */
export const checksum = (content: string | Buffer | undefined): string =>
  content === undefined ? '' : crc32(content).toString(16).padStart(8, '0');

// The key goes at the end, because V8 copies a code cache that is not at the start of its buffer.
const trailerOf = (key: string, content: string | Buffer): Buffer => Buffer.from(`\0${key}${checksum(content)}`);

export function readEntry(path: string, key: string): Buffer | undefined {
  const bytes = tryReadFile(path);
  const content = bytes?.subarray(0, -trailerOf(key, '').length);
  return content && bytes?.subarray(content.length).equals(trailerOf(key, content)) ? content : undefined;
}

export function tryWrite(path: string, content: string | Buffer): boolean {
  try {
    writeAtomically(path, content);
    return true;
  } catch {
    return false;
  }
}

export const writeEntry = (path: string, key: string, content: string | Buffer): boolean =>
  tryWrite(path, Buffer.concat([Buffer.from(content), trailerOf(key, content)]));
