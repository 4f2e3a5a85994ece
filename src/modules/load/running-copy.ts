// A process can hold several copies of mcprig: a CLI bundle, the library, and an application's bundle of the library.
// `instanceof ToolError` and `this.caller` work only if a module uses the copy that serves it. So that copy is put on
// `globalThis`, where compiled modules read it. So do dist/index.js and dist/client.js, for packages that import mcprig.
import { createRequire } from 'node:module';
import { dirname, join, normalize } from 'node:path';
import { pathToFileURL } from 'node:url';
import { importNow, installedFile, requireNow } from '../../common/installation.ts';
import { own } from '../../common/json.ts';
import { zodCores } from '../../schema/standard.ts';
import * as callbacks from '../../server/execution/attribution/callbacks.ts';
import * as index from '../api.ts';
import { packageNameOf } from '../dependencies/package-set.ts';
import { OUR_EXPORTS, RUNNING_COPY_KEY } from '../running-copy-names.ts';

/**
 * Gives a file in a project's bundle the `import.meta`, `import()` and `require` of its original path. `cached` has the
 * folder of each package that was installed for it.
 */
function moduleScope(path: string, cached: Record<string, string>) {
  const filename = normalize(path);
  const url = pathToFileURL(filename).href;
  const importerOf = (specifier: string): string => {
    const folder = own(cached, packageNameOf(specifier) ?? '');
    return folder ? join(folder, 'index.js') : filename;
  };
  const requireFor = (specifier: string): NodeJS.Require => createRequire(importerOf(specifier));
  const resolve = (specifier: string): string => {
    const ours = own(OUR_EXPORTS, specifier);
    return ours
      ? pathToFileURL(installedFile(`dist/${ours}.js`)).href
      : requireNow<typeof import('import-meta-resolve')>('import-meta-resolve').resolve(
          specifier,
          pathToFileURL(importerOf(specifier)).href,
        );
  };
  return {
    meta: { url, filename, dirname: dirname(filename), resolve },
    import: (specifier: unknown, options?: ImportCallOptions) =>
      shareClient().then(() => importNow(resolve(String(specifier)), options)),
    require: Object.assign((specifier: string) => requireFor(specifier)(specifier), {
      resolve: Object.assign(
        (specifier: string, options?: { paths?: string[] }) => requireFor(specifier).resolve(specifier, options),
        createRequire(filename).resolve,
      ),
    }),
  };
}

/** Gives a package that is imported in its place the error of a static import: see compile/import-order.ts. */
function withExports(namespace: object, url: string, names: string[]): object {
  const absent = names.find((name) => !(name in namespace));
  if (absent === undefined) return namespace;
  throw new SyntaxError(`The requested module '${url}' does not provide an export named '${absent}'`);
}

export const adaptPhoton = async (core: object): Promise<void> =>
  (await import('../photon/package.ts')).adaptPhotonPackage(core);

const runningCopy = {
  index,
  client: undefined as object | undefined,
  callbacks,
  moduleScope,
  withExports,
  // A packed bundle holds its packages, and hands them over with these two.
  adaptPhoton,
  zodCores,
};

export function shareRunningCopy(): void {
  Object.defineProperty(globalThis, Symbol.for(RUNNING_COPY_KEY), { value: runningCopy, configurable: true });
}

/** Separate, because most projects cannot import the client and should not wait for it to load. */
export async function shareClient(): Promise<void> {
  runningCopy.client ??= await import('../../client/index.ts');
}
