import { createRequire } from 'node:module';
import { join } from 'node:path';

export { BUILD_ID, VERSION } from './build-info.ts';

// This file is in src/common/, and the bundles are in dist/.
const root = join(import.meta.filename, import.meta.filename.endsWith('.cjs') ? '../..' : '../../..');

/** A file of this installation, by its path from the package root. */
export const installedFile = (path: string): string => join(root, path);

/** Loads a heavy dependency at first use, where the caller cannot wait for `import()`. */
export const requireNow: NodeJS.Require = createRequire(installedFile('dist/core.cjs'));

/** `import()`, which code that V8 restored from a cache cannot do by itself. */
export const importNow = <T = unknown>(specifier: string, options?: ImportCallOptions): Promise<T> =>
  requireNow('./import.cjs')(specifier, options);
