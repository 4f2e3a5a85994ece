import { tryParseJson } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import { Fault } from '../../protocol/faults.ts';
import type { ListName } from '../../protocol/methods.ts';
import type { CacheHint, Complete } from '../../protocol/outcome.ts';
import type { Listed } from './entries.ts';
import { isOnlyForPages, showsPages } from './pages.ts';

type Keyed = readonly [key: string, entry: Pick<Listed, 'item'>];

/**
 * One list, sorted and cut into pages. A cursor names the last item before its page,
 * so it stays good on another instance and after a reload.
 */
export class Pages {
  readonly #list: ListName;
  readonly #sorted: Keyed[];
  readonly #cache: CacheHint;
  /** Only pages for cursors that we issued are cached, so that invented cursors cannot fill memory. */
  readonly #kept = new Map<string | undefined, Complete | undefined>([[undefined, undefined]]);

  constructor(list: ListName, entries: Keyed[], cache: CacheHint) {
    this.#cache = cache;
    this.#list = list;
    this.#sorted = entries.sort(([a], [b]) => (a < b ? -1 : 1));
  }

  page(cursor: string | undefined): Complete | Fault {
    const kept = this.#kept.get(cursor);
    if (kept) return kept;
    const start = cursor === undefined ? 0 : this.#startOf(cursor);
    if (start === undefined) return new Fault('badParams', 'The cursor is invalid. List again without a cursor.');

    const items: unknown[] = [];
    let bytes = 0;
    let lastKey = '';
    for (const [key, { item }] of this.#sorted.slice(start, start + limits.pageItems)) {
      bytes += Buffer.byteLength(JSON.stringify(item));
      if (bytes > limits.pageBytes && items.length > 0) break;
      items.push(item);
      lastKey = key;
    }
    const nextCursor = start + items.length < this.#sorted.length ? this.#cursorAfter(lastKey) : undefined;
    const page: Complete = {
      kind: 'complete',
      result: { [this.#list]: items, nextCursor },
      cache: this.#cache,
      shared: true,
    };
    if (this.#kept.has(cursor)) {
      this.#kept.set(cursor, page);
      if (nextCursor !== undefined) this.#kept.set(nextCursor, undefined);
    }
    return page;
  }

  #cursorAfter(key: string): string {
    return Buffer.from(JSON.stringify([this.#list, key])).toString('base64url');
  }

  #startOf(cursor: string): number | undefined {
    const decoded = tryParseJson(Buffer.from(cursor, 'base64url').toString());
    const after = Array.isArray(decoded) ? decoded[1] : undefined;
    if (typeof after !== 'string' || this.#cursorAfter(after) !== cursor) return undefined;
    const start = this.#sorted.findIndex(([key]) => key > after);
    return start === -1 ? this.#sorted.length : start;
  }
}

/** What clients are shown of one list. */
export class Listing {
  readonly #whole: Pages;
  /** For clients without MCP Apps. Absent if it would be the same list. */
  readonly #withoutApps: Pages | undefined;

  constructor(list: ListName, entries: ReadonlyMap<string, Listed>, cache: CacheHint) {
    const listed = [...entries].filter(([, entry]) => !entry.isUnlisted);
    const forModels = listed.filter(([, entry]) => !isOnlyForPages(entry));
    // A shared cache would give one kind of client the other's list.
    const unshared: CacheHint = { ...cache, cacheScope: 'private' };
    this.#withoutApps = forModels.length < listed.length ? new Pages(list, forModels, unshared) : undefined;
    this.#whole = new Pages(list, listed, this.#withoutApps ? unshared : cache);
  }

  page(cursor: string | undefined, client: ClientProfile): Complete | Fault {
    return (this.#withoutApps && !showsPages(client) ? this.#withoutApps : this.#whole).page(cursor);
  }
}
