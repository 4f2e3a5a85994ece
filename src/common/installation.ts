// Finds the installed package and its dependencies. An application that bundled the library may have neither.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { BUILD_ID, PATH_TO_ROOT, VERSION, vendoredPackages } from './build-info.ts';
import { usageError } from './errors.ts';

export { BUILD_ID, VERSION };

// An application's CommonJS bundle has no `import.meta`.
const runningFile = (): string => import.meta.filename ?? __filename;

function findRoot(): string | undefined {
  if (PATH_TO_ROOT) return join(dirname(runningFile()), PATH_TO_ROOT);
  try {
    const folder = dirname(createRequire(runningFile()).resolve('mcprig/package.json'));
    return readFileSync(join(folder, 'dist/build-id'), 'utf8') === BUILD_ID ? folder : undefined;
  } catch {
    return undefined;
  }
}

let installation: { root: string | undefined } | undefined;

/** At first use, so that importing this file does nothing. */
function packageRoot(): string | undefined {
  installation ??= { root: findRoot() };
  return installation.root;
}

/** A file of this installation, by its path from the package root. */
export function installedFile(path: string): string {
  const root = packageRoot();
  if (root) return join(root, path);
  throw usageError(
    'library.not-installed',
    `Serving modules needs the mcprig package on disk, and the build that ${runningFile()} contains is not installed beside it.`,
    `Install the mcprig ${VERSION} that you bundled in a node_modules folder beside or above that file. After an upgrade, bundle again.`,
  );
}

let installedRequire: NodeJS.Require | undefined;

/** Loads a heavy dependency at first use, where the caller cannot wait for `import()`. Paths start from dist/. */
export function requireNow<T = unknown>(specifier: string): T {
  // A packed server knows its root, and has its packages in this table.
  const loadCopy = PATH_TO_ROOT || !packageRoot() ? vendoredPackages()[specifier] : undefined;
  if (loadCopy) return loadCopy() as T;
  installedRequire ??= createRequire(installedFile('dist/index.js'));
  return installedRequire(specifier);
}

/** `import()`, which code that V8 restored from a cache cannot do by itself. */
export const importNow = <T = unknown>(specifier: string, options?: ImportCallOptions): Promise<T> =>
  requireNow<typeof importNow>('./import.cjs')(specifier, options);
