// An MCP bundle (`.mcpb`, formerly `.dxt`) as a target: unpacked into a temporary folder, and started as its manifest says.
import { mkdtempSync, realpathSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf, usageError } from '../../common/errors.ts';
import { isFile } from '../../hosts/files.ts';
import type { Command } from '../../transport/start-command.ts';
import { type Archive, unpackArchive } from './archive.ts';
import { type Manifest, readManifest, templateFor } from './manifest.ts';
import type { UserConfig } from './user-config.ts';
import { expand, systemVariables } from './variables.ts';

export interface Bundle extends Archive {
  /** Where it is unpacked, until mcprig exits. */
  folder: string;
  manifest: Manifest;
}

export const isBundleFile = (word: string): boolean => /\.(mcpb|dxt)$/i.test(word) && isFile(word);

/** The latest copy of each file. */
const copies = new Map<string, { folder: string; changedAt: number; bundle?: Bundle }>();

// On Windows, a server that is just ending may still hold a file.
const remove = (folder: string): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });

function removeCopies(): void {
  for (const { folder } of copies.values()) remove(folder);
}

function temporaryFolder(): string {
  try {
    return realpathSync(mkdtempSync(join(tmpdir(), 'mcprig-bundle-')));
  } catch (error) {
    const message = `Cannot make a folder to unpack the bundle in: ${messageOf(error)}`;
    throw usageError('bundle.no-folder', message, 'Set TMPDIR to a folder that you can write to.');
  }
}

/** Unpacks the file, unless it has not changed since the last time. */
export function openBundle(file: string): Bundle {
  const changedAt = statSync(file).ctimeMs;
  const earlier = copies.get(file);
  if (earlier?.bundle && earlier.changedAt === changedAt) return earlier.bundle;
  const folder = temporaryFolder();
  if (earlier) remove(earlier.folder);
  if (copies.size === 0) process.once('exit', removeCopies);
  copies.set(file, { folder, changedAt });
  const archive = unpackArchive(file, folder);
  const bundle = { ...archive, folder, manifest: readManifest(folder, archive.files) };
  copies.set(file, { folder, changedAt, bundle });
  return bundle;
}

/** Hosts run `node` with the Node that is built into them, and find a file of the bundle by its relative path. */
function programOf(command: string, folder: string): string {
  if (command === 'node') return process.execPath;
  const path = resolve(folder, command);
  const candidates = process.platform === 'win32' ? [`${path}.exe`, path] : [path];
  return candidates.find(isFile) ?? command;
}

export function commandOf({ folder, manifest }: Bundle, values: UserConfig['values']): Command {
  const { command, args, env } = expand(templateFor(manifest), new Map([...systemVariables(folder), ...values]));
  return { command: programOf(command, folder), args, env, cwd: folder };
}
