// Bundles the packages that compiled modules import.
import { isBuiltin } from 'node:module';
import { isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  type BuildFailure,
  type BuildOptions,
  build,
  type Message,
  type Metafile,
  type OnResolveArgs,
  type OnResolveResult,
  type Plugin,
  type PluginBuild,
} from 'esbuild';
import * as clientApi from '../../client/index.ts';
import { installedFile } from '../../common/installation.ts';
import { inOrder, own } from '../../common/json.ts';
import * as sharedApi from '../../modules/api.ts';
import { isInPackage } from '../../modules/compile/sources.ts';
import { packageNameOf } from '../../modules/dependencies/package-set.ts';
import { portablePath } from '../../modules/discover.ts';
import { loadError, OLDEST_NODE } from '../../modules/manifest.ts';
import { MODULES_FILE } from '../../modules/packed.ts';
import { ADAPTED_EXPORTS } from '../../modules/photon/names.ts';
import { platformOf } from '../../modules/platform-modules.ts';
import { OUR_EXPORTS, RUNNING_COPY_KEY } from '../../modules/running-copy-names.ts';
import type { ModulesCode } from './format.ts';
import { nameOfPackage, packageFolderOf } from './package-info.ts';
import type { Package } from './package-tree.ts';

/** An import that stays in the bundle. `importer` is undefined for the project's own code. */
export interface LeftImport {
  reason: 'native' | 'absent' | 'external';
  specifier: string;
  importer: string | undefined;
  /** The file that it means here. */
  file?: string;
}

/** An import of one of Node's modules, or in the fetch format of one that only another platform has. */
export interface PlatformImport extends Pick<LeftImport, 'specifier' | 'importer'> {
  isStatic: boolean;
}

export interface ModulesBundle {
  /** One ES module, which exports a `Bundle`. */
  code: string;
  /** Its source map, with paths from the project's folder. */
  map: string;
  /** The files of packages that have code in it. */
  packageFiles: string[];
  /** The folders of those packages. */
  packages: string[];
  /** For each file of a package, the file that the project's own code imports on the way to it. */
  importedAs: Map<string, string>;
  /** What the files of each package import, by its folder or `PROJECT_CODE`. */
  packageImports: Map<string, Package[]>;
  left: LeftImport[];
  platformImports: PlatformImport[];
  usesClient: boolean;
}

export const PROJECT_CODE = '';

/** It exists only for esbuild, which gives a .mjs file a CommonJS package's exports as Node does. */
const COMPILED_FILE = 'mcprig-compiled.mjs';
const RUNNING = `globalThis[Symbol.for(${JSON.stringify(RUNNING_COPY_KEY)})]`;
const API = { index: sharedApi, client: clientApi };
const text = (value: string): string => JSON.stringify(value);

/** `mcprig` or `mcprig/client`, from the server that runs the code. */
const ourModule = (name: keyof typeof API): string =>
  `export const { ${Object.keys(API[name])} } = ${RUNNING}.${name};`;

/** A package named mcprig, for the packages that are copied. */
export const ourPackage = (): Record<string, string> => ({
  'package.json': `${JSON.stringify({ type: 'module', exports: { '.': './index.js', './client': './client.js' } })}\n`,
  'index.js': ourModule('index'),
  'client.js': ourModule('client'),
});

/** Undoes what hides an import from a second bundler, and what names its path. No line moves. */
const forBundling = ({ code, source }: ModulesCode): string =>
  code
    .replace(/\b__require\((?=")/g, '  require(')
    .replace(/(?<=\.withExports\(await import\(("file:[^"]*")\), )\1/g, (url) =>
      text(portablePath(source.folder, fileURLToPath(JSON.parse(url)))),
    );

/** What must be done before the modules run. */
const preludeOf = ({ photonPackages, zodCores }: ModulesCode): string =>
  [
    // By their names, so that the rest of the package can be dropped.
    ...photonPackages.map(
      (url, index) => `import * as photon${index} from ${text(url)};
        await ${RUNNING}.adaptPhoton({ ${ADAPTED_EXPORTS.map((name) => `${name}: photon${index}.${name}`)} });`,
    ),
    ...zodCores.map(
      (path, index) => `import { version as version${index}, toJSONSchema as convert${index} } from ${text(path)};
        ${RUNNING}.zodCores.add({ version: version${index}, toJSONSchema: convert${index} });`,
    ),
  ].join('\n');

class Resolver {
  readonly left: LeftImport[] = [];
  readonly platformImports: PlatformImport[] = [];
  usesClient = false;
  readonly #project: ModulesCode;
  readonly compiledFile: string;

  constructor(project: ModulesCode) {
    this.#project = project;
    this.compiledFile = join(project.source.folder, COMPILED_FILE);
  }

  readonly plugin: Plugin = {
    name: 'packages',
    setup: (esbuild) => {
      esbuild.onResolve({ filter: /./ }, (args) => this.#resolve(args, esbuild));
      esbuild.onLoad({ filter: /compiled\.mjs$/, namespace: 'file' }, ({ path }) =>
        path === this.compiledFile ? { contents: forBundling(this.#project) } : undefined,
      );
      esbuild.onLoad({ filter: /./, namespace: 'packed' }, ({ path }) => ({
        contents: path === 'index' || path === 'client' ? ourModule(path) : preludeOf(this.#project),
        resolveDir: this.#project.source.folder,
      }));
    },
  };

  async #resolve(args: OnResolveArgs, esbuild: PluginBuild): Promise<OnResolveResult | undefined> {
    const { kind, importer, resolveDir, pluginData } = args;
    if (pluginData) return undefined;
    const from = importer === this.compiledFile ? undefined : importer;
    if (isBuiltin(args.path) || (this.#project.isForFetch && platformOf(args.path))) {
      this.platformImports.push({ specifier: args.path, importer: from, isStatic: kind === 'import-statement' });
      return isBuiltin(args.path) ? undefined : { external: true };
    }
    if (importer === '<stdin>') return { path: args.path, namespace: isAbsolute(args.path) ? 'file' : 'packed' };
    const path = args.path.startsWith('file:') ? fileURLToPath(args.path) : args.path;
    const ours = own(OUR_EXPORTS, path) ?? (path === installedFile('dist/index.js') ? 'index' : undefined);
    this.usesClient ||= ours === 'client';
    if (ours) return { path: ours, namespace: 'packed' };

    const found = await esbuild.resolve(path, { kind, importer, resolveDir, pluginData: 'resolving' });
    const leave = (reason: LeftImport['reason']): OnResolveResult => {
      this.left.push({ reason, specifier: path, importer: from, ...(found.path && { file: found.path }) });
      return { external: true, path: isAbsolute(path) ? `./${portablePath(this.#project.source.folder, path)}` : path };
    };
    if (this.#project.external.includes(packageNameOf(path) ?? '')) return leave('external');
    const copy = found.path && this.#project.pathOfCopy?.(found.path);
    if (copy)
      return {
        external: true,
        path: kind === 'require-call' ? copy : encodeURI(copy).replace(/[?#]/g, encodeURIComponent),
      };
    if (found.path.endsWith('.node')) return leave('native');
    // As in Node, such an import fails only when it runs, and code often catches that.
    if (found.errors.length > 0 && kind !== 'import-statement') return leave('absent');
    // Photon's entry file only lists exports, and one of them brings TypeScript with it.
    const isListed = this.#project.photonPackages.some((url) => fileURLToPath(url) === importer);
    return isListed ? { ...found, sideEffects: false } : found;
  }
}

function asLoadError({ text: problem, location }: Message, folder: string): Error {
  const place = { file: resolve(folder, location?.file ?? '.'), line: location?.line };
  if (problem.includes('"packed:index"')) {
    const message = 'A packed server has no createHandler or createFetchHandler.';
    return loadError({ file: folder }, message, 'Take that import out of the modules.');
  }
  const name = isInPackage(place.file) && nameOfPackage(place.file);
  const fix = name ? `Keep it out of the one file with --external ${name}.` : 'Correct the code at that line.';
  return loadError(place, `It cannot be bundled: ${problem}.`, fix);
}

function withPortableSources(map: string, folder: string): string {
  const { sources, ...rest } = JSON.parse(map) as { sources: string[] };
  // The rest are not files, and some of their names hold a path.
  const portable = (source: string): string =>
    /^[\w-]{2,}:|</.test(source) ? 'generated' : portablePath(folder, resolve(folder, decodeURIComponent(source)));
  return JSON.stringify({ ...rest, sources: sources.map((source) => encodeURI(portable(source))) });
}

function firstImportsOf({ inputs }: Metafile, folder: string): Map<string, string> {
  const importsOf = (path: string): string[] => (inputs[path]?.imports ?? []).map((each) => each.path);
  const first = new Map([...importsOf(COMPILED_FILE), ...importsOf('packed:prelude')].map((path) => [path, path]));
  for (const [path, root] of first) for (const next of importsOf(path)) if (!first.has(next)) first.set(next, root);
  return new Map(Array.from(first, ([path, root]) => [resolve(folder, path), resolve(folder, root)]));
}

function packageImportsOf({ inputs }: Metafile, folder: string): Map<string, Package[]> {
  const isFile = (path: string): boolean => path !== COMPILED_FILE && !/^(packed:|<)/.test(path);
  const found = new Map<string, Package[]>();
  for (const path of Object.keys(inputs).sort(inOrder)) {
    const from = isFile(path) ? packageFolderOf(resolve(folder, path)) : PROJECT_CODE;
    const packages = found.get(from) ?? [];
    found.set(from, packages);
    for (const each of inputs[path]?.imports ?? []) {
      const file = resolve(folder, each.path);
      const to = !each.external && isFile(each.path) ? packageFolderOf(file) : from;
      if (to !== from && !packages.some((known) => known.folder === to))
        packages.push({ name: nameOfPackage(file), folder: to });
    }
  }
  return found;
}

/** `options` are for a platform other than Node, such as its `conditions`. */
export async function bundleModules(project: ModulesCode, options: BuildOptions = {}): Promise<ModulesBundle> {
  const { folder } = project.source;
  const resolver = new Resolver(project);
  const entry = text(resolver.compiledFile);
  const { outputFiles, metafile } = await build({
    stdin: { contents: `import 'prelude'; export { default, schemas } from ${entry};`, resolveDir: folder },
    absWorkingDir: folder,
    outfile: MODULES_FILE,
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: OLDEST_NODE,
    tsconfigRaw: {},
    // Resolve as Node does.
    mainFields: ['main'],
    conditions: ['module-sync'],
    // Unless names are shortened, esbuild writes the path of each CommonJS file.
    minifyIdentifiers: true,
    minifyWhitespace: true,
    keepNames: true,
    lineLimit: 500,
    legalComments: 'eof',
    sourcemap: 'external',
    sourcesContent: false,
    logLevel: 'silent',
    ...options,
    plugins: [...(options.plugins ?? []), resolver.plugin],
    metafile: true,
    write: false,
  }).catch((error: Partial<BuildFailure>) => {
    throw error.errors?.[0] ? asLoadError(error.errors[0], folder) : error;
  });
  const outputOf = (ending: string): string => outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? '';
  const packageFiles = Object.entries(metafile.outputs[MODULES_FILE]?.inputs ?? {})
    .flatMap(([path, { bytesInOutput }]) =>
      bytesInOutput > 0 && !/^(packed:|<)/.test(path) ? resolve(folder, path) : [],
    )
    .filter((path) => path !== resolver.compiledFile);
  return {
    code: outputOf(MODULES_FILE),
    map: withPortableSources(outputOf('.map'), folder),
    packageFiles,
    packages: [...new Set(packageFiles.map(packageFolderOf))],
    importedAs: firstImportsOf(metafile, folder),
    packageImports: packageImportsOf(metafile, folder),
    left: resolver.left,
    platformImports: resolver.platformImports,
    usesClient: resolver.usesClient,
  };
}

/** The imports without which the code cannot start, of modules that Node lacks. */
export const platformModulesOf = ({ platformImports }: ModulesBundle): string[] =>
  [
    ...new Set(
      platformImports.flatMap(({ specifier, isStatic }) => (isStatic && platformOf(specifier) ? specifier : [])),
    ),
  ].sort();
