// What a server promises its clients, in a form in which order means nothing.

import { ITEM_KEYS } from '../client/features/lists.ts';
import type { Client } from '../client/index.ts';
import { exactJson, inOrder, isShallowAndExact, type JsonObject, objectsIn, sortKeys } from '../common/json.ts';
import { hasLargeInteger } from '../common/large-integer.ts';
import type { Era, Revision } from '../protocol/revisions.ts';
import { resolveRef } from '../schema/resolve.ts';
import { walkSchema } from '../schema/walk.ts';

/** Resources are left out: they are data, which comes and goes. */
export const PINNED_LISTS = ['tools', 'prompts', 'resourceTemplates'] as const;

export type PinnedList = (typeof PINNED_LISTS)[number];
export type Items = Record<string, JsonObject>;

/** What the clients of one era are shown. */
export interface View extends Record<PinnedList, Items> {
  /** What the server calls itself. Its version is left out, since that changes with every release. */
  name?: string | undefined;
  capabilities: JsonObject;
  instructions?: string | undefined;
  /** A schema has a `$ref` such as `#/anyOf/1`, and the list that it counts into was left in its order. */
  keepsBranchOrder?: true | undefined;
  /** It has numbers past 2^53, and they were not rounded. */
  hasExactIntegers?: true | undefined;
}

export interface Contract {
  /** Newest first. */
  revisions: Revision[];
  issuer?: string | undefined;
  views: Partial<Record<Era, View>>;
}

export const nameOf = ({ views }: Contract): string | undefined => (views.modern ?? views.legacy)?.name;

/** For values whose keys are sorted. */
export const isSame = (a: unknown, b: unknown): boolean => a === b || exactJson(a) === exactJson(b);

/** The pointers of the lists of branches that a `$ref` counts into. Sorting one would change what it refers to. */
function countedLists(root: JsonObject): Set<string> {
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

/** Lists that JSON Schema reads as sets. */
function sortSets(root: JsonObject, spared: ReadonlySet<string>): void {
  // Children first, since a union is sorted by what its branches hold.
  for (const { schema, pointer } of [...walkSchema(root)].reverse()) {
    for (const keyword of ['required', 'type', 'anyOf', 'oneOf', 'allOf', ...('enumNames' in schema ? [] : ['enum'])]) {
      const list = schema[keyword];
      if (Array.isArray(list) && !spared.has(`${pointer}/${keyword}`))
        list.sort((a, b) => inOrder(exactJson(a), exactJson(b)));
    }
  }
}

const schemasOf = ({ inputSchema, outputSchema }: JsonObject): JsonObject[] => objectsIn([inputSchema, outputSchema]);

export function canonicalItem(given: JsonObject, sortsEveryList = false): JsonObject {
  const item = sortKeys(given);
  for (const schema of schemasOf(item)) sortSets(schema, sortsEveryList ? new Set() : countedLists(schema));
  if (Array.isArray(item.arguments)) item.arguments.sort((a, b) => inOrder(String(a?.name), String(b?.name)));
  return item;
}

/** Without the number that tells namesakes apart. */
export const plainName = (key: string): string => key.replace(/ \(\d+\)$/, '');

function itemsOf(list: PinnedList, listed: readonly object[] = []): Items {
  const items = new Map<string, JsonObject>();
  for (const { [ITEM_KEYS[list]]: name, ...rest } of listed as JsonObject[]) {
    // A namesake must not hide behind the first of its name.
    let key = String(name);
    for (let count = 2; items.has(key); count++) key = `${name} (${count})`;
    items.set(key, canonicalItem(rest));
  }
  return Object.fromEntries([...items].sort(([a], [b]) => inOrder(a, b)));
}

export type Greeted = Pick<Client, 'era' | 'server' | 'capabilities' | 'instructions'>;
export type Listed = Greeted & { lists: Partial<Record<PinnedList, readonly object[]>> };

export function contractOf(visits: readonly Listed[], revisions: Revision[], issuer: string | undefined): Contract {
  const views = visits.map(({ era, server, capabilities, instructions, lists }): [Era, View] => [
    era,
    {
      name: server?.name,
      capabilities: sortKeys(capabilities),
      instructions,
      keepsBranchOrder:
        objectsIn(lists.tools)
          .flatMap(schemasOf)
          .some((schema) => countedLists(schema).size > 0) || undefined,
      hasExactIntegers: hasLargeInteger(lists) || !isShallowAndExact(lists, Number.POSITIVE_INFINITY) || undefined,
      tools: itemsOf('tools', lists.tools),
      prompts: itemsOf('prompts', lists.prompts),
      resourceTemplates: itemsOf('resourceTemplates', lists.resourceTemplates),
    },
  ]);
  return { revisions, issuer, views: Object.fromEntries(views) };
}
