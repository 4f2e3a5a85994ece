// Gives each file in a project's bundle the `import.meta`, `import()` and `require` of its original path.
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { importNow, installedFile, requireNow } from '../../common/installation.ts';
import { own } from '../../common/json.ts';
import { OUR_EXPORTS } from '../running-copy-names.ts';

export interface ModuleScope {
  meta: { url: string; filename: string; dirname: string; resolve(specifier: string): string };
  import(specifier: unknown, options?: ImportCallOptions): Promise<unknown>;
  require: NodeJS.Require;
}

export function moduleScope(filename: string, beforeImport: () => Promise<void>): ModuleScope {
  const url = pathToFileURL(filename).href;
  const resolve = (specifier: string): string => {
    const ours = own(OUR_EXPORTS, specifier);
    return ours
      ? pathToFileURL(installedFile(`dist/${ours}.js`)).href
      : requireNow<typeof import('import-meta-resolve')>('import-meta-resolve').resolve(specifier, url);
  };
  return {
    meta: { url, filename, dirname: dirname(filename), resolve },
    import: (specifier, options) => beforeImport().then(() => importNow(resolve(String(specifier)), options)),
    require: createRequire(filename),
  };
}
