import type { ResourceEntry } from './entries.ts';

export interface Resources {
  readonly resources: ReadonlyMap<string, ResourceEntry>;
  readonly resourceTemplates: ReadonlyMap<string, ResourceEntry>;
}

export function findResource(catalog: Resources, uri: string): [ResourceEntry, Record<string, string>] | undefined {
  const exact = catalog.resources.get(uri);
  if (exact) return [exact, {}];
  // Of several templates that match, the one whose variables match the least text is the most specific.
  let best: { found: [ResourceEntry, Record<string, string>]; left: number } | undefined;
  for (const entry of catalog.resourceTemplates.values()) {
    const variables = entry.template?.match(uri);
    const left = Object.values(variables ?? {}).join('').length;
    if (variables && (!best || left < best.left)) best = { found: [entry, variables], left };
  }
  return best?.found;
}
