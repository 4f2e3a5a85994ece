// Some packages, such as pino, look for other packages from the file that called them. That file is the bundle in the
// cache, so links above it lead to the project's packages.
import { existsSync, mkdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve, sep } from 'node:path';
import { cacheFolder } from '../common/home.ts';
import type { Project } from './discover.ts';
import type { Inputs } from './manifest.ts';

const PACKAGES = 'node_modules';

/** The `node_modules` folders that the modules' packages come from, nearest first. */
export function packageFoldersOf({ files }: Project, inputs: Inputs): string[] {
  const installed = files.flatMap((file) => createRequire(file).resolve.paths('a') ?? []);
  const declared = Object.keys(inputs)
    .filter((path) => inputs[path] && path.startsWith(cacheFolder() + sep))
    .map((path) => join(path.split(sep + PACKAGES + sep)[0] ?? path, PACKAGES));
  return [...new Set([...installed, ...declared])].filter((path) => path.endsWith(PACKAGES) && existsSync(path));
}

function leadsTo(link: string, target: string): boolean {
  try {
    return resolve(readlinkSync(link)) === target;
  } catch {
    return false;
  }
}

/** Returns a folder in `top` from which Node searches `packageFolders` in their order. A folder has room for one link. */
export function linkPackages(top: string, packageFolders: string[]): string {
  let folder = top;
  try {
    for (const [depth, target] of packageFolders.toReversed().entries()) {
      const inner = join(top, ...Array(depth).fill('_'));
      const link = join(inner, PACKAGES);
      mkdirSync(inner, { recursive: true });
      folder = inner;
      if (leadsTo(link, target)) continue;
      rmSync(link, { force: true });
      symlinkSync(target, link, 'junction');
    }
  } catch {
    // The file system has no links or is read-only, or another process has just made the same link.
  }
  return folder;
}
