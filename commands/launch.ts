// Picks the bundle for a command line, and loads it through V8's code cache.
import { readFileSync } from 'node:fs';
import { loadWithCodeCache } from '../src/common/compiled-code.ts';
import { BUILD_ID, installedFile } from '../src/common/installation.ts';

/** By then a server has compiled all that its first requests need. It may be killed before it can save on exit. */
const SAVE_AFTER_MS = 3_000;

/** The smallest bundle that can run these arguments. */
function bundleFor([command, next]: string[]): string {
  const asksForHelp = [command, next].some((arg = '') => /^(--help|-h|--version|-V)$/.test(arg));
  if (asksForHelp || command === 'completion') return 'help';
  return command === 'serve' || command === 'proxy' ? command : 'cli';
}

/** Runs a bundle in dist/. A packed server calls this for its own. */
export function runProgram(name: string, args: string[], cacheName: string, version: string): void {
  const filename = installedFile(`dist/${name}.cjs`);
  // The build keeps the bundle to ASCII, so there is nothing to decode.
  const source = { filename, wrapped: readFileSync(filename, 'latin1'), version };
  const { exports: bundle, saveCache } = loadWithCodeCache<{ main(args: string[]): void }>(cacheName, source);
  if (saveCache) {
    setTimeout(saveCache, SAVE_AFTER_MS).unref();
    process.once('exit', saveCache);
  }
  bundle.main(args);
}

/** Each command has a cache of its own, with just the functions that it ran. */
export function launch(args: string[]): void {
  const [command = ''] = args;
  runProgram(bundleFor(args), args, /^[a-z]{1,16}$/.test(command) ? command : 'help', BUILD_ID);
}
