// Builds dist/. A start of Node pays for each file that it loads, so nearly everything is in one, whose parts run at first use.
import { isAscii } from 'node:buffer';
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { BUILD_ID_FILE, buildId } from './build/build-id.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const { version, dependencies, exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const require = createRequire(import.meta.url);

// Small libraries that most starts need. The rest are loaded from node_modules, at first use.
const BUNDLED = ['commander', 'chalk', 'cross-spawn', 'fastest-levenshtein', 'wrap-ansi'];

/** The library's parts of a bundle. Those that package.json exports also get an ES module of their name. */
const PARTS = {
  scope: 'src/modules/load/module-scope.ts',
  callbacks: 'src/server/execution/attribution/callbacks.ts',
  index: 'src/index.ts',
  client: 'src/client/index.ts',
  testing: 'src/features/testing/index.ts',
};

const id = buildId();

const buildInfo = {
  name: 'build-info',
  setup: (esbuild) =>
    esbuild.onLoad({ filter: /common.build-info\.ts$/ }, () => ({
      contents: `export const VERSION = '${version}', BUILD_ID = '${id}';`,
    })),
};

mkdirSync('dist', { recursive: true });
for (const name of readdirSync('dist')) if (name !== 'types') rmSync(join('dist', name), { recursive: true });

const settings = {
  bundle: true,
  format: 'cjs',
  platform: 'node',
  target: 'node20.19',
  // Packages are required when the part that needs them first runs.
  external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
  supported: { 'dynamic-import': false },
  define: { 'import.meta.filename': '__filename' },
  plugins: [buildInfo],
  // Names stay, for stack traces.
  minifyWhitespace: true,
  lineLimit: 200,
  legalComments: 'none',
  logLevel: 'warning',
};

// esbuild adds this only for an entry that is a file.
const STRICT = '"use strict";';
const library = Object.entries(PARTS).map(([name, path]) => `export const ${name} = () => require('./${path}');`);
const entry = (lines) => ({ stdin: { contents: lines.join('\n'), resolveDir: '.' } });

/** The `parts` and the commands that the expression `commands` lists, as the function that launch.ts calls. */
async function bundleProgram(outfile, commands, { parts = library, plugins = [] } = {}) {
  const main = `export const main = (words) => require('./commands/main.ts').main(${commands}, words);`;
  const wrapper = {
    banner: { js: `(function (exports, require, module, __filename) {${STRICT}` },
    footer: { js: '})' },
  };
  await build({ ...settings, ...entry([...parts, main]), ...wrapper, plugins: [buildInfo, ...plugins], outfile });
  // One other character would double the source in memory. esbuild escapes them everywhere but in regular expressions.
  if (!isAscii(readFileSync(outfile)))
    throw new Error('Write the characters of each regular expression as \\u escapes.');
}

/** Leaves out all that a command imports in order to run. */
const declarationsOnly = {
  name: 'declarations-only',
  setup: (esbuild) =>
    esbuild.onResolve({ filter: /^\./ }, ({ kind, importer }) =>
      kind === 'dynamic-import' && basename(importer) !== 'main.ts' ? { external: true } : undefined,
    ),
};

const ALL_COMMANDS = "require('./commands/all.ts').COMMANDS";
await Promise.all([
  build({ ...settings, ...entry(library), banner: { js: STRICT }, outfile: 'dist/core.cjs' }),
  bundleProgram('dist/cli.cjs', ALL_COMMANDS),
  bundleProgram('dist/help.cjs', ALL_COMMANDS, { parts: [], plugins: [declarationsOnly] }),
  // Half the size, for the one command that hosts start all day and keep running.
  bundleProgram('dist/serve.cjs', "[require('./commands/serve/command.ts').serveCommand]"),
  build({ ...settings, entryPoints: ['commands/launch.ts'], outfile: 'dist/launch.cjs' }),
  build({ ...settings, entryPoints: ['src/modules/compile/worker.ts'], outfile: 'dist/compile-worker.cjs' }),
  build({ ...settings, entryPoints: ['src/transport/worker-preload.ts'], outfile: 'dist/worker-preload.cjs' }),
  build({ ...settings, entryPoints: ['src/schema/ajv.ts'], outfile: 'dist/ajv.cjs', external: [] }),
  build({ ...settings, entryPoints: ['src/store/heartbeat-worker.ts'], outfile: 'dist/heartbeat-worker.cjs' }),
  build({
    ...settings,
    entryPoints: ['src/features/serve/watchdog/worker.ts'],
    outfile: 'dist/watchdog-worker.cjs',
    external: ['internal/*'],
  }),
  // Apart, so that a start without telemetry never reads it. As packages it would take 28 MB to install.
  build({
    ...settings,
    entryPoints: ['src/telemetry/opentelemetry.ts'],
    outfile: 'dist/opentelemetry.cjs',
    mainFields: ['module', 'main'],
    banner: { js: '/*! Contains OpenTelemetry, copyright The OpenTelemetry Authors: see opentelemetry.LICENSE. */' },
  }),
]);
copyFileSync('node_modules/@opentelemetry/core/LICENSE', 'dist/opentelemetry.LICENSE');
writeFileSync('dist/import.cjs', 'module.exports = (specifier, options) => import(specifier, options);\n');

// Loading Ajv and compiling a meta-schema would take longer than all the rest of a diagnosis.
for (const name of ['2020', '2019', 'ajv']) {
  const ajv = new (require(`ajv/dist/${name}.js`))({ strict: false, strictNumbers: true, code: { source: true } });
  writeFileSync(`dist/meta-schema-${name}.cjs`, require('ajv/dist/standalone')(ajv, ajv.getSchema(ajv.defaultMeta())));
}

const core = require('../dist/core.cjs');
for (const [name, load] of Object.entries(core)) {
  if (!JSON.stringify(exports).includes(`./dist/${name}.js`)) continue;
  const part = `createRequire(import.meta.url)('./core.cjs').${name}()`;
  const names = Object.keys(load()).join(', ');
  writeFileSync(
    `dist/${name}.js`,
    `import { createRequire } from 'node:module';\nexport const { ${names} } = ${part};\n`,
  );
}

if (!process.argv.includes('--no-types')) {
  rmSync('dist/types', { recursive: true, force: true });
  execFileSync(process.execPath, [require.resolve('typescript/bin/tsc'), '--noCheck'], { stdio: 'inherit' });
}
writeFileSync(BUILD_ID_FILE, id);
