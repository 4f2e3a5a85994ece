import { join, resolve } from 'node:path';
import { usageError } from '../common/errors.ts';
import { dataFolder } from '../common/home.ts';
import { discover } from '../modules/discover.ts';
import { isRedisAddress, type StoreLocation } from '../store/store.ts';

const STORE_VARIABLE = 'MCPRIG_STORE';

/** In the default store, a project is known by its path, so that two folders of one name share nothing. Replicas share a name. */
export function locateStore({
  path,
  name,
  store = process.env[STORE_VARIABLE] || undefined,
}: {
  path: string;
  name?: string | undefined;
  store?: string | undefined;
}): StoreLocation {
  const project = discover(path);
  if (store === undefined) return { address: join(dataFolder(), 'store.db'), name: project.path };
  if (/^[a-z][a-z\d+.-]+:\/\//i.test(store) && !(isRedisAddress(store) && URL.canParse(store))) {
    throw usageError(
      'usage',
      'The store is neither a file nor a Redis URL.',
      'Write a path, or redis://[:password@]host[:port][/database]; rediss:// for TLS.',
    );
  }
  return { address: isRedisAddress(store) ? store : resolve(store), name: name ?? project.name };
}
