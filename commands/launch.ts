// Starts a bundle from its compiled form, which halves a start.
import { readFileSync } from 'node:fs';
import { compileModule } from '../src/common/compiled-code.ts';
import { BUILD_ID, installedFile, requireNow } from '../src/common/installation.ts';

/** By now a server has compiled all that its first requests need. Its host may never let it exit. */
const SAVE_AFTER_MS = 3_000;

/** The smallest bundle that can carry out these words. */
function bundleFor([command, next]: string[]): string {
  const asksForHelp = [command, next].some((word = '') => /^(--help|-h|--version|-V)$/.test(word));
  if (asksForHelp || command === 'completion') return 'help';
  return command === 'serve' ? 'serve' : 'cli';
}

/** Each command has a cache of its own, with just the functions that it ran. */
export function launch(words: string[]): unknown {
  const [command = ''] = words;
  const filename = installedFile(`dist/${bundleFor(words)}.cjs`);
  // The build keeps the bundle to ASCII, so there is nothing to decode.
  const source = { filename, wrapped: readFileSync(filename, 'latin1'), version: BUILD_ID };
  const { module, save } = compileModule(/^[a-z]{1,16}$/.test(command) ? command : 'help', source);
  if (save) {
    setTimeout(save, SAVE_AFTER_MS).unref();
    process.once('exit', save);
  }
  // In place of the library's file, so that a module's `import … from 'mcprig'` gets this very copy.
  requireNow.cache[installedFile('dist/core.cjs')] = module;
  return module.exports;
}
