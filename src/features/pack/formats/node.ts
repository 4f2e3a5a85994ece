// A folder that `node server.mjs` runs. Its dist/ is laid out like mcprig's own, so the runtime finds its files as usual.
import { join, posix } from 'node:path';
import type { BuildOptions, Plugin } from 'esbuild';
import { readBytes } from '../../../common/files.ts';
import { installedFile } from '../../../common/installation.ts';
import { shellWord } from '../../../common/text.ts';
import { shortHash } from '../../../modules/dependencies/package-set.ts';
import { MODULES_FILE, SERVER_FILE } from '../../../modules/packed.ts';
import type { CompiledProject, Files, Format, FormatOutput } from '../format.ts';
import { LICENCES_FILE, Licences } from '../licences.ts';
import { bundleModules } from '../modules-bundle.ts';
import { contentsOf } from '../parts.ts';
import { bundleFile, bundleRuntime, libraryFile, minified, PROJECT } from '../runtime-bundle.ts';
import { durableUsesOf } from '../store-uses.ts';

/** Packages expect these of a CommonJS file. */
const COMMONJS_NAMES = `const require = process.getBuiltinModule("node:module").createRequire(import.meta.url), __filename = import.meta.filename, __dirname = import.meta.dirname;`;

const LAUNCHER_HEAD = `#!/usr/bin/env node
// An MCP server, written by mcprig pack. Run it with --help for its flags.
if (!process.getBuiltinModule) throw new Error(\`This server needs Node 20.19 or later, not \${process.version}.\`);
const require = process.getBuiltinModule, __filename = import.meta.dirname + "/dist/launch.cjs";`;

/** The runtime is CommonJS in a file of its own, because only that can use V8's code cache on Node 20. */
const launcherOf = (program: string): Promise<string> =>
  minified(`require('./launch.cjs').runProgram('server', process.argv.slice(2), 'packed', '${shortHash(program)}');`, {
    format: 'esm',
    banner: { js: LAUNCHER_HEAD },
  });

const programOf = ({ folder }: CompiledProject): string => `
  import { dirname, join } from 'node:path';
  import project from '${PROJECT}';
  import { run } from ${JSON.stringify(libraryFile('packed'))};
  const root = dirname(dirname(__filename));
  export const main = (args) => run({ ...project, root, folder: join(root, ${JSON.stringify(folder)}) }, args);`;

/** A file for each package, so that a start reads only those that it needs. */
const fileOf = (specifier: string): string => `${specifier.replace(/^\W+|\.cjs$/g, '').replace(/\W/g, '-')}.cjs`;

async function runtimeFiles(project: CompiledProject, plugins: Plugin[]): Promise<Files> {
  const { packages, files } = contentsOf(project.manifest.parts);
  const bundle = (entry: string, esbuild?: BuildOptions): Promise<string> =>
    bundleRuntime(project, {
      entry,
      load: (specifier) => `require(${JSON.stringify(`./${fileOf(specifier)}`)})`,
      esbuild: {
        format: 'cjs',
        external: packages.map((specifier) => `./${fileOf(specifier)}`),
        supported: { 'dynamic-import': false },
        define: { 'import.meta.filename': '__filename' },
        plugins,
        ...esbuild,
      },
    });
  const program = await bundle(programOf(project), {
    // As commands/launch.ts expects.
    banner: { js: '(function (exports, require, module, __filename) {"use strict";' },
    footer: { js: '})' },
  });
  const thread = async () =>
    [
      'dist/isolated-thread.cjs',
      await bundle(`export { default } from ${JSON.stringify(libraryFile('isolated-thread'))};`),
    ] as const;
  const others = await Promise.all([
    ...packages.map(async (specifier) => [`dist/${fileOf(specifier)}`, await bundleFile(specifier, plugins)] as const),
    ...files.map(async (name) => [`dist/${name}`, await bundleFile(`./${name}`, plugins)] as const),
    ...(project.manifest.parts.includes('isolated') ? [thread()] : []),
  ]);
  return new Map<string, string | Uint8Array>([
    [SERVER_FILE, await launcherOf(program)],
    ['dist/server.cjs', program],
    ['dist/import.cjs', readBytes(installedFile('dist/import.cjs'))],
    ...others,
  ]);
}

/** All but `package.json`, for the formats that build on this one. */
export async function serverFiles(project: CompiledProject): Promise<Files> {
  const licences = new Licences();
  const [modules, runtime] = await Promise.all([
    bundleModules(project, { banner: { js: COMMONJS_NAMES } }),
    runtimeFiles(project, [licences.plugin]),
  ]);
  const path = posix.join(project.folder, MODULES_FILE);
  return new Map([
    ...runtime,
    ...project.copied.files,
    ...project.included,
    [path, `${modules.code}//# sourceMappingURL=${MODULES_FILE}.map\n`],
    [`${path}.map`, modules.map],
    [LICENCES_FILE, licences.text([...modules.packages, ...project.copied.places.keys()])],
  ]);
}

/** What the runtime's own files need of the `package.json` beside `server.mjs`, and what an included script does. */
export const packageFields = ({ packageJson, dependencies, manifest }: CompiledProject) => ({
  type: packageJson.type ?? 'commonjs',
  engines: { node: '>=20.19' },
  ...(manifest.parts.includes('redis') && { imports: { '#redis': './dist/redis.cjs' } }),
  dependencies,
});

export const jsonFile = (value: unknown): string => `${JSON.stringify(value, undefined, 2)}\n`;

export const runnableFiles = async (project: CompiledProject): Promise<Files> =>
  (await serverFiles(project)).set('package.json', jsonFile({ private: true, ...packageFields(project) }));

export const startServer: FormatOutput['start'] = (folder, env) => ({
  target: { command: process.execPath, args: [join(folder, SERVER_FILE)], env, cwd: folder },
});

const stateWarnings = ({ storeUses }: CompiledProject): string[] =>
  durableUsesOf(storeUses)
    .slice(0, 1)
    .map(
      ({ what }) =>
        `The server keeps state (${what}), which needs Node 22.13 or later. On Node 20, run npm install libsql in the output, or use Redis.`,
    );

export const nodeFormat: Format = async (project) => ({
  files: await runnableFiles(project),
  start: startServer,
  warnings: stateWarnings(project),
  nextSteps: (out) => [
    ...(project.external.length > 0 ? [`npm install --prefix ${shellWord(out)}`] : []),
    `node ${shellWord(join(out, SERVER_FILE))}`,
  ],
});
