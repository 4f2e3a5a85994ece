import { expect, test } from 'vitest';
import { start } from '../support/cli.js';
import { repoPath } from '../support/project.js';

test.skipIf(process.platform === 'win32')('a short soak meets each kind of trouble, and is clean', async () => {
  const soak = start(process.execPath, [repoPath('scripts/soak.js'), '3s']);
  const code = await soak.exited;
  expect(soak.stdout + soak.stderr).toMatch(/\nClean after 3s/);
  expect(soak.stdout).toMatch(/Trouble +\d+ cut, \d+ SIGKILL, \d+ reload, \d+ SIGTERM/);
  expect(code).toBe(0);
});
