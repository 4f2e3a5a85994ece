import { realpathSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';

function leadsTo(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}

/**
 * An absolute path that keeps its links. `process.cwd()` has resolved those of the working folder, but a shell's `PWD`
 * has not. It counts only if it leads to the same file, since a parent that is not a shell leaves its own there.
 */
export function absoluteAsGiven(path: string): string {
  const resolved = resolve(path);
  const { PWD = '' } = process.env;
  const viaShell = isAbsolute(PWD) ? resolve(PWD, path) : resolved;
  if (viaShell === resolved) return resolved;
  const target = leadsTo(viaShell);
  return target !== undefined && target === leadsTo(resolved) ? viaShell : resolved;
}
