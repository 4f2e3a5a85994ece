// What a server with no store cannot serve.
import { usageError } from '../../common/errors.ts';
import { stateSteps } from '../middleware/stateful.ts';
import type { Catalog } from './catalog.ts';
import type { ToolDefinition } from './definitions.ts';
import type { Entry } from './entries.ts';

/** Each field of a definition that needs a store, with the tag that sets it. */
export const STORE_TAGS = {
  cacheMs: '@cached',
  throttle: '@throttled',
  lock: '@locked',
  concurrency: '@queued',
  task: '@async',
  resumable: '@resumable',
} as const;

export function storeNeedsOfDefinition(
  definition: Pick<ToolDefinition, keyof typeof STORE_TAGS | 'confirm'>,
  isRepeatable: boolean,
): string[] {
  const needs = Object.entries(STORE_TAGS).flatMap(([field, tag]) =>
    definition[field as keyof typeof STORE_TAGS] ? `${tag} (${field})` : [],
  );
  // Only a store can keep one confirmation from being used twice.
  return definition.confirm && !isRepeatable ? [...needs, '@destructive (confirm) without @idempotent'] : needs;
}

const needsOf = ({ definition, repeatable }: Entry): string[] => storeNeedsOfDefinition(definition, repeatable);

const describe = ({ origin, label }: Entry, need: string): string =>
  `${origin ? `${origin()}: ` : ''}The ${label} has ${need}.`;

/** One line for each thing in the catalog that needs a store. */
export function storeNeedsOf(catalog: Catalog): string[] {
  const { tools, resources, resourceTemplates, prompts, schedules } = catalog;
  const entries = [tools, resources, resourceTemplates, prompts].flatMap((list): Entry[] => [...list.values()]);
  return [
    ...entries.flatMap((entry) => needsOf(entry).map((need) => describe(entry, need))),
    ...schedules.map(({ entry }) => describe(entry, '@scheduled')),
    ...Array.from(catalog.events.values(), (entry) => describe(entry, '@event')),
    ...Array.from(stateSteps.get(catalog)?.keys() ?? [], (name) => `The module ${name} has @stateful or settings.`),
  ];
}

/** `fix` says how to get a store. */
export function refuseStoreNeeds(needs: readonly string[], fix: string): void {
  if (needs.length === 0) return;
  const message = ['These need a store, and this server has none:', ...needs].join('\n  ');
  throw usageError('serve.needs-store', message, `Remove them, or ${fix}.`);
}
