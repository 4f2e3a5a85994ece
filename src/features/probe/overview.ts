import { Client } from '../../client/client.ts';
import { HttpError, hasCode, isGatewayStatus, RemoteError, TIMED_OUT } from '../../client/errors.ts';
import { type CardTarget, fetchServerCard } from '../../client/features/server-card.ts';
import { ToolkitError } from '../../common/errors.ts';
import { declarationOf, type ItemOf, LISTS, type ListName, listsOf, offers } from '../../protocol/methods.ts';
import type { Era, Revision } from '../../protocol/revisions.ts';
import type { ServerCard } from '../../protocol/server-card.ts';
import type { Implementation, ServerCapabilities } from '../../protocol/shapes/base.ts';

export type Overview = {
  server: Implementation | null;
  era: Era;
  protocolVersion: Revision;
  capabilities: ServerCapabilities;
  card?: ServerCard;
} & { [L in ListName]?: ItemOf<L>[] };

export interface ListOptions {
  warn(message: string): void;
  signal?: AbortSignal | undefined;
}

/** The ways in which servers refuse a method that they never declared. */
const isRefusal = (error: unknown): boolean =>
  error instanceof RemoteError ||
  hasCode(error, 'server.bad-reply') ||
  (error instanceof HttpError && !isGatewayStatus(error.status));

/** Fetches a list as a host would, tolerating a server whose declared capabilities are wrong. */
export async function tolerantList<L extends ListName>(
  client: Client,
  list: L,
  { warn, signal }: ListOptions,
): Promise<ItemOf<L>[]> {
  const declared = offers(client.capabilities, LISTS[list]);
  if (!declared && list !== 'tools') return [];
  try {
    // A server may never answer a method that it did not declare, so the timeout for that is short.
    const timeoutMs = declared ? undefined : Client.connectionOf(client).channel.graceMs;
    const items = await client.list(list, { signal, timeoutMs });
    if (!declared && items.length > 0)
      warn('The server has tools but does not declare the tools capability, so many hosts will not show them.');
    return items;
  } catch (error) {
    if (!declared && hasCode(error, TIMED_OUT)) {
      warn(`The server declares no tools, and is taken to have none. ${error.message}`);
      return [];
    }
    if (!declared && isRefusal(error)) return [];
    if (!(error instanceof RemoteError) || error.rpc.code !== -32601) throw error;
    warn(`The server declares ${declarationOf(LISTS[list]).at(-1)} but does not serve ${LISTS[list]}.`);
    return [];
  }
}

/** A card is optional, so only an invalid one gets a warning. */
export const tolerantCard = (target: CardTarget, { warn, signal }: ListOptions): Promise<ServerCard | undefined> =>
  fetchServerCard(target, { signal }).catch((error) => {
    if (signal?.aborted || !(error instanceof ToolkitError)) throw error;
    if (error.code === 'card.invalid') warn(error.message);
    return undefined;
  });

/** It has an extension's list only if the server declares the extension. */
export async function overviewOf(client: Client, options: ListOptions): Promise<Overview> {
  const { server = null, era, protocolVersion, capabilities } = client;
  const lists = await Promise.all(
    listsOf(capabilities).map(async (list) => [list, await tolerantList(client, list, options)]),
  );
  return { server, era, protocolVersion, capabilities, ...Object.fromEntries(lists) };
}
