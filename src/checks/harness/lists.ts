// Reads every page of a list, up to a limit.
import { type JsonObject, objectsIn } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { byList, LIST_NAMES, LISTS, type ListName, offers } from '../../protocol/methods.ts';
import { stop, untested } from '../check.ts';
import type { CheckContext } from './check-context.ts';
import type { RequestOverrides } from './raw-connection.ts';
import type { Reply } from './reply.ts';

export interface Listing {
  items: JsonObject[];
  cursors: string[];
  /** The reply for the last page requested. */
  last: Reply;
  ending: 'complete' | 'refused' | 'loop' | 'bound';
}

const isDeclared = (context: CheckContext, name: ListName): boolean => offers(context.capabilities, LISTS[name]);

export const keyOf = (item: JsonObject): string => String(item.uri ?? item.uriTemplate ?? item.name);

/** `source` is for another method whose pages have the same form. */
export async function walk(
  context: CheckContext,
  name: ListName,
  overrides?: RequestOverrides,
  source: { method: string; params?: JsonObject } = { method: LISTS[name] },
): Promise<Listing> {
  const pages: JsonObject[][] = [];
  const cursors = new Set<string>();
  let cursor: string | undefined;
  let bytes = 0;
  for (;;) {
    const last = await context.request(source.method, { ...source.params, cursor }, overrides);
    const end = (ending: Listing['ending']): Listing => ({ items: pages.flat(), cursors: [...cursors], last, ending });
    if (!last.result) return end('refused');
    const { [name]: items, nextCursor } = last.result;
    if (typeof nextCursor === 'string' && cursors.has(nextCursor)) return end('loop');
    pages.push(objectsIn(items));
    if (typeof nextCursor !== 'string') return end('complete');
    cursor = nextCursor;
    cursors.add(cursor);
    bytes += JSON.stringify(last.result).length;
    if (pages.length >= limits.walkedPages || bytes > limits.walkedBytes) return end('bound');
  }
}

const FIRST_WALKS = byList((_, name) => (context: CheckContext) => walk(context, name));

/** The first listing in this revision, which is cached. */
export const listing = (context: CheckContext, name: ListName): Promise<Listing> => context.once(FIRST_WALKS[name]);

/** Stops the check if the tools cannot be listed, since an empty list would make them seem not to exist. */
export async function listed(context: CheckContext, name: ListName): Promise<JsonObject[]> {
  if (!isDeclared(context, name)) return [];
  const { items, cursors, ending, last } = await listing(context, name);
  if (name === 'tools' && ending === 'refused' && cursors.length === 0)
    stop(untested(`tools/list was answered with ${last.summary}.`, 'Fix tools.listed first.'));
  return items;
}

export async function declaredListings(context: CheckContext): Promise<[ListName, Listing][]> {
  const all: [ListName, Listing][] = [];
  for (const name of LIST_NAMES) if (isDeclared(context, name)) all.push([name, await listing(context, name)]);
  return all;
}
