// The pages of MCP Apps, and the tools that link to them.
import { usageError } from '../../common/errors.ts';
import { quote } from '../../common/text.ts';
import { APPS, PAGE_TYPE } from '../../protocol/apps.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import type { ResourceContents } from '../../protocol/shapes/content.ts';
import type { ToolDefinition } from './definitions.ts';
import type { Listed, ResourceEntry, ToolEntry } from './entries.ts';
import { findResource, type Resources } from './find-resource.ts';

export const isPage = ({ item }: ResourceEntry): boolean => item.mimeType === PAGE_TYPE;

/** Hosts take a page's policy from the `resources/read` result, and only newer ones fall back on the list. */
export const asPage = (contents: ResourceContents, { item }: ResourceEntry): ResourceContents => ({
  ...contents,
  mimeType: contents.mimeType ?? PAGE_TYPE,
  _meta: item._meta?.ui ? { ui: item._meta.ui, ...contents._meta } : contents._meta,
});

/** A link to a missing page shows as a blank frame in the host, with no error anywhere. */
export function requirePage(catalog: Resources, { definition, label, origin }: ToolEntry): void {
  const uri = definition.ui?.resourceUri;
  const [page] = (uri && findResource(catalog, uri)) || [];
  if (uri === undefined || (page && isPage(page))) return;
  throw usageError(
    'definition.invalid',
    `${origin ? `${origin()}: ` : ''}The ${label} is linked to ${quote(uri)}, which is not a page of this server.`,
    'Correct the URI, or define a resource with that ui:// URI. At run time, add the page before its tools.',
  );
}

/** A client without the extension knows nothing of visibility, and would offer such a tool to its model. */
export const isOnlyForPages = ({ definition }: Listed): boolean =>
  (definition as ToolDefinition | undefined)?.ui?.visibility?.includes('model') === false;

export const showsPages = ({ capabilities }: ClientProfile): boolean => Boolean(capabilities.extensions?.[APPS.id]);
