import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { writeTree } from '../../src/features/new/tree.ts';
import { hasTmux, inTerminal } from '../probe/terminal.js';
import { BIN, cli, start } from '../support/cli.js';
import { project, repoPath, writeFiles } from '../support/project.js';

const read = (...path) => readFileSync(join(...path), 'utf8');
const TEMPLATES = readdirSync(repoPath('templates')).filter((name) => name !== 'common');

/** Runs each `node …` command of a script, and returns their output. */
async function runScript(cwd, name) {
  let output = '';
  for (const command of JSON.parse(read(cwd, 'package.json')).scripts[name].split(' && ')) {
    const run = start(process.execPath, command.split(' ').slice(1), { cwd });
    expect(await run.exited, run.stdout + run.stderr).toBe(0);
    output += run.stdout;
  }
  return output;
}

// Installing needs the registry, so that is left to scripts/check-package.js.
test.concurrent.each(TEMPLATES)(
  '%s passes its own tests and matches its lock, in a folder of another name',
  async (template) => {
    const parent = project();
    const { code, json } = await cli(['new', 'Café Desk', '--template', template, '--json'], { cwd: parent });
    expect([code, json]).toMatchObject([
      0,
      { ok: true, name: 'cafe-desk', template, folder: join(parent, 'Café Desk') },
    ]);
    const always = ['.dockerignore', '.github/workflows/check.yml', '.gitignore', 'Dockerfile', 'README.md'];
    expect(json.files).toEqual(expect.arrayContaining([...always, 'mcprig.lock.json', 'package.json']));
    for (const file of json.files.filter((name) => !name.endsWith('.tgz')))
      expect(read(json.folder, file)).not.toMatch(/PROJECT_NAME|VENDORED_PACKAGE|mcprig-new-/);

    const cwd = join(parent, 'a checkout');
    renameSync(json.folder, cwd);
    mkdirSync(join(cwd, 'node_modules'));
    symlinkSync(repoPath(''), join(cwd, 'node_modules/mcprig'), 'junction');
    expect(await runScript(cwd, 'test')).toMatch(/OK: [1-9]\d* passed.*fail 0/s);
    expect((await cli(['pin', '.', '--check', '--json'], { cwd })).json).toMatchObject({ ok: true });
    expect((await cli(['doctor', 'mcp', '.', '--json'], { cwd })).json).toMatchObject({ ok: true });
    // A server under another name would be drift.
    expect(Object.keys(JSON.parse(read(cwd, 'mcprig.lock.json')).servers)).toEqual(['cafe-desk']);
  },
);

test("with a required setting, a project's tests and the files of its image still work", async () => {
  const cwd = join(project(), 'desk');
  await cli(['new', cwd]);
  const tsconfig = JSON.parse(read(cwd, 'tsconfig.json'));
  tsconfig.compilerOptions.paths = { '@/*': ['./src/*'] };
  writeFiles(cwd, {
    'tsconfig.json': JSON.stringify(tsconfig),
    'src/word.ts': 'export const word = "aliased";',
    'src/shop.mcp.ts': `import { word } from '@/word.ts';
      export default class { constructor(private apiKey: string) {} say() { return word + this.apiKey; } }`,
    '.env.test': 'SHOP_API_KEY=made-up',
  });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(repoPath(''), join(cwd, 'node_modules/mcprig'), 'junction');
  for (const script of ['test', 'pin']) await runScript(cwd, script);

  const image = project();
  const allowed = read(cwd, '.dockerignore').split('\n');
  for (const [, line] of read(cwd, 'Dockerfile').matchAll(/^COPY (?!--from)(.*) \S+$/gm))
    for (const pattern of line.split(' ')) {
      expect(allowed).toContain(`!${pattern}`);
      for (const name of readdirSync(cwd).filter((each) => new RegExp(`^${pattern.replace('*', '.*')}$`).test(each)))
        cpSync(join(cwd, name), join(image, name), { recursive: true });
    }
  const out = project();
  const [, packArgs] = /^RUN \S+mcprig (pack .*)/m.exec(read(cwd, 'Dockerfile'));
  const args = packArgs.split(' ').map((word) => (word === '/out' ? out : word));
  expect(await cli(args, { cwd: image })).toMatchObject({ code: 0 });
  const server = ['--', process.execPath, join(out, 'server.mjs')];
  expect((await cli(['probe', '--call', 'say', '-e', 'SHOP_API_KEY=!', ...server])).stdout).toBe('aliased!\n');
});

describe('in a folder that is in use', () => {
  const MINE = { 'notes.txt': 'mine', 'src/mine.mcp.js': 'throw new Error("This must not run.");' };
  let cwd;
  let made;
  beforeAll(async () => {
    cwd = project(MINE, 'mcprig');
    made = await cli(['new', '.'], { cwd });
  });

  test('it takes basic without asking, keeps what was there and runs none of it', () => {
    expect(made).toMatchObject({
      code: 0,
      stderr: '',
      stdout: expect.stringContaining('Made mcp-server from the basic'),
    });
    expect(made.stdout).toMatch(/Next:\n {2}npm install/);
    for (const [name, text] of Object.entries(MINE)) expect(read(cwd, name)).toBe(text);
  });

  test('it depends by a relative path on a built copy that has no scripts', () => {
    const [, tarball] = /^file:(vendor\/.*)/.exec(JSON.parse(read(cwd, 'package.json')).dependencies.mcprig);
    const unpacked = project();
    execFileSync('tar', ['-xzf', join(cwd, tarball), '-C', unpacked]);
    const { scripts: _scripts, ...rest } = JSON.parse(read(repoPath('package.json')));
    expect(JSON.parse(read(unpacked, 'package/package.json'))).toEqual(rest);
    for (const file of ['bin/mcprig.js', 'dist/cli.cjs', 'dist/lib/testing.js', 'templates/common/_gitignore'])
      expect(read(unpacked, 'package', file)).toBe(read(repoPath(file)));
    expect(existsSync(join(unpacked, 'package/src'))).toBe(false);
  });

  test("git keeps that copy even where the user's own rules ignore tarballs", () => {
    const rules = join(project({ rules: '*.tgz\nvendor/\n' }), 'rules');
    execFileSync('git', ['init', '-q'], { cwd });
    const status = execFileSync('git', ['-c', `core.excludesFile=${rules}`, 'status', '-suall'], { cwd });
    expect(String(status)).toMatch(/vendor\/mcprig-.*\.tgz/);
  });
});

test('it writes nothing if any file is in the way, even a link that leads nowhere', async () => {
  const folder = project({ 'README.md': 'mine', 'mcprig.lock.json': 'mine' });
  symlinkSync(join(folder, 'elsewhere'), join(folder, 'Dockerfile'));
  const { code, json } = await cli(['new', folder, '--json']);
  expect([code, json.error.code]).toEqual([2, 'new.exists']);
  expect(json.error.message).toContain('Dockerfile, README.md, mcprig.lock.json');
  expect(readdirSync(folder).sort()).toEqual(['Dockerfile', 'README.md', 'mcprig.lock.json']);
});

test('a write that fails half way is taken back', () => {
  const folder = project({ 'src/mine.txt': 'mine' });
  symlinkSync(join(folder, 'nowhere'), join(folder, 'vendor'));
  const tree = new Map(['README.md', 'src/a.ts', 'test/a.js', 'vendor/a.tgz'].map((name) => [name, Buffer.from('x')]));
  expect(() => writeTree(folder, tree)).toThrow(/Cannot write in/);
  expect([readdirSync(folder).sort(), readdirSync(join(folder, 'src'))]).toEqual([['src', 'vendor'], ['mine.txt']]);
});

test.skipIf(process.platform === 'win32')('a file that does not fit on the disk leaves nothing behind', async () => {
  const folder = project({ 'notes.txt': 'mine' });
  const limited = start('bash', ['-c', 'ulimit -f 300; exec "$@"', '-', process.execPath, BIN, 'new', folder]);
  expect([await limited.exited, limited.stderr]).toEqual([2, expect.stringContaining('EFBIG')]);
  expect(readdirSync(folder)).toEqual(['notes.txt']);
});

test('a temporary folder that is missing is named', async () => {
  const cwd = project();
  const absent = join(cwd, 'absent');
  const { code, stderr } = await cli(['new', 'x'], { cwd, env: { TMPDIR: absent, TEMP: absent } });
  expect([code, stderr, readdirSync(cwd)]).toEqual([2, expect.stringContaining('Set TMPDIR'), []]);
});

test.each([
  [[], /No project folder was given/],
  [['x', '--template', 'common'], /basic, interactive, app, secure/],
  [['x', '--name', 'My "Shop"'], /cannot be a project's name/],
  [['a-file'], /Cannot write in/],
])('new %j is refused', async (args, message) => {
  const cwd = project({ 'a-file': '' });
  expect(await cli(['new', ...args], { cwd })).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  expect(readdirSync(cwd)).toEqual(['a-file']);
});

test('a package.json that states no usable name is refused', async () => {
  const folder = project({
    'package.json': '\ufeff{ "mcprig": { "nmae": "x" } }',
    'a.mcp.js': 'export const tools = [];',
  });
  expect(await cli(['serve', folder])).toMatchObject({ code: 2, stderr: expect.stringContaining('holds no name') });
});

test.skipIf(!hasTmux)('on a terminal it asks for the folder and the template', async () => {
  const folder = join(project(), 'typed in');
  const terminal = inTerminal(['new', '--name', 'asked']);
  await terminal.shows(/Folder 1\/2/);
  await terminal.type(folder, /in▏/);
  await terminal.type('Enter', /❯ basic: tools/);
  await terminal.type('a', /❯ app: a UI/);
  await terminal.type('Enter', /❯ Accept/);
  await terminal.type('Enter', /Made asked from the app template[\s\S]*exit 0/);
  expect(existsSync(join(folder, 'src/ui/checklist.html'))).toBe(true);
});
