// Builds the library: ES modules with source maps in dist/lib/, which an application can bundle in any format.
import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { buildInfo, builtinsWithoutRequire, fromInstallation } from './plugins.js';

const ENTRIES = {
  index: 'src/index.ts',
  client: 'src/client/index.ts',
  testing: 'src/features/testing/index.ts',
  // `pack` bundles a server's runtime from these.
  packed: 'commands/serve/packed.ts',
  'isolated-thread': 'src/modules/load/isolated-thread.ts',
  'schemas-process': 'src/features/pack/schemas-process.ts',
  'fetch-worker': 'src/features/serve/fetch-worker.ts',
  'fetch-client': 'src/transport/fetch-client.ts',
  'left-out': 'src/modules/left-out.ts',
};

/** Large, and used only to serve modules, which needs the installed package anyway. */
const NEVER_BUNDLED = ['oidc-provider'];

/** What `requireNow` is given as a computed name: the meta-schemas, and the imports of the validators that Ajv generates. */
const COMPUTED_SPECIFIERS = [
  ...['2020', '2019', 'ajv'].map((name) => `#meta-schema/${name}`),
  'ajv/dist/runtime/equal',
  'ajv/dist/runtime/ucs2length',
  'ajv-formats/dist/formats',
];

const COMMON = { bundle: true, platform: 'node', target: 'node20.19', mainFields: ['module', 'main'], metafile: true };

const isEsPackage = (name) => JSON.parse(readFileSync(`node_modules/${name}/package.json`, 'utf8')).type === 'module';

/** Every name that the client's files give to `requireNow`. */
function requiredByClient({ inputs }) {
  const files = new Set([ENTRIES.client]);
  for (const file of files) for (const { path } of inputs[file].imports) if (path.startsWith('src/')) files.add(path);
  const code = Array.from(files, (file) => readFileSync(file, 'utf8')).join('\n');
  return new Set(Array.from(code.matchAll(/\brequireNow(?:<.*?>)?\('(.+?)'\)/g), ([, specifier]) => specifier));
}

/** Only an application's bundle uses these copies, and only where mcprig is not installed. */
function buildVendor(specifiers) {
  writeFileSync('dist/load-vendor.cjs', "module.exports = () => require('./vendor.cjs');\n");
  // `pack` replaces this file.
  writeFileSync(
    'dist/location.js',
    "export const PATH_TO_ROOT = undefined;\nexport { default as vendoredPackages } from './load-vendor.cjs';\n",
  );
  const loaders = specifiers.map((specifier) => `'${specifier}': () => require('${specifier}')`);
  return build({
    ...COMMON,
    stdin: { contents: `module.exports = { ${loaders} };`, resolveDir: '.' },
    outfile: 'dist/vendor.cjs',
    external: specifiers.filter((specifier) => /^[#.]/.test(specifier)),
    plugins: [builtinsWithoutRequire()],
    minify: true,
    keepNames: true,
    lineLimit: 200,
  });
}

/** The file that package.json exports. The reason for it is in src/modules/load/running-copy.ts. */
const entryFile = (name, exports, version) => `import * as library from './lib/${name}.js';

// In a process that serves modules, these come from the copy of mcprig that serves them.
const shared = (name, own) => globalThis[Symbol.for('mcprig@${version}')]?.${name}?.[name] ?? own;

${exports.map((each) => `export const ${each} = /* @__PURE__ */ shared('${each}', library.${each});\n`).join('')}`;

export async function buildLibrary({ version, dependencies }, id) {
  const library = await build({
    ...COMMON,
    entryPoints: ENTRIES,
    outdir: 'dist/lib',
    format: 'esm',
    splitting: true,
    sourcemap: true,
    // The source text would add 1.6 MB. A stack still names the source file and its line.
    sourcesContent: false,
    // A CommonJS package is copied in, because its `require` calls would throw in an application's ES module bundle.
    external: Object.keys(dependencies).filter(isEsPackage),
    plugins: [
      buildInfo({ version, id, isLibrary: true }),
      fromInstallation(NEVER_BUNDLED),
      builtinsWithoutRequire(['require-call']),
    ],
  });
  for (const name of ['index', 'client'])
    writeFileSync(`dist/${name}.js`, entryFile(name, library.metafile.outputs[`dist/lib/${name}.js`].exports, version));
  return [library, await buildVendor([...requiredByClient(library.metafile), ...COMPUTED_SPECIFIERS])];
}
