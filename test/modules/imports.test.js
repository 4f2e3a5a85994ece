import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, expect, test } from 'vitest';
import { project } from '../support/project.js';
import { serveFolder } from './support.js';

const FILES = {
  'a.mcp.ts': `import { state } from './state.js';
    export default class { bump() { return ++state.count; } }`,
  'state.ts': 'export const state = { count: 0 };',
  'deep/node_modules/esm/package.json': '{ "type": "module", "exports": { "import": "./a.js", "require": "./b.cjs" } }',
  'deep/node_modules/esm/a.js': 'export const url = import.meta.url;',
  'deep/node_modules/cjs/package.json': '{ "main": "main.js", "module": "wrong.js" }',
  'deep/node_modules/cjs/main.js': 'exports.named = "named"; exports.folder = __dirname;',
  'deep/data.json': '{ "size": 3 }',
  'deep/words/en.mjs': 'export default "hello";',
  'deep/old/legacy.cjs': `const name = './near.cjs';
    module.exports = { folder: __dirname, named: require('cjs').named, near: () => require(name), path: () => require.resolve(name) };`,
  'deep/old/near.cjs': 'module.exports = "near";',
  'deep/lib #1 100%/fail.ts':
    'interface Unused {}\n\nexport const url = import.meta.url;\nexport function fail() {\n  throw new Error("Deep.");\n}',
  'deep/shop.mcp.ts': `#!/usr/bin/env node
    import { createRequire } from 'node:module';
    import { url as esmUrl } from 'esm';
    import cjs, { named } from 'cjs';
    import data from './data.json' with { type: 'json' };
    import legacy from './old/legacy.cjs';
    import { fail, url } from './lib #1 100%/fail.ts';
    import { state } from '../state';
    const require = createRequire(import.meta.url);
    const optional = await import('not-installed').catch(() => 'absent');
    export default class {
      packages() { return [esmUrl, cjs.folder, named, optional]; }
      places() { return [import.meta.url, url, import.meta.dirname, legacy.folder, import.meta.resolve('./x.js')]; }
      data() { return [data.size, require('./data.json').size, require.resolve('./data.json')]; }
      legacy() { return [legacy.named, legacy.near(), legacy.path()]; }
      async computed(name: string) { return (await import(\`./words/\${name}.mjs\`)).default; }
      count() { return state.count; }
      fail() { fail(); }
    }`,
};

let server;
const pathOf = (name) => join(server.folder, 'deep', name);
const urlOf = (name) => pathToFileURL(pathOf(name)).href;
const value = async (name) => JSON.parse(await server.text(name));

beforeAll(() => {
  const folder = project(FILES);
  symlinkSync(folder, join(folder, 'deep/back'), 'junction');
  symlinkSync(join(folder, 'loop'), join(folder, 'loop'), 'junction');
  server = serveFolder(folder);
});

test('packages run from where they are installed', async () => {
  expect(await value('packages')).toEqual([
    urlOf('node_modules/esm/a.js'),
    pathOf('node_modules/cjs'),
    'named',
    'absent',
  ]);
});

test('each file knows where it lies', async () => {
  expect(await value('places')).toEqual([
    urlOf('shop.mcp.ts'),
    urlOf('lib #1 100%/fail.ts'),
    pathOf(''),
    pathOf('old'),
    urlOf('x.js'),
  ]);
});

test('names that are resolved at run time start from their own file', async () => {
  expect(await server.text('computed', { name: 'en' })).toBe('hello');
  expect(await value('data')).toEqual([3, 3, pathOf('data.json')]);
  expect(await value('legacy')).toEqual(['named', 'near', pathOf('old/near.cjs')]);
});

test('modules share one copy of a file', async () => {
  await server.call('bump');
  expect(await server.text('count')).toBe('1');
});

test('a stack trace has the lines as they were written', async () => {
  await server.call('fail');
  await server.logged(/shop\.mcp\.ts:18:/);
  expect(server.stderr).toContain(`${pathOf('lib #1 100%/fail.ts')}:5:`);
});

test('one file can be named, even inside node_modules', async () => {
  const folder = project({
    'node_modules/kit/base.ts': 'export class Base { inherited() {} }',
    'node_modules/kit/main.ts': 'import { Base } from "./base.ts"; export default class extends Base { own() {} }',
    'node_modules/kit/other.mcp.ts': 'export default class { other() {} }',
  });
  expect(Object.keys(await serveFolder(join(folder, 'node_modules/kit/main.ts')).tools())).toEqual([
    'inherited',
    'own',
  ]);
});
