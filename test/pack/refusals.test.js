// What pack refuses, and what it leaves alone.
import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project, writeFiles } from '../support/project.js';
import { connectPacked, packed, startPacked, treeOf, tryPack } from './support.js';

const HELLO = 'export default class { hello() { return "Hello"; } }';
const packageOf = (name, files, fields) =>
  Object.fromEntries(
    Object.entries({ 'package.json': JSON.stringify({ name, version: '2.1.0', ...fields }), ...files }).map(
      ([file, text]) => [`node_modules/${name}/${file}`, text],
    ),
  );

const NEEDY = {
  ...packageOf('native', { 'index.js': 'module.exports = "native";', 'binding.gyp': '{}' }),
  ...packageOf('addon', { 'index.js': '\nexports.load = () => require("./fast.node");', 'fast.node': '' }),
  ...packageOf('outer', { 'index.js': 'module.exports = require("fonts");' }),
  ...packageOf('fonts', {
    'index.js': 'exports.read = () => require("fs").readFileSync(__dirname + "/a.txt", "utf8");',
    'a.txt': 'font',
  }),
  'plugins/one.mjs': 'export default "one";',
  'a.mcp.ts': `import native from 'native';
    import addon from 'addon';
    import outer from 'outer';
    import { readFileSync } from 'node:fs';
    export default class {
      all() { return [native, typeof addon.load, outer.read()]; }
      async plugin(name: string) { return (await import('./plugins/' + name + '.mjs')).default; }
      read(name: string) { return readFileSync(import.meta.dirname + '/plugins/' + name, 'utf8'); }
    }`,
};

test('names each addon, computed import and file with its line, and does as its advice says', async () => {
  const cwd = project(NEEDY);
  const { code, json, out } = await tryPack('.', [], { cwd });
  expect(code).toBe(2);
  expect(json.error.message.split('\n').slice(1)).toEqual([
    expect.stringMatching(/a\.mcp\.ts:1: The package native has native code\. Add --external native/),
    expect.stringMatching(/addon.index\.js:2: fast\.node is a native addon\. Add --external addon/),
    expect.stringMatching(/a\.mcp\.ts:7: import\(.*\) computes what it imports/),
    expect.stringMatching(/a\.mcp\.ts:8: .* is plugins, which is not packed\. Add --include plugins/),
    expect.stringMatching(/fonts.index\.js:1: .* Add --external outer/),
  ]);
  expect(existsSync(out)).toBe(false);

  const external = ['native', 'addon', 'outer'].flatMap((name) => ['--external', name]);
  const result = await packed('.', [...external, '--include', 'plugins', '--allow-missing'], { cwd });
  expect(result.json.warnings).toEqual([expect.stringContaining('computes what it imports')]);
  expect(JSON.parse(treeOf(result.out)['package.json']).dependencies).toEqual({
    addon: '2.1.0',
    native: '2.1.0',
    outer: '2.1.0',
  });
  symlinkSync(join(cwd, 'node_modules'), join(result.out, 'node_modules'), 'junction');
  const { text } = await connectPacked(result.out);
  expect(JSON.parse(await text('all'))).toEqual(['native', 'function', 'font']);
  expect(await text('plugin', { name: 'one' })).toBe('one');
  expect(await text('read', { name: 'one.mjs' })).toContain('export default');
});

test("names the files that Photon's assets() reads", async () => {
  const files = {
    'a/b.txt': 'An asset',
    'a.photon.ts': 'export default class {\nread() { return (this as any).assets("b.txt", true); } }',
  };
  const cwd = project(files);
  expect((await tryPack('.', [], { cwd })).json.error.message).toMatch(/a\.photon\.ts:2: .*--include a/);
  const { out } = await packed('.', ['--include', 'a', '--no-check'], { cwd });
  expect(await (await connectPacked(out)).text('read')).toBe('An asset');
});

test.each([
  [
    'a secret in the code',
    { '.env': 'DB_PASSWORD=w8Kp2-qLz9', 'a.mcp.ts': HELLO.replace('Hello', 'w8Kp2-qLz9') },
    [],
    'value of DB_PASSWORD',
  ],
  [
    'a secret in a file',
    { '.env': 'DB_PASSWORD=w8Kp2-qLz9', 'a.txt': 'w8Kp2-qLz9' },
    ['--include', 'a.txt'],
    'app/a.txt',
  ],
  ['a .env', { '.env.production': 'A=1' }, ['--include', '.env.production'], 'is never packed'],
  ['an unknown package', {}, ['--external', 'nothing'], 'No installed package is named nothing'],
  ['an unknown part', {}, ['--with', 'redis,nothing'], 'Write all, or some of'],
  ['a file in the place of its own', { 'modules.mjs': '' }, ['--include', 'modules.mjs'], 'modules.mjs'],
  [
    'createHandler',
    { 'a.mcp.ts': `import { createHandler } from 'mcprig'; console.error(createHandler); ${HELLO}` },
    [],
    'has no createHandler',
  ],
])('refuses %s', async (_, files, flags, expected) => {
  const cwd = project({ 'a.mcp.ts': HELLO, ...files });
  const { code, json, stdout, out } = await tryPack('.', [...flags, '--no-check'], { cwd });
  expect([code, json.error.message]).toEqual([2, expect.stringContaining(expected)]);
  expect(stdout).not.toContain('w8Kp2');
  expect(existsSync(out)).toBe(false);
});

test('replaces only its own files, and keeps them when the output differs from the source or does not start', async () => {
  const cwd = project({ 'a.mcp.ts': HELLO, 'data/old.txt': 'old', 'out/mine.txt': 'mine' });
  const out = join(cwd, 'out');
  await packed('.', ['--include', 'data', '--no-check'], { cwd, out });
  const before = treeOf(out);
  expect(before).toHaveProperty(['app/data/old.txt']);

  // A path that is put together like this cannot be seen in the code.
  const hidden = `import fs from 'node:fs'; const path = ['data', 'old.txt'].reduce((a, b) => a + '/' + b);`;
  for (const [code, expected] of [
    [`export const tools = fs.existsSync(path) ? [{ name: 'extra', run() {} }] : [];`, /tool extra: was removed/],
    ['fs.statSync(path);', /packed form does not/],
  ]) {
    writeFileSync(join(cwd, 'a.mcp.ts'), `${hidden} ${code} ${HELLO}`);
    expect(await tryPack('.', [], { cwd, out })).toMatchObject({
      code: 1,
      json: { error: { message: expect.stringMatching(expected) } },
    });
    expect(treeOf(out)).toEqual(before);
  }

  writeFiles(cwd, { 'a.mcp.ts': HELLO, 'out/app/mine.txt': 'mine too' });
  await packed('.', ['--no-check'], { cwd, out });
  expect(treeOf(out)).toMatchObject({ 'mine.txt': 'mine', 'app/mine.txt': 'mine too' });
  expect(existsSync(join(out, 'app/data'))).toBe(false);
});

test('a required setting gets a made-up value, and a module that cannot start here needs --no-check', async () => {
  const module = (body) =>
    `export default class { constructor(port: number, mode: 'a' | 'b', key: string) { ${body} } hello() {} }`;
  expect((await packed(project({ 'a.mcp.ts': module('') }))).json.checked.tools).toBe(1);
  const { json } = await tryPack(project({ 'a.mcp.ts': module('throw new Error("No database.");') }));
  expect(json.error).toMatchObject({
    message: expect.stringContaining('No database.'),
    fix: expect.stringMatching(/made-up value for A_PORT, A_MODE, A_KEY.*--no-check/),
  });
});

test('an authenticate that would be ignored stops an open start, as it does unpacked', async () => {
  const source = project({
    'a.mcp.ts': `export default class {
      hello() {}
      private authenticate(request: Request) { return request.headers.get('x-key'); }
    }`,
  });
  const { out } = await packed(source, ['--no-check']);
  const open = startPacked(out, ['--http', '0']);
  expect(await open.exited).toBe(2);
  expect(open.stderr).toContain('a.mcp.ts:3: The class member "authenticate" would be ignored');
  await startPacked(out, ['--http', '0', '--no-auth']).logged(/Serving/);
});
