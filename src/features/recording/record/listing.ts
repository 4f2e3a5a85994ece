// Only a tool's schema says which of its arguments are write-only, and a host need not list a tool before it calls it.

import { messageOf } from '../../../common/errors.ts';
import { dig, type JsonObject, objectOr } from '../../../common/json.ts';
import { textOf } from '../../../common/text.ts';
import { classifyEra } from '../../../protocol/eras/classify.ts';
import type { Headers } from '../../../protocol/headers.ts';
import type { Era } from '../../../protocol/revisions.ts';
import { META } from '../../../protocol/shapes/base.ts';
import { type Event, messagesOf } from '../file/format.ts';
import type { Masker } from '../secrets/masker.ts';

/** What the lister must copy from the host, since a server may list different tools for different clients. */
export interface Host {
  era: Era;
  capabilities: JsonObject;
  headers: Headers;
}

/** Lists the tools as `host` would, outside its conversation, and passes on each message that the server sends. */
export type Lister = (host: Host, onMessage: (message: JsonObject) => void) => Promise<void>;

export const NO_SUCH_METHOD = -32601;

/** Tracks which tools' schemas are known in one conversation. */
export class Listing {
  /** The tools that were called with arguments, and whose schemas are unknown. */
  readonly unlisted = new Set<string>();
  /** Set while the lister is running. */
  lookup: Promise<void> | undefined;
  /** Why the lister failed. */
  failure: string | undefined;
  readonly #masker: Masker;
  readonly #lister: Lister | undefined;
  readonly #host: Host = { era: 'legacy', capabilities: {}, headers: {} };
  /** The ids of the host's own `tools/list` requests that have no response yet. */
  readonly #requests = new Set<unknown>();
  /** The last page of the list has been seen, so any other tool has no schema. */
  #isComplete = false;
  /** The session may now have tools that another connection does not get. */
  #hasChanged = false;
  #hasLookedUp = false;

  constructor(masker: Masker, lister: Lister | undefined) {
    this.#masker = masker;
    this.#lister = lister;
  }

  follow({ client, server, request }: Event): void {
    if (request) {
      if (request.headers.authorization !== this.#host.headers.authorization)
        [this.#isComplete, this.#hasLookedUp] = [false, false];
      this.#host.headers = request.headers;
    }
    for (const message of messagesOf(client)) this.#sent(message);
    for (const message of messagesOf(server)) this.#received(message);
  }

  /** Whether the schema of an unlisted tool may still come. It starts a lookup if no list has been requested. */
  awaitSchemas(onLookupEnd: () => void): boolean {
    for (const name of this.unlisted) if (this.#isComplete || this.#masker.knowsTool(name)) this.unlisted.delete(name);
    if (this.unlisted.size === 0) return false;
    if (this.#requests.size > 0) return true;
    if (!this.#hasLookedUp) this.lookup ??= this.#lookUp()?.then(onLookupEnd);
    return this.lookup !== undefined;
  }

  #lookUp(): Promise<void> | undefined {
    this.#hasLookedUp = true;
    return this.#lister?.(this.#host, (message) => this.#masker.learnTools(message))
      .then(
        () => {
          this.#isComplete ||= !this.#hasChanged;
        },
        (error) => {
          this.failure = messageOf(error);
        },
      )
      .finally(() => {
        this.lookup = undefined;
      });
  }

  #sent({ id, method, params }: JsonObject): void {
    if (method === 'tools/list') this.#requests.add(id);
    else if (method === 'initialize') this.#host.capabilities = objectOr(dig(params, 'capabilities'));
    if (method !== 'tools/call') return;
    const { name, arguments: args, _meta } = objectOr(params);
    if (this.#masker.knowsTool(name) || Object.keys(args ?? {}).length === 0) return;
    this.unlisted.add(textOf(name));
    if (classifyEra({ id, method, params }) === 'modern')
      Object.assign(this.#host, { era: 'modern', capabilities: objectOr(dig(_meta, META.clientCapabilities)) });
  }

  #received(message: JsonObject): void {
    const { id, method, result, error } = message;
    this.#masker.learnTools(message);
    if (method === 'notifications/tools/list_changed')
      [this.#isComplete, this.#hasChanged, this.#hasLookedUp] = [false, true, false];
    else if (method === undefined && this.#requests.delete(id))
      this.#isComplete = result ? typeof dig(result, 'nextCursor') !== 'string' : dig(error, 'code') === NO_SUCH_METHOD;
  }
}
