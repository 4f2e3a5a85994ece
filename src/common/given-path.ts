import { realpathSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve } from 'node:path';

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

/**
 * For a path made from `import.meta.url` or `__dirname`, whose links Node has resolved: the same file, reached through the
 * links by which the program was started.
 */
export function withLinksOfProgram(path: string): string {
  if (leadsTo(path) !== path) return path;
  for (const start of [dirname(process.argv[1] ?? ''), absoluteAsGiven('.')].filter((folder) => isAbsolute(folder))) {
    const linked = resolve(start, relative(leadsTo(start) ?? start, path));
    if (linked !== path && leadsTo(linked) === path) return linked;
  }
  return path;
}
