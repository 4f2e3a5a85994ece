import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { checksum, readEntry, tryWrite, writeEntry } from '../common/cache-entry.ts';
import { crypto } from '../common/crypto.ts';
import { messageOf, usageError } from '../common/errors.ts';
import { tryReadFile } from '../common/files.ts';
import { cacheFolder } from '../common/home.ts';
import { BUILD_ID, installedFile } from '../common/installation.ts';
import type { ValidatorCache } from '../schema/validator.ts';
import type { Project } from './discover.ts';
import { type Bundle, type Compiled, type Inputs, LINK } from './manifest.ts';
import { linkPackages, packageFoldersOf } from './package-links.ts';

const KEEP_BUNDLES_MS = 60_000;

function isUnchanged([path, known]: [string, string]): boolean {
  if (!existsSync(path)) return known === '';
  return known === (known.startsWith(LINK) ? LINK + realpathSync(path) : checksum(tryReadFile(path)));
}

export const inputsUnchanged = (inputs: Inputs): boolean => Object.entries(inputs).every(isUnchanged);

export function validatorCache(): ValidatorCache {
  const folder = join(cacheFolder(), 'validators');
  return {
    remember(schemaJson, generate) {
      const key = BUILD_ID + schemaJson;
      const path = join(folder, checksum(key));
      const kept = readEntry(path, key);
      if (kept) return kept.toString();
      const source = generate();
      writeEntry(path, key, source);
      return source;
    },
  };
}

/** A compiled project whose code is in a file that can be imported. */
export interface Build extends Omit<Compiled, 'code'> {
  files: string[];
  bundle: string;
  bundleChecksum: string;
  /** A hash of the code. */
  version: string;
  /** Optional packages were missing, which a start that may install tries again. */
  lacksPackages?: boolean;
  /** Writes the bundle again, for a failed reload that returns to this code after its file was cleaned up. */
  storeAgain?: (() => Build) | undefined;
  /** `pack` made it, so its source files are not here. */
  isPacked?: boolean;
  /** The folder that `pack` wrote. */
  root?: string;
  /** What `IgnoredAuthenticate` found in those files, for a start that would check no caller. */
  refusalIfOpen?: { message: string; fix: string } | undefined;
  /** Runs a bundle that is not in a file. */
  load?: (() => Promise<Bundle>) | undefined;
}

// The bundle names this installation's files, and keeps whatever syntax this Node understands.
const placeOf = (project: Project): string =>
  [installedFile(''), process.version, project.path, project.isEmbedded].join('\0');
const folderOf = (project: Project): string => join(cacheFolder(), 'modules', checksum(placeOf(project)));
const keyOf = (project: Project): string => JSON.stringify([BUILD_ID, placeOf(project), project.files]);

export function cachedBuild(project: Project): Build | undefined {
  const text = readEntry(join(folderOf(project), 'build'), keyOf(project))?.toString();
  if (!text) return undefined;
  const build: Build = JSON.parse(text);
  return inputsUnchanged({ ...build.inputs, [build.bundle]: build.bundleChecksum }) ? build : undefined;
}

export function storeBuild(project: Project, { code, ...compiled }: Compiled & Pick<Build, 'lacksPackages'>): Build {
  const folder = folderOf(project);
  const packages = compiled.usesPackages ? packageFoldersOf(project, compiled.inputs) : [];
  const version = crypto().hash('sha256', code).slice(0, 32);
  const name = `${version}.mjs`;
  const build = {
    ...compiled,
    files: project.files,
    version,
    bundle: join(linkPackages(folder, packages), name),
    bundleChecksum: checksum(code),
  };
  if (!tryWrite(build.bundle, code)) {
    inTemporaryFolder(basename(folder), (path) => {
      mkdirSync(path, { recursive: true });
      build.bundle = join(linkPackages(path, packages), name);
      writeFileSync(build.bundle, code);
    });
    return build;
  }
  writeEntry(join(folder, 'build'), keyOf(project), JSON.stringify(build));
  removeOldBundles(dirname(build.bundle));
  return build;
}

/** A recent bundle is kept, since another process may be about to import it. */
function removeOldBundles(folder: string): void {
  try {
    for (const path of readdirSync(folder).map((name) => join(folder, name)))
      if (path.endsWith('.mjs') && Date.now() - statSync(path).mtimeMs > KEEP_BUNDLES_MS) rmSync(path);
  } catch {
    // Another process is cleaning the folder.
  }
}

let temporaryFolder: string | undefined;

function makeTemporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'mcprig-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A container's home is often read-only. That should only make the start slower. */
export function inTemporaryFolder(name: string, create: (path: string) => void): string {
  try {
    temporaryFolder ??= makeTemporaryFolder();
    const path = join(temporaryFolder, name);
    create(path);
    return path;
  } catch (error) {
    const message = `Neither ${cacheFolder()} nor ${tmpdir()} can be written, and the compiled modules need a file: ${messageOf(error)}`;
    throw usageError('module.no-cache', message, 'Set MCPRIG_HOME to a folder that can be written and has room.');
  }
}
