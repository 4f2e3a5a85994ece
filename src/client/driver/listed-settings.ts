import { isObject, type JsonObject } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { type MirroredParam, mirroredParams } from '../../protocol/headers.ts';
import { KINDS, type ListName, NOUNS } from '../../protocol/methods.ts';
import type { Connection } from '../connection/connection.ts';
import { unlessAborted } from '../connection/waiting.ts';
import { RemoteError } from '../errors.ts';
import type { RequestOptions } from '../options.ts';
import type { Call } from './call.ts';

/** Must pass the items that it finds through `learn`. */
export type Lister = (list: ListName, options: RequestOptions) => Promise<unknown>;

interface Item {
  name: string;
  inputSchema?: JsonObject | undefined;
  execution?: { taskSupport?: string | undefined } | undefined;
}

interface Settings {
  mirrored: MirroredParam[];
  takesTasks: boolean;
}

const HEADER_MISMATCH = -32020;

/** What the definitions in one list, such as tools, require of the requests that name them. */
export class ListedSettings {
  readonly #connection: Connection;
  readonly #name: ListName;
  readonly #list: Lister;
  #settings: Map<string, Settings> | undefined;
  /** The listing under way. It never rejects. */
  #listing: Promise<unknown> | undefined;

  constructor(connection: Connection, name: ListName, list: Lister) {
    this.#connection = connection;
    this.#name = name;
    this.#list = list;
    const changed = `notifications/${KINDS[name]}/list_changed`;
    connection.addListener(({ method }) => method === changed && this.forget());
  }

  /** Returns the usable items. Over modern HTTP, one with invalid `x-mcp-header` annotations is left out. */
  learn<I extends Item>(items: I[]): I[] {
    const { usesHeaders, options } = this.#connection;
    const noun = NOUNS[this.#name];
    const settings = new Map<string, Settings>();
    for (const { name, inputSchema, execution } of items) {
      const { params, problem } = mirroredParams(usesHeaders && isObject(inputSchema) ? inputSchema : {});
      const secret = params.find((param) => param.secret);
      if (secret)
        options.onWarning(
          `The ${noun} ${quote(name)} wants the secret ${quote(secret.path.join('.'))} in a header. It is sent only in the body.`,
        );
      const takesTasks = execution?.taskSupport === 'optional' || execution?.taskSupport === 'required';
      if (problem) options.onWarning(`The ${noun} ${quote(name)} is left out: ${problem}.`);
      else settings.set(name, { mirrored: params, takesTasks });
    }
    this.#settings = settings;
    return items.filter(({ name }) => settings.has(name));
  }

  forget(): void {
    this.#settings = undefined;
  }

  /** Sends with the item's settings, if they are needed. After a header mismatch, it lists again and sends once more. */
  use(
    name: string,
    call: Call,
    areNeeded: boolean,
    send: (settings: Partial<Settings>) => Promise<JsonObject>,
  ): Promise<JsonObject> {
    const attempt = async (isStale: boolean): Promise<JsonObject> =>
      send((areNeeded && (await this.#settingsOf(name, call, isStale))) || {});
    return attempt(false).catch((error) => {
      if (!(error instanceof RemoteError) || error.rpc.code !== HEADER_MISMATCH) throw error;
      return attempt(true);
    });
  }

  async #settingsOf(name: string, call: Call, isStale: boolean): Promise<Settings | undefined> {
    // Calls that start together share one listing. If that fails, or its caller gives up, each makes its own.
    if (!this.#settings && this.#listing) await unlessAborted(call.lightSignal, this.#listing);
    if (isStale || !this.#settings) {
      const options = { signal: call.signal, timeoutMs: call.timeoutMs, fresh: isStale };
      const listing = this.#list(this.#name, options).catch((error) => {
        // A server that will not list its tools may still run them.
        if (!(error instanceof RemoteError)) throw error;
        this.#settings ??= new Map();
      });
      this.#listing = listing
        .catch(() => {})
        .finally(() => {
          this.#listing = undefined;
        });
      await listing;
    }
    return this.#settings?.get(name);
  }
}
