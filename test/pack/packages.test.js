// Packages that would not work in a bundle, and are copied whole.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { project } from '../support/project.js';
import { connectPacked, packageOf, packed, projectWith, treeOf, tryPack } from './support.js';

const RELEASE = { name: '@acme/orders', version: '1.2.0', description: 'Orders', author: 'Ada <ada@example.com>' };
const moduleOf = (imports, result) => `${imports}\nexport default class { async run() { return ${result}; } }`;
const called = async (target, options) => (await cli(['probe', target, '--call', 'run'], options)).stdout.trim();

/** Like pino, it finds a plugin from the file that called it. */
const LOGGER = `exports.load = (name) => {
  const { prepareStackTrace } = Error;
  Error.prepareStackTrace = (_, stack) => stack;
  const caller = new Error().stack[1].getFileName();
  Error.prepareStackTrace = prepareStackTrace;
  return require(require('node:module').createRequire(caller).resolve(name));
};`;

const FILES = {
  'package.json': JSON.stringify({ ...RELEASE, dependencies: { pretty: '*', unused: '*' } }),
  ...packageOf(
    'fonts',
    {
      'index.js': `const here = __dirname + '/';
        exports.read = (name) => require('fs').readFileSync(here + name, 'utf8') + require('shared').version;
        exports.one = require('single');
        exports.ToolError = require('mcprig').ToolError;`,
      'a.txt': 'font',
      '.npmignore': '*.txt',
      LICENSE: 'Copyright the authors of fonts',
    },
    { dependencies: { shared: '1', single: '*' } },
  ),
  ...packageOf('fonts/node_modules/shared', { 'index.js': 'exports.version = 1;' }, { name: 'shared' }),
  ...packageOf('shared', { 'index.js': 'exports.version = 2;' }),
  ...packageOf('single', { 'index.js': 'module.exports = {};' }),
  ...packageOf('logger', { 'index.js': LOGGER }),
  ...packageOf(
    'pretty',
    { 'index.js': 'module.exports = require("shared").version;' },
    { dependencies: { shared: '2' } },
  ),
  ...packageOf('unused', { 'index.js': '' }),
  'a.mcp.ts': moduleOf(
    `import fonts from 'fonts'; import logger from 'logger'; import single from 'single'; import { ToolError } from 'mcprig';`,
    `[fonts.read('a.txt'), logger.load('pretty'), fonts.one === single, fonts.ToolError === ToolError].join()`,
  ),
};
const RESULT = 'font1,2,true,true';

test('a package that reads its own files is copied with those that it needs, the same each time', async () => {
  const [source, other] = [projectWith(['mcprig'], FILES, 'shop'), projectWith(['mcprig'], FILES, 'shop')];
  const [{ out, json }, again] = await Promise.all([packed(source), packed(other)]);
  expect([json.copied, json.warnings]).toEqual([['fonts', 'logger', 'pretty', 'shared', 'single'], []]);
  const tree = treeOf(out);
  expect(tree).toEqual(treeOf(again.out));
  expect(tree).not.toHaveProperty(['app/node_modules/fonts/.npmignore']);
  expect(tree['THIRD-PARTY-LICENSES.txt']).toContain('# fonts 2.1.0\n\nCopyright the authors of fonts');
  expect(tree['THIRD-PARTY-LICENSES.txt']).not.toMatch(/^# .*(redis|fast-check|undici|preact)/m);
  rmSync(source, { recursive: true });
  const { text, client } = await connectPacked(out);
  expect([await text('run'), client.server]).toMatchObject([RESULT, { name: 'shop', version: '1.2.0' }]);
});

test('under serve, a package finds another from its caller, in any node_modules above the project', async () => {
  const folder = project({
    ...packageOf('pretty', { 'index.js': 'module.exports = "outer";' }),
    'app/node_modules/logger/index.js': LOGGER,
    'app/node_modules/plain/index.js': 'module.exports = "inner";',
    'app/a.mcp.ts': moduleOf(`import logger from 'logger';`, `logger.load('pretty') + logger.load('plain')`),
  });
  expect(await called(join(folder, 'app'))).toBe('outerinner');
});

test("a bundle has the packages of --external, and its package's name, version and author", async () => {
  const code = moduleOf('', `(await import('pre' + 'tty'.trim())).default`);
  const source = project({ ...FILES, 'a.mcp.ts': code });
  const out = join(project(), 'a.mcpb');
  await packed(source, ['--format', 'mcpb', '--external', 'pretty', '--allow-missing'], { out });
  rmSync(source, { recursive: true });
  expect(await called(out)).toBe('2');
  const { stdout } = await cli(['doctor', 'mcp', out]);
  expect(stdout).toMatch(/server +orders 1\.2\.0/);
});

const DRIVERS = {
  'package.json': JSON.stringify(RELEASE),
  ...packageOf(
    'query',
    {
      'index.js': `exports.open = (name) => ({ plain: () => require('plain'), fast: () => require('fast') })[name]();`,
    },
    { peerDependenciesMeta: { plain: { optional: true }, fast: { optional: true } } },
  ),
  ...packageOf('plain', { 'index.js': 'module.exports = "plain";' }),
  ...packageOf('fast', { 'index.js': 'module.exports = "fast";', 'binding.gyp': '{}' }),
};
const using = (driver) =>
  project({ ...DRIVERS, 'a.mcp.ts': moduleOf(`import query from 'query';`, `query.open('${driver}')`) });

test('an optional native package is left out, unless the code names it', async () => {
  const { out, json } = await packed(using('plain'));
  expect(json.warnings).toEqual([expect.stringContaining('query can use fast, which has native code and is left out')]);
  expect(await (await connectPacked(out)).text('run')).toBe('plain');
  for (const [flags, fix] of [
    [[], 'Add --external fast'],
    [['--format', 'mcpb'], 'Use a JavaScript or WebAssembly package in place of fast'],
    [['--format', 'mcpb', '--external', 'fast'], 'Use a JavaScript or WebAssembly package in place of fast'],
  ])
    expect((await tryPack(using('fast'), flags)).json.error.message).toMatch(new RegExp(`1 thing.*\\n.*${fix}`));
});

test('for fetch, a package that reads its own files is refused in one line', async () => {
  const reads = ['a', 'b'].map((name) => `exports.${name} = () => require('fs').readFileSync(__dirname + '/a.txt');`);
  const source = project({
    ...packageOf('fonts', { 'index.js': reads.join('\n'), 'a.txt': '' }),
    'a.mcp.ts': moduleOf(`import fonts from 'fonts';`, 'fonts.a()'),
  });
  const { json } = await tryPack(source, ['--format', 'fetch']);
  expect(json.error.message).toMatch(
    /1 thing.*\n.*For Workers, use another package.*--external fonts.*Or use --format node\.$/,
  );
});

test("Photon's base class does not bring Photon's compiler", async () => {
  const source = projectWith(['@portel/photon-core'], {
    'a.photon.ts': `import { Photon } from '@portel/photon-core'; export default class extends Photon { run() {} }`,
  });
  const { out } = await packed(source);
  expect(treeOf(out)['THIRD-PARTY-LICENSES.txt']).not.toContain('# typescript');
});
