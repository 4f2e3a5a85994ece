import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';

/** The path of an installed program. Without one, its tests are skipped, except in CI, where they fail. */
export function findProgram(name) {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin'];
  const path = folders.map((folder) => join(folder, name)).find((candidate) => existsSync(candidate));
  if (path) return path;
  if (process.env.CI === 'true') throw new Error(`${name} is not installed. .ci/run installs it.`);
  process.stderr.write(`Skipping the tests that need ${name}: it is not installed.\n`);
}

/** For a program that cannot pick one itself. It is below the range from which outgoing connections take theirs. */
export async function freePort() {
  for (;;) {
    const port = 12_000 + Math.floor(Math.random() * 20_000);
    const probe = createServer().listen(port, '127.0.0.1');
    const isFree = await once(probe, 'listening').then(
      () => true,
      () => false,
    );
    await new Promise((closed) => probe.close(closed));
    if (isFree) return port;
  }
}
