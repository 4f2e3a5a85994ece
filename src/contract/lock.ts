// The lock file. It stores one era in full, and only the differences of the other.
import { existsSync } from 'node:fs';
import { usageError } from '../common/errors.ts';
import { withFileLock } from '../common/file-lock.ts';
import { readTextFile, unwritable } from '../common/files.ts';
import { exactJson, isDeeperThan, isObject, type JsonObject, own, sortKeys, tryParseExact } from '../common/json.ts';
import { limits } from '../common/limits.ts';
import { showInvisible } from '../common/text.ts';
import { parseText } from '../hosts/syntax.ts';
import { isCoreList, LISTS, listsOf, offers } from '../protocol/methods.ts';
import { eraOf, MODERN, REVISIONS } from '../protocol/revisions.ts';
import * as s from '../protocol/shape.ts';
import { byPinnedList, type Contract, canonicalItem, isSame, PINNED_LISTS, type View } from './contract.ts';

export const DEFAULT_LOCK = 'mcprig.lock.json';

const VERSION = 1;
const absent = s.literal(null);
const items = s.optional(s.record(s.either(s.anyObject, absent)));
const text = s.optional(s.either(s.string, absent));
const view = {
  name: text,
  capabilities: s.optional(s.anyObject),
  instructions: text,
  keepsBranchOrder: s.optional(s.either(s.boolean, absent)),
  hasExactIntegers: s.optional(s.either(s.boolean, absent)),
  ...byPinnedList(() => items),
};
const server = s.object({
  ...view,
  revisions: s.array(s.literal(...REVISIONS)),
  issuer: s.optional(s.string),
  inLegacyEra: s.optional(s.object(view)),
});
const file = s.object({ lockVersion: s.literal(VERSION), servers: s.record(server) });

type Stored = s.Infer<typeof server>;
type StoredView = NonNullable<Stored['inLegacyEra']>;

export interface Lock {
  path: string;
  exists: boolean;
  servers: Map<string, Contract>;
}

const erasOf = ({ revisions }: Pick<Contract, 'revisions'>) => [...new Set(revisions.map(eraOf))].sort();

function viewOf(base: StoredView, over: StoredView = {}): View {
  const { name, capabilities = {}, instructions, keepsBranchOrder, hasExactIntegers } = { ...base, ...over };
  const lists = byPinnedList((list) =>
    Object.fromEntries(
      Object.entries({ ...base[list], ...over[list] }).flatMap(([key, item]) =>
        item ? [[key, canonicalItem(item)]] : [],
      ),
    ),
  );
  const unpinned = PINNED_LISTS.filter(
    (list) => !isCoreList(list) && offers(capabilities, LISTS[list]) && !base[list] && !over[list],
  );
  return {
    ...(unpinned.length > 0 && { unpinned }),
    name: name ?? undefined,
    instructions: instructions ?? undefined,
    keepsBranchOrder: keepsBranchOrder || undefined,
    hasExactIntegers: hasExactIntegers || undefined,
    capabilities: sortKeys(capabilities),
    ...lists,
  };
}

function fromStored(stored: Stored): Contract {
  const views = erasOf(stored).map((era) => [era, viewOf(stored, era === 'legacy' ? stored.inLegacyEra : undefined)]);
  return { revisions: stored.revisions, issuer: stored.issuer, views: Object.fromEntries(views) };
}

/** The keys in which `other` differs from `base`, with null for those that it lacks. */
function differences(base: JsonObject, other: JsonObject): JsonObject | undefined {
  const keys = Object.keys({ ...base, ...other }).filter((key) => !isSame(own(base, key), own(other, key)));
  return keys.length > 0 ? Object.fromEntries(keys.map((key) => [key, own(other, key) ?? null])) : undefined;
}

/** It has an extension's list only if that was read from the server. */
function storedView({ unpinned = [], ...view }: View): JsonObject {
  const stored: JsonObject = view;
  for (const list of PINNED_LISTS)
    if (!listsOf(view.capabilities).includes(list) || unpinned.includes(list)) delete stored[list];
  return stored;
}

function toStored(contract: Contract): JsonObject {
  const { modern, legacy } = contract.views;
  const inLegacyEra = modern && legacy && differences(storedView(modern), storedView(legacy));
  if (inLegacyEra) for (const list of PINNED_LISTS) inLegacyEra[list] = differences(modern[list], legacy[list]);
  const base = modern ?? legacy;
  return {
    ...(base && storedView(base)),
    eras: erasOf(contract),
    revisions: contract.revisions,
    issuer: contract.issuer,
    inLegacyEra,
  };
}

export function readLock(path: string): Lock {
  if (!existsSync(path)) return { path, exists: false, servers: new Map() };
  const refuse = (problem: string, fix = 'Restore it from version control, or delete it and pin again.'): Error =>
    usageError('lock.invalid', `The lock ${path} ${problem}`, fix);
  const content = readTextFile(path);
  const plain = tryParseExact(content);
  const { value, error } = plain === undefined ? parseText(content, 'json') : { value: plain, error: undefined };
  if (error) throw refuse(`cannot be read, at ${error.place}: ${error.what}.`, error.fix);
  if (isObject(value) && Number(value.lockVersion) > VERSION)
    throw refuse(`has format version ${value.lockVersion}; this mcprig reads ${VERSION}.`, 'Upgrade mcprig.');
  if (isDeeperThan(value, 2 * limits.jsonDepth)) throw refuse('nests too deeply.');
  const issue = file.at(MODERN).check(value);
  if (issue) throw refuse(`is invalid: ${s.describeIssue(issue, '#')}.`);
  const servers = Object.entries((value as s.Infer<typeof file>).servers);
  return { path, exists: true, servers: new Map(servers.map(([key, stored]) => [key, fromStored(stored)])) };
}

export function requireLock(path: string): Lock {
  const lock = readLock(path);
  if (lock.exists) return lock;
  throw usageError(
    'lock.missing',
    `There is no lock ${path}.`,
    'Run mcprig pin on the server first, or correct --lock.',
  );
}

/** Reads the lock, applies `change` and writes it back, under a file lock. */
export const updateLock = <T>(path: string, change: (lock: Lock) => T): Promise<T> =>
  withFileLock(path, (file) => {
    const lock = readLock(path);
    const result = change(lock);
    const stored = Object.fromEntries([...lock.servers].map(([key, contract]) => [key, toStored(contract)]));
    const json = exactJson(sortKeys({ lockVersion: VERSION, servers: stored }), 2);
    file.replace([`${showInvisible(json)}\n`]);
    return result;
  }).catch((error) => Promise.reject(unwritable('lock.unwritable', path, '--lock', error)));
