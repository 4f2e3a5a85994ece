// A server's lists as rows for the page, and the way back from a row to its item.
import type { Prompt, Resource, ResourceTemplate, Tool } from '../../../client/index.ts';
import { usageError } from '../../../common/errors.ts';
import { dig, exactJson, type JsonObject, objectOr } from '../../../common/json.ts';
import { memoize } from '../../../common/memoize.ts';
import { clip, quote } from '../../../common/text.ts';
import { estimateTokens } from '../../../common/tokens.ts';
import { isReadOnly } from '../../../contract/effects.ts';
import { ITEM_KEYS, LIST_NAMES, type ListName, NOUNS } from '../../../protocol/methods.ts';
import * as s from '../../../protocol/shape.ts';
import { tokensOf } from '../../doctor/tools/cost.ts';
import type { ExplorerSession } from '../../explorer/session.ts';
import { type Callable, callablePrompt, callableResource, callableTool, isDestructive } from '../../probe/callables.ts';

export const listName = s.literal(...LIST_NAMES);

/** The parameters that name an item. */
export const ITEM = { list: listName, key: s.string };

export interface ItemRef {
  list: ListName;
  key: string;
}

export interface Row extends ItemRef {
  name: string;
  title: string;
  description: string;
  /** An estimate of what its definition takes of Claude's context. */
  tokens: number;
  effect: 'read-only' | 'destructive' | undefined;
}

export interface Listed {
  row: Row;
  item: JsonObject;
}

/** Enough to search, and to show a line of. */
const LONGEST_DESCRIPTION = 500;

/** Undefined for an event type, which is followed. A skill is read as its SKILL.md. */
export function callableOf({ row: { list }, item }: Listed): Callable | undefined {
  if (list === 'tools') return callableTool(item as Tool);
  if (list === 'prompts') return callablePrompt(item as Prompt);
  if (list === 'resources' || list === 'resourceTemplates' || list === 'skills')
    return callableResource(item as Resource | ResourceTemplate);
  return undefined;
}

/** The schema of its arguments. */
export const schemaIn = (listed: Listed): JsonObject => callableOf(listed)?.schema ?? objectOr(listed.item.inputSchema);

function effectOf(tool: Tool): Row['effect'] {
  if (isReadOnly(tool)) return 'read-only';
  return isDestructive(callableTool(tool).actionFor({})) ? 'destructive' : undefined;
}

function index({ lists, credentials }: ExplorerSession, list: ListName): Map<string, Listed> {
  const text = (value: unknown): string => (typeof value === 'string' ? credentials.text(value) : '');
  const byKey = new Map<string, Listed>();
  for (const item of lists[list] as JsonObject[]) {
    // A skill describes itself in its frontmatter.
    const about = list === 'skills' ? item.frontmatter : item;
    const given = text(item[ITEM_KEYS[list]]);
    // A server may repeat a name, and masking may make two alike.
    const key = byKey.has(given) ? `${given} (${byKey.size + 1})` : given;
    const row = {
      list,
      key,
      name: text(dig(about, 'name')) || key,
      title: text(item.title ?? dig(item, 'annotations', 'title')),
      description: clip(text(dig(about, 'description')), LONGEST_DESCRIPTION),
      tokens: (list === 'tools' ? tokensOf(item as Tool) : estimateTokens(exactJson(about ?? null))).claude,
      effect: list === 'tools' ? effectOf(item as Tool) : undefined,
    };
    byKey.set(key, { row, item });
  }
  return byKey;
}

const indexes = new WeakMap<object, Map<string, Listed>>();

export const listedIn = (session: ExplorerSession, list: ListName): Map<string, Listed> =>
  memoize(indexes, session.lists[list], () => index(session, list));

export function findListed(session: ExplorerSession, { list, key }: ItemRef): Listed {
  const listed = listedIn(session, list).get(key);
  if (listed) return listed;
  throw usageError('ui.unlisted', `The server does not list the ${NOUNS[list]} ${quote(key)}.`, 'Choose another.');
}
