// Bundled code imports this, so that each file still sees the place where it was written.
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { importNow, installedFile, requireNow } from '../../common/installation.ts';

export interface ModuleScope {
  meta: { url: string; filename: string; dirname: string; resolve(specifier: string): string };
  import(specifier: unknown, options?: ImportCallOptions): Promise<unknown>;
  require: NodeJS.Require;
}

export function moduleScope(filename: string): ModuleScope {
  const url = pathToFileURL(filename).href;
  const resolve = (specifier: string): string =>
    specifier === 'mcprig'
      ? pathToFileURL(installedFile('dist/index.js')).href
      : (requireNow('import-meta-resolve') as typeof import('import-meta-resolve')).resolve(specifier, url);
  return {
    meta: { url, filename, dirname: dirname(filename), resolve },
    import: async (specifier, options) => importNow(resolve(String(specifier)), options),
    require: createRequire(filename),
  };
}
