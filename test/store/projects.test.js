// Which state in a store is a project's own.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { locateStore } from '../../src/features/serve/store-location.ts';
import { anything } from '../../src/protocol/shape.ts';
import { SharedStore } from '../../src/store/shared.ts';
import { Table } from '../../src/store/table.ts';
import { ADA, clientOf, keyed, newStore } from '../state/desk.js';
import { cleanUp } from '../support/cleanup.js';
import { cli, serveHttp, start, until } from '../support/cli.js';
import { findProgram } from '../support/programs.js';
import { newHome, project, repoPath, writeFiles } from '../support/project.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { Database } from '../support/sqlite.js';
import { legacyRequest, open, textOf } from '../support/wire.js';

const RELEASED = JSON.parse(readFileSync(repoPath('test/store/released-1/store.json'), 'utf8'));
const SHOP = { 'shop.mcp.ts': readFileSync(repoPath('test/store/released-1/shop.mcp.ts'), 'utf8') };

const tools = (...names) => `export default class {\n${names.map((name) => `  ${name}() {}\n`).join('')}}\n`;
const packaged = (name, fields) => ({ 'package.json': JSON.stringify({ name, ...fields }) });
const folder = (name, files = SHOP) => realpathSync(project(files, name));

let home;
let warnings;
beforeEach(() => {
  [home, warnings] = [newHome(), []];
  vi.stubEnv('MCPRIG_HOME', home);
});
afterEach(() => vi.unstubAllEnvs());

function opened(path, options) {
  const store = new SharedStore(locateStore({ path, ...options }), (warning) => warnings.push(warning));
  cleanUp(() => store.close());
  return store;
}

/** Starts an instance, which adds 1 to the count that the released store has at 2. */
async function add(path, options) {
  const store = opened(path, options);
  try {
    await store.check();
    return await new Table(store, 'memory', anything).update('shop::count', (count = 0) => count + 1);
  } catch (error) {
    return error.fix ?? error.cause;
  } finally {
    await store.close();
  }
}

const ASKS_FOR_NAME = expect.stringContaining('--name');

function link(target, path = join(folder('srv', {}), 'current')) {
  rmSync(path, { force: true });
  symlinkSync(target, path, 'junction');
  return path;
}

/** The released records, as they are for a project that was known by `name`. */
function recordsOf(name) {
  const digest = createHash('sha256').update(JSON.stringify(name)).digest('hex').slice(0, 32);
  return RELEASED.records.map((record) => ({ ...record, key: record.key.replace(/[\da-f]{32}/, digest) }));
}

function releasedStore(file, records) {
  const database = new Database(file);
  database.exec(`${RELEASED.schema.join(';')}; PRAGMA user_version = 1`);
  const insert = database.prepare('INSERT INTO records VALUES (?, ?, ?)');
  for (const { key, value, expires } of records) insert.run(key, value, expires);
  database.close();
  return file;
}

const releasedDefault = (...paths) => releasedStore(join(home, 'store.db'), paths.flatMap(recordsOf));

describe('the default store', () => {
  test('follows a link from release to release, and keeps checkouts apart', async () => {
    const [first, second] = [1, 2].map(() =>
      folder('src', { ...SHOP, ...packaged('shop', { mcprig: { name: 'shop' } }) }),
    );
    const current = link(first);
    expect([await add(current), await add(link(second, current)), await add(`${current}/`)]).toEqual([1, 2, 3]);
    expect([await add(first), await add(second), await add(first), warnings]).toEqual([1, 1, 2, []]);
  });

  test('knows a project by its name, wherever it is', async () => {
    const [first, second] = [folder('one'), folder('two')];
    const counts = [await add(first, { name: 'shop' }), await add(second, { name: 'shop' })];
    expect([...counts, await add(first, { name: 'bank' }), await add(first)]).toEqual([1, 2, 1, 1]);
    expect(() => locateStore({ path: first, name: '' })).toThrow('The name is empty');
  });

  test('follows the link that a shell is in, and ignores a PWD that is elsewhere', async () => {
    const [first, second] = [folder('1'), folder('2')];
    const current = link(first);
    const addIn = async (cwd, PWD) => {
      const { stdout } = await cli(['probe', '.', '--call', 'add'], { cwd, env: { PWD } });
      return stdout.trim();
    };
    expect([await addIn(current, current), await addIn(link(second, current), current)]).toEqual(['1', '2']);
    vi.stubEnv('PWD', current);
    expect([await add(current), locateStore({ path: 'test/store/released-1' }).name]).toEqual([
      3,
      repoPath('test/store/released-1'),
    ]);
  });

  test('follows the link by which a program with a handler was started', async () => {
    const program = `import { createServer } from 'node:http';
      const { createHandler } = await import(process.env.LIBRARY);
      const server = createServer(await createHandler(new URL('../tools', import.meta.url)));
      server.listen(0, '127.0.0.1', () => console.error('port', server.address().port));`;
    const release = (name) => folder(name, { 'dist/app.mjs': program, 'tools/shop.mcp.ts': SHOP['shop.mcp.ts'] });
    const addWith = async (script, cwd) => {
      const env = { LIBRARY: pathToFileURL(createRequire(import.meta.url).resolve('mcprig')).href, PWD: cwd };
      const [, port] = await start(process.execPath, [script], { cwd, env }).logged(/port (\d+)/);
      return clientOf(`http://127.0.0.1:${port}/mcp`).text('add');
    };
    const current = link(release('1'));
    expect(await addWith(join(current, 'dist/app.mjs'), home)).toBe('1');
    expect(await addWith('dist/app.mjs', link(release('2'), current))).toBe('2');
  });

  test('is not opened at the start', async () => {
    await opened(link(folder('1')), { name: 'shop' }).check();
    expect(existsSync(join(home, 'store.db'))).toBe(false);
  });
});

describe('a released default store', () => {
  test('gives each project its own state: by path, through a link or with a name', async () => {
    const [plain, linked, named] = [1, 2, 3].map(() => folder('src'));
    releasedDefault(plain, linked, named);
    const current = link(linked);
    expect([await add(plain), await add(current), await add(named, { name: 'shop' })]).toEqual([3, 3, 3]);
    const next = folder('next');
    expect([await add(link(next, current)), await add(next, { name: 'shop' }), warnings]).toEqual([4, 4, []]);
  });

  test('carries state through a deploy that comes before the first use, or that makes a folder a link', async () => {
    const [first, second] = [folder('1'), folder('2')];
    const [current, formerFolder] = [link(first), link(folder('3'))];
    releasedDefault(first, formerFolder);
    opened(current);
    expect([await add(link(second, current)), await add(formerFolder)]).toEqual([3, 3]);
  });

  test('finds the state of the last release when the upgrade and the deploy are one step', async () => {
    const releases = folder('releases', { '1/shop.mcp.ts': '', '2/shop.mcp.ts': SHOP['shop.mcp.ts'] });
    releasedDefault(join(releases, '1'));
    const next = join(releases, '2');
    expect([await add(link(next, join(folder('srv', {}), 'tenant'))), await add(link(next))]).toEqual([1, 3]);
  });

  test('a host and port without a scheme is not taken for a file', () => {
    expect(() => locateStore({ path: folder('src'), store: '127.0.0.1:6379' })).toThrow(
      'neither a file nor a Redis URL',
    );
  });

  test('gives one state to only one of those that start at once, and tells the others', async () => {
    const path = folder('src');
    releasedDefault(path);
    const counts = await Promise.all([add(link(path)), add(link(path)), add(path, { name: 'shop' }), add(path)]);
    expect(counts.sort()).toEqual([1, 1, 1, 3]);
    expect(warnings).toEqual(Array(3).fill(expect.stringContaining('starts with no state')));
  });

  test('gives it to all instances of one project that start at once', async () => {
    const path = folder('src');
    releasedDefault(path);
    const current = link(path);
    expect((await Promise.all([1, 2, 3].map(() => add(current)))).sort()).toEqual([3, 4, 5]);
  });

  test('does not merge two projects that were started with one name', async () => {
    const [first, second] = [folder('one'), folder('two')];
    releasedDefault(first, second);
    expect([await add(first, { name: 'shop' }), await add(second, { name: 'shop' })]).toEqual([3, ASKS_FOR_NAME]);
    expect([await add(second, { name: 'bank' }), await add(first, { name: 'shop' })]).toEqual([3, 4]);
  });

  test('keeps the state of an older release that a link goes back to', async () => {
    const [older, newer] = [folder('1'), folder('2')];
    releasedDefault(older, newer);
    const current = link(newer);
    expect([await add(current), await add(link(older, current)), await add(older)]).toEqual([3, 4, 3]);
    expect(warnings).toEqual([expect.stringContaining(`other state for ${older}`)]);
  });
});

describe('a shared store', () => {
  const module = (...names) => ({ 'index.mcp.ts': tools(...names) });
  const many = Array.from({ length: 400 }, (_, n) => `tool${n}`);
  const [SHARE, APART, REFUSED] = [2, 1, ASKS_FOR_NAME];

  // biome-ignore format: a table
  test.for([
    ['copies of one folder', ['src', module('a')], ['src', module('a')], SHARE],
    ['copies with other line ends', ['src', module('a')], ['src', { 'index.mcp.ts': `\uFEFF${tools('a').replaceAll('\n', '\r\n')}` }], SHARE],
    ['one package with other modules', ['app', { ...module('a'), ...packaged('shop') }], ['app', { 'b.mcp.ts': tools('b'), ...packaged('shop') }], SHARE],
    ['releases of one package', ['1', { ...module('a'), ...packaged('@acme/mcp') }], ['2', { ...module('b'), ...packaged('@acme/mcp') }], SHARE],
    ['one stated name', ['one', { ...module('a'), ...packaged('a', { mcprig: { name: 'x' } }) }], ['two', { ...module('b'), ...packaged('b', { mcprig: { name: 'x' } }) }], SHARE],
    ['a version with a new tool and module', ['shop', module('a')], ['shop', { ...module('a', 'b'), 'c.mcp.ts': tools('c') }], SHARE],
    ['a large project with some changes', ['shop', module(...many)], ['shop', module(...many.slice(20), ...many.slice(0, 30).map((name) => `${name}b`))], SHARE],
    ['two folder names', ['shop', module('a')], ['bank', module('a')], APART],
    ['two packages in src', ['src', { ...module('a'), ...packaged('shop') }], ['src', { ...module('a'), ...packaged('bank') }], APART],
    ['two src folders', ['src', module('a')], ['src', module('a', 'b')], REFUSED],
    ['one folder name with other tools', ['shop', module('a', 'b')], ['shop', module('a', 'c')], REFUSED],
    ['large projects that are half alike', ['shop', module(...many.slice(0, 260))], ['shop', module(...many.slice(130))], REFUSED],
    ['one module with other imports', ['src', { ...module('a'), 'lib.ts': '1' }], ['src', { ...module('a'), 'lib.ts': '2' }], REFUSED],
    ['one module with other settings', ['src', { ...module('a'), '.env': 'TENANT=a' }], ['src', { ...module('a'), '.env': 'TENANT=b' }], REFUSED],
    ['a package name that many have', ['app', { ...module('a'), ...packaged('my-mcp-server') }], ['app', { ...module('b'), ...packaged('my-mcp-server') }], REFUSED],
    ['a copy that kept its package name', ['shop', { ...module('a'), ...packaged('shop') }], ['bank', { 'b.mcp.ts': tools('b'), ...packaged('shop') }], REFUSED],
    ['numbered folders with nothing else to go by', ['1', module('a')], ['2', module('a')], REFUSED],
  ])('tells %s', async ([, first, second, expected]) => {
    const [store, path] = [newStore(), folder(...first)];
    expect([await add(path, { store }), await add(folder(...second), { store })]).toEqual([1, expected]);
    expect(await add(path, { store })).toBe(expected === SHARE ? 3 : 2);
  });

  test('knows a project through any change at its path, and then its copies', async () => {
    const [store, first] = [newStore(), folder('src', module('a'))];
    const current = link(first);
    await add(current, { store });
    writeFiles(first, module('b'));
    expect(await add(current, { store })).toBe(2);
    expect(await add(link(folder('2', module('c')), current), { store })).toBe(3);
    expect(await add(link(folder('3', module('c'))), { store })).toBe(4);
    expect(await add(link(folder('4', module('other'))), { store })).toEqual(REFUSED);
  });

  test.skipIf(!findProgram('git'))('knows checkouts by their remote', async () => {
    const store = newStore();
    const checkout = (tool, remote) => {
      const cwd = folder('repo', { 'src/index.mcp.ts': tools(tool) });
      execFileSync('git', ['init', '--quiet'], { cwd });
      execFileSync('git', ['remote', 'add', 'origin', remote], { cwd });
      return add(join(cwd, 'src'), { store });
    };
    expect(await checkout('a', 'https://user:hunter2@example.com/acme/shop.git')).toBe(1);
    expect(await checkout('b', 'git@example.com:acme/shop')).toBe(2);
    expect(await checkout('c', 'git@example.com:acme/bank')).toEqual(REFUSED);
  });

  test('takes a name as the answer either way, and lets no folder join a named project by chance', async () => {
    const [store, first, second] = [newStore(), folder('src', module('a')), folder('src', module('b'))];
    await add(first, { store });
    expect([await add(second, { store, name: 'bank' }), await add(second, { store, name: 'src' })]).toEqual([1, 2]);
    expect(await add(folder('bank', module('c')), { store })).toEqual(REFUSED);
  });

  test('lets one of two projects that start at once have the folder name', async () => {
    const store = newStore();
    const counts = await Promise.all(['a', 'b'].map((tool) => add(folder('src', module(tool)), { store })));
    expect(counts.sort()).toEqual([1, REFUSED]);
  });

  test('stops the start when it cannot tell', async () => {
    const store = newStore();
    await add(folder('src', module('a')), { store });
    const { code, stderr } = await cli(['serve', folder('src', module('b')), '--store', store]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('add --name src to share its state')]);
  });

  test("fails while its list is damaged, if another project's state could be taken", async () => {
    const [store, first] = [newStore(), folder('shop')];
    const damage = () => new Database(store).exec("UPDATE records SET value = '[' WHERE key = 'mcprig:projects:all'");
    await add(first, { store });
    damage();
    expect([await add(first, { store }), await add(folder('bank'), { store })]).toEqual([2, 1]);
    damage();
    expect(await add(first, { store })).toMatch(/projects record is damaged/);
  });

  test.skipIf(!hasRedis)('gets its list back from live instances after a flush', async () => {
    const redis = await startRedis();
    await opened(folder('src', module('a')), { store: redis.url }).check();
    await redis.send('FLUSHALL');
    await until(() => warnings.length > 0);
    expect(await add(folder('src', module('b')), { store: redis.url })).toEqual(REFUSED);
  });
});

describe('a released shared store', () => {
  test('goes to the project that had it, and no other takes it or starts empty in silence', async () => {
    const store = releasedStore(newStore(), recordsOf('src'));
    const other = (files) => add(folder('src', files), { store });
    expect(await other({ 'bank.mcp.ts': tools('a') })).toEqual(ASKS_FOR_NAME);
    expect([await other({ ...SHOP, ...packaged('shop') }), await other({ ...SHOP, ...packaged('shop') })]).toEqual([
      3, 4,
    ]);
    expect(await other({ ...SHOP, ...packaged('bank') })).toEqual(ASKS_FOR_NAME);
    expect(await add(folder('elsewhere'), { store, name: 'src' })).toBe(5);
  });

  test('keeps apart two checkouts of one package that had a state each', async () => {
    const store = releasedStore(newStore(), ['staging', 'production'].flatMap(recordsOf));
    const counts = [];
    for (const name of ['staging', 'production', 'staging'])
      counts.push(await add(folder(name, { ...SHOP, ...packaged('shop') }), { store }));
    expect(counts).toEqual([3, 3, 4]);
  });
});

describe('everything in a released store carries over', () => {
  async function expectAllOf(path, args) {
    const server = clientOf((await serveHttp(path, args)).url);
    const { idempotencyKey, handle, taskId, session } = RELEASED;
    expect([await server.text('add', {}, keyed(idempotencyKey)), await server.text('add')]).toEqual(['1', '3']);
    expect(await server.text('basket', { handle })).toBe('kettle');
    expect(textOf((await server.task('get', taskId)).result.result)).toBe('reported');
    const headers = { 'mcp-session-id': session, 'mcp-protocol-version': '2025-11-25' };
    expect((await open(server.url, { body: legacyRequest('ping'), headers })).status).toBe(200);
    return server;
  }

  const greet = (server, requestState) => server.text('greet', {}, { requestState, inputResponses: ADA });

  test('in a file', async () => {
    const server = await expectAllOf(folder('shop'), ['--store', releasedStore(newStore(), RELEASED.records)]);
    expect(await greet(server, RELEASED.requestState)).toBe('Hello, Ada');
  });

  test.skipIf(!hasRedis)('in Redis', async () => {
    const redis = await startRedis();
    await redis.send('MSET', ...RELEASED.records.flatMap(({ key, value }) => [key, value]));
    const server = await expectAllOf(folder('any'), ['--store', redis.url, '--name', 'shop']);
    expect(await greet(server, RELEASED.requestState)).toBe('Hello, Ada');
  });

  test('in the default store, and through the next deploy', async () => {
    const first = folder('1');
    releasedDefault(first);
    const current = link(first);
    const { requestState } = (await (await expectAllOf(current, [])).call('greet')).result;
    link(writeFiles(join(dirname(first), '2'), SHOP), current);
    const next = clientOf((await serveHttp(current)).url);
    expect([await next.text('add'), await greet(next, requestState)]).toEqual(['4', 'Hello, Ada']);
  });
});
