import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { messageOf, usageError } from '../common/errors.ts';
import { readTextFile } from '../common/files.ts';
import { dig, objectOr, tryParseJson } from '../common/json.ts';

const MODULE_FILE = /^[^.].*\.(mcp|photon)\.m?[jt]s$/;
const SOURCE_FILE = /\.m?[jt]s$/;

export interface Project {
  /** The folder or file that was named, with links resolved. */
  path: string;
  folder: string;
  name: string;
  files: string[];
  /** Every folder that was searched. */
  folders: string[];
  /** The links in those folders. */
  links: string[];
  /** The folder of its skills, with links resolved. */
  skills?: string | undefined;
  /** It runs inside another program, which may import the same linked packages. */
  isEmbedded?: boolean | undefined;
  /** The one folder whose `.env` is read, in place of the project's and the modules'. */
  envFolder?: string;
}

/** `orders` for `shop/orders.mcp.ts`. */
export const moduleName = (file: string): string => basename(file).replace(/(\.(mcp|photon))?\.m?[jt]s$/, '');

export const isPhotonModule = (file: string): boolean => /\.photon\.m?[jt]s$/.test(file);

/** `shop/orders` for `shop/orders.mcp.ts`: the same on every machine, and for no other module of the project. */
export const moduleKey = (folder: string, file: string): string =>
  relative(folder, join(dirname(file), moduleName(file))).replaceAll('\\', '/');

/** A path that does not show where the project or its packages are: from the project's folder, or from `node_modules`. */
export const portablePath = (folder: string, path: string): string =>
  relative(folder, path)
    .replaceAll('\\', '/')
    .replace(/^.*\/(?=node_modules\/)/, '');

export const isIgnored = (name: string): boolean => name.startsWith('.') || name === 'node_modules';

export function skillsFolder(path: string): string {
  if (path !== '' && statSync(path, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(path);
  const fix = 'Name a folder that holds a folder with a SKILL.md for each skill.';
  throw usageError('module.not-found', `The skills folder ${path || '""'} is not a folder.`, fix);
}

/** `givenSkills` takes the place of the skills folder that the project states. */
export function discover(given: string, givenSkills?: string): Project {
  if (!existsSync(given))
    throw usageError(
      'module.not-found',
      `${given} does not exist.`,
      'Name a folder of *.mcp.ts files, or one such file.',
    );
  const path = realpathSync(resolve(given));
  const isFolder = statSync(path).isDirectory();
  const stated = isFolder ? statedIn(path) : {};
  const wanted = givenSkills ?? (stated.skills && resolve(path, stated.skills));
  const skills = wanted === undefined ? undefined : skillsFolder(wanted);
  if (!isFolder) {
    if (!SOURCE_FILE.test(path))
      throw usageError('module.not-found', `${given} is not a module.`, 'Name a .ts, .js, .mts or .mjs file.');
    return {
      path,
      folder: dirname(path),
      name: moduleName(path),
      files: [path],
      folders: [dirname(path)],
      links: [],
      skills,
    };
  }

  // A module inside a skill is an example for the model, not code to run.
  const isSkill = (folder: string): boolean =>
    skills !== undefined && (folder + sep).startsWith(skills + sep) && existsSync(join(folder, 'SKILL.md'));
  const files = new Set<string>();
  const links: string[] = [];
  // Real paths, so that a link back to a parent is searched once.
  const folders = new Set([path]);
  for (const folder of folders) {
    for (const entry of entriesOf(folder)) {
      if (isIgnored(entry.name)) continue;
      const inside = join(folder, entry.name);
      if (entry.isSymbolicLink()) links.push(inside);
      if (entry.isSymbolicLink() && !existsSync(inside)) continue;
      const target = entry.isSymbolicLink() ? statSync(inside) : entry;
      const real = (): string => (entry.isSymbolicLink() ? realpathSync(inside) : inside);
      if (target.isDirectory() && !isSkill(real())) folders.add(real());
      else if (target.isFile() && MODULE_FILE.test(entry.name)) files.add(real());
    }
  }
  if (files.size === 0 && !skills) {
    throw usageError(
      'module.not-found',
      `There is no *.mcp.ts or *.photon.ts file under ${path}.`,
      existsSync(join(path, 'skills')) || existsSync(join(path, 'SKILL.md'))
        ? 'To serve skills, add "mcprig": { "skills": "FOLDER" } to its package.json. serve and pack also take --skills FOLDER.'
        : 'Add one, such as hello.mcp.ts with: export default class { greet(name: string) { return "Hello, " + name; } }',
    );
  }
  const sorted = [...files].sort();
  refuseDuplicateKeys(path, sorted);
  return {
    path,
    folder: path,
    name: stated.name ?? (basename(path) || 'mcprig'),
    files: sorted,
    folders: [...folders],
    links,
    skills,
  };
}

/** Access rules and memory are stored by module key, so two files with the same key would share them. */
function refuseDuplicateKeys(folder: string, files: readonly string[]): void {
  const taken = new Map<string, string>();
  for (const file of files) {
    const key = moduleKey(folder, file);
    const other = taken.get(key);
    if (other)
      throw usageError('module.invalid', `${other} and ${file} are both the module "${key}".`, 'Rename or remove one.');
    taken.set(key, file);
  }
}

const STATED = { name: 'shop', skills: 'skills' };

/** What a project says of itself under `mcprig` in its `package.json`. */
function statedIn(folder: string): Partial<typeof STATED> {
  const path = join(folder, 'package.json');
  const stated = existsSync(path) ? dig(tryParseJson(readTextFile(path)), 'mcprig') : undefined;
  if (stated === undefined) return {};
  const given = Object.entries(STATED).filter(([key]) => dig(stated, key) !== undefined);
  const isWrong = ([key]: [string, string]): boolean => !dig(stated, key) || typeof dig(stated, key) !== 'string';
  const [key, example] = given.length === 0 ? ['name', STATED.name] : (given.find(isWrong) ?? []);
  if (key)
    throw usageError(
      'module.invalid',
      `${path}: "mcprig" holds no ${key}.`,
      `Write "mcprig": { "${key}": "${example}" }.`,
    );
  return objectOr(stated);
}

/** A checkout or an image may give the folder any name, so a project can state its own. */
export const statedName = (folder: string): string | undefined => statedIn(folder).name;

export function entriesOf(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    throw usageError(
      'module.unreadable',
      `Cannot search ${folder}: ${messageOf(error)}`,
      'Make it readable, or serve a folder that does not contain it.',
    );
  }
}
