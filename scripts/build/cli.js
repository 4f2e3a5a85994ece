// Builds the CLI and the worker threads. Each file that Node loads slows a start, so each is one CommonJS file, whose
// parts run at first use.
import { isAscii } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { build } from 'esbuild';
import {
  buildInfo,
  builtinsWithoutRequire,
  declarationsOnly,
  importedInk,
  piscinaInFiles,
  withoutNice,
  yamlWithoutLogs,
  zodKindsOnly,
} from './plugins.js';

const ALL_COMMANDS = "require('./commands/all.ts').COMMANDS";

export function buildCli({ version, dependencies }, id) {
  const bundle = (name, { plugins = [], ...options }) =>
    build({
      bundle: true,
      format: 'cjs',
      platform: 'node',
      target: 'node20.19',
      outfile: `dist/${name}.cjs`,
      // These load from node_modules at first use. A small package that most starts need is a devDependency, and bundled.
      external: Object.keys(dependencies),
      supported: { 'dynamic-import': false },
      define: { 'import.meta.filename': '__filename' },
      plugins: [buildInfo({ version, id }), ...plugins],
      // Names stay, for stack traces.
      minifyWhitespace: true,
      lineLimit: 200,
      legalComments: 'none',
      metafile: true,
      ...options,
    });

  /** The commands that the expression `commands` lists, already wrapped in the function that launch.ts calls. */
  async function program(name, commands, plugins) {
    const contents = `export const main = (args) => require('./commands/main.ts').main(require('./commands/parse.ts').parserOf(${commands}), args);`;
    const result = await bundle(name, {
      stdin: { contents, resolveDir: '.' },
      banner: { js: '(function (exports, require, module, __filename) {"use strict";' },
      footer: { js: '})' },
      plugins,
    });
    // One other character would double the source in memory. esbuild escapes them everywhere but in regular expressions.
    if (!isAscii(readFileSync(`dist/${name}.cjs`)))
      throw new Error('Write the characters of each regular expression as \\u escapes.');
    return result;
  }

  return Promise.all([
    program('cli', ALL_COMMANDS, [importedInk, yamlWithoutLogs]),
    program('help', ALL_COMMANDS, [declarationsOnly]),
    // Half the size, for the commands that hosts start all day and keep running.
    program('serve', "[require('./commands/serve/command.ts').serveCommand]"),
    program('proxy', "[require('./commands/proxy/command.ts').proxyCommand]"),
    bundle('launch', { entryPoints: ['commands/launch.ts'] }),
    bundle('compile-worker', { entryPoints: ['src/modules/compile/worker.ts'] }),
    bundle('heartbeat-worker', { entryPoints: ['src/store/heartbeat-worker.ts'] }),
    bundle('watchdog-worker', { entryPoints: ['src/features/serve/watchdog/worker.ts'], external: ['internal/*'] }),
    bundle('worker-preload', { entryPoints: ['src/patches/worker-preload.ts'] }),
    bundle('isolated-thread', { entryPoints: ['src/modules/load/isolated-thread.ts'] }),
    bundle('piscina', { entryPoints: ['node_modules/piscina/dist/main.js'], plugins: [piscinaInFiles] }),
    bundle('piscina-worker', { entryPoints: ['node_modules/piscina/dist/worker.js'], plugins: [withoutNice] }),
    bundle('ajv', { entryPoints: ['src/schema/ajv.ts'], external: [] }),
    bundle('undici', { entryPoints: ['scripts/build/undici-entry.js'], plugins: [builtinsWithoutRequire()] }),
    bundle('redis', { entryPoints: ['@redis/client'], minify: true, keepNames: true }),
    bundle('yaml', { entryPoints: ['yaml'], plugins: [yamlWithoutLogs, builtinsWithoutRequire()] }),
    bundle('zip', { entryPoints: ['adm-zip'], minify: true }),
    bundle('zod3', { entryPoints: ['src/schema/zod3.ts'], plugins: [zodKindsOnly] }),
    // Separate, so that a start without telemetry never reads it. As packages it would take 28 MB to install.
    bundle('opentelemetry', {
      entryPoints: ['src/telemetry/opentelemetry.ts'],
      mainFields: ['module', 'main'],
      plugins: [builtinsWithoutRequire()],
    }),
  ]);
}
