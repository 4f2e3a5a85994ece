// The parts of pack that need no build.
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { findIncluded } from '../../src/features/pack/included.ts';
import { RECORD_FILE, writeFolder } from '../../src/features/pack/out.ts';
import { readOwnCode } from '../../src/features/pack/own-code.ts';
import { pathUsesIn } from '../../src/features/pack/path-uses.ts';
import { settingsOf } from '../../src/features/pack/settings.ts';
import { storeUsesOf } from '../../src/features/pack/store-uses.ts';
import { PARTS } from '../../src/modules/left-out.ts';
import { ProjectVariables, variableName } from '../../src/modules/settings/variables.ts';
import { project, repoPath } from '../support/project.js';
import { treeOf } from './support.js';

const FILE = resolve('/shop/src/a.ts');
const usesIn = (code) => pathUsesIn(FILE, code, resolve('/cwd'));
const at = (path, more) => [{ kind: 'path', path: resolve(path), isPrefix: false, ...more }];

test.each([
  ['read(new URL("./a b.json", import.meta.url))', at('/shop/src/a b.json')],
  ['read(path.join(__dirname, "..", "data", name))', at('/shop/data', { isPrefix: true })],
  ['const here = dirname(fileURLToPath(import.meta.url));\nread(resolve(here, "a"))', at('/shop/src/a', { line: 2 })],
  [`read(\`\${import.meta.dirname}/pages/\${name}.html\`)`, at('/shop/src/pages', { isPrefix: true })],
  ['const { dirname: here } = import.meta; read(join(here, "a"))', at('/shop/src/a')],
  ['export const DATA = __dirname + "/data"', at('/shop/src/data')],
  ['new Worker(import.meta.filename)', at(FILE, { isThread: true })],
  ['fs.readFileSync("./a.txt")', at('/cwd/a.txt', { isFromCwd: true })],
  ['readFile(join(process.cwd(), "a.txt"))', at('/cwd/a.txt', { isFromCwd: true })],
  ['import(name); require("./" + name)', [{ kind: 'computed import' }, { kind: 'computed import' }]],
  ['const load = createRequire(import.meta.url); load("a")', [{ kind: 'hidden import', specifier: 'a' }]],
  ['require.resolve("a/b.wasm")', [{ kind: 'hidden import', specifier: 'a/b.wasm' }]],
  ['import("a"); require("b"); readFile(name); readFile("/etc/a")', []],
  ['if (import.meta.url === main || typeof __dirname) {}', []],
  ['function own(require) { require(name); } // import(name), __dirname', []],
])('finds the uses of files in %s', (code, expected) => {
  expect(usesIn(code)).toMatchObject(expected);
});

test('reads any mix of path expressions without throwing', () => {
  const { code } = fc.letrec((tie) => ({
    code: fc.oneof(
      { depthSize: 'small' },
      fc.constantFrom(
        'import.meta.url',
        '__dirname',
        'a',
        '"%"',
        '"%2f"',
        '"file://host/a"',
        '"http://a/b"',
        '""',
        '".."',
      ),
      fc
        .tuple(
          fc.constantFrom('new URL', 'join', 'dirname', 'fileURLToPath', 'readFile', 'import'),
          fc.array(tie('code'), { maxLength: 2 }),
        )
        .map(([name, args]) => `${name}(${args})`),
      fc.tuple(tie('code'), tie('code')).map((parts) => parts.join(' + ')),
    ),
  }));
  fc.assert(fc.property(code, code, (first, second) => void usesIn(`var a = ${first}; read(${second}, __dirname)`)));
});

test('an included folder gives no hidden file, package, output, .env under another name, or loop', () => {
  const folder = project({
    'a.txt': '',
    'b/c.txt': '',
    '.git/x': '',
    '.env': '',
    'prod.env': '',
    'node_modules/p/i.js': '',
    'out/o': '',
  });
  symlinkSync(join(folder, '.env'), join(folder, 'settings.txt'));
  symlinkSync(folder, join(folder, 'b/loop'), 'junction');
  expect(findIncluded([folder], join(folder, 'out'))).toEqual([join(folder, 'a.txt'), join(folder, 'b/c.txt')]);
});

test.each([
  ...['databaseUrl', 'connectionString', 'mongoUri', 'slackWebhookUrl', 'pat', 'stripeKey'].map((name) => [name, true]),
  ['code', true, { writeOnly: true }],
  ['address', true, {}, 'postgres://ada:w8Kp2-qLz9@db/shop'],
  ['baseUrl', false, {}, 'https://example.com/api'],
  ['pin', false, { type: 'boolean' }],
])('the setting %s is a secret: %s', (name, isSecret, schema = {}, value = '') => {
  const variables = new ProjectVariables(
    project({ 'a.mcp.ts': '', '.env': `${variableName('a.mcp.ts', name)}=${value}` }),
  );
  expect(settingsOf(variables, [{ settings: [{ name, schema }] }])).toMatchObject([{ isSecret }]);
  variables.close();
});

test.each([
  [
    'process.env.A; process.env["B"] ?? 1; process.env[c]; process.env.D = "1"',
    [
      ['A', false],
      ['B', true],
    ],
  ],
  [
    'const { A, B: b = 1, ...rest } = process.env',
    [
      ['A', false],
      ['B', true],
    ],
  ],
])('finds the variables that %s reads', (code, expected) => {
  const { variables } = readOwnCode([join(project({ 'a.ts': code }), 'a.ts')]);
  expect(variables.map(({ name, hasFallback }) => [name, hasFallback])).toEqual(expected);
});

test.each([
  ['export const tools = [{ lock: "a", cacheMs: 0, run: (_, { memory }) => {} }]', ['@locked', 'memory']],
  ['const keep = (c: CallContext) => c.withLock("a", work)', ['withLock']],
  ['const job = { task: "this.memory" }; ctx.memory; /* call.memory */', []],
])('finds the uses of the store in %s', (code, expected) => {
  expect(storeUsesOf([], [], [join(project({ 'a.ts': code }), 'a.ts')]).map(({ what }) => what)).toEqual(expected);
});

test("the manual's table has each part of the runtime", () => {
  const [table] = /\| Part .*?\n\n/s.exec(readFileSync(repoPath('docs/pack.md'), 'utf8'));
  const named = table.match(/^\|[^|]*/gm).flatMap((cell) => cell.match(/(?<=`)\w+(?=`)/g) ?? []);
  expect(named.sort()).toEqual(Object.keys(PARTS).sort());
});

describe('the output folder', () => {
  const files = (object) => new Map(Object.entries(object));

  test("is not written if a file of the user's is in the way", () => {
    const out = project({ 'package.json': 'mine' });
    expect(() => writeFolder(out, files({ a: '', 'package.json': '' }))).toThrow('pack did not write it');
    expect(treeOf(out)).toEqual({ 'package.json': 'mine' });
  });

  test('loses nothing outside it, whatever its list says', () => {
    const folder = project({ 'mine.txt': 'mine', [`out/${RECORD_FILE}`]: '["../mine.txt", "link/mine.txt", "", 7]' });
    symlinkSync(folder, join(folder, 'out/link'), 'junction');
    writeFolder(join(folder, 'out'), files({ a: 'new' }));
    expect(existsSync(join(folder, 'mine.txt'))).toBe(true);
    expect(() => writeFolder(join(folder, 'out'), files({ 'link/new.txt': '' }))).toThrow('pack did not write it');
  });

  test('gets its old files back if a write fails halfway', () => {
    const out = project({ blocked: 'a file where a folder must go' });
    writeFolder(out, files({ a: 'old' }));
    const before = treeOf(out);
    expect(() => writeFolder(out, files({ a: 'new', 'blocked/b': '' }))).toThrow('Cannot write');
    expect(treeOf(out)).toEqual(before);
  });
});
