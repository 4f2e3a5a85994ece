import { existsSync, lstatSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, posix, relative, resolve } from 'node:path';
import { checksum } from '../../common/cache-entry.ts';
import { usageError } from '../../common/errors.ts';
import { tryReadFile, writeAtomically } from '../../common/files.ts';
import { absoluteAsGiven } from '../../common/given-path.ts';
import { dataFolder } from '../../common/home.ts';
import { discover, type Project, statedName } from '../../modules/discover.ts';
import type { HostOptions } from '../../modules/host.ts';
import { projectOf } from '../../modules/packed.ts';
import { isDistinctive, isReleaseName, type Version } from '../../store/projects/traits.ts';
import type { StoreLocation } from '../../store/shared.ts';
import { IN_MEMORY, isRemoteStore, NO_STORE } from '../../store/store.ts';

const STORE_VARIABLE = 'MCPRIG_STORE';

const defaultStore = (): string => join(dataFolder(), 'store.db');

const keepsNothing = (store: string): boolean => store === IN_MEMORY || store === NO_STORE;

const loadRegister = () => import('../../store/projects/register.ts');

const isStoreUrl = (text: string): boolean =>
  URL.canParse(text) &&
  isRemoteStore(text) &&
  /^\/?\d*$/.test(new URL(text).pathname) &&
  !/%(?![\da-f]{2})/i.test(text);

/**
 * Where a link led when it was first served. A project that the store does not list yet has its state under that path,
 * and a deploy can move the link before any call has opened the store.
 */
function firstTargetOf(link: string, target: string): string {
  const note = join(dataFolder(), 'links', checksum(link));
  const [noted, first] = tryReadFile(note)?.toString().split('\0') ?? [];
  if (noted === link && first) return first;
  try {
    writeAtomically(note, `${link}\0${target}`);
  } catch {
    // A folder that cannot be written fails only the calls that need the store.
  }
  return target;
}

/** For `current` → `releases/7`, the project's path in each other release, newest first. */
function earlierReleasesOf(path: string): string[] {
  let link = path;
  while (!lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink()) {
    if (dirname(link) === link) return [];
    link = dirname(link);
  }
  const release = existsSync(link) ? realpathSync(link) : '';
  if (![link, release].every((each) => isReleaseName(basename(each)))) return [];
  return readdirSync(dirname(release))
    .filter(isReleaseName)
    .map((name) => join(dirname(release), name))
    .sort((a, b) => lstatSync(b).mtimeMs - lstatSync(a).mtimeMs || b.localeCompare(a, 'en', { numeric: true }))
    .map((folder) => join(folder, relative(link, path)));
}

/** A project is known by its name if it was given one, and otherwise by its path as given. */
function inDefaultStore(project: Project, path: string, name: string | undefined): StoreLocation {
  const address = defaultStore();
  const first = path !== project.path && existsSync(address) ? firstTargetOf(path, project.path) : project.path;
  // The path as given may have been a folder before it became a link.
  const instance = { name, path, realPaths: [...new Set([first, project.path, path])] };
  return {
    address,
    name: name ?? path,
    isDefault: true,
    register: async (...stores) =>
      (await loadRegister()).register({ ...instance, earlierReleases: earlierReleasesOf(path) }, ...stores),
  };
}

/** Each release of a packed server may be unpacked in another folder, so its package's name stands for its path. */
function packedInDefaultStore(
  project: Project,
  given: string,
  name: string | undefined,
  { package: from }: Version,
): StoreLocation {
  if (!from || !isDistinctive(from.name)) return inDefaultStore(project, absoluteAsGiven(given), name);
  const path = posix.join(`package:${from.name}`, from.path);
  return inDefaultStore({ ...project, path }, path, name);
}

/** A project is known by its name if it was given one or states one, and otherwise by its traits. */
function inSharedStore(
  address: string,
  project: Project,
  path: string,
  given: string | undefined,
  packed?: Version,
): StoreLocation {
  const name = given ?? (project.path === project.folder && !packed ? statedName(project.folder) : undefined);
  return {
    address,
    name: name ?? project.name,
    isCheckedAtStart: isRemoteStore(address) || (name === undefined && existsSync(address)),
    async register(...stores) {
      const traits = await (await import('./project-traits.ts')).traitsOf(project, path, packed);
      return (await loadRegister()).register({ name, folder: project.name, traits }, ...stores);
    },
  };
}

function addressOf(store: string): string {
  // `host:6379` would otherwise become a file of that name.
  const isUrl = /^([^/\\]*@)?[\w.-]+:\d+(\/\d+)?$/.test(store) || /^[a-z][a-z\d+.-]+:\/\//i.test(store);
  if (isUrl ? !isStoreUrl(store) : existsSync(resolve(store)) && !statSync(resolve(store)).isFile()) {
    throw usageError(
      'usage',
      'The store is neither a file nor a Redis URL.',
      'Write the path of a file, or redis://host:port/0 with any password percent-encoded; rediss:// for TLS.',
    );
  }
  return isUrl ? store : resolve(store);
}

export function locateStore(
  options: Pick<HostOptions, 'path' | 'name' | 'packed' | 'skills'> & { store?: string | undefined },
): StoreLocation {
  const { path, packed, name = packed?.identity.name, store = process.env[STORE_VARIABLE] || undefined } = options;
  // Such as `--name "$NAME"` with no such variable, which all projects would then share.
  if (name?.trim() === '') throw usageError('usage', 'The name is empty.', 'Give a name, or leave it out.');
  const project = packed ? { ...projectOf(packed), path: packed.root } : discover(path, options.skills);
  if (store === undefined && packed) return packedInDefaultStore(project, path, name, packed.identity.version);
  if (store === undefined) return inDefaultStore(project, absoluteAsGiven(path), name);
  if (keepsNothing(store)) return { address: store, name: project.name };
  return inSharedStore(addressOf(store), project, absoluteAsGiven(path), name, packed?.identity.version);
}

/** For a server that has no files, and so is known only by its name. */
export function locateNamedStore(name: string, store = process.env[STORE_VARIABLE] || defaultStore()): StoreLocation {
  if (keepsNothing(store)) return { address: store, name };
  return {
    address: addressOf(store),
    name,
    isCheckedAtStart: isRemoteStore(store),
    register: async (...stores) => (await loadRegister()).register({ name, path: name, realPaths: [] }, ...stores),
  };
}
