// A store's list of projects. It is one record, and no key is ever moved, so a crash or a second process loses nothing.
import * as s from '../../protocol/shape.ts';
import { prefixOf } from '../ids.ts';
import { type Registration, type SharedStore, StoreError } from '../shared.ts';
import type { Store } from '../store.ts';
import { KEEP, type KeySpace, Table } from '../table.ts';
import {
  type ChoiceContext,
  chooseLocal,
  chooseShared,
  type LocalInstance,
  type ProjectEntry,
  projectEntry,
  type SharedInstance,
} from './choose.ts';

const LIST = 'all';
const PROJECT_KEY = /^mcprig:[\da-f]{32}:/;

/** If the store has only this project's keys, a damaged list cannot have held another project's entry. */
async function holdsOnly(store: Store, namespace: string): Promise<boolean> {
  const keys = await store.keys('mcprig:');
  return keys.every((key) => !PROJECT_KEY.test(key) || key.startsWith(prefixOf(namespace)));
}

export async function register(
  instance: LocalInstance | SharedInstance,
  store: Store,
  shared: SharedStore,
): Promise<Registration> {
  const root: KeySpace = { use: (work) => work(store, 'mcprig:'), restored: () => shared.restored() };
  const table = new Table<ProjectEntry[]>(root, 'projects', s.array(projectEntry), {
    mayBeLocal: true,
    // Only an instance without a name could take the place of another's lost entry.
    isRestorable: instance.name === undefined,
  });
  await table.get(LIST).catch(async (error) => {
    const isDamaged = error instanceof StoreError && !error.retryable;
    if (!isDamaged || !(await holdsOnly(store, shared.location.name))) throw error;
    await table.put(LIST, undefined);
  });

  let ours!: ProjectEntry;
  let warnings: string[] = [];
  const isOurs = ({ namespace }: ProjectEntry): boolean => namespace === ours.namespace;
  await table.update(LIST, async (entries = []) => {
    warnings = [];
    const context: ChoiceContext = {
      entries,
      warn: (message) => warnings.push(message),
      async unlistedKeys(namespace) {
        if (entries.some((entry) => entry.namespace === namespace)) return [];
        const prefix = prefixOf(namespace);
        const keys = await store.keys(prefix);
        // They may be those of an instance that has just been listed, in which case the write fails and this runs again.
        return keys.map((key) => key.slice(prefix.length));
      },
    };
    ours = await ('traits' in instance ? chooseShared(instance, context) : chooseLocal(instance, context));
    if (JSON.stringify(entries.find(isOurs)) === JSON.stringify(ours)) return KEEP;
    return [...entries.filter((entry) => !isOurs(entry)), ours];
  });
  for (const warning of warnings) shared.warn(warning);

  return {
    namespace: ours.namespace,
    async restore() {
      await table.update(LIST, (entries = []) => (entries.some(isOurs) ? KEEP : [...entries, ours]));
    },
  };
}
