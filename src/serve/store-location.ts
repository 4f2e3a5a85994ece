import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { usageError } from '../common/errors.ts';
import { dataFolder } from '../common/home.ts';
import { discover } from '../modules/discover.ts';
import { remoteStoreAt, type StoreLocation } from '../store/store.ts';

const STORE_VARIABLE = 'MCPRIG_STORE';

const isStoreUrl = (text: string): boolean =>
  URL.canParse(text) && remoteStoreAt(text)?.accepts(new URL(text)) === true && !/%(?![\da-f]{2})/i.test(text);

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
  const isUrl = /^[a-z][a-z\d+.-]+:\/\//i.test(store);
  if (isUrl ? !isStoreUrl(store) : existsSync(resolve(store)) && !statSync(resolve(store)).isFile()) {
    throw usageError(
      'usage',
      'The store is neither a file nor a Redis URL.',
      'Write the path of a file, or redis://host:port/0 with any password percent-encoded; rediss:// for TLS.',
    );
  }
  return { address: isUrl ? store : resolve(store), name: name ?? project.name };
}
