// The rules for MCP Apps, which both the checks and the preview apply.
import { dig, type JsonObject, objectOr } from '../common/json.ts';
import { isPageUri, pageCsp } from '../protocol/apps.ts';
import { APPS_PAGE } from './rule.ts';

export const APP_TOOL_META = {
  id: 'apps.tool-meta',
  title: "A tool's app has a ui:// URI and a valid visibility",
  level: 'MUST',
  spec: `${APPS_PAGE}#resource-discovery`,
  fix: 'Set _meta.ui.resourceUri to a ui:// URI, and list only "model" and "app" in _meta.ui.visibility.',
} as const;

/** `true`, the problem, or `undefined` if the tool has no app. */
export function checkToolMeta(tool: JsonObject): true | string | undefined {
  const { resourceUri, visibility } = objectOr(dig(tool, '_meta', 'ui'));
  if (resourceUri === undefined) return undefined;
  if (!isPageUri(String(resourceUri))) return `has the resourceUri ${JSON.stringify(resourceUri)}`;
  const isKnown = Array.isArray(visibility) && visibility.every((who) => who === 'model' || who === 'app');
  return visibility === undefined || isKnown || `has the visibility ${JSON.stringify(visibility)}`;
}

export const APP_EXISTS = {
  id: 'apps.resource-exists',
  title: "A tool's app resource can be read",
  level: 'MUST',
  spec: `${APPS_PAGE}#behavior`,
  fix: 'Serve the URI in _meta.ui.resourceUri through resources/read.',
} as const;

export const APP_MIME_TYPE = {
  id: 'apps.mime-type',
  title: 'An app has the MIME type text/html;profile=mcp-app',
  level: 'MUST',
  spec: `${APPS_PAGE}#content-requirements`,
  fix: 'Set that mimeType on the contents of the resource.',
} as const;

export const mimeTypeFlaw = ({ mimeType }: JsonObject): string | false =>
  !/^text\/html;\s*profile=mcp-app$/i.test(String(mimeType)) &&
  `has the MIME type ${JSON.stringify(mimeType)} instead of text/html;profile=mcp-app`;

export const APP_CSP = {
  id: 'apps.csp',
  title: "An app's content security policy consists of lists of origins",
  level: 'MUST',
  spec: `${APPS_PAGE}#ui-resource-format`,
  fix: 'Make each member of _meta.ui.csp an array of strings.',
} as const;

export function cspFlaw(contents: JsonObject): string | false {
  const csp = dig(contents, '_meta', 'ui', 'csp');
  const lists = Object.keys(pageCsp.fields).map((key) => dig(csp, key) ?? []);
  const isValid = lists.every((list) => Array.isArray(list) && list.every((origin) => typeof origin === 'string'));
  return csp !== undefined && (objectOr(csp) !== csp || !isValid) && 'has a malformed _meta.ui.csp';
}
