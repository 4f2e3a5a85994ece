import { Client } from '../../../client/client.ts';
import { hasCode, RemoteError } from '../../../client/errors.ts';
import { objectOr } from '../../../common/json.ts';
import { type MirroredParam, mirroredParams } from '../../../protocol/headers.ts';

export interface ToolTraits {
  mirrored: readonly MirroredParam[];
  taskSupport: string | undefined;
}

type Table = Map<unknown, ToolTraits>;

/** What the proxy must know of a tool before it calls it. The server is asked at first use, and again after a change. */
export class ToolTable {
  /** Present unless `load` is needed. */
  known: Table | undefined;
  readonly #client: Client;
  #loading: Promise<Table> | undefined;

  constructor(client: Client) {
    this.#client = client;
    Client.connectionOf(client).addListener(
      ({ method }) => method === 'notifications/tools/list_changed' && this.forget(),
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
    const tools = await this.#client.list('tools', { fresh: true }).catch((error) => {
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
