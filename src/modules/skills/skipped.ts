import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import { readTextFile } from '../../common/files.ts';

/** In the skills folder. It names the folders that are not served, one on each line. */
export const SKIP_FILE = '.mcprig-skip';

/** The line of each folder, by its path from `root`. */
export function skippedIn(root: string): Map<string, number> {
  const file = join(root, SKIP_FILE);
  const lines = existsSync(file) ? readTextFile(file).split('\n') : [];
  return new Map(
    lines.flatMap((line, index) => {
      const written = line.trim().replaceAll('\\', '/');
      if (written === '' || written.startsWith('#')) return [];
      return [[posix.normalize(written).replace(/^\/|\/$/g, ''), index + 1] as const];
    }),
  );
}
