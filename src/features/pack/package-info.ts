import { dirname } from 'node:path';
import { packageRootOf } from '../../modules/compile/sources.ts';
import { folderWith, packageJsonIn } from '../../modules/package-json.ts';

/** The folder of the installed or linked package that has this file. */
export const packageFolderOf = (file: string): string =>
  packageRootOf(file) ?? folderWith('package.json', dirname(file)) ?? dirname(file);

/** The name by which that package is imported. */
export const nameOfPackage = (file: string): string =>
  packageRootOf(file)?.replaceAll('\\', '/').split('/node_modules/').at(-1) ??
  String(packageJsonIn(packageFolderOf(file)).name);
