import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tryReadFile } from '../common/files.ts';
import { type JsonObject, objectOr, tryParseJson } from '../common/json.ts';

export function folderWith(name: string, start: string): string | undefined {
  if (existsSync(join(start, name))) return start;
  return dirname(start) === start ? undefined : folderWith(name, dirname(start));
}

/** An empty object if the folder has none. */
export const packageJsonIn = (folder: string): JsonObject =>
  objectOr(tryParseJson(String(tryReadFile(join(folder, 'package.json')) ?? '').replace(/^\uFEFF/, '')));

/** That of the folder, or the nearest above it. */
export const packageJsonFor = (folder: string): JsonObject =>
  packageJsonIn(folderWith('package.json', folder) ?? folder);
