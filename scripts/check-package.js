// Uses the package as others get it: installed outside this checkout, from its tarball and from git.
// It needs the registry, so it is not part of `npm test`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { checkBundledConsumers } from './package/bundled.js';

const checkout = fileURLToPath(new URL('..', import.meta.url));
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'mcprig package ')));

// `npm run` sets variables that describe this package. They would mislead an npm that runs in another.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_(package_|lifecycle_|config_local_prefix)/.test(name),
);
const env = { ...Object.fromEntries(inherited), MCPRIG_HOME: join(scratch, 'home') };

async function run(cwd, command, ...args) {
  const child = spawn(command, args, { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  assert.equal(code, 0, `${command} ${args.join(' ')} failed in ${cwd}:\n${stdout}${stderr}`);
  return stdout;
}

const INSTALL_FLAGS = ['--no-audit', '--no-fund', '--prefer-offline'];
const mcprig = (cwd, ...args) => run(cwd, join(cwd, 'node_modules/.bin/mcprig'), ...args);

async function step(name, work) {
  const began = performance.now();
  const result = await work();
  console.log(`ok  ${name} (${Math.round((performance.now() - began) / 1000)} s)`);
  return result;
}

/** Waits for every branch, so that one's failure does not delete the scratch folder while the rest use it. */
async function allSettledOrThrow(branches) {
  const failure = (await Promise.allSettled(branches)).find(({ status }) => status === 'rejected');
  if (failure) throw failure.reason;
}

/** What a fresh clone would hold, as a repository of its own. Only what git would keep is copied, committed or not. */
async function cloneOf(folder, name) {
  const copy = join(scratch, name);
  const names = await run(folder, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of names.split('\0').filter((each) => each && existsSync(join(folder, each))))
    cpSync(join(folder, file), join(copy, file));
  await run(copy, 'git', 'init', '-q');
  await run(copy, 'git', 'add', '-A');
  await run(
    copy,
    'git',
    '-c',
    'user.name=check',
    '-c',
    'user.email=check@example.com',
    '-c',
    'commit.gpgsign=false',
    'commit',
    '-qnm',
    'Copy',
  );
  return copy;
}

// The declared type comes from the package's own typings, and the error class from the running copy.
const MODULE = `import { McpModule, ToolError, type Caller } from 'mcprig';
export default class extends McpModule {
  async count(by: number): Promise<{ count: number; id: Caller['id'] }> {
    if (by < 0) throw new ToolError('INPUT_INVALID', 'Only upwards.');
    return { count: await this.memory.update<number>('count', (count) => (count ?? 0) + by), id: this.caller.id };
  }
}`;

async function installAndServe(name, specifier) {
  const folder = join(scratch, name);
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  writeFileSync(join(folder, 'counter.mcp.ts'), MODULE);
  await run(folder, 'npm', 'install', ...INSTALL_FLAGS, specifier);
  const result = JSON.parse(await mcprig(folder, 'probe', '.', '--call', 'count', '--arg', 'by=2', '--json'));
  assert.deepEqual(result.structuredContent, { count: 2, id: 'local' });
  return folder;
}

/** The output lies outside the installation, so that it can find nothing of it. */
async function packAndRun(installation) {
  const out = join(scratch, 'packed');
  const { bytes } = JSON.parse(await mcprig(installation, 'pack', 'counter.mcp.ts', '-o', out, '--json'));
  assert.ok(bytes < 1e6, `A small server takes ${bytes} bytes.`);
  const server = ['--', process.execPath, join(out, 'server.mjs')];
  const { tools } = JSON.parse(await mcprig(installation, 'probe', '--json', ...server));
  assert.deepEqual(
    tools.map(({ name }) => name),
    ['count'],
  );
  await mcprig(installation, 'pack', 'counter.mcp.ts', '-o', out, '--with', 'all');
}

/** The commands of a project's workflow, so that what its CI would run is what runs here. */
const workflowCommands = (folder) =>
  Array.from(
    readFileSync(join(folder, '.github/workflows/check.yml'), 'utf8').matchAll(/^ +(?:- )?run: (.+)/gm),
    ([, command]) => command,
  );

async function checkTemplate(installation, template) {
  const folder = join(scratch, `my ${template}`);
  await mcprig(installation, 'new', folder, '--template', template);
  await run(folder, 'npm', 'install', ...INSTALL_FLAGS);
  assert.ok(!existsSync(join(folder, 'node_modules/vitest')), 'Our own development dependencies were installed.');
  assert.match(await run(folder, 'npm', 'test'), /OK: [1-9]\d* passed.*fail 0/s);

  await run(folder, 'git', 'init', '-q');
  const clone = await cloneOf(folder, `clone of ${template}`);
  rmSync(folder, { recursive: true });
  const runner =
    'export RUNNER_TEMP=$PWD/.git GITHUB_STEP_SUMMARY=$PWD/.git/summary npm_config_prefer_offline=true npm_config_audit=false';
  await run(clone, 'bash', '-ec', [runner, ...workflowCommands(clone)].join('\n'));
  assert.notEqual(readFileSync(join(clone, '.git/summary'), 'utf8'), '');
}

const MAX_MEGABYTES = 100;

function checkSize(installation) {
  const files = readdirSync(join(installation, 'node_modules'), { recursive: true, withFileTypes: true });
  const sizes = files.filter((file) => file.isFile()).map((file) => statSync(join(file.parentPath, file.name)).size);
  const megabytes = Math.ceil(sizes.reduce((sum, size) => sum + size) / 1e6);
  assert.ok(megabytes < MAX_MEGABYTES, `It takes ${megabytes} MB with its dependencies.`);
  console.log(`ok  it takes ${megabytes} MB with its dependencies`);
}

async function fromTarball() {
  const installation = await step('the tarball installs and serves a module', async () => {
    await run(checkout, 'npm', 'pack', '--pack-destination', scratch);
    const tarball = readdirSync(scratch).find((name) => name.endsWith('.tgz'));
    return installAndServe('from tarball', join(scratch, tarball));
  });
  checkSize(installation);
  await step('it packs a server that runs without it', () => packAndRun(installation));
  for (const format of ['esm', 'cjs'])
    await step(`applications that esbuild bundles as ${format} run`, () =>
      checkBundledConsumers({ installation, bare: join(scratch, `bundled ${format}`), format, run }),
    );
  const templates = readdirSync(join(checkout, 'templates')).filter((name) => name !== 'common');
  await allSettledOrThrow(
    templates.map((template) =>
      step(`the ${template} template passes its tests, and a clone of it its workflow`, () =>
        checkTemplate(installation, template),
      ),
    ),
  );
}

const fromGit = () =>
  step('a git URL builds, installs and serves a module', async () =>
    installAndServe('from git', `git+${pathToFileURL(await cloneOf(checkout, 'repository'))}`),
  );

try {
  await allSettledOrThrow([fromTarball(), fromGit()]);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
