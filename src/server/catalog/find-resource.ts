import type { Fault } from '../../protocol/faults.ts';
import type { Caller } from '../caller.ts';
import type { Call } from '../dispatch/call.ts';
import type { Server } from '../server.ts';
import type { Catalog } from './catalog.ts';
import type { ResourceEntry } from './entries.ts';

export function findResource(catalog: Catalog, uri: string): [ResourceEntry, Record<string, string>] | undefined {
  const exact = catalog.resources.get(uri);
  if (exact) return [exact, {}];
  // Of several templates that match, the one that leaves least to its variables is the most specific.
  let best: { found: [ResourceEntry, Record<string, string>]; left: number } | undefined;
  for (const entry of catalog.resourceTemplates.values()) {
    const variables = entry.template?.match(uri);
    const left = Object.values(variables ?? {}).join('').length;
    if (variables && (!best || left < best.left)) best = { found: [entry, variables], left };
  }
  return best?.found;
}

/** Hearing that a resource has changed takes the same rights as reading it. */
export const barredFromFollowing = (uris: readonly string[], call: Call): Fault | undefined =>
  call.server.access?.refusal(
    call,
    uris.flatMap((uri) => findResource(call.catalog, uri)?.[0] ?? []),
  );

/** Asked at each change, since a resource or its rule can be newer than the subscription. */
export const mayHearOf = (uri: string, caller: Caller, { access, catalog }: Server): boolean =>
  access?.allows(caller, findResource(catalog, uri)?.[0].access ?? {}) ?? true;
