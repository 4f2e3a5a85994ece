// Chooses the entry in a store's list of projects that an instance belongs to.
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
  /**
   * Its namespace already had keys before the store had a list. They may belong to any project that used that
   * namespace.
   */
  isAdopted: s.boolean,
  places: s.array(s.string),
  versions: s.array(version),
});
export type ProjectEntry = s.Infer<typeof projectEntry>;

export interface ChoiceContext {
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
  /** With symbolic links resolved, which is the namespace of an unlisted project. The first that has keys is used. */
  realPaths: string[];
  /** Where a link may have led before, newest first. They count only for a project that has no other state. */
  earlierReleases?: string[];
}

/** An instance on a store that the user chose. */
export interface SharedInstance {
  name: string | undefined;
  /** The namespace of an unlisted project that has no name. */
  folder: string;
  traits: Traits;
}

const MAX_PLACES = 1_000;
const MAX_VERSIONS = 8;

const ambiguous = (message: string, fix: string): ToolkitError => usageError('store.ambiguous', message, fix);

function newEntry(entries: ChoiceContext['entries'], wanted: string, fields: Partial<ProjectEntry>): ProjectEntry {
  const isTaken = entries.some(({ namespace }) => namespace === wanted);
  const namespace = isTaken ? `${wanted}-${unguessableId().slice(0, 8)}` : wanted;
  return { namespace, isAdopted: false, places: [], versions: [], ...fields };
}

const entryNamed = (entries: ChoiceContext['entries'], name: string): ProjectEntry | undefined =>
  entries.find((entry) => entry.name === name) ??
  entries.find((entry) => entry.namespace === name && (entry.name ?? entry.path) === undefined);

const describe = ({ name, path }: ProjectEntry): string => (name === undefined ? `${path}` : `--name ${name}`);

export async function chooseLocal(instance: LocalInstance, context: ChoiceContext): Promise<ProjectEntry> {
  const { name, path, realPaths, earlierReleases = [] } = instance;
  const { entries, unlistedKeys, warn } = context;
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
  const add = <T>(list: T[], item: T, maxItems: number): T[] =>
    list.some((known) => JSON.stringify(known) === JSON.stringify(item)) ? list : [...list, item].slice(-maxItems);
  return {
    ...entry,
    places: add(entry.places, place, MAX_PLACES),
    versions: add(entry.versions, version, MAX_VERSIONS),
  };
}

function ambiguousProject(namespace: string): ToolkitError {
  return ambiguous(
    `The store has a project "${namespace}", and nothing shows whether this is the same one.`,
    `If it is, add --name ${namespace} to share its state. If it is not, add --name with a name of its own.`,
  );
}

/** Memory keys name their module, so they can show that the keys belong to another project. */
function isOfOtherModules(keys: string[], modules: string[]): boolean {
  const stored = keys.flatMap((key) => /^memory:([^:]+):/.exec(key)?.[1] ?? []);
  return stored.length > 0 && !modules.some((module) => stored.includes(encodeURIComponent(module)));
}

async function chooseUnnamed({ folder, traits }: SharedInstance, context: ChoiceContext): Promise<ProjectEntry> {
  const { entries, unlistedKeys, warn } = context;
  const { folders, modules } = traits.version;
  // A named project is separate even from its own unnamed instances, unless the name is that of its folder.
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
    if (isOfOtherModules(keys, modules)) throw ambiguousProject(folder);
    warn(`Taking over the state that the store has for "${folder}". Another project of that name now needs --name.`);
    return newEntry(entries, folder, { isAdopted: true });
  }

  const match = same.length === 1 ? same[0] : same.find(({ namespace }) => namespace === folder);
  if (match) return match;
  const mayBeOurs = (entry: ProjectEntry): boolean =>
    entry.name !== undefined || (entry.isAdopted && entry.namespace === folder) || compare(traits, entry) === 'unsure';
  const possibleMatch = same[0] ?? candidates.find(mayBeOurs);
  if (possibleMatch) throw ambiguousProject(possibleMatch.name ?? possibleMatch.namespace);
  const entry = newEntry(entries, folder, {});
  if (entry.namespace !== folder) warn(`Another project in the store is "${folder}", so this is "${entry.namespace}".`);
  return entry;
}

export async function chooseShared(instance: SharedInstance, context: ChoiceContext): Promise<ProjectEntry> {
  const { name, traits } = instance;
  if (name === undefined) return withTraits(await chooseUnnamed(instance, context), traits);
  const known = entryNamed(context.entries, name);
  if (known && known.name === undefined && compare(traits, known) !== 'same')
    context.warn(`Sharing the state of the project "${name}", which was started without a name.`);
  const isAdopted = !known && (await context.unlistedKeys(name)).length > 0;
  return withTraits(known ?? newEntry(context.entries, name, { name, isAdopted }), traits);
}
