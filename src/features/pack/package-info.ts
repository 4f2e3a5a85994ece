import { dirname, join } from 'node:path';
import { tryReadFile } from '../../common/files.ts';
import { type JsonObject, objectOr, tryParseJson } from '../../common/json.ts';
import { packageRootOf } from '../../modules/compile/sources.ts';
import { folderWith } from '../serve/project-traits.ts';

/** An empty object if the folder has none. */
export const packageJsonIn = (folder: string): JsonObject =>
  objectOr(tryParseJson(String(tryReadFile(join(folder, 'package.json')) ?? '').replace(/^\uFEFF/, '')));

/** The folder of the installed or linked package that has this file. */
export const packageFolderOf = (file: string): string =>
  packageRootOf(file) ?? folderWith('package.json', dirname(file)) ?? dirname(file);

/** The name by which that package is imported. */
export const nameOfPackage = (file: string): string =>
  packageRootOf(file)?.replaceAll('\\', '/').split('/node_modules/').at(-1) ??
  String(packageJsonIn(packageFolderOf(file)).name);
