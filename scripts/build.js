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

/** The licence of every package that has code in these esbuild results. */
function licencesOf(results) {
  const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const folders = new Set(inputs.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const namesByText = new Map();
  for (const folder of [...folders].sort()) {
    const { name, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
    const text = file ? readFileSync(join(folder, file), 'utf8') : license;
    namesByText.set(text, (namesByText.get(text) ?? new Set()).add(name));
  }
  return Array.from(namesByText, ([text, names]) => `# ${[...names].join(', ')}\n\n${text}`).join('\n\n');
}

const results = await Promise.all([buildCli(manifest, id), buildLibrary(manifest, id), buildPage()]);
await (await import('./build/test-schema.js')).buildTestSchema(manifest, id);
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licencesOf(results.flat()));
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
