import { IN_MEMORY, isRemoteStore, type Store } from './store.ts';

/** Each driver loads only when it is used. */
export async function openStore(address: string): Promise<Store> {
  if (address === IN_MEMORY) return new (await import('./memory.ts')).MemoryStore();
  return isRemoteStore(address)
    ? (await import('./redis.ts')).openRedis(address.replace(/^valkey/, 'redis'))
    : (await import('./sqlite.ts')).openSqlite(address);
}

/** Where there is no SQLite, a server that keeps no state still needs its sessions, input rounds and subscriptions. */
export async function openDefaultStore(address: string, warn: (message: string) => void): Promise<Store> {
  const { noSqlite, sqliteDriver } = await import('./sqlite-driver.ts');
  if (sqliteDriver()) return openStore(address);
  const refusal = noSqlite();
  warn(`Without SQLite, sessions and input requests stay in this process, and no state can be stored. ${refusal.fix}`);
  return new (await import('./memory.ts')).MemoryStore(refusal);
}
