// The peers have their own package and lockfile, so that only those who run the benchmark install them.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const folder = new URL('.', import.meta.url);

function manifest(path) {
  const file = new URL(`${path}/package.json`, folder);
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
}

/** Installs the peers unless each is there at its pinned version, and returns those versions by name. */
export function installPeers() {
  // An alias, as in npm:name@1.0.0, installs a second version of a package.
  const versions = Object.entries(manifest('.').dependencies).map(([name, spec]) => [name, spec.split('@').at(-1)]);
  const pinned = Object.fromEntries(versions);
  if (Object.entries(pinned).some(([name, version]) => manifest(`node_modules/${name}`)?.version !== version)) {
    console.error('Installing the peers');
    // Inspector and mcp-use declare Node 22, but what is measured of them runs on 20.
    execSync('npm ci --ignore-scripts --no-engine-strict --loglevel=error', { cwd: folder, stdio: ['ignore', 2, 2] });
  }
  return pinned;
}
