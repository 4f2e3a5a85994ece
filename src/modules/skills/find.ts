// Finds and reads the files of a skills folder, and none outside it.
import { closeSync, constants, fstatSync, openSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, join, relative, sep } from 'node:path';
import { unreadable } from '../../common/files.ts';
import { limits } from '../../common/limits.ts';
import { withCommas } from '../../common/text.ts';
import { entriesOf, isIgnored } from '../discover.ts';
import { loadError, loadWarning } from '../manifest.ts';
import { SKIP_FILE, skippedIn } from './skipped.ts';

export interface FoundFile {
  /** From the skills folder, with forward slashes. */
  path: string;
  /** With no link in it. */
  real: string;
}

export interface Search {
  /** Gets each folder before it is read, so that it can be watched even if the search fails. */
  onFolder?(real: string): void;
  /** Gets each file that is served, by its path with no link in it. */
  onFile?(real: string, bytes: Buffer): void;
  warn(message: string): void;
}

function targetOf(link: string): string | undefined {
  try {
    return realpathSync(link);
  } catch {
    return undefined;
  }
}

/** `root` has no link in it. */
export function findFiles(root: string, { onFolder, warn }: Search): FoundFile[] {
  const files: FoundFile[] = [];
  const unmetSkips = skippedIn(root);
  let count = 0;

  function follow(link: string, ancestors: readonly string[]): string | undefined {
    const real = targetOf(link);
    const inside = real === undefined ? '..' : relative(root, real);
    // `..` starts with a dot too.
    if (real && !isAbsolute(inside) && !inside.split(sep).some(isIgnored) && !ancestors.includes(real)) return real;
    const message = 'This link is not served: it leads out of the skills folder, to a hidden file, or to no end.';
    warn(loadWarning({ file: link }, message, 'Put a copy in its place.'));
    return undefined;
  }

  function search(folder: string, prefix: string, ancestors: readonly string[]): void {
    onFolder?.(folder);
    for (const entry of entriesOf(folder)) {
      if (isIgnored(entry.name) || unmetSkips.delete(prefix + entry.name)) continue;
      if (++count > limits.skillsFolderEntries) {
        const message = `The skills folder is over the limit of ${withCommas(limits.skillsFolderEntries)} files and folders.`;
        throw loadError({ file: root }, message, 'Name a folder that holds only skills.');
      }
      const inside = join(folder, entry.name);
      const real = entry.isSymbolicLink() ? follow(inside, ancestors) : inside;
      if (!real) continue;
      const target = entry.isSymbolicLink() ? statSync(real) : entry;
      if (target.isDirectory()) search(real, `${prefix}${entry.name}/`, [...ancestors, real]);
      else if (target.isFile()) files.push({ path: prefix + entry.name, real });
    }
  }

  search(root, '', [root]);
  for (const line of unmetSkips.values()) {
    const fix = "Write a skill's folder as its path from the skills folder, with no wildcard.";
    warn(loadWarning({ file: join(root, SKIP_FILE), line }, 'This line leaves nothing out.', fix));
  }
  return files;
}

/** `admit` gets the size first, and throws to refuse it. A link or pipe that took the file's place is not read. */
export function readFound({ real }: FoundFile, admit: (size: number) => void): Buffer {
  let descriptor: number;
  try {
    descriptor = openSync(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  } catch (error) {
    throw unreadable(real, error);
  }
  try {
    const opened = fstatSync(descriptor);
    if (!opened.isFile() || targetOf(real) !== real || statSync(real).ino !== opened.ino)
      throw unreadable(real, 'it was replaced while the folder was read');
    admit(opened.size);
    return readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
