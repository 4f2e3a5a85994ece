// These are the values for running the source directly. The build replaces this file with one that has constants.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const VERSION: string = JSON.parse(
  readFileSync(join(import.meta.dirname, '../../package.json'), 'utf8'),
).version;

/** Part of every cache key, so that nothing cached by other code is used. The source may have changed since any run. */
export const BUILD_ID: string = `source-${process.pid}-${Date.now()}`;
