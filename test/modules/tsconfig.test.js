// What `tsc` itself cannot run, or cannot build. like-tsc.test.js has the rest.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { bundle } from '../../src/modules/compile/bundle.ts';
import { Sources } from '../../src/modules/compile/sources.ts';
import { Packages } from '../../src/modules/dependencies/packages.ts';
import { start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { serveFiles } from './support.js';

const tsconfig = (compilerOptions, rest) => JSON.stringify({ compilerOptions, ...rest });

test('a file is one copy by each alias, and each project has its own settings', async () => {
  const server = serveFiles({
    'tsconfig.json': JSON.stringify({ files: [], references: [{ path: './tsconfig.app.json' }] }),
    'tsconfig.app.json': tsconfig({ baseUrl: 'src', paths: { '@/*': ['./lib/*'] } }, { include: ['src'] }),
    'src/lib/state.js': 'export const state = { n: 0 };',
    'src/lib/note.txt': 'note',
    'src/a.mcp.ts': `import { state as a } from '@/state.js'; import { state as b } from './lib/state.js';
      import { state as c } from 'lib/state'; import note from '@/note.txt';
      import { old } from '../old/index.ts'; import { view } from '../view/view.tsx'; import { plain } from '../js/a.js';
      export default class { go() { return JSON.stringify([[a, b, c].map((state) => ++state.n), note, old, view, plain]); } }`,
    // TypeScript 5 compiles for ES5 by default, where a field without a value is left out.
    'old/node_modules/typescript/package.json': '{ "version": "5.9.3" }',
    'old/tsconfig.json': '{}',
    'old/index.ts': `import path from 'node:path';
      export const old = [...Object.keys(new (class { a?: 1; b = 2 })()), path.extname('a.c')];`,
    'view/tsconfig.json': tsconfig({ jsx: 'preserve', jsxFactory: 'h' }),
    'view/view.tsx': 'const h = (tag: string) => tag; export const view = <b />;',
    'js/jsconfig.json': tsconfig({ paths: { '~/*': ['./*'] } }),
    'js/a.js': "export { plain } from '~/b.js';",
    'js/b.js': 'export const plain = "plain";',
  });
  expect(JSON.parse(await server.text('go'))).toEqual([[1, 2, 3], 'note', ['b', '.c'], 'b', 'plain']);
});

test('code that cannot be CommonJS runs as an ES module, whatever its tsconfig.json says', async () => {
  const server = serveFiles({
    'tsconfig.json': tsconfig({ module: 'commonjs' }),
    'node_modules/modern/package.json': '{ "type": "module", "exports": { "import": "./a.js" } }',
    'node_modules/modern/a.js': 'export default "modern";',
    'late.ts': 'export const late = await "late";',
    'a.mcp.ts': `import modern from 'modern'; import { late } from './late';
      export default class { go() { return [modern, late].join(); } }`,
  });
  expect(await server.text('go')).toBe('modern,late');
});

test('a program that embeds modules shares a workspace package with them', async () => {
  const folder = project({
    'db/package.json': '{ "type": "module", "main": "index.js" }',
    'db/index.js': 'export const db = { rows: 0 };',
    'node_modules/.keep': '',
    'tools/a.mcp.ts': `import { db } from 'db'; import { db as same } from '../db/index.js';
      export default class { rows() { return [db.rows, same.rows].join(); } }`,
    'app.mjs': `import { db } from 'db';
      import { connect } from ${JSON.stringify(pathToFileURL(repoPath('dist/lib/testing.js')))};
      db.rows = 7;
      const client = await connect('tools');
      console.log((await client.callTool('rows')).content[0].text);
      await client.close();`,
  });
  symlinkSync(join(folder, 'db'), join(folder, 'node_modules/db'), 'junction');
  const app = start(process.execPath, ['app.mjs'], { cwd: folder });
  expect([await app.exited, app.stdout]).toEqual([0, '7,7\n']);
});

const COMMONJS = { module: 'commonjs', paths: { '@app/*': ['./*'] } };

test.each([
  ["import '@/x';", '{}', /a\.mcp\.ts:3: Could not resolve/, /^It is no package name.* "paths" in .*tsconfig\.json/],
  ["import '~/x';", undefined, /a\.mcp\.ts:3:/, /"paths" in a tsconfig\.json/],
  ["import '@app/x';", tsconfig(COMMONJS), /a\.mcp\.ts:3:/, /^Correct the path, or "paths"/],
  ["import './x';", tsconfig({ target: 'es2020' }), /a\.mcp\.ts:3:/, /create that file/],
  ["import '#x';", '{}', /a\.mcp\.ts:3:/, /"imports" in package\.json/],
  ["import 'npm:zod';", '{}', /a\.mcp\.ts:3:/, /^Node has no such module/],
  ["import 'bun:sqlite';", '{}', /a\.mcp\.ts:3:/, /^Only Bun has that module/],
  ["import 'unbuilt';", '{}', /a\.mcp\.ts:3:/, /^unbuilt is installed, but lacks that file/],
  ["import '@real/name/part';", '{}', /a\.mcp\.ts:3:/, /npm install @real\/name$/],
  ["import { b } from './b'; b();", tsconfig(COMMONJS), /a\.mcp\.ts:3: No matching export/, /Correct the code/],
  ['const = 1;', tsconfig({ target: 'es2020' }), /a\.mcp\.ts:3: Variable declaration expected/, /Correct the code/],
  ['', '{\n"compilerOptions": { "a" 1 } }', /tsconfig\.json:2: ':' expected/, /Correct the code/],
  ['', '{\n"extends": "@bases/node/tsconfig.json" }', /tsconfig\.json:2: It extends @bases/, /^Install @bases\/node\./],
  ['', '{\n"extends": "./base.json" }', /tsconfig\.json:2: It extends .*base\.json/, /^Correct the path/],
])('%s with %s names the line and the way forward', async (code, config, message, fix) => {
  const folder = project({
    'a.mcp.ts': `interface Erased {}\n\n${code}`,
    'b.ts': 'export const a = 1;',
    'node_modules/unbuilt/package.json': '{ "main": "dist/index.js" }',
    ...(config && { 'tsconfig.json': config }),
  });
  const [request, sources] = [{ files: [`${folder}/a.mcp.ts`], packageRoots: [] }, new Sources()];
  await expect(bundle(request, sources, new Packages(request, sources))).rejects.toMatchObject({
    message: expect.stringMatching(message),
    fix: expect.stringMatching(fix),
  });
});
