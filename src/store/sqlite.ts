import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../common/errors.ts';
import { type Database, isBusy, noSqlite, type Statement, sqliteDriver } from './sqlite-driver.ts';
import { SqliteFiles } from './sqlite-files.ts';
import { type Store, type Subscriber, SWEEP_MS } from './store.ts';

const FORMAT = 1;

const TABLES = `
  CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS records_by_expiry ON records (expires);
  CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY AUTOINCREMENT, channel TEXT NOT NULL, text TEXT NOT NULL, sent INTEGER NOT NULL);
  PRAGMA user_version = ${FORMAT};`;

// Lists come back as one JSON value, because libsql's row iterators hold native memory until a collection.
const QUERIES = {
  get: 'SELECT value FROM records WHERE key = ? AND expires > ?',
  insert: `INSERT INTO records VALUES (?, ?, ?)
    ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires WHERE expires <= ?`,
  update: 'UPDATE records SET value = ?, expires = ? WHERE key = ? AND value = ? AND expires > ?',
  remove: 'DELETE FROM records WHERE key = ? AND value = ? AND expires > ?',
  keys: "SELECT json_group_array(key) AS value FROM records WHERE key >= ? AND key < ? || x'ff' AND expires > ?",
  publish: 'INSERT INTO messages (channel, text, sent) VALUES (?, ?, ?)',
  newest: "SELECT coalesce(max(seq), 0) AS value FROM sqlite_sequence WHERE name = 'messages'",
  since: `SELECT json_array(count(*), json_group_array(json_array(channel, text)) FILTER (WHERE channel IN (SELECT value FROM json_each(?)))) AS value
    FROM (SELECT channel, text FROM messages WHERE id > ? AND id <= ? ORDER BY id)`,
  expireRecords: 'DELETE FROM records WHERE expires <= ?',
  expireMessages: 'DELETE FROM messages WHERE sent < ?',
};

const NEVER = Number.MAX_SAFE_INTEGER;
const BUSY_MS = 3_000;
const MESSAGE_MS = 10_000;
/** Poll often while other processes are publishing, and rarely when they are not. */
const POLL_MS = { busy: 5, idle: 50, busyFor: 2_000, atMostEvery: 0.5 };

let gaveUpAt = 0;

/** Retries while another process is writing. SQLite's own busy timeout would block the event loop. */
async function retryWhileBusy<T>(work: () => T): Promise<T> {
  // Work that was queued behind a timeout has already waited.
  const giveUpAt = Date.now() + (Date.now() - gaveUpAt < POLL_MS.idle ? 0 : BUSY_MS);
  for (;;) {
    try {
      return work();
    } catch (error) {
      if (!isBusy(error)) throw error;
      if (Date.now() >= giveUpAt) {
        gaveUpAt = Date.now();
        throw error;
      }
      await sleep(1 + Math.random() * 4);
    }
  }
}

function createFile(path: string): void {
  try {
    // It holds the sealing key, and SQLite gives its side files the same mode.
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    closeSync(openSync(path, 'a', 0o600));
  } catch (error) {
    throw new Error(`${messageOf(error)}. Give --store a file, or MCPRIG_HOME a folder, that the server can write to.`);
  }
}

export async function openSqlite(path: string): Promise<Store> {
  const Driver = sqliteDriver();
  if (!Driver) throw noSqlite();
  if (!existsSync(path)) createFile(path);
  return retryWhileBusy(() => {
    const database = new Driver(path);
    try {
      database.exec('PRAGMA busy_timeout = 0');
      const { user_version: format } = database.prepare('PRAGMA user_version').get() as { user_version: number };
      if (format > FORMAT) throw new Error(`it has format version ${format}, and this mcprig reads up to ${FORMAT}`);
      database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
      if (format < FORMAT) database.exec(TABLES);
      // The side files appear at the first read.
      database.exec('SELECT 1 FROM records LIMIT 0');
      return new SqliteStore(database, new SqliteFiles(path));
    } catch (error) {
      database.close();
      throw error;
    }
  });
}

class SqliteStore implements Store {
  readonly #database: Database;
  readonly #files: SqliteFiles;
  readonly #statements = new Map<string, Statement>();
  readonly #subscribers = new Map<string, Subscriber[]>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();
  #poller: NodeJS.Timeout | undefined;
  #delivered = 0;
  #polledAt = 0;
  #lastMessageAt = 0;
  #closed = false;

  constructor(database: Database, files: SqliteFiles) {
    this.#database = database;
    this.#files = files;
    // A short-lived process would otherwise never sweep.
    this.#sweep();
  }

  get(key: string): Promise<string | undefined> {
    return this.#run(() => this.#read<string>('get', key, Date.now()));
  }

  swap(key: string, expected: string | undefined, next: string | undefined, ttlMs?: number): Promise<boolean> {
    return this.#run(() => {
      const now = Date.now();
      const expires = ttlMs === undefined ? NEVER : now + ttlMs;
      if (next === undefined)
        return expected === undefined
          ? this.#read('get', key, now) === undefined
          : this.#write('remove', key, expected, now);
      return expected === undefined
        ? this.#write('insert', key, next, expires, now)
        : this.#write('update', next, expires, key, expected, now);
    });
  }

  sync(): Promise<void> {
    return this.#files.sync();
  }

  keys(prefix: string): Promise<string[]> {
    return this.#run(() => JSON.parse(this.#read<string>('keys', prefix, prefix, Date.now()) ?? '[]'));
  }

  async publish(channel: string, text: string): Promise<void> {
    await this.#run(() => this.#write('publish', channel, text, Date.now()));
    // An answer may follow.
    this.#lastMessageAt = performance.now();
  }

  async subscribe(channel: string, subscriber: Subscriber): Promise<void> {
    if (this.#subscribers.size === 0) this.#delivered = await retryWhileBusy(() => this.#newest());
    else this.#deliver();
    this.#subscribers.set(channel, [...(this.#subscribers.get(channel) ?? []), subscriber]);
    if (!this.#poller) this.#poll();
  }

  catchUp(): void {
    if (this.#poller && performance.now() - this.#polledAt > POLL_MS.atMostEvery) this.#deliver();
  }

  async close(): Promise<void> {
    clearTimeout(this.#poller);
    clearInterval(this.#sweeper);
    if (this.#closed) return;
    this.#closed = true;
    // The last connection to close deletes the log, which a sync has yet to open.
    await this.#files.synced();
    this.#database.close();
  }

  #run<T>(work: () => T): Promise<T> {
    return retryWhileBusy(() => {
      this.#checkFiles();
      return work();
    });
  }

  /** SQLite keeps using a deleted file, and everything written to it is lost when the process ends. */
  #checkFiles(): void {
    const lost = this.#closed ? undefined : this.#files.lost();
    if (!lost) return;
    // The log that we still hold open is the only copy of the latest writes.
    if (lost.isOnlyLogDeleted) this.#database.exec('PRAGMA wal_checkpoint(PASSIVE)');
    throw new Error(`${lost.path} was deleted or replaced while in use. Restart every server that uses this store.`);
  }

  #poll(): void {
    this.#deliver();
    const isActive = performance.now() - this.#lastMessageAt < POLL_MS.busyFor;
    this.#poller = setTimeout(() => this.#poll(), isActive ? POLL_MS.busy : POLL_MS.idle).unref();
  }

  #deliver(): void {
    this.#polledAt = performance.now();
    let messages: [channel: string, text: string][];
    let missed: boolean;
    try {
      const newest = this.#newest();
      if (newest === this.#delivered) return;
      const channels = JSON.stringify([...this.#subscribers.keys()]);
      const [count, found] = JSON.parse(this.#read<string>('since', channels, this.#delivered, newest) ?? '');
      messages = found;
      missed = count < newest - this.#delivered;
      this.#delivered = newest;
    } catch {
      // The messages stay where they are, for the next poll.
      return;
    }
    if (missed) for (const subscriber of [...this.#subscribers.values()].flat()) subscriber.gap();
    for (const [channel, text] of messages) {
      this.#lastMessageAt = this.#polledAt;
      for (const subscriber of this.#subscribers.get(channel) ?? []) subscriber.message(text);
    }
  }

  #newest(): number {
    return this.#read<number>('newest') ?? 0;
  }

  #sweep(): void {
    try {
      this.#checkFiles();
      this.#write('expireRecords', Date.now());
      this.#write('expireMessages', Date.now() - MESSAGE_MS);
    } catch {
      // Reads ignore what has expired, so it can wait for the next sweep.
    }
  }

  #statement(name: keyof typeof QUERIES): Statement {
    if (this.#closed) throw new Error('it is closed');
    let statement = this.#statements.get(name);
    if (!statement) {
      statement = this.#database.prepare(QUERIES[name]);
      this.#statements.set(name, statement);
    }
    return statement;
  }

  #read<T>(name: keyof typeof QUERIES, ...values: unknown[]): T | undefined {
    return (this.#statement(name).get(...values) as { value: T } | undefined)?.value;
  }

  /**
   * Takes the write lock in a separate statement. libsql never resets a statement that found the file busy, which
   * would pin this connection to an old snapshot: stale reads, and no more writes.
   */
  #write(name: keyof typeof QUERIES, ...values: unknown[]): boolean {
    const statement = this.#statement(name);
    this.#database.exec('BEGIN IMMEDIATE');
    try {
      const { changes } = statement.run(...values);
      this.#database.exec('COMMIT');
      return changes > 0;
    } catch (error) {
      try {
        this.#database.exec('ROLLBACK');
      } catch {
        // After some errors, such as a full disk, SQLite has rolled back already.
      }
      throw error;
    }
  }
}
