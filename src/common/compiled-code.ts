// V8's code cache for large scripts: the CLI's bundles and TypeScript. Node has one of its own only from version 22.
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { checksum, readEntry, writeEntry } from './cache-entry.ts';
import { cacheFolder } from './home.ts';

interface CommonJsSource {
  filename: string;
  /** The file's text as a function with the parameters of a CommonJS module. */
  wrapped: string;
  /** Changes whenever the text does. V8 checks only its length. */
  version: string;
}

interface LoadedModule<Exports> {
  exports: Exports;
  /** Absent if the cache was used. Call it late: it saves only the functions that have run by then. */
  saveCache: (() => void) | undefined;
}

/** One file can have several caches, each with its own `cacheName`. */
export function loadWithCodeCache<Exports>(cacheName: string, source: CommonJsSource): LoadedModule<Exports> {
  const { filename, wrapped, version } = source;
  const path = join(cacheFolder(), 'code', `${cacheName}-${process.version}-${checksum(filename)}`);
  const cachedData = readEntry(path, version);
  const script = new Script(wrapped, { filename, cachedData });
  const module = { exports: {} as Exports };
  script.runInThisContext()(module.exports, createRequire(filename), module, filename, dirname(filename));
  const isCached = cachedData && !script.cachedDataRejected;
  return {
    exports: module.exports,
    saveCache: isCached ? undefined : () => writeEntry(path, version, script.createCachedData()),
  };
}
