import { syncBuiltinESMExports } from 'node:module';

/** Under `serve`, a tool or one of its packages that calls `process.exit()` must not end every other call too. */
export function replaceProcessExit(replacement: typeof process.exit): void {
  process.exit = replacement;
  syncBuiltinESMExports();
}
