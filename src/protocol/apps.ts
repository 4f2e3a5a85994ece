// The MCP Apps extension. It adds no methods: a page is a `ui://` resource, and a tool names its page in `_meta`.
import type { Extension } from './extensions.ts';
import * as s from './shape.ts';

export const APPS = {
  id: 'io.modelcontextprotocol/ui',
  about: { title: 'Apps', stage: 'Stable', date: '2026-01-26' },
  settings: {},
  inHandshake: 'client',
} as const satisfies Extension;

export const PAGE_TYPE = 'text/html;profile=mcp-app';

/** What a client declares under the extension's id. */
export const APPS_CLIENT_SETTINGS = { mimeTypes: [PAGE_TYPE] };

export const isPageUri = (uri: string): boolean => uri.startsWith('ui://');

export const VISIBILITIES = ['model', 'app'] as const;

export const toolUi = s.object({
  resourceUri: s.optional(s.string),
  visibility: s.optional(s.array(s.literal(...VISIBILITIES))),
});

const origins = s.optional(s.array(s.string));
const wanted = s.optional(s.object({}));
const displayMode = s.literal('inline', 'fullscreen', 'pip');

export const pageCsp = s.object({
  connectDomains: origins,
  resourceDomains: origins,
  frameDomains: origins,
  baseUriDomains: origins,
});

export const pagePermissions = s.object({
  camera: wanted,
  microphone: wanted,
  geolocation: wanted,
  clipboardWrite: wanted,
});

export const pageUi = s.object({
  csp: s.optional(pageCsp),
  permissions: s.optional(pagePermissions),
  domain: s.optional(s.string),
  prefersBorder: s.optional(s.boolean),
  availableDisplayModes: s.optional(s.array(displayMode)),
  preferredDisplayMode: s.optional(displayMode),
});

export type ToolUi = s.Infer<typeof toolUi>;
export type PageUi = s.Infer<typeof pageUi>;
