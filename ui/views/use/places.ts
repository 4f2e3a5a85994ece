// Where an item is in the page.
import type { ItemRef } from '../../../src/features/ui/use/listed.ts';
import { navigate } from '../../route.ts';

/** With `edit`, its form starts with the arguments of that call. */
export function showItem({ list, key }: ItemRef, { edit, replace }: { edit?: number; replace?: boolean } = {}): void {
  const isTemplate = list === 'resourceTemplates';
  navigate(isTemplate ? 'resources' : list, { key, list: isTemplate ? list : undefined, edit }, { replace });
}
