import { realpathSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve } from 'node:path';

function tryRealpath(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}

/**
 * An absolute path with its symbolic links unresolved. `process.cwd()` resolves links, but a shell's `PWD` does not.
 * `PWD` is used only if it leads to the same file, since a parent process that is not a shell may leave a stale value.
 */
export function absoluteAsGiven(path: string): string {
  const resolved = resolve(path);
  const { PWD = '' } = process.env;
  const viaShell = isAbsolute(PWD) ? resolve(PWD, path) : resolved;
  if (viaShell === resolved) return resolved;
  const target = tryRealpath(viaShell);
  return target !== undefined && target === tryRealpath(resolved) ? viaShell : resolved;
}

/**
 * Node resolves the symbolic links in `import.meta.url` and `__dirname`. Given such a path, this returns the same file
 * through the links by which the program was started.
 */
export function withLinksOfProgram(path: string): string {
  if (tryRealpath(path) !== path) return path;
  for (const start of [dirname(process.argv[1] ?? ''), absoluteAsGiven('.')].filter((folder) => isAbsolute(folder))) {
    const linked = resolve(start, relative(tryRealpath(start) ?? start, path));
    if (linked !== path && tryRealpath(linked) === path) return linked;
  }
  return path;
}
