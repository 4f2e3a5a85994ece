// What a server offers its clients, in a canonical form that does not depend on order.

import type { Client } from '../client/index.ts';
import { exactJson, inOrder, isShallowAndExact, type JsonObject, objectsIn, sortKeys } from '../common/json.ts';
import { hasLargeInteger } from '../common/large-integer.ts';
import { ITEM_KEYS, LIST_NAMES, type ListName } from '../protocol/methods.ts';
import type { Era, Revision } from '../protocol/revisions.ts';
import { resolveRef } from '../schema/resolve.ts';
import { walkSchema } from '../schema/walk.ts';

/** Resources are not pinned, because they are data that comes and goes. */
export const PINNED_LISTS = [
  ...new Set(['tools', 'prompts', ...LIST_NAMES.filter((list) => list !== 'resources')] as const),
];

export type PinnedList = Exclude<ListName, 'resources'>;

/** A value for each pinned list. */
export const byPinnedList = <T>(make: (list: PinnedList) => T): Record<PinnedList, T> =>
  Object.fromEntries(PINNED_LISTS.map((list) => [list, make(list)])) as Record<PinnedList, T>;

export type Items = Record<string, JsonObject>;

/** What clients of one era see. */
export interface View extends Record<PinnedList, Items> {
  /** The server's name. Its version is not pinned, because it changes with every release. */
  name?: string | undefined;
  capabilities: JsonObject;
  instructions?: string | undefined;
  /** A schema has a `$ref` such as `#/anyOf/1`, so the list that it indexes was not sorted. */
  keepsBranchOrder?: true | undefined;
  /** The view has integers above 2^53, and they were not rounded. */
  hasExactIntegers?: true | undefined;
  /** The server declared these lists, but they were pinned by an mcprig that did not know their extension. */
  unpinned?: PinnedList[] | undefined;
}

export interface Contract {
  /** Newest first. */
  revisions: Revision[];
  issuer?: string | undefined;
  views: Partial<Record<Era, View>>;
}

export const nameOf = ({ views }: Contract): string | undefined => (views.modern ?? views.legacy)?.name;

/** Both values must have sorted keys. */
export const isSame = (a: unknown, b: unknown): boolean => a === b || exactJson(a) === exactJson(b);

/** The pointers of the branch lists that a `$ref` indexes. Sorting one would change the target of the `$ref`. */
function indexedLists(root: JsonObject): Set<string> {
  const all = [...walkSchema(root)];
  const pointers = new Map<unknown, string>(all.map(({ schema, pointer }) => [schema, pointer]));
  const lists = new Set<string>();
  for (const { schema } of all) {
    if (typeof schema.$ref !== 'string' || !/Of\/\d/.test(schema.$ref)) continue;
    const pointer = pointers.get(resolveRef(root, schema)) ?? schema.$ref.replace(/^.*#/, '');
    for (const { index } of pointer.matchAll(/(?<=\/(any|one|all)Of)\/\d/g)) lists.add(pointer.slice(0, index));
  }
  return lists;
}

/** Sorts the lists that JSON Schema treats as sets. */
function sortSets(root: JsonObject, unsorted: ReadonlySet<string>): void {
  // Children first, because a union is sorted by the content of its branches.
  for (const { schema, pointer } of [...walkSchema(root)].reverse()) {
    for (const keyword of ['required', 'type', 'anyOf', 'oneOf', 'allOf', ...('enumNames' in schema ? [] : ['enum'])]) {
      const list = schema[keyword];
      if (Array.isArray(list) && !unsorted.has(`${pointer}/${keyword}`))
        list.sort((a, b) => inOrder(exactJson(a), exactJson(b)));
    }
  }
}

const schemasOf = ({ inputSchema, outputSchema, payloadSchema }: JsonObject): JsonObject[] =>
  objectsIn([inputSchema, outputSchema, payloadSchema]);

export function canonicalItem(given: JsonObject, sortsEveryList = false): JsonObject {
  const item = sortKeys(given);
  for (const schema of schemasOf(item)) sortSets(schema, sortsEveryList ? new Set() : indexedLists(schema));
  if (Array.isArray(item.arguments)) item.arguments.sort((a, b) => inOrder(String(a?.name), String(b?.name)));
  // A skill's manifest.
  if (Array.isArray(item.resources)) item.resources.sort((a, b) => inOrder(String(a?.uri), String(b?.uri)));
  // An event type's modes.
  if (Array.isArray(item.delivery)) item.delivery.sort();
  return item;
}

/** Removes the suffix that distinguishes duplicate names. */
export const plainName = (key: string): string => key.replace(/ \(\d+\)$/, '');

function itemsOf(list: PinnedList, listed: readonly object[] = []): Items {
  const items = new Map<string, JsonObject>();
  for (const { [ITEM_KEYS[list]]: name, ...rest } of listed as JsonObject[]) {
    // Number duplicate names, so that none is lost.
    let key = String(name);
    for (let count = 2; items.has(key); count++) key = `${name} (${count})`;
    items.set(key, canonicalItem(rest));
  }
  return Object.fromEntries([...items].sort(([a], [b]) => inOrder(a, b)));
}

export type ServerIdentity = Pick<Client, 'era' | 'server' | 'capabilities' | 'instructions'>;
export type ListedServer = ServerIdentity & { lists: Partial<Record<PinnedList, readonly object[]>> };

export function contractOf(
  visits: readonly ListedServer[],
  revisions: Revision[],
  issuer: string | undefined,
): Contract {
  const views = visits.map(({ era, server, capabilities, instructions, lists }): [Era, View] => [
    era,
    {
      name: server?.name,
      capabilities: sortKeys(capabilities),
      instructions,
      keepsBranchOrder:
        objectsIn([...(lists.tools ?? []), ...(lists.events ?? [])])
          .flatMap(schemasOf)
          .some((schema) => indexedLists(schema).size > 0) || undefined,
      hasExactIntegers: hasLargeInteger(lists) || !isShallowAndExact(lists, Number.POSITIVE_INFINITY) || undefined,
      ...byPinnedList((list) => itemsOf(list, lists[list])),
    },
  ]);
  return { revisions, issuer, views: Object.fromEntries(views) };
}
