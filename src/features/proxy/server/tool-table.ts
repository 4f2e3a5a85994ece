import { Client } from '../../../client/client.ts';
import { hasCode, RemoteError } from '../../../client/errors.ts';
import { objectOr } from '../../../common/json.ts';
import { type MirroredParam, mirroredParams } from '../../../protocol/headers.ts';
import type { Tool } from '../../../protocol/shapes/features.ts';

export interface ToolTraits {
  mirrored: readonly MirroredParam[];
  taskSupport: string | undefined;
}

type Table = Map<unknown, ToolTraits>;

/** What the proxy must know of a tool or event type to use it. It lists at first use, and again after a change. */
export class ToolTable {
  /** Present unless `load` is needed. */
  known: Table | undefined;
  readonly #client: Client;
  readonly #name: 'tools' | 'events';
  #loading: Promise<Table> | undefined;

  constructor(client: Client, name: 'tools' | 'events') {
    this.#name = name;
    this.#client = client;
    Client.connectionOf(client).addListener(
      ({ method }) => method === `notifications/${name}/list_changed` && this.forget(),
    );
  }

  load(): Promise<Table> {
    if (this.#loading) return this.#loading;
    const loading = this.#list();
    this.#loading = loading;
    loading.then(
      (table) => {
        if (this.#loading === loading) this.known = table;
      },
      () => this.forget(),
    );
    return loading;
  }

  forget(): void {
    this.known = undefined;
    this.#loading = undefined;
  }

  async #list(): Promise<Table> {
    const tools: Partial<Tool>[] = await this.#client.list(this.#name, { fresh: true }).catch((error) => {
      // A server that will not list its tools may still run them.
      if (error instanceof RemoteError || hasCode(error, 'server.bad-reply') || hasCode(error, 'server.cursor-loop'))
        return [];
      throw error;
    });
    return new Map(
      tools.map(({ name, inputSchema, execution }) => [
        name,
        { mirrored: mirroredParams(objectOr(inputSchema)).params, taskSupport: execution?.taskSupport },
      ]),
    );
  }
}
