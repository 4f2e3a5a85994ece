// Everything here can be made again, so a file that is missing, stale or damaged is only a miss.
import { hash } from 'node:crypto';
import { existsSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, usageError } from '../common/errors.ts';
import { tryReadFile, writeAtomically } from '../common/files.ts';
import { cacheFolder } from '../common/home.ts';
import { BUILD_ID, installedFile } from '../common/installation.ts';
import type { ValidatorCache } from '../protocol/json-schema/validator.ts';
import type { Project } from './discover.ts';
import type { Compiled, Inputs } from './manifest.ts';

const DIGEST_LENGTH = 32;
const YOUNG_MS = 60_000;

export const digest = (content: string | Buffer | undefined): string =>
  content === undefined ? '' : hash('sha256', content).slice(0, DIGEST_LENGTH);

export const inputsUnchanged = (inputs: Inputs): boolean =>
  Object.entries(inputs).every(([path, known]) => digest(existsSync(path) ? tryReadFile(path) : undefined) === known);

/** An entry starts with the digest of its text. */
function readEntry(path: string): string | undefined {
  const bytes = tryReadFile(path);
  const text = bytes?.subarray(DIGEST_LENGTH);
  return bytes?.toString('latin1', 0, DIGEST_LENGTH) === digest(text) ? text?.toString() : undefined;
}

function tryWrite(path: string, content: string): boolean {
  try {
    writeAtomically(path, content);
    return true;
  } catch {
    return false;
  }
}

const writeEntry = (path: string, text: string): boolean => tryWrite(path, digest(text) + text);

export function validatorCache(): ValidatorCache {
  const folder = join(cacheFolder(), 'validators');
  return {
    remember(schemaJson, generate) {
      const path = join(folder, digest(BUILD_ID + schemaJson));
      const kept = readEntry(path);
      if (kept !== undefined) return kept;
      const source = generate();
      writeEntry(path, source);
      return source;
    },
  };
}

/** A compiled project whose code is in a file that can be imported. */
export interface Build extends Omit<Compiled, 'code'> {
  files: string[];
  bundle: string;
  bundleDigest: string;
}

// The bundle names this installation's files, so another installation cannot use it.
const folderOf = (project: Project): string =>
  join(cacheFolder(), 'modules', digest(`${installedFile('')}\0${project.path}`));

export function cachedBuild(project: Project): Build | undefined {
  const text = readEntry(join(folderOf(project), 'build'));
  if (!text?.startsWith(BUILD_ID)) return undefined;
  const build: Build = JSON.parse(text.slice(BUILD_ID.length));
  const sameFiles = build.files.join('\0') === project.files.join('\0');
  return sameFiles && inputsUnchanged({ ...build.inputs, [build.bundle]: build.bundleDigest }) ? build : undefined;
}

export function storeBuild(project: Project, { code, classes, inputs }: Compiled): Build {
  const folder = folderOf(project);
  const bundleDigest = digest(code);
  const name = `${bundleDigest}.mjs`;
  const build = { files: project.files, classes, inputs, bundleDigest, bundle: join(folder, name) };
  if (!tryWrite(build.bundle, code)) return { ...build, bundle: writeTemporary(name, code) };
  writeEntry(join(folder, 'build'), BUILD_ID + JSON.stringify(build));
  removeOldBundles(folder);
  return build;
}

/** A young one may be another process's, which is about to import it. */
function removeOldBundles(folder: string): void {
  try {
    for (const path of readdirSync(folder).map((name) => join(folder, name)))
      if (path.endsWith('.mjs') && Date.now() - statSync(path).mtimeMs > YOUNG_MS) rmSync(path);
  } catch {
    // Someone else is clearing the folder.
  }
}

let temporaryFolder: string | undefined;

function makeTemporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'mcprig-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A container's home is often read-only, which should cost a slower start and no more. */
function writeTemporary(name: string, code: string): string {
  try {
    temporaryFolder ??= makeTemporaryFolder();
    const path = join(temporaryFolder, name);
    writeFileSync(path, code);
    return path;
  } catch (error) {
    const message = `Neither ${cacheFolder()} nor ${tmpdir()} can be written, and the compiled modules need a file: ${messageOf(error)}`;
    throw usageError('module.no-cache', message, 'Set MCPRIG_HOME to a folder that can be written and has room.');
  }
}
