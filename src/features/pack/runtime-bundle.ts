// Bundles the runtime from dist/lib/, with a project's manifest and validators and without the parts that it lacks.
import { basename } from 'node:path';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { installedFile } from '../../common/installation.ts';
import { own } from '../../common/json.ts';
import { OLDEST_NODE } from '../../modules/manifest.ts';
import { VALIDATOR_PARAMETERS } from '../../schema/generate.ts';
import type { CompiledProject } from './format.ts';
import { ALL_PARTS, type Contents, contentsOf, NEVER_PACKED, PART_CONTENTS } from './parts.ts';

/** Its default export is the `PackedProject`, without `root`, `folder` and `load`. */
export const PROJECT = 'packed:project';

/** An entry of scripts/build/library.js. */
export const libraryFile = (name: string): string => installedFile(`dist/lib/${name}.js`);

export interface RuntimeOptions {
  /** The code of the entry module. It imports `PROJECT`, and the runtime by `libraryFile`. */
  entry: string;
  /** More modules that it may import, by names that start with `packed:`. */
  modules?: Record<string, string>;
  /** The expression that loads one of `Contents.packages`. By default the package is bundled. */
  load?(specifier: string): string;
  /** Code in place of one of `Contents.chunks`, or of any other file of dist/lib/ that is imported at first use. */
  chunks?: Record<string, string>;
  esbuild: BuildOptions;
}

const text = (value: string): string => JSON.stringify(value);
export const required = (specifier: string): string => `require(${text(specifier)})`;

/** What generated validators require. */
const VALIDATOR_HELPERS = ['ajv/dist/runtime/equal', 'ajv/dist/runtime/ucs2length', 'ajv-formats/dist/formats'];

/** Ajv compiles these in a few hundredths of a second, and compiled they would add 120 kB. */
const metaSchemaLoaders = (ajv: string): [string, string][] =>
  ['2020', '2019', 'ajv'].map((name) => [
    `#meta-schema/${name}`,
    `((ajv) => ajv.getSchema(ajv.defaultMeta()))(new (${ajv}.BUILDS['${name}'])({ strict: false, strictNumbers: true }))`,
  ]);

const projectModule = ({ manifest, validators }: CompiledProject): string => `export default {
  ...JSON.parse(${text(JSON.stringify(manifest))}),
  validators: { ${Array.from(validators, ([json, source]) => `${text(json)}(${VALIDATOR_PARAMETERS}) { ${source} }`)} },
};`;

/** An expression that throws for each name that only the parts left out have. */
function refusalsOf({ manifest }: CompiledProject, field: keyof Contents): [string, string][] {
  const present = contentsOf(manifest.parts)[field];
  const names = ALL_PARTS.toReversed().flatMap((part) =>
    (PART_CONTENTS[part][field] ?? []).map((name) => [name, part] as const),
  );
  return names.flatMap(([name, part]) => (present.includes(name) ? [] : [[name, refusal('leftOut', part)]]));
}

/** An expression that throws. */
export const refusal = (error: 'leftOut' | 'neverPacked', what: string): string =>
  `(() => { throw ${required(libraryFile('left-out'))}.${error}(${text(what)}); })()`;

/** Replaces dist/location.js. */
function locationModule(project: CompiledProject, load: (specifier: string) => string): string {
  const loaders = new Map([
    ...refusalsOf(project, 'packages'),
    ...contentsOf(project.manifest.parts).packages.map((name): [string, string] => [name, load(name)]),
    ...VALIDATOR_HELPERS.map((name): [string, string] => [name, required(name)]),
    ...metaSchemaLoaders(load('#ajv')),
  ]);
  return `const once = (load, value) => () => (value ??= load());
    const packages = { ${Array.from(loaders, ([name, code]) => `${text(name)}: once(() => ${code})`)} };
    export const PATH_TO_ROOT = '..', vendoredPackages = () => packages;`;
}

function runtimePlugin(project: CompiledProject, options: RuntimeOptions): Plugin {
  const chunks = {
    ...Object.fromEntries(refusalsOf(project, 'chunks')),
    ...Object.fromEntries(Object.entries(NEVER_PACKED).map(([name, what]) => [name, refusal('neverPacked', what)])),
    // It is loaded for any project with packages, in case one of them wants it.
    ...(!project.manifest.parts.includes('client') && { client: '' }),
    ...options.chunks,
  };
  const modules = {
    ...options.modules,
    [PROJECT]: projectModule(project),
    '../location.js': locationModule(project, options.load ?? required),
  };
  return {
    name: 'runtime',
    setup(esbuild) {
      esbuild.onResolve({ filter: /^(packed:|\.\.\/location\.js$)/ }, ({ path }) => ({ path, namespace: 'packed' }));
      esbuild.onResolve({ filter: /^\.\/[\w-]+\.js$/ }, ({ path, kind }) => {
        const name = basename(path).replace(/(-[A-Z\d]{8})?\.js$/, '');
        return kind === 'dynamic-import' && name in chunks ? { path: name, namespace: 'packed' } : undefined;
      });
      esbuild.onLoad({ filter: /./, namespace: 'packed' }, ({ path }) => ({
        contents: own(modules, path) ?? own(chunks, path) ?? '',
        resolveDir: installedFile('dist'),
      }));
    },
  };
}

/** Imports in `contents` start from dist/. */
export async function minified(contents: string, options: BuildOptions): Promise<string> {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: installedFile('dist') },
    bundle: true,
    platform: 'node',
    target: OLDEST_NODE,
    mainFields: ['module', 'main'],
    minify: true,
    // A crash prints the whole of its line.
    lineLimit: 500,
    legalComments: 'none',
    logLevel: 'silent',
    ...options,
    write: false,
  });
  return outputFiles[0]?.text ?? '';
}

export const bundleRuntime = (project: CompiledProject, options: RuntimeOptions): Promise<string> =>
  minified(options.entry, {
    ...options.esbuild,
    plugins: [...(options.esbuild.plugins ?? []), runtimePlugin(project, options)],
  });

/** One of mcprig's own packages or files of dist/, as one CommonJS file. The Redis client can do without xxhash. */
export const bundleFile = (specifier: string, plugins: Plugin[]): Promise<string> =>
  minified(`module.exports = ${required(specifier)};`, {
    format: 'cjs',
    external: ['internal/*', '@node-rs/xxhash'],
    plugins,
  });
