import { hasCode, RemoteError, TIMED_OUT } from '../client/errors.ts';
import type { Client } from '../client/index.ts';
import { type ItemOf, LISTS, type ListName, METHODS } from '../protocol/methods.ts';
import type { Era, Revision } from '../protocol/revisions.ts';
import type { Implementation, ServerCapabilities } from '../protocol/shapes/base.ts';

export type Overview = {
  server: Implementation | null;
  era: Era;
  protocolVersion: Revision;
  capabilities: ServerCapabilities;
} & { [L in ListName]: ItemOf<L>[] };

export interface Listing {
  warn(message: string): void;
  signal?: AbortSignal | undefined;
}

/** A server may ignore a method that it never declared, so that is not waited for long. */
const UNDECLARED_MS = 1_000;

/** A list as a host would end up with it, whether or not the server's declaration is truthful. */
export async function tolerantList<L extends ListName>(
  client: Client,
  list: L,
  { warn, signal }: Listing,
): Promise<ItemOf<L>[]> {
  const { capability } = METHODS[LISTS[list]];
  const declared = Boolean(client.capabilities[capability]);
  if (!declared && list !== 'tools') return [];
  try {
    const items = await client.list(list, { signal, timeoutMs: declared ? undefined : UNDECLARED_MS });
    if (!declared && items.length > 0)
      warn('The server has tools but does not declare the tools capability, so many hosts will not show them.');
    return items;
  } catch (error) {
    if (!declared && (error instanceof RemoteError || hasCode(error, TIMED_OUT) || hasCode(error, 'server.bad-reply')))
      return [];
    if (!(error instanceof RemoteError) || error.rpc.code !== -32601) throw error;
    warn(`The server declares ${capability} but does not serve ${LISTS[list]}.`);
    return [];
  }
}

export async function overviewOf(client: Client, listing: Listing): Promise<Overview> {
  const [tools, resources, resourceTemplates, prompts] = await Promise.all([
    tolerantList(client, 'tools', listing),
    tolerantList(client, 'resources', listing),
    tolerantList(client, 'resourceTemplates', listing),
    tolerantList(client, 'prompts', listing),
  ]);
  const { server = null, era, protocolVersion, capabilities } = client;
  return { server, era, protocolVersion, capabilities, tools, resources, resourceTemplates, prompts };
}
