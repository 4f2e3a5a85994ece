import { expect, test } from 'vitest';
import { serveFolder } from '../modules/support.js';
import { NO_PRELOAD } from '../support/cli.js';
import { project, writeFiles } from '../support/project.js';

const SHOP = (type) => ({ 'shop.mcp.ts': `export default class { /** Adds. */ add(a: ${type}) { return a; } }` });

test("the tests' shared compiler is in use, and gives what a server's own does", async () => {
  const folder = project(SHOP('string'));
  await serveFolder(folder).tools();
  writeFiles(folder, SHOP('number'));
  const [shared, own] = [serveFolder(folder), serveFolder(project(SHOP('number')), [], { env: NO_PRELOAD })];
  expect(await shared.tools()).toEqual(await own.tools());

  const withoutIt = serveFolder(project(SHOP('number')), [], { env: { TEST_COMPILER: `${folder}/absent` } });
  await withoutIt.logged(/ENOENT.*absent/);
});
