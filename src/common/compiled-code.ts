// Runs a large script from V8's compiled form of it. Node does this by itself only from version 22.
import { Module } from 'node:module';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { checksum, readEntry, writeEntry } from './cache-entry.ts';
import { cacheFolder } from './home.ts';
import { requireNow } from './installation.ts';

interface CompiledModule {
  module: Module;
  /** Absent when it came from the cache. Call it late: only the functions that have run by then are kept. */
  save: (() => void) | undefined;
}

interface ModuleSource {
  filename: string;
  /** A function with the parameters of a CommonJS module. */
  wrapped: string;
  /** Changes whenever the text does. V8 checks only its length. */
  version: string;
}

/** Each `use` of a file has a cache of its own. */
export function compileModule(use: string, { filename, wrapped, version }: ModuleSource): CompiledModule {
  const path = join(cacheFolder(), 'code', `${use}-${process.version}-${checksum(filename)}`);
  const cachedData = readEntry(path, version);
  const script = new Script(wrapped, { filename, cachedData });
  const module = Object.assign(new Module(filename), { filename, loaded: true });
  script.runInThisContext()(module.exports, requireNow, module, filename, dirname(filename));
  const isCached = cachedData && !script.cachedDataRejected;
  return { module, save: isCached ? undefined : () => writeEntry(path, version, script.createCachedData()) };
}
