// Bundles the source into dist/. A start of Node pays for every file that it loads, so there are few.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const { version, dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const require = createRequire(import.meta.url);

// Small libraries that most starts need. The rest are loaded from node_modules, at first use.
const BUNDLED = ['commander', 'chalk', 'cross-spawn', 'fastest-levenshtein'];

function buildId() {
  const hash = createHash('sha256').update(JSON.stringify(dependencies));
  const sources = readdirSync('src', { recursive: true }).filter((name) => name.endsWith('.ts'));
  for (const name of sources.sort()) hash.update(readFileSync(join('src', name)));
  return hash.digest('hex').slice(0, 16);
}

mkdirSync('dist', { recursive: true });
for (const name of readdirSync('dist')) if (name !== 'types') rmSync(join('dist', name), { recursive: true });

await build({
  entryPoints: {
    cli: 'commands/main.ts',
    index: 'src/index.ts',
    client: 'src/client/index.ts',
    'compile-worker': 'src/modules/compile/worker.ts',
    'module-scope': 'src/modules/module-scope.ts',
  },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
  define: { BUILD: JSON.stringify({ version, id: buildId() }) },
  // The bundled CommonJS libraries require Node's own modules.
  banner: { js: 'const require = (name) => process.getBuiltinModule(name);' },
  logLevel: 'warning',
  logOverride: { 'unsupported-dynamic-import': 'silent' },
});

if (!process.argv.includes('--no-types')) {
  rmSync('dist/types', { recursive: true, force: true });
  execFileSync(process.execPath, [require.resolve('typescript/bin/tsc'), '--noCheck'], { stdio: 'inherit' });
}
