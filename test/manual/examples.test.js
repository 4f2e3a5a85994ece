import { expect, test } from 'vitest';
import { serveHttp, start } from '../support/cli.js';
import { repoPath } from '../support/project.js';

test.each(['modern', 'legacy'])('the minimal %s client calls a tool, and fails with one that fails', async (era) => {
  const { url } = await serveHttp(repoPath('examples'));
  const run = (...args) => start(process.execPath, [repoPath(`examples/clients/${era}.mjs`), url, ...args]);

  const found = run();
  expect(await found.exited).toBe(0);
  expect(JSON.parse(found.stdout).structuredContent.orders.map(({ id }) => id)).toEqual(['A1', 'A3']);
  expect(await run('ship', '{"id":"Z9"}').exited).toBe(1);
});
