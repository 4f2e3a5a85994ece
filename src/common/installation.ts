import { createRequire } from 'node:module';
import { join } from 'node:path';

// The build fills these in.
declare const BUILD: { version: string; id: string };

export const VERSION: string = BUILD.version;

/** Changes whenever our own code or dependencies do, so that nothing cached by another build is trusted. */
export const BUILD_ID: string = BUILD.id;

/** A file of this installation, by its path from the package root. Every built file sits in `dist/`. */
export const installedFile = (path: string): string => join(import.meta.filename, '../..', path);

/** Loads a heavy dependency at first use, where the caller cannot wait for `import()`. */
export const requireNow: NodeJS.Require = createRequire(import.meta.filename);

/** `import()`, which code that V8 restored from a cache cannot do by itself. */
export const importNow = <T = unknown>(specifier: string, options?: ImportCallOptions): Promise<T> =>
  requireNow('./import.cjs')(specifier, options);
