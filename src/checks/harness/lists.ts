// Walks a list to its end, or to a bound.
import { type JsonObject, objectsIn } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { LIST_NAMES, LISTS, type ListName } from '../../protocol/methods.ts';
import type { CheckContext } from './check-context.ts';
import type { RequestOverrides } from './peer.ts';
import type { Reply } from './reply.ts';

export interface Listing {
  items: JsonObject[];
  cursors: string[];
  /** The last page asked for. */
  last: Reply;
  ending: 'complete' | 'refused' | 'loop' | 'bound';
}

const CAPABILITY_OF = {
  tools: 'tools',
  prompts: 'prompts',
  resources: 'resources',
  resourceTemplates: 'resources',
} as const;

export const keyOf = (item: JsonObject): string => String(item.uri ?? item.uriTemplate ?? item.name);

export async function walk(exam: CheckContext, name: ListName, twist?: RequestOverrides): Promise<Listing> {
  const pages: JsonObject[][] = [];
  const cursors = new Set<string>();
  let cursor: string | undefined;
  let bytes = 0;
  for (;;) {
    const last = await exam.ask(LISTS[name], { cursor }, twist);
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

const FIRST_WALKS = {
  tools: (exam: CheckContext) => walk(exam, 'tools'),
  prompts: (exam: CheckContext) => walk(exam, 'prompts'),
  resources: (exam: CheckContext) => walk(exam, 'resources'),
  resourceTemplates: (exam: CheckContext) => walk(exam, 'resourceTemplates'),
};

/** The list as it was first seen in this revision. */
export const listing = (exam: CheckContext, name: ListName): Promise<Listing> => exam.once(FIRST_WALKS[name]);

export const listed = async (exam: CheckContext, name: ListName): Promise<JsonObject[]> =>
  exam.declares(CAPABILITY_OF[name]) ? (await listing(exam, name)).items : [];

export async function declaredListings(exam: CheckContext): Promise<[ListName, Listing][]> {
  const all: [ListName, Listing][] = [];
  for (const name of LIST_NAMES) if (exam.declares(CAPABILITY_OF[name])) all.push([name, await listing(exam, name)]);
  return all;
}
