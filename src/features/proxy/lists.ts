// Whole lists, for the parts of the proxy that filter or merge them.
import { readAllPages } from '../../client/features/lists.ts';
import { messageOf } from '../../common/errors.ts';
import { type JsonObject, objectOr } from '../../common/json.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import { Fault } from '../../protocol/faults.ts';
import { declarationOf, KINDS, LIST_KINDS, LISTS, type ListName, offers, registry } from '../../protocol/methods.ts';
import type { CacheHint } from '../../protocol/outcome.ts';
import { eraOf } from '../../protocol/revisions.ts';
import type { ServerCapabilities } from '../../protocol/shapes/base.ts';
import type { ListKind } from '../../server/subscriptions/changes.ts';
import { type Host, ownRequester, type Requester, type Upstream } from './upstream.ts';

export interface WholeList extends CacheHint {
  items: JsonObject[];
}

export const LIST_OF = new Map(Object.entries(LISTS).map(([list, method]) => [method as string, list as ListName]));

export const listChanged = (list: ListName): string => `notifications/${KINDS[list]}/list_changed`;

const announcing = (declared: unknown, [key, ...rest]: string[]): unknown =>
  key === undefined
    ? { ...objectOr(declared), listChanged: true }
    : { ...objectOr(declared), [key]: announcing(objectOr(declared)[key], rest) };

/** For lists that the proxy itself can change. */
export const withListChanges = (
  capabilities: ServerCapabilities,
  kinds: readonly ListKind[] = LIST_KINDS,
): ServerCapabilities =>
  kinds
    .filter((kind) => offers(capabilities, LISTS[kind]))
    .reduce((changed, kind) => announcing(changed, declarationOf(LISTS[kind])) as ServerCapabilities, capabilities);

/** The event types as they are where webhooks cannot work. One with no other mode is left out. */
export const withoutWebhooks = (types: readonly JsonObject[]): JsonObject[] =>
  types.flatMap((type): JsonObject[] => {
    if (!Array.isArray(type.delivery) || !type.delivery.includes('webhook')) return [type];
    const delivery = type.delivery.filter((mode) => mode !== 'webhook');
    return delivery.length > 0 ? [{ ...type, delivery }] : [];
  });

/** Whether it is a request about one event type. */
export const namesEventType = (method: string): boolean => registry.named(method)?.argumentsOf === 'events';

export const NO_CURSOR = new Fault('badParams', 'The cursor is not valid: this list has only one page.');

export const isUnknownMethod = ({ reason, code }: Fault): boolean => reason === 'unknownMethod' || code === -32601;

/** A result that is made of several is fresh and public only while all of them are. */
export const strictestHint = (parts: readonly { ttlMs?: unknown; cacheScope?: unknown }[]): CacheHint => ({
  ttlMs: parts.length === 0 ? 0 : Math.max(0, Math.min(...parts.map(({ ttlMs }) => Number(ttlMs) || 0))),
  cacheScope: parts.length > 0 && parts.every(({ cacheScope }) => cacheScope === 'public') ? 'public' : 'private',
});

/** A result that the proxy makes itself, in the client's era. */
export const ownResult = ({ revision }: ClientProfile, result: JsonObject, hint?: CacheHint): JsonObject =>
  eraOf(revision) === 'modern' ? { ...result, resultType: 'complete', ...hint } : result;

/** For the proxy's own request. A log that arrives meanwhile may be about another call, so it goes on to the host. */
export const requesterFor = (client: ClientProfile, host: Host): Requester => ({
  ...ownRequester(client),
  notify: (method, params) => host.notify(method, params),
});

export async function readWholeList(
  upstream: Upstream,
  list: ListName,
  requester: Requester,
  onNameless?: () => void,
): Promise<WholeList | Fault> {
  const pages: JsonObject[] = [];
  const requestPage = async (params: JsonObject): Promise<JsonObject> => {
    const page = await upstream.request(LISTS[list], params, requester);
    if (page instanceof Fault) throw page;
    pages.push(page);
    return page;
  };
  // An item that breaks the specification is for the host to judge.
  return readAllPages(list, requestPage, () => {}).then(
    (items) => {
      if (pages.flatMap((page) => page[list]).length > items.length) onNameless?.();
      return { items: items as JsonObject[], ...strictestHint(pages) };
    },
    (error) => (error instanceof Fault ? error : new Fault('internal', messageOf(error))),
  );
}
