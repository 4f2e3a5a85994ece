// Builds dist/. With --no-types it leaves dist/types as it is, and takes a fraction of the time.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { BUILD_ID_FILE, buildId } from './build/build-id.js';

process.chdir(join(import.meta.dirname, '..'));
// First, so that a build that fails leaves no old one to run.
mkdirSync('dist', { recursive: true });
for (const name of readdirSync('dist')) if (name !== 'types') rmSync(join('dist', name), { recursive: true });

// esbuild notes the working folder as it loads.
const [{ buildCli }, { buildLibrary }, { buildPage }] = await Promise.all([
  import('./build/cli.js'),
  import('./build/library.js'),
  import('./build/page.js'),
]);
const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const require = createRequire(import.meta.url);
const id = buildId();

const packagesIn = (paths) => [
  ...new Set(paths.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [])),
];
const manifestIn = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

/** The licence of every package that has code in these esbuild results. `pack` splits it at the form feeds. */
function licencesOf(results) {
  const namesByText = new Map();
  for (const folder of packagesIn(results.flatMap(({ metafile }) => Object.keys(metafile.inputs))).sort()) {
    const { name, license } = manifestIn(folder);
    const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
    const text = (file ? readFileSync(join(folder, file), 'utf8') : String(license)).replaceAll('\f', '');
    namesByText.set(text, (namesByText.get(text) ?? new Set()).add(name));
  }
  return Array.from(namesByText, ([text, names]) => `# ${[...names].join(', ')}\n\n${text}`).join('\n\f\n');
}

/** The names of the packages in each file, so that `pack` gives only the notices of what it packs. */
function packagesByFile(results) {
  const outputs = results.flatMap(({ metafile }) => Object.entries(metafile.outputs));
  const namesIn = (inputs) =>
    packagesIn(Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0)).map(
      (each) => manifestIn(each).name,
    );
  return Object.fromEntries(
    outputs.map(([file, { inputs }]) => [file, namesIn(inputs)]).filter(([, names]) => names.length > 0),
  );
}

const results = await Promise.all([buildCli(manifest, id), buildLibrary(manifest, id), buildPage()]);
await (await import('./build/test-schema.js')).buildTestSchema(manifest, id);
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licencesOf(results.flat()));
writeFileSync('dist/packages.json', JSON.stringify(packagesByFile(results.flat())));
writeFileSync('dist/import.cjs', 'module.exports = (specifier, options) => import(specifier, options);\n');

// Loading Ajv and compiling a meta-schema would take longer than all the rest of a diagnosis.
for (const name of ['2020', '2019', 'ajv']) {
  const ajv = new (require(`ajv/dist/${name}.js`))({ strict: false, strictNumbers: true, code: { source: true } });
  writeFileSync(`dist/meta-schema-${name}.cjs`, require('ajv/dist/standalone')(ajv, ajv.getSchema(ajv.defaultMeta())));
}

if (!process.argv.includes('--no-types')) {
  rmSync('dist/types', { recursive: true, force: true });
  execFileSync(process.execPath, [require.resolve('typescript/bin/tsc'), '-p', 'scripts/build/types.json'], {
    stdio: 'inherit',
  });
}
writeFileSync(BUILD_ID_FILE, id);
