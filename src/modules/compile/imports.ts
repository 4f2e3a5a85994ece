// Finds the file that an import means, as the project's own `tsc` does. The bundler and the type checker both ask here.

import { existsSync, realpathSync } from 'node:fs';
import { dirname, extname, join, resolve } from 'node:path';
import type {
  CompilerOptions,
  ModuleResolutionCache,
  ModuleResolutionHost,
  ResolutionMode,
  ResolvedModuleFull,
} from 'typescript';
import { installedFile } from '../../common/installation.ts';
import { packageNameOf } from '../dependencies/package-set.ts';
import { platformOf } from '../platform-modules.ts';
import { isInPackage, packageRootOf, type Sources } from './sources.ts';
import { isTypeScript, type TsConfig, TsConfigs } from './tsconfig.ts';
import { ts } from './typescript.ts';

export const OUR_TYPES = installedFile('dist/types');

const OUR_PATHS = {
  mcprig: [resolve(OUR_TYPES, 'src/index.d.ts')],
  'mcprig/client': [resolve(OUR_TYPES, 'src/client/index.d.ts')],
};

/** What differs between finding an import's code and finding its types. */
const PURPOSES = {
  code: { options: { noDtsResolution: true }, conditions: ['node', 'module-sync'] },
  types: { options: {}, conditions: [] },
};

/** TypeScript knows no such files, and looks for them with `.js` added. */
const ASSET = /(?<=\.(txt|node))\.js$/;
const PACKAGE_NAME = /^(@\w[\w.~-]*\/)?\w[\w.~-]*$/;

interface Resolver {
  options: CompilerOptions;
  host: ModuleResolutionHost;
  cache: ModuleResolutionCache;
  sourceOf(path: string): string | undefined;
}

export class Imports {
  readonly configs: TsConfigs;
  readonly #sources: Sources;
  readonly #resolvers = new Map<string, Resolver>();
  readonly #realRoots = new Map<string, string>();

  constructor(modules: string[], sources: Sources) {
    this.#sources = sources;
    this.configs = new TsConfigs(modules, sources);
  }

  /** The real path of the file to run. A file that `tsc` would write stands for its source, so both are one copy. */
  codeOf(specifier: string, importer: string, isRequire: boolean): string | undefined {
    const mode = isRequire ? ts.ModuleKind.CommonJS : ts.ModuleKind.ESNext;
    const found = this.#resolve('code', specifier, importer, mode)?.resolvedFileName;
    return found && !/\.d\.[cm]?ts$/.test(found) ? this.#sources.realPath(found) : undefined;
  }

  typesOf(specifier: string, importer: string, mode: ResolutionMode): ResolvedModuleFull | undefined {
    return this.#resolve('types', specifier, importer, mode);
  }

  /** The next step for an import that does not resolve. */
  fixFor(specifier: string, importer: string): string {
    if (/^[./]/.test(specifier)) return 'Correct the path, or create that file.';
    if (specifier.startsWith('#')) return 'Correct the path, or add it to "imports" in package.json.';
    const platform = platformOf(specifier);
    if (platform)
      return `Only ${platform} has that module. Pack with --format fetch, or load it with await import() in the code that needs it.`;
    const config = this.configs.of(importer);
    const name = packageNameOf(specifier) ?? '';
    const manifest =
      PACKAGE_NAME.test(name) && this.#sources.nearest(join('node_modules', name, 'package.json'), dirname(importer));
    if (manifest)
      return `${name} is installed, but lacks that file. Correct the path, or build the package. Its "exports" and "main" are in ${manifest}.`;
    if (config && isAlias(specifier, config)) return `Correct the path, or "paths" and "baseUrl" in ${config.path}.`;
    if (PACKAGE_NAME.test(name)) return `Install it beside the module: npm install ${name}`;
    if (name.includes(':')) return 'Node has no such module. Import a package by its name, or a file by its path.';
    return `It is no package name. If it is an alias, add it to "paths" in ${config?.path ?? 'a tsconfig.json beside or above the file'}.`;
  }

  #resolve(
    purpose: keyof typeof PURPOSES,
    specifier: string,
    importer: string,
    mode: ResolutionMode,
  ): ResolvedModuleFull | undefined {
    const { options, host, cache, sourceOf } = this.#resolverFor(purpose, importer);
    const found = ts.resolveModuleName(specifier, importer, options, host, cache, undefined, mode).resolvedModule;
    if (!found) return undefined;
    const source = sourceOf(this.#throughLink(found.resolvedFileName));
    return source ? { ...found, resolvedFileName: source.replaceAll('\\', '/'), extension: extname(source) } : found;
  }

  #resolverFor(purpose: keyof typeof PURPOSES, importer: string): Resolver {
    const config = this.configs.of(importer);
    const key = [purpose, config?.path, isTypeScript(importer)].join();
    const known = this.#resolvers.get(key);
    if (known) return known;

    const { paths, baseUrl, pathsBasePath, rootDirs, moduleSuffixes, customConditions = [] } = config?.options ?? {};
    const projects = this.configs.builtWith(importer);
    const sourceOf = (path: string): string | undefined =>
      purpose === 'code' && ASSET.test(path)
        ? [path.replace(ASSET, '')].find((asset) => this.#sources.has(asset))
        : this.configs.sourceOf(path, projects);
    const resolver: Resolver = {
      sourceOf,
      options: {
        ...PURPOSES[purpose].options,
        ...{ baseUrl, pathsBasePath, rootDirs, moduleSuffixes },
        module: ts.ModuleKind.Preserve,
        moduleResolution: ts.ModuleResolutionKind.Bundler,
        allowJs: true,
        resolveJsonModule: true,
        paths: { ...paths, ...OUR_PATHS },
        customConditions: [...PURPOSES[purpose].conditions, ...customConditions],
      },
      cache: ts.createModuleResolutionCache(process.cwd(), (name) => name),
      // Each place that was tried is an input: a file that appears there changes what the import means.
      host: {
        ...ts.sys,
        directoryExists: (path) => !this.#throughLink(path).includes('node_modules') || ts.sys.directoryExists(path),
        fileExists: (given) => {
          const path = this.#throughLink(given);
          if (isInPackage(path) || path.startsWith(OUR_TYPES)) return ts.sys.fileExists(path);
          return sourceOf(path) !== undefined || this.#sources.has(path);
        },
      },
    };
    this.#resolvers.set(key, resolver);
    return resolver;
  }

  /** A workspace's file, for a path through its link in `node_modules`. The file need not exist. */
  #throughLink(given: string): string {
    const path = resolve(given);
    const root = packageRootOf(path);
    if (!root) return path;
    const real = this.#realRoots.get(root) ?? (existsSync(root) ? realpathSync(root) : root);
    this.#realRoots.set(root, real);
    if (isInPackage(real)) return path;
    this.#sources.realPath(root);
    return real + path.slice(root.length);
  }
}

function isAlias(specifier: string, { options: { paths = {}, baseUrl } }: TsConfig): boolean {
  const matches = (pattern: string): boolean => {
    const [before = '', after] = pattern.split('*');
    return after === undefined ? specifier === before : before !== '' && specifier.startsWith(before);
  };
  const [first = ''] = specifier.split('/');
  return Object.keys(paths).some(matches) || (baseUrl !== undefined && existsSync(join(baseUrl, first)));
}
