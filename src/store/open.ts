import { isRemoteStore, type Store } from './store.ts';

/** Each driver loads only when it is used. */
export const openStore = async (address: string): Promise<Store> =>
  isRemoteStore(address)
    ? (await import('./redis.ts')).openRedis(address.replace(/^valkey/, 'redis'))
    : (await import('./sqlite.ts')).openSqlite(address);
