// The extensions that modules can serve.
import type { Eventually } from '../common/eventually.ts';
import type { JsonObject } from '../common/json.ts';
import { APPS } from '../protocol/apps.ts';
import { EVENTS } from '../protocol/events.ts';
import type { Extension } from '../protocol/extensions.ts';
import type { Outcome } from '../protocol/outcome.ts';
import { SKILLS } from '../protocol/skills.ts';
import { TASKS } from '../protocol/tasks.ts';
import type { Catalog } from './catalog/catalog.ts';
import type { Served } from './catalog/handlers.ts';
import { SKILL_HANDLERS } from './catalog/skills.ts';
import type { Call } from './dispatch/call.ts';
import type { Executor } from './execution/executor.ts';
import { TASK_HANDLERS } from './tasks/handlers.ts';

type Handler = (params: never, call: Call, served: Served & { executor: Executor }) => Eventually<Outcome | undefined>;

interface ServedExtension {
  extension: Extension;
  /** While this is false, the extension is not declared and its methods are unknown. */
  isUsed(catalog: Catalog): boolean;
  /** A server with no store does not declare it. */
  needsStore?: true;
  /** Its lists need none: the catalog serves those. An extension that is loaded on demand adds its own then. */
  handlers?: Record<string, Handler>;
}

const SERVED: ServedExtension[] = [
  { extension: TASKS, isUsed: () => true, needsStore: true, handlers: TASK_HANDLERS },
  { extension: APPS, isUsed: (catalog) => catalog.hasPages },
  { extension: SKILLS, isUsed: (catalog) => catalog.directories !== undefined, handlers: SKILL_HANDLERS },
  { extension: EVENTS, isUsed: (catalog) => catalog.events.size > 0, needsStore: true },
];

const BY_METHOD = new Map(
  SERVED.flatMap((served) => Object.keys(served.extension.methods ?? {}).map((method) => [method, served])),
);

export const EXTENSION_HANDLERS: Record<string, Handler> = Object.assign({}, ...SERVED.map(({ handlers }) => handlers));

export const isServed = (method: string, catalog: Catalog): boolean => BY_METHOD.get(method)?.isUsed(catalog) ?? true;

export function declaredExtensions(catalog: Catalog, hasStore: boolean): Record<string, JsonObject> | undefined {
  const used = SERVED.filter(({ isUsed, needsStore }) => isUsed(catalog) && (hasStore || !needsStore));
  if (used.length === 0) return undefined;
  return Object.fromEntries(used.map(({ extension: { id, settings } }) => [id, settings]));
}
