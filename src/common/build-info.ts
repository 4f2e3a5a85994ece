// These are the values for running the source directly. The build replaces this file: see scripts/build/plugins.js.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** From the folder of the running file. The library has none, because an application may bundle it into any folder. */
export const PATH_TO_ROOT: string | undefined = '../..';

export const VERSION: string = JSON.parse(
  readFileSync(join(import.meta.dirname, PATH_TO_ROOT, 'package.json'), 'utf8'),
).version;

/** Part of every cache key, so that nothing cached by other code is used. The source may have changed since any run. */
export const BUILD_ID: string = `source-${process.pid}-${Date.now()}`;

/** In the library, copies of the packages that the client loads with `requireNow`, which a bundler cannot follow. */
export const vendoredPackages = (): Record<string, () => unknown> => ({});
