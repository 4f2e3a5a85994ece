// Tells esbuild which files are the project's own, and what their code is. Node loads the rest from where it is installed.
import { isBuiltin } from 'node:module';
import { dirname, extname, isAbsolute, relative, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Loader, OnLoadResult, OnResolveArgs, OnResolveResult, Plugin, PluginBuild } from 'esbuild';
import { own } from '../../common/json.ts';
import { type CompileRequest, packageNameOf } from '../dependencies/package-set.ts';
import type { Packages } from '../dependencies/packages.ts';
import { portablePath } from '../discover.ts';
import type { SchemaSource } from '../manifest.ts';
import { PHOTON_CORE } from '../photon/names.ts';
import { platformOf } from '../platform-modules.ts';
import { instrumentCallbacks } from './callbacks/instrument.ts';
import { Emitter } from './emit.ts';
import { exposingCode } from './exposed-schemas.ts';
import { withScope } from './file-scope.ts';
import { Imports } from './imports.ts';
import { LinkedPackages } from './linked-packages.ts';
import { typesResolver } from './program.ts';
import { literal } from './running-copy-plugin.ts';
import { isInPackage, packageRootOf, type Sources } from './sources.ts';
import { isTypeScript } from './tsconfig.ts';

const LOADERS: Record<string, Loader> = {
  '.ts': 'ts',
  '.mts': 'ts',
  '.cts': 'ts',
  '.tsx': 'tsx',
  '.js': 'js',
  '.mjs': 'js',
  '.cjs': 'js',
  '.jsx': 'jsx',
  '.json': 'json',
};

/** The namespace for a CommonJS file as Node shows it to an ES module. */
const WHOLE = 'module-exports';

export class ProjectFiles {
  readonly imports: Imports;
  readonly emitter: Emitter;
  readonly linked: LinkedPackages;
  readonly photonPackages = new Set<string>();
  readonly zodCores = new Set<string>();
  usesPackages = false;
  /** Whether `tsc` would write any of them as CommonJS. */
  hasCommonJs = false;
  readonly #request: CompileRequest;
  readonly #sources: Sources;
  readonly #packages: Packages;
  readonly #schemas: SchemaSource[];
  readonly #texts = new Map<string, string>();

  constructor(request: CompileRequest, sources: Sources, packages: Packages, schemas: SchemaSource[]) {
    const modules = request.files;
    this.#request = request;
    this.#schemas = schemas;
    this.#sources = sources;
    this.#packages = packages;
    this.imports = new Imports(modules, sources);
    this.linked = new LinkedPackages(request, sources);
    this.emitter = new Emitter({
      modules,
      configs: this.imports.configs,
      textOf: (path) => this.#textOf(resolve(path)),
      resolveImports: typesResolver(this.imports, packages),
    });
  }

  /** Without `withCommonJs`, every TypeScript file is an ES module, whatever its `tsconfig.json` says. */
  plugin(withCommonJs: boolean): Plugin {
    return {
      name: 'project',
      setup: (esbuild) => {
        esbuild.onResolve({ filter: /./ }, (args) => this.#resolve(args, esbuild));
        esbuild.onLoad({ filter: /./, namespace: 'file' }, ({ path }) => this.#load(path, withCommonJs));
        esbuild.onLoad({ filter: /./, namespace: WHOLE }, ({ path }) => ({
          contents: `const all = require(${literal(resolve(this.#request.folder, path))}); module.exports = { ...all, default: all, __esModule: true };`,
        }));
      },
    };
  }

  async #resolve(args: OnResolveArgs, esbuild: PluginBuild): Promise<OnResolveResult | undefined> {
    const { path, kind, importer } = args;
    if (args.pluginData || isBuiltin(path)) return undefined;
    if (importer === '<stdin>' || args.namespace === WHOLE) return { path };
    // On Node, `import()` fails only when it runs.
    if (platformOf(path) && (this.#request.isForFetch || kind === 'dynamic-import')) return { external: true };
    const cached = this.#packages.find(path, importer);
    if (cached && !cached.folder) return { external: true };
    const resolveDir = cached?.folder ?? args.resolveDir;
    const packageName = packageNameOf(path);
    const isRequire = kind === 'require-call';

    const meant = cached ? undefined : this.imports.codeOf(path, importer, isRequire);
    // TypeScript may prefer another file of a package than the one that Node loads.
    const isOwn =
      meant && packageRootOf(meant) === packageRootOf(importer) && !this.linked.isLeftToNode(meant, importer);
    const found = isOwn
      ? undefined
      : await esbuild.resolve(path, { kind, importer, resolveDir, pluginData: 'resolving' });
    if (packageName) this.linked.noteImport(packageName, resolveDir);
    const file = found && isAbsolute(found.path) ? found.path : meant;
    // An import of an optional package that is absent fails only when it runs.
    if (!file) return cached && (cached.optional ? { external: true } : { errors: found?.errors });

    if (packageName && this.#request.external?.includes(packageName)) {
      this.usesPackages = true;
      return { external: true };
    }
    // Even a linked copy is left to Node, since it is connected to our call before the bundle runs.
    if (path === PHOTON_CORE && !isTypeScript(file)) this.photonPackages.add(pathToFileURL(file).href);
    else if (!this.#isForNode(file, importer)) {
      const isWhole = !isRequire && this.emitter.importsWhole(importer, file);
      // The bundle has this name in it, and may be packed.
      if (isWhole) return { path: relative(this.#request.folder, file), namespace: WHOLE, suffix: found?.suffix };
      return { path: file, namespace: 'file', suffix: found?.suffix };
    }
    this.#sources.dependOnPackageOf(file);
    this.usesPackages = true;
    // The package may be Zod, or export schemas of its own Zod.
    const core = await esbuild.resolve('zod/v4/core', { kind, resolveDir: dirname(file), pluginData: 'resolving' });
    if (core.path) {
      this.#sources.dependOnPackageOf(core.path);
      this.zodCores.add(core.path);
    }
    return { external: true, path: isRequire ? file : pathToFileURL(file).href };
  }

  #isForNode(file: string, importer: string): boolean {
    if (isTypeScript(file)) return false;
    const isInstalled = isInPackage(file) && packageRootOf(file) !== packageRootOf(importer);
    return (
      isInstalled || file.endsWith('.node') || (/\.[cm]?js$/.test(file) && this.linked.isLeftToNode(file, importer))
    );
  }

  #load(path: string, withCommonJs: boolean): OnLoadResult | undefined {
    const loader = this.#sources.has(path) ? own(LOADERS, extname(path)) : undefined;
    if (!loader) return undefined;
    if (loader === 'json') return { loader, contents: this.#sources.text(path) };
    const isCommonJs = this.emitter.isCommonJs(path);
    this.hasCommonJs ||= isCommonJs;
    return this.emitter.emit(path, isCommonJs && withCommonJs) ?? { loader, contents: this.#textOf(path) };
  }

  #textOf(path: string): string | undefined {
    const written = this.#texts.has(path) ? undefined : this.#sources.text(path);
    const portable = this.#request.isPortable ? portablePath(this.#request.folder, path) : undefined;
    if (written !== undefined)
      this.#texts.set(
        path,
        withScope(path, instrumentCallbacks(path, written), this.#packages, portable) +
          exposingCode(path, this.#schemas, portable),
      );
    return this.#texts.get(path);
  }
}
