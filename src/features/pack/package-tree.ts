// Copies installed packages, with those that they depend on, into a `node_modules` of the output.
import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { usageError } from '../../common/errors.ts';
import { readBytes } from '../../common/files.ts';
import { inOrder, objectOr } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { isInPackage } from '../../modules/compile/sources.ts';
import { portablePath } from '../../modules/discover.ts';
import { packageJsonIn } from '../../modules/package-json.ts';
import { platformOfBinary } from '../doctor/bundle/native.ts';
import type { PackageTree } from './format.ts';
import { APP, filesUnder, isEnvFile } from './included.ts';

export interface Package {
  /** What it is imported as. */
  name: string;
  /** With its links resolved. */
  folder: string;
}

const PACKAGES = 'node_modules';
const PLATFORM_PACKAGE = /(darwin|linux|win32)-(x64|arm64)/;
/** npm would obey the lists of ignored files when it publishes the output. */
const NOT_COPIED = /^\.(git|gitignore|npmignore|npmrc|bin)$/;
const DEEPEST = 20;

/** Where Node finds that package from `folder`. */
export function installedFrom(folder: string, name: string): Package | undefined {
  const path = join(folder, PACKAGES, name);
  if (existsSync(join(path, 'package.json'))) return { name, folder: realpathSync(path) };
  return dirname(folder) === folder ? undefined : installedFrom(dirname(folder), name);
}

/** Whether each package that its package.json names is optional. */
export function declaredBy(folder: string): Map<string, boolean> {
  const { dependencies, optionalDependencies, peerDependencies, peerDependenciesMeta } = packageJsonIn(folder);
  const all = (names: unknown, isOptional: boolean) =>
    Object.keys(objectOr(names)).map((name) => [name, isOptional] as const);
  const peers = Object.entries(objectOr(peerDependenciesMeta)).filter(([, meta]) => objectOr(meta).optional);
  return new Map([
    ...all(peerDependencies, false),
    ...all(Object.fromEntries(peers), true),
    ...all(dependencies, false),
    ...all(optionalDependencies, true),
  ]);
}

function installedFiles(folder: string, isTop = true): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (NOT_COPIED.test(entry.name) || isEnvFile(entry.name) || (isTop && entry.name === PACKAGES)) return [];
    if (entry.isDirectory()) return installedFiles(path, false);
    return statSync(path, { throwIfNoEntry: false })?.isFile() ? path : [];
  });
}

/** A linked package is someone's working folder, so it is read like an included one. */
export const filesOfPackage = (folder: string): string[] =>
  (isInPackage(folder) ? installedFiles(folder) : [...filesUnder(folder)]).sort(inOrder);

export function isNative(folder: string): boolean {
  const { gypfile, napi, optionalDependencies } = packageJsonIn(folder);
  const hasBuilds = Object.keys(objectOr(optionalDependencies)).some((name) => PLATFORM_PACKAGE.test(name));
  return Boolean(gypfile ?? napi) || hasBuilds || existsSync(join(folder, 'binding.gyp'));
}

/** Whether a copy would work only on machines like this one. */
export const isForThisMachine = (folder: string): boolean =>
  isNative(folder) ||
  filesOfPackage(folder).some(
    (file) => file.endsWith('.node') || (statSync(file).mode & 0o100 && platformOfBinary(file)),
  );

/** The folder of each package, by its place. As with npm, a package is nested only if another has its name. */
function layOut(roots: Package[], dependenciesOf: (folder: string) => Package[]): Map<string, string> {
  const folders = new Map<string, string>();
  const placeIn = (parent: string, name: string): string => posix.join(parent, PACKAGES, name);
  const foundFrom = (place: string, name: string): string | undefined =>
    folders.get(placeIn(place, name)) ?? (place === APP ? undefined : foundFrom(posix.dirname(place), name));
  const add = ({ name, folder }: Package, from: string): void => {
    const found = foundFrom(from, name);
    if (found !== folder) folders.set(placeIn(found ? from : APP, name), folder);
  };
  // The bundle imports these by their paths, so a second version can be anywhere.
  for (const [index, root] of roots.entries()) add(root, placeIn(APP, `_${index}`));
  for (const [place, folder] of folders) {
    if (place.split(PACKAGES).length > DEEPEST)
      throw usageError('pack.packages', `Versions of ${folder} depend on each other in a loop.`, 'Run npm dedupe.');
    for (const dependency of dependenciesOf(folder)) add(dependency, place);
  }
  return folders;
}

export function copyPackages(roots: Package[], dependenciesOf: (folder: string) => Package[]): PackageTree {
  const tree: PackageTree = { files: new Map(), places: new Map() };
  let bytes = 0;
  for (const [place, folder] of layOut(roots, dependenciesOf)) {
    if (!tree.places.has(folder)) tree.places.set(folder, place);
    for (const file of filesOfPackage(folder)) {
      bytes += statSync(file).size;
      if (bytes > limits.includedBytes) {
        const message = `The packages to copy are over the limit of ${formatBytes(limits.includedBytes)}.`;
        throw usageError('pack.packages', message, 'Leave the largest out with --external.');
      }
      tree.files.set(posix.join(place, portablePath(folder, file)), readBytes(file));
    }
  }
  return tree;
}
