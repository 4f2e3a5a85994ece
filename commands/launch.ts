// Loads a bundle from V8's compiled form of it, which halves a start. Node does this by itself only from version 22.
import { readFileSync } from 'node:fs';
import { Module } from 'node:module';
import { join } from 'node:path';
import { Script } from 'node:vm';
import { checksum, readEntry, writeEntry } from '../src/common/cache-entry.ts';
import { cacheFolder } from '../src/common/home.ts';
import { BUILD_ID, installedFile, requireNow } from '../src/common/installation.ts';

/** By now a server has compiled all that its first requests need. Its host may never let it exit. */
const SAVE_AFTER_MS = 3_000;

/** Each command has a cache of its own, with just the functions that it ran. */
export function launch(command = ''): unknown {
  const filename = installedFile(command === 'serve' ? 'dist/serve.cjs' : 'dist/cli.cjs');
  const name = /^[a-z]{1,16}$/.test(command) ? command : 'help';
  const cachePath = join(cacheFolder(), 'code', `${name}-${process.version}-${checksum(filename)}`);
  // V8 checks only the length of the source, and trusts the bytes blindly.
  const cachedData = readEntry(cachePath, BUILD_ID);
  // The build keeps the bundle to ASCII, so there is nothing to decode.
  const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData });
  if (!cachedData || script.cachedDataRejected) {
    const save = () => writeEntry(cachePath, BUILD_ID, script.createCachedData());
    setTimeout(save, SAVE_AFTER_MS).unref();
    process.once('exit', save);
  }

  // Registered as the library's file, so that a module's `import … from 'mcprig'` gets this very copy.
  const module = Object.assign(new Module(filename), { filename, loaded: true });
  requireNow.cache[installedFile('dist/core.cjs')] = module;
  script.runInThisContext()(requireNow, module, filename);
  return module.exports;
}
