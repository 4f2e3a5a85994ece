// Reads what can show, on a shared store, which project an instance belongs to.

import { execFile } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { tryReadFile } from '../../common/files.ts';
import { dig, tryParseJson } from '../../common/json.ts';
import { moduleKey, moduleName, type Project } from '../../modules/discover.ts';
import { folderWith } from '../../modules/package-json.ts';
import { digestOf } from '../../store/ids.ts';
import { SAMPLED_LINES, type Traits, type Version } from '../../store/projects/traits.ts';

const SOURCE_OR_ENV_FILE = /\.[cm]?[jt]sx?$|^\.env$/;
/** Containers can have one host name and one path. Docker and Podman make these files anew for each. */
const CONTAINER_FILES = ['/.dockerenv', '/run/.containerenv'];
const GIT_MS = 5_000;

/** The same for a checkout with a BOM or CRLF. */
const textAt = (path: string): string =>
  String(tryReadFile(path) ?? '')
    .replace(/^\uFEFF/, '')
    .replaceAll('\r\n', '\n');

const pathFrom = (folder: string, path: string): string => relative(folder, path).replaceAll('\\', '/');

function packageOf({ folder, path }: Project): Version['package'] {
  const root = folderWith('package.json', folder);
  const name = root && dig(tryParseJson(textAt(join(root, 'package.json'))), 'name');
  return root && typeof name === 'string' && name ? { name, path: pathFrom(root, path) } : undefined;
}

async function repositoryOf({ folder, path }: Project): Promise<string | undefined> {
  const root = folderWith('.git', folder);
  if (!root) return undefined;
  const asking = promisify(execFile)('git', ['config', '--get', 'remote.origin.url'], { cwd: root, timeout: GIT_MS });
  const { stdout } = await asking.catch(() => ({ stdout: '' }));
  // The same for the HTTPS and SSH forms of an address, whatever its credentials.
  const remote = stdout
    .trim()
    .replace(/^(\w+:\/\/)?([^/]*@)?|(\.git)?\/?$/g, '')
    .replace(':', '/');
  return remote ? digestOf([remote, pathFrom(root, path)]) : undefined;
}

function codeOf({ path, folder, files, folders }: Project): string {
  const sourcesIn = (inside: string): string[] =>
    (existsSync(inside) ? readdirSync(inside) : []).flatMap((name) =>
      SOURCE_OR_ENV_FILE.test(name) ? join(inside, name) : [],
    );
  const sources = path === folder ? folders.flatMap(sourcesIn) : [...files, join(folder, '.env')];
  return digestOf(Object.fromEntries(sources.map((file) => [pathFrom(folder, file), digestOf(textAt(file))])));
}

function linesOf({ files }: Project): Version['lines'] {
  const lines = new Set(files.flatMap((file) => textAt(file).split('\n')).map((line) => line.trim()));
  const hashes = [...lines].flatMap((line) => (/\w/.test(line) ? Number.parseInt(digestOf(line).slice(0, 8), 16) : []));
  return { sample: hashes.sort((a, b) => a - b).slice(0, SAMPLED_LINES), count: hashes.length };
}

/** The traits that do not depend on where the project is, or on its `.env` files. */
export const portableTraitsOf = (project: Project): Pick<Version, 'package' | 'modules' | 'lines'> => ({
  package: packageOf(project),
  modules: project.files.map((file) => moduleKey(project.folder, file)),
  lines: linesOf(project),
});

async function versionOf(project: Project, given: string): Promise<Version> {
  const nameOf = project.path === project.folder ? basename : moduleName;
  const portable = portableTraitsOf(project);
  // In the order in which stores have them, since versions are compared as text.
  return {
    folders: [...new Set([nameOf(given), nameOf(project.path)])],
    package: portable.package,
    repository: await repositoryOf(project),
    modules: portable.modules,
    code: codeOf(project),
    lines: portable.lines,
  };
}

/** `given` is the project's absolute path, with its links. A packed project brings its version with it. */
export async function traitsOf(project: Project, given: string, packed?: Version): Promise<Traits> {
  const container = CONTAINER_FILES.map((path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs);
  return {
    place: digestOf([hostname(), textAt('/etc/machine-id'), container, given]),
    version: packed ?? (await versionOf(project, given)),
  };
}
