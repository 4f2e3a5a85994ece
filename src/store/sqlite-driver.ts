// Node has SQLite built in from 22.13. Before that, the package libsql provides it. Both use the same files.
import { systemCodeOf, type ToolkitError, usageError } from '../common/errors.ts';
import { requireNow } from '../common/installation.ts';
import { withoutProcessWarning } from '../patches/process-warning.ts';
import { NO_SQLITE } from './store.ts';

/** What the two drivers have in common. Parameters are anonymous, because early `node:sqlite` cannot bind `?1`. */
export interface Statement {
  get(...values: unknown[]): unknown;
  run(...values: unknown[]): { changes: number };
}

export interface Database {
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

type Driver = new (path: string) => Database;

const SQLITE_BUSY = 5;

export const noSqlite = (): ToolkitError =>
  usageError(
    NO_SQLITE,
    `The server's store needs SQLite, which Node ${process.versions.node} does not have.`,
    'Use Node 22.13 or later, run npm install libsql in the folder of the server, or set MCPRIG_STORE to a Redis URL.',
  );

function libsql(): Driver | undefined {
  try {
    return requireNow<Driver>('libsql');
  } catch {
    // A packed server does not include it, and it has no build for Windows on Arm.
    return undefined;
  }
}

export function sqliteDriver(): Driver | undefined {
  const builtIn = withoutProcessWarning(/^SQLite is an experimental/, () => process.getBuiltinModule('node:sqlite'));
  return (builtIn as { DatabaseSync: Driver } | undefined)?.DatabaseSync ?? libsql();
}

/** Whether another connection holds the lock. Each driver may give an extended code, such as `SQLITE_BUSY_RECOVERY`. */
export const isBusy = (error: unknown): boolean =>
  systemCodeOf(error)?.startsWith('SQLITE_BUSY') || ((error as { errcode: number }).errcode & 0xff) === SQLITE_BUSY;
