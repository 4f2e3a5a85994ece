import { existsSync, realpathSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';

/**
 * Identifies a file: no other can reuse the inode while we hold it open. An empty main file was truncated, and counts
 * as lost.
 */
function inodeOf(path: string, mayBeEmpty: boolean): number | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && (mayBeEmpty || stats.size > 0) ? stats.ino : undefined;
}

/** The files of an open database: itself, its write-ahead log and the log's index. */
export class SqliteFiles {
  readonly #paths: string[];
  readonly #inodes: (number | undefined)[];
  #lastSync: Promise<unknown> = Promise.resolve();
  #nextSync: Promise<void> | undefined;

  constructor(path: string) {
    // SQLite puts the side files next to the target of a link.
    const real = realpathSync(path);
    this.#paths = [path, `${real}-wal`, `${real}-shm`];
    this.#inodes = this.#paths.map((file, index) => inodeOf(file, index > 0));
  }

  /**
   * Resolves when all that has been committed is on the disk. This is what `synchronous = FULL` does at each commit, but it
   * does not block the thread, and writes that come together share one sync.
   */
  sync(): Promise<void> {
    this.#nextSync ??= this.#lastSync.then(async () => {
      this.#nextSync = undefined;
      // Only the log may be opened here: closing any other of the files would drop SQLite's locks on it.
      const log = await open(this.#paths[1] as string, 'r+');
      await log.datasync().finally(() => log.close());
    });
    this.#lastSync = this.#nextSync.catch(() => {});
    return this.#nextSync;
  }

  /** Resolves when no sync is under way. */
  synced(): Promise<unknown> {
    return this.#lastSync;
  }

  /** The first of the files that has been deleted or replaced. */
  lost(): { path: string; isOnlyLogDeleted: boolean } | undefined {
    const path = this.#paths.find((file, index) => inodeOf(file, index > 0) !== this.#inodes[index]);
    return path === undefined ? undefined : { path, isOnlyLogDeleted: path === this.#paths[1] && !existsSync(path) };
  }
}
