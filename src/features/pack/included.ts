// The files that `--include` names, and their places in the output.
import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, posix, relative, resolve } from 'node:path';
import { usageError } from '../../common/errors.ts';
import { readBytes } from '../../common/files.ts';
import { inOrder } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { isUnder } from '../../modules/compile/tsconfig.ts';
import { MODULES_FILE } from '../../modules/packed.ts';
import type { Files } from './format.ts';

/** The folder in OUT that holds the modules and their files. */
export const APP = 'app';

export const isEnvFile = (name: string): boolean => /^\.env(\.|rc$|$)|\.env$/i.test(name);

/** A link can give a `.env` file another name. */
const holdsVariables = (path: string): boolean => [path, realpathSync(path)].some((each) => isEnvFile(basename(each)));

/** The file, or the files in the folder without what is hidden, `node_modules`, `out` and `.env` files. */
export function* filesUnder(path: string, out?: string, above: string[] = []): Generator<string> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isFile() && !holdsVariables(path)) yield path;
  const real = stats?.isDirectory() && realpathSync(path);
  if (!real || above.includes(real) || real === out) return;
  for (const name of readdirSync(path))
    if (!name.startsWith('.') && name !== 'node_modules') yield* filesUnder(join(path, name), out, [...above, real]);
}

export function findIncluded(given: string[], out: string): string[] {
  const files = new Set<string>();
  let bytes = 0;
  const add = (file: string): void => {
    if (!files.has(file)) bytes += statSync(file).size;
    files.add(file);
    if (bytes <= limits.includedBytes) return;
    const message = `The included files are over the limit of ${formatBytes(limits.includedBytes)}.`;
    throw usageError('pack.include', message, 'Ship large data apart, and take its path from a constructor setting.');
  };
  for (const path of given) {
    if (!existsSync(path)) throw usageError('pack.include', `${path} does not exist.`, 'Correct --include.');
    if (holdsVariables(path))
      throw usageError('pack.include', `${path} is never packed.`, 'Set its variables where the server runs.');
    // The modules' paths have their links resolved.
    for (const file of filesUnder(join(realpathSync(dirname(resolve(path))), basename(resolve(path))), out)) add(file);
  }
  return [...files].sort(inOrder);
}

/** Places them so that each is as far from the project's `folder` as it is here. */
export function placeIncluded(files: string[], projectFolder: string): { folder: string; included: Files } {
  const taken = files.find((file) => [MODULES_FILE, `${MODULES_FILE}.map`].includes(relative(projectFolder, file)));
  if (taken) throw usageError('pack.include', `${taken} has the name of the bundle of the modules.`, 'Rename it.');
  let top = projectFolder;
  while (dirname(top) !== top && !files.every((file) => isUnder(top, file))) top = dirname(top);
  const placeOf = (path: string): string => posix.join(APP, relative(top, path).replaceAll('\\', '/'));
  return { folder: placeOf(projectFolder), included: new Map(files.map((file) => [placeOf(file), readBytes(file)])) };
}
