import { exactJson, type JsonObject, parseExact, stringify } from '../../common/json.ts';
import { isNumeric } from '../../common/large-integer.ts';
import { limits } from '../../common/limits.ts';
import type { Notification } from '../../protocol/jsonrpc.ts';

interface Entry {
  method: string;
  uri: unknown;
  /** Kept as text, so that its size is known and no caller can change it. */
  json: string;
  staleAt: number;
}

/** Whether an update to `changed` affects a subscription to `uri`. A server may name a sub-resource. */
export const covers = (uri: unknown, changed: unknown): boolean =>
  typeof uri === 'string' && typeof changed === 'string' && changed.startsWith(uri);

/**
 * An LRU cache of results, each kept for its `ttlMs`.
 * It belongs to one client, which has one set of credentials, so a private result never reaches another caller.
 */
export class ResponseCache {
  readonly #entries = new Map<string, Entry>();
  #size = 0;
  #changes = 0;

  /** `load` calls `keep` with a result that may be used again. */
  async through(
    method: string,
    { _meta, ...params }: JsonObject,
    isRefresh: boolean | undefined,
    load: (keep: (result: JsonObject) => void) => Promise<JsonObject>,
  ): Promise<JsonObject> {
    const key = stringify([method, params]);
    const entry = this.#entries.get(key);
    this.#remove(key);
    if (entry && !isRefresh && performance.now() < entry.staleAt) {
      this.#add(key, entry);
      return parseExact(entry.json) as JsonObject;
    }
    const changesBefore = this.#changes;
    return load((result) => {
      // A change that was announced meanwhile may be newer than this result.
      const ttlMs = isNumeric(result.ttlMs) ? Number(result.ttlMs) : 0;
      if (ttlMs <= 0 || this.#changes !== changesBefore) return;
      this.#add(key, { method, uri: params.uri, json: exactJson(result), staleAt: performance.now() + ttlMs });
    });
  }

  readonly onNotification = ({ method, params }: Notification): void => {
    const feature = /^notifications\/(\w+\/)list_changed$/.exec(method)?.[1];
    if (feature) this.forget((entry) => entry.method.startsWith(feature));
    else if (method === 'notifications/resources/updated') this.forget(({ uri }) => covers(uri, params.uri));
  };

  forget(matches: (entry: Pick<Entry, 'method' | 'uri'>) => boolean = () => true): void {
    this.#changes++;
    for (const [key, entry] of this.#entries) if (matches(entry)) this.#remove(key);
  }

  #add(key: string, entry: Entry): void {
    this.#remove(key);
    if (entry.json.length > limits.cachedBytes) return;
    this.#entries.set(key, entry);
    this.#size += entry.json.length;
    for (const oldest of this.#entries.keys()) {
      if (this.#size <= limits.cachedBytes && this.#entries.size <= limits.cachedResults) break;
      this.#remove(oldest);
    }
  }

  #remove(key: string): void {
    this.#size -= this.#entries.get(key)?.json.length ?? 0;
    this.#entries.delete(key);
  }
}
