// Which entry in a store's list of projects is an instance's own.
import { type ToolkitError, usageError } from '../../common/errors.ts';
import * as s from '../../protocol/shape.ts';
import { unguessableId } from '../ids.ts';
import { compare, type Traits, version } from './traits.ts';

export const projectEntry = s.object({
  namespace: s.string,
  /** The name that it was given, if it was first started with one. */
  name: s.optional(s.string),
  /** In the default store, the path from which it was first started, as given. */
  path: s.optional(s.string),
  /** Its namespace had keys before the store had a list. They may be of any project that used that namespace. */
  isAdopted: s.boolean,
  places: s.array(s.string),
  versions: s.array(version),
});
export type ProjectEntry = s.Infer<typeof projectEntry>;

export interface Choosing {
  entries: readonly ProjectEntry[];
  /** The keys, without their prefix, in a namespace that no entry has. */
  unlistedKeys(namespace: string): Promise<string[]>;
  warn(message: string): void;
}

/** An instance on the default store. */
export interface LocalInstance {
  name: string | undefined;
  /** As given. */
  path: string;
  /** With links resolved, which is what an unlisted project's keys are kept under. The first that has keys counts. */
  realPaths: string[];
  /** Where a link may have led before, newest first. They count only for a project that has no other state. */
  earlierReleases?: string[];
}

/** An instance on a store that the user chose. */
export interface SharedInstance {
  name: string | undefined;
  /** What an unlisted project's keys are kept under, if it has no name. */
  folder: string;
  traits: Traits;
}

const MOST_PLACES = 1_000;
const MOST_VERSIONS = 8;

const ambiguous = (message: string, fix: string): ToolkitError => usageError('store.ambiguous', message, fix);

function newEntry(entries: Choosing['entries'], wanted: string, fields: Partial<ProjectEntry>): ProjectEntry {
  const isTaken = entries.some(({ namespace }) => namespace === wanted);
  const namespace = isTaken ? `${wanted}-${unguessableId().slice(0, 8)}` : wanted;
  return { namespace, isAdopted: false, places: [], versions: [], ...fields };
}

const entryNamed = (entries: Choosing['entries'], name: string): ProjectEntry | undefined =>
  entries.find((entry) => entry.name === name) ??
  entries.find((entry) => entry.namespace === name && (entry.name ?? entry.path) === undefined);

const describe = ({ name, path }: ProjectEntry): string => (name === undefined ? `${path}` : `--name ${name}`);

export async function chooseLocal(instance: LocalInstance, choosing: Choosing): Promise<ProjectEntry> {
  const { name, path, realPaths, earlierReleases = [] } = instance;
  const { entries, unlistedKeys, warn } = choosing;
  let unlisted: string | undefined;
  for (const realPath of realPaths) if (!unlisted && (await unlistedKeys(realPath)).length > 0) unlisted = realPath;

  const known =
    name === undefined
      ? entries.find((entry) => entry.name === undefined && entry.path === path)
      : entryNamed(entries, name);
  if (known && unlisted && known.path !== path) {
    throw ambiguous(
      `The store has state for --name ${name}, and other state for ${unlisted}. They cannot be merged.`,
      `Start ${path} with another --name, which takes over its own state. After that, --name ${name} works here too.`,
    );
  }
  if (known && unlisted)
    warn(
      `Using the state of ${describe(known)}. The store has other state for ${unlisted}: serve that path to use it.`,
    );
  if (known) return known;
  if (unlisted) return newEntry(entries, unlisted, { name, path, isAdopted: true });

  for (const release of earlierReleases) {
    if ((await unlistedKeys(release)).length === 0) continue;
    warn(`Taking over the state that the store has for the earlier release ${release}.`);
    return newEntry(entries, release, { name, path, isAdopted: true });
  }

  const owner = entries.find(({ namespace }) => realPaths.includes(namespace));
  const entry = newEntry(entries, name ?? path, { name, path });
  if (owner)
    warn(`${describe(entry)} starts with no state. That of ${owner.namespace} is served as ${describe(owner)}.`);
  return entry;
}

function withTraits(entry: ProjectEntry, { place, version }: Traits): ProjectEntry {
  const add = <T>(list: T[], item: T, most: number): T[] =>
    list.some((known) => JSON.stringify(known) === JSON.stringify(item)) ? list : [...list, item].slice(-most);
  return {
    ...entry,
    places: add(entry.places, place, MOST_PLACES),
    versions: add(entry.versions, version, MOST_VERSIONS),
  };
}

function cannotTell(namespace: string): ToolkitError {
  return ambiguous(
    `The store has a project "${namespace}", and nothing shows whether this is the same one.`,
    `If it is, add --name ${namespace} to share its state. If it is not, add --name with a name of its own.`,
  );
}

/** Memory is kept by module, so its keys can show that they are another project's. */
function isOfOtherModules(keys: string[], modules: string[]): boolean {
  const stored = keys.flatMap((key) => /^memory:([^:]+):/.exec(key)?.[1] ?? []);
  return stored.length > 0 && !modules.some((module) => stored.includes(encodeURIComponent(module)));
}

async function chooseUnnamed({ folder, traits }: SharedInstance, choosing: Choosing): Promise<ProjectEntry> {
  const { entries, unlistedKeys, warn } = choosing;
  const { folders, modules } = traits.version;
  // A name keeps a project apart even from its own unnamed instances, unless it is the folder's name anyway.
  const candidates = entries.filter(({ name, path }) => (name === undefined ? !path : folders.includes(name)));
  const same = candidates.filter((entry) => compare(traits, entry) === 'same');
  const keys = await unlistedKeys(folder);

  const here = same.find(({ places }) => places.includes(traits.place));
  if (here && keys.length > 0)
    warn(
      `Using the state of "${here.namespace}". The store has other state for "${folder}": --name ${folder} uses it.`,
    );
  if (here) return here;
  if (keys.length > 0) {
    if (isOfOtherModules(keys, modules)) throw cannotTell(folder);
    warn(`Taking over the state that the store has for "${folder}". Another project of that name now needs --name.`);
    return newEntry(entries, folder, { isAdopted: true });
  }

  const match = same.length === 1 ? same[0] : same.find(({ namespace }) => namespace === folder);
  if (match) return match;
  const mayBeOurs = (entry: ProjectEntry): boolean =>
    entry.name !== undefined || (entry.isAdopted && entry.namespace === folder) || compare(traits, entry) === 'unsure';
  const doubt = same[0] ?? candidates.find(mayBeOurs);
  if (doubt) throw cannotTell(doubt.name ?? doubt.namespace);
  const entry = newEntry(entries, folder, {});
  if (entry.namespace !== folder) warn(`Another project in the store is "${folder}", so this is "${entry.namespace}".`);
  return entry;
}

export async function chooseShared(instance: SharedInstance, choosing: Choosing): Promise<ProjectEntry> {
  const { name, traits } = instance;
  if (name === undefined) return withTraits(await chooseUnnamed(instance, choosing), traits);
  const known = entryNamed(choosing.entries, name);
  if (known && known.name === undefined && compare(traits, known) !== 'same')
    choosing.warn(`Sharing the state of the project "${name}", which was started without a name.`);
  const isAdopted = !known && (await choosing.unlistedKeys(name)).length > 0;
  return withTraits(known ?? newEntry(choosing.entries, name, { name, isAdopted }), traits);
}
