import { sqliteDriver } from '../../src/store/sqlite-driver.ts';

/** The store's own driver. Two copies of SQLite in one process would not see each other's locks. */
export const Database = sqliteDriver();
