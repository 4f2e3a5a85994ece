import { mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** A path inside this repository. */
export const repoPath = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A scratch folder that holds these files. Its path has a space in it, as many real ones do. */
export function project(files = {}, name = 'shop') {
  const folder = join(mkdtempSync(join(process.env.TEST_SCRATCH, 'my projects ')), name);
  mkdirSync(folder);
  return writeFiles(folder, files);
}

/** A new `MCPRIG_HOME`, with no sign-ins or state. It shares the run's cache, without which each start would be a first one. */
export function newHome() {
  const cache = join(process.env.TEST_SCRATCH, 'home/cache');
  mkdirSync(cache, { recursive: true });
  const home = project({}, 'home');
  symlinkSync(cache, join(home, 'cache'), 'junction');
  return home;
}
