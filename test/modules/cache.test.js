import {
  chmodSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, NO_PRELOAD } from '../support/cli.js';
import { project, writeFiles } from '../support/project.js';
import { serveFolder } from './support.js';

const SHOP = `import { word } from './word';
  import type { Input } from './input.ts';
  import note from './note.txt';
  import kit from 'kit';
  export default class { say(input: Input) { return [word, note, kit].join(); } }`;

function setUp(variables = {}) {
  const folder = project({
    'shop.mcp.ts': SHOP,
    'word/index.ts': 'export const word = "one";',
    'input.ts': 'export interface Input { a?: string }',
    'note.txt': 'note',
    'node_modules/.store/1/package.json': '{ "version": "1.0.0" }',
    'node_modules/.store/1/index.js': 'module.exports = "kit1";',
    'node_modules/.store/2/package.json': '{ "version": "2.0.0" }',
    'node_modules/.store/2/index.js': 'module.exports = "kit2";',
  });
  const link = (version) => {
    rmSync(join(folder, 'node_modules/kit'), { force: true });
    symlinkSync(join(folder, 'node_modules/.store', version), join(folder, 'node_modules/kit'), 'junction');
  };
  link('1');
  const home = project({}, 'home');
  const say = async (args = {}, env = {}) => {
    const server = serveFolder(folder, [], { env: { MCPRIG_HOME: home, ...variables, ...env } });
    const text = await server.text('say', args);
    await server.stop();
    return text;
  };
  return { folder, home, link, say };
}

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile());

test('whatever the code came from, a change to it is seen', async () => {
  const { folder, link, say } = setUp();
  const word = join(folder, 'word/index.ts');
  utimesSync(word, 1, 1);
  expect(await say()).toBe('one,note,kit1');
  writeFileSync(word, 'export const word = "two";');
  utimesSync(word, 1, 1);
  expect(await say()).toBe('two,note,kit1');
  writeFiles(folder, { 'word.ts': 'export const word = "nearer";' });
  expect(await say()).toBe('nearer,note,kit1');
  writeFiles(folder, { 'note.txt': 'edited' });
  expect(await say()).toBe('nearer,edited,kit1');
  link('2');
  expect(await say()).toBe('nearer,edited,kit2');
  writeFiles(folder, { 'input.ts': 'export interface Input { a: string }' });
  expect(await say()).toMatch(/^Invalid arguments/);
});

test('the cache is used, and may be damaged or deleted', async () => {
  const { home, say } = setUp(NO_PRELOAD);
  await say();
  const stamps = () => filesIn(home).map((path) => [path, statSync(path).mtimeMs]);
  const before = stamps();
  expect(await say()).toBe('one,note,kit1');
  expect(stamps()).toEqual(before);

  const [bundle] = filesIn(home).filter((path) => path.endsWith('.mjs'));
  writeFileSync(bundle, readFileSync(bundle, 'utf8').replace('"one"', '"bad"'));
  expect(await say()).toBe('one,note,kit1');
  for (const path of filesIn(home)) writeFileSync(path, readFileSync(path).subarray(0, 50));
  expect(await say({ a: 1 })).toMatch(/^Invalid arguments/);
  rmSync(home, { recursive: true });
  expect(await say()).toBe('one,note,kit1');
});

test('a bundle that another process may be about to import is kept, and an old one is not', async () => {
  const { folder, home, say } = setUp();
  const bundles = () => filesIn(home).filter((path) => path.endsWith('.mjs'));
  await say();
  const [first] = bundles();
  writeFiles(folder, { 'note.txt': 'second' });
  await say();
  expect(bundles()).toContain(first);
  utimesSync(first, 1, 1);
  writeFiles(folder, { 'note.txt': 'third' });
  await say();
  expect(bundles()).not.toContain(first);
});

test('neither the folder nor the cache has to be writable', async () => {
  const { folder, say } = setUp(NO_PRELOAD);
  const before = filesIn(folder);
  const MCPRIG_HOME = join(folder, 'note.txt/home');
  const temporary = project({}, 'tmp');
  chmodSync(folder, 0o555);
  const text = await say({}, { MCPRIG_HOME, TMPDIR: temporary }).finally(() => chmodSync(folder, 0o755));
  expect(text).toBe('one,note,kit1');
  expect(filesIn(folder)).toEqual(before);
  expect(readdirSync(temporary)).toEqual([]);

  const { code, stderr } = await cli(['serve', folder], {
    env: { MCPRIG_HOME, TMPDIR: MCPRIG_HOME, TEMP: MCPRIG_HOME },
  });
  expect(code).toBe(2);
  expect(stderr).toContain('Set MCPRIG_HOME');
});

// The watchdog's thread starts with the first call, so only an earlier one can be the compiler's.
const LOADED = `export default class {
  #atStart = [...(process as any).moduleLoadList];
  loaded(which: string) {
    const all = (process as any).moduleLoadList.filter((name) => !name.endsWith('_threads') || this.#atStart.includes(name));
    return all.filter((name) => new RegExp(which).test(name)).join();
  }
}`;

async function loadedBy(folder, env, which) {
  const server = serveFolder(folder, [], { env });
  const loaded = await server.text('loaded', { which });
  await server.stop();
  return loaded;
}

test('a warm start loads neither crypto nor the compiler, and another Node compiles anew', async () => {
  const folder = project({
    'loaded.mcp.ts': LOADED,
    'other.cjs': "Object.defineProperty(process, 'version', { value: 'v99.0.0' });",
  });
  const env = { ...NO_PRELOAD, MCPRIG_HOME: project({}, 'home') };
  const heavy = '^NativeModule (crypto|worker_threads)$';
  expect(await loadedBy(folder, env, heavy)).toContain('worker_threads');
  expect(await loadedBy(folder, env, heavy)).toBe('');
  const NODE_OPTIONS = `--require ${JSON.stringify(join(folder, 'other.cjs'))}`;
  expect(await loadedBy(folder, { ...env, NODE_OPTIONS }, heavy)).toContain('worker_threads');
});

test('a schema that is made during a call is not kept', async () => {
  const home = project({}, 'home');
  const folder = project({
    'a.mcp.js': `export const tools = [{ name: 'add', inputSchema: { type: 'object' }, run: ({ word }, { catalog }) =>
      catalog.addTool({ name: 'pick', inputSchema: { type: 'object', required: [word] }, run() {} }) }];`,
  });
  const server = serveFolder(folder, [], { env: { MCPRIG_HOME: home } });
  await server.call('add', { word: 'confided' });
  expect(await server.text('pick')).toContain('confided');
  expect(filesIn(home).filter((path) => readFileSync(path).includes('confided'))).toEqual([]);
});
