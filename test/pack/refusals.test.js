// What pack refuses, and what it leaves alone.
import { generateKeyPairSync } from 'node:crypto';
import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project, writeFiles } from '../support/project.js';
import { connectPacked, packageOf, packed, startPacked, treeOf, tryPack } from './support.js';

const HELLO = 'export default class { hello() { return "Hello"; } }';

const RELEASE = JSON.stringify({ name: 'shop', version: '1.0.0', description: 'A shop', author: 'Ada' });
const TOKEN = `ghp_${'w8Kp2qLz9'.repeat(4)}`;
const KEY = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });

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
  ]);
  expect(existsSync(out)).toBe(false);

  const external = ['native', 'addon'].flatMap((name) => ['--external', name]);
  const result = await packed('.', [...external, '--include', 'plugins', '--allow-missing'], { cwd });
  expect(result.json.warnings).toEqual([expect.stringContaining('computes what it imports')]);
  expect(JSON.parse(treeOf(result.out)['package.json']).dependencies).toEqual({
    addon: '2.1.0',
    native: '2.1.0',
  });
  const early = startPacked(result.out);
  expect(await early.exited).toBe(2);
  expect(early.stderr).toContain(`Run npm install in ${result.out}.`);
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
  ['a token in the code', { 'a.mcp.ts': `\n${HELLO.replace('Hello', TOKEN)}` }, [], 'a.mcp.ts:2: a token'],
  ['a private key in a folder', { 'keys/a.pem': KEY }, ['--include', 'keys'], 'a.pem:2: a private key'],
  [
    'a token in the README',
    { 'README.md': TOKEN, 'package.json': RELEASE },
    ['--format', 'npm'],
    'README.md:1: a token',
  ],
  [
    'a file that is named beside an included one',
    {
      'data/a.txt': '',
      'data/b.txt': '',
      'root.ts': 'export const ROOT = import.meta.dirname;',
      'a.mcp.ts': `import { ROOT } from './root.ts'; console.error([ROOT, 'data', 'b.txt'].join('/')); ${HELLO}`,
    },
    ['--include', 'data/a.txt'],
    `Add --include ${join('data', 'b.txt')}.`,
  ],
  [
    'a variable of .env that a bundle would lack',
    { '.env': 'CITY=Oslo', 'package.json': RELEASE, 'a.mcp.ts': HELLO.replace('"Hello"', 'process.env.CITY') },
    ['--format', 'mcpb'],
    'a.mcp.ts:1: CITY is never set in a bundle',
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

test('packs a secret that is meant, and warns of a folder that is packed in part and of state on Node 20', async () => {
  const cwd = project({
    'keys/a.pem': KEY,
    'keys/b.txt': '',
    'a.mcp.ts': `export default class {
      path(name: string) { return import.meta.dirname + '/keys/' + name; }
      async count() { const { memory } = this as any; return memory.get('count'); }
    }`,
  });
  const { json } = await packed('.', ['--include', 'keys/a.pem', '--allow-secret', 'keys', '--no-check'], { cwd });
  expect(json.warnings).toEqual([
    expect.stringMatching(/is keys, which is packed without .?keys.b\.txt/),
    expect.stringMatching(/keeps state \(memory\), which needs Node 22\.13/),
  ]);
});

test("a bundle is checked without the .env, which a package may read in the code's place", async () => {
  const cwd = project({
    ...packageOf('weather', { 'index.js': 'if (!process.env.CITY) throw new Error("No city.");' }),
    '.env': 'CITY=Oslo',
    'package.json': RELEASE,
    'a.mcp.ts': `import 'weather'; ${HELLO}`,
  });
  expect((await tryPack('.', ['--format', 'mcpb'], { cwd })).json.error.code).toBe('pack.not-started');
  const { json } = await packed('.', ['--format', 'mcpb', '--no-check'], { cwd });
  expect(json.warnings).toEqual([expect.stringContaining('A bundle has no .env, so it lacks CITY.')]);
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
