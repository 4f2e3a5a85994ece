import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';

/** A project that has mcprig installed, and an application to run in it. */
function installed(files) {
  const folder = project(files, 'my shop');
  mkdirSync(join(folder, 'node_modules'), { recursive: true });
  symlinkSync(repoPath(''), join(folder, 'node_modules/mcprig'), 'junction');
  return folder;
}

async function runApp(folder, name) {
  const app = start(process.execPath, [name], { cwd: folder });
  await app.exited;
  return app;
}

const SHARING = {
  'node_modules/helper/package.json': '{ "type": "module", "exports": "./index.js" }',
  'node_modules/helper/index.js': "export { ToolError } from 'mcprig'; export { LargeInteger } from 'mcprig/client';",
  'shop.mcp.js': `import { createHandler, ToolError } from 'mcprig';
    import { LargeInteger } from 'mcprig/client';
    import * as helper from 'helper';
    export default class {
      async check() {
        const [index, client] = await Promise.all(['mcprig', 'mcprig/client'].map((name) => import(name)));
        const same = [helper, { ...index, ...client }, { ...require('mcprig'), ...require('mcprig/client') }].map(
          (other) => other.ToolError === ToolError && other.LargeInteger === LargeInteger,
        );
        const caller = await new Promise((resolve) => setTimeout(() => resolve(this.caller.id)));
        throw new helper.ToolError('ACCESS_DENIED', [...same, typeof caller, typeof createHandler].join());
      }
    }`,
};

const WITH_HANDLER = `import { createServer } from 'node:http';
  import { createHandler } from 'mcprig';
  import { connect } from 'mcprig/client';
  const handler = await createHandler('shop.mcp.js');
  const site = createServer(handler).listen(0, '127.0.0.1');
  await new Promise((resolve) => site.once('listening', resolve));
  const client = await connect({ url: 'http://127.0.0.1:' + site.address().port });
  console.log(JSON.stringify({ ...(await client.callTool('check')), sourceMaps: process.sourceMapsEnabled }));
  process.exit();`;

const withTesting = `.then(async (client) => {
    console.log(JSON.stringify(await client.callTool('check')));
    await client.close();
  });`;

const RUNNERS = {
  'the CLI': (folder) => cli(['probe', 'shop.mcp.js', '--call', 'check', '--json'], { cwd: folder }),
  createHandler: (folder) => runApp(folder, 'handler.mjs'),
  'mcprig/testing': (folder) => runApp(folder, 'testing.mjs'),
  "require('mcprig/testing')": (folder) => runApp(folder, 'testing.cjs'),
};

let sharing;

test.each(Object.keys(RUNNERS))(
  'under %s, a module and its packages import the copy that serves them',
  async (name) => {
    sharing ??= installed({
      ...SHARING,
      'handler.mjs': WITH_HANDLER,
      'testing.mjs': `import { connect } from 'mcprig/testing'; connect('shop.mcp.js')${withTesting}`,
      'testing.cjs': `require('mcprig/testing').connect('shop.mcp.js')${withTesting}`,
    });
    const { stdout } = await RUNNERS[name](sharing);
    expect(stdout).toContain('true,true,true,string,function');
    expect(JSON.parse(stdout)._meta['mcprig/error'].code).toBe('ACCESS_DENIED');
  },
);

test('createHandler leaves source maps off, and its log and load errors still name the original line', async () => {
  const folder = installed({
    'handler.mjs': `await (await import('mcprig')).createHandler('broken.mcp.ts').catch((error) => console.error(error.message));
      ${WITH_HANDLER}`,
    'broken.mcp.ts': "import { fail } from './deep #1/fail.ts';\nexport const tools = [fail()];",
    'deep #1/fail.ts': 'interface Unused {}\n\n\nexport function fail() {\n  throw new Error("Deep.");\n}',
    'shop.mcp.js': "import { fail } from './deep #1/fail.ts';\n\nexport default class {\n  check() { fail(); }\n}",
  });
  const { stdout, stderr } = await runApp(folder, 'handler.mjs');
  expect(JSON.parse(stdout).sourceMaps).toBe(false);
  const [loadError, logged] = stderr.trim().split('\n');
  expect(loadError).toMatch(/deep #1.fail\.ts:5: The module threw/);
  const frames = JSON.parse(logged).message.match(/(?<=\().*(?=:\d+\))/g);
  expect(frames).toEqual([join(folder, 'deep #1/fail.ts:5'), join(folder, 'shop.mcp.js:4')]);
});

test('importing a name that mcprig lacks is a load error at that line', async () => {
  const folder = project({ 'shop.mcp.js': "\nimport { Missing } from 'mcprig';\nexport const tools = [Missing];" });
  const { stderr } = await cli(['serve', folder]);
  expect(stderr).toContain('shop.mcp.js:2: No matching export in "mcprig" for import "Missing"');
});
