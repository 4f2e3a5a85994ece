// Node takes longer to find and read the hundreds of files of a large package than to run them.
import { existsSync, mkdirSync, readFileSync, renameSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { repoPath } from '../project.js';

const require = createRequire(import.meta.url);

/** Kept from run to run, until a package, the entry file or the options change. */
function bundle(entry, name, options) {
  const inputs = [repoPath('package-lock.json'), entry].map((path) => readFileSync(path, 'utf8'));
  const folder = repoPath(`node_modules/.cache/mcprig-tests/${crc32(JSON.stringify([inputs, options]))}`);
  const path = join(folder, name);
  if (existsSync(path)) return path;
  mkdirSync(folder, { recursive: true });
  const outfile = `${path}.${process.pid}`;
  const shared = { bundle: true, platform: 'node', minifyWhitespace: true, logLevel: 'error' };
  require('esbuild').buildSync({ ...shared, ...options, entryPoints: [entry], outfile });
  renameSync(outfile, path);
  return path;
}

/** A script of the tests that imports only packages, as one file. */
export const bundledScript = (path, define = {}) =>
  bundle(repoPath(path), basename(path).replace(/\.js$/, '.mjs'), {
    define,
    format: 'esm',
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  });
