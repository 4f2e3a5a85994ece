// Turns a definition's `ui` field into what MCP Apps puts on the wire.
import type { ToolkitError } from '../../common/errors.ts';
import { type JsonObject, objectOr } from '../../common/json.ts';
import { strayKey } from '../../common/known-keys.ts';
import { quote } from '../../common/text.ts';
import { isPageUri, PAGE_TYPE, type PageUi, pageCsp, pagePermissions, pageUi, toolUi } from '../../protocol/apps.ts';
import type { ObjectShape } from '../../protocol/shape.ts';
import type { ResourceDefinition, ToolDefinition } from './definitions.ts';

/** Makes an error about the definition that is being checked. */
interface ErrorFactory {
  invalid(problem: string, fix: string): ToolkitError;
}

/** Hosts write these into a Content-Security-Policy as they are, so nothing but an origin may pass. */
const ORIGIN = /^(https?|wss?):\/\/((\*\.)?[a-z\d-]+(\.[a-z\d-]+)*|\[[\da-f:]+\])(:\d{1,5})?$/i;

/** Some hosts drop all of `ui` over one key that they do not know. */
function refuseUnknownKeys(path: string, value: object | undefined, shape: ObjectShape, errors: ErrorFactory): void {
  const stray = value && strayKey(value, Object.keys(shape.fields));
  if (stray) throw errors.invalid(`has the unknown field "${path}.${stray.key}"`, stray.fix);
}

/** What an author wrote by hand in `_meta.ui` stays, under the checked fields. */
const withUi = (meta: JsonObject | undefined, ui: object): JsonObject => ({
  ...meta,
  ui: { ...objectOr(meta?.ui), ...ui },
});

/** The fields of a listed tool that follow from its `ui`. */
export function linkFields({ ui, _meta }: ToolDefinition, errors: ErrorFactory): { _meta?: JsonObject } {
  if (!ui) return {};
  if ('csp' in ui || 'permissions' in ui)
    throw errors.invalid(
      'has a policy of its own, which hosts ignore',
      "Move csp and permissions to its page's ui field.",
    );
  refuseUnknownKeys('ui', ui, toolUi, errors);
  if (ui.visibility?.length === 0) throw errors.invalid('is visible to nobody', 'List "model", "app" or both.');
  // Older hosts read only the flat key.
  return { _meta: { ...withUi(_meta, ui), ...(ui.resourceUri && { 'ui/resourceUri': ui.resourceUri }) } };
}

function checkPage(ui: PageUi, errors: ErrorFactory): void {
  refuseUnknownKeys('ui', ui, pageUi, errors);
  refuseUnknownKeys('ui.csp', ui.csp, pageCsp, errors);
  refuseUnknownKeys('ui.permissions', ui.permissions, pagePermissions, errors);
  const invalid = Object.values(ui.csp ?? {})
    .flatMap((origins) => origins ?? [])
    .find((origin) => !ORIGIN.test(origin));
  if (invalid !== undefined)
    throw errors.invalid(
      `has ${quote(invalid)} in its policy, which is not an origin`,
      'Write it with a scheme and no path, as in https://api.example.com or https://*.example.com.',
    );
  const { preferredDisplayMode: preferred, availableDisplayModes: available } = ui;
  if (preferred && available && !available.includes(preferred))
    throw errors.invalid(
      `prefers the display mode "${preferred}", which it does not offer`,
      'Add it to availableDisplayModes.',
    );
}

/** The fields that a listed resource gets if it is an MCP Apps page. */
export function pageFields(
  { uri, ui, mimeType = PAGE_TYPE, _meta }: ResourceDefinition,
  errors: ErrorFactory,
): { mimeType?: string; _meta?: JsonObject } {
  const couldBePage = isPageUri(uri) && mimeType === PAGE_TYPE;
  if (!ui) return couldBePage ? { mimeType } : {};
  if (!couldBePage)
    throw errors.invalid('has a ui field, but is not a page', 'Give it a ui:// URI, and leave out its mimeType.');
  checkPage(ui, errors);
  return { mimeType, _meta: withUi(_meta, ui) };
}
