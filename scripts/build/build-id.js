import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const CHECKOUT = join(import.meta.dirname, '../..');

/** The build writes its id here last, so a build that failed has none. */
export const BUILD_ID_FILE = 'dist/build-id';

/** A hash of everything that the build reads. */
export function buildId(root = CHECKOUT) {
  const sources = ['src', 'commands', 'ui', 'scripts/build'].flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true })
      .filter((name) => /\.(tsx?|js|json|css|html|svg)$/.test(name))
      .map((name) => `${folder}/${name.replaceAll('\\', '/')}`),
  );
  const hash = createHash('sha256');
  for (const path of ['package.json', 'package-lock.json', 'tsconfig.json', 'scripts/build.js', ...sources.sort()])
    hash.update(`${path}\0`).update(readFileSync(join(root, path)));
  return hash.digest('hex').slice(0, 16);
}

/** Builds unless dist/ was made from the present sources, and keeps any type declarations. Throws if the build fails. */
export function buildIfStale(root = CHECKOUT) {
  const idFile = join(root, BUILD_ID_FILE);
  if (existsSync(idFile) && readFileSync(idFile, 'utf8') === buildId(root)) return;
  const flags = existsSync(join(root, 'dist/types')) ? ['--no-types'] : [];
  execFileSync(process.execPath, [join(root, 'scripts/build.js'), ...flags], { stdio: 'pipe', encoding: 'utf8' });
}
