import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { BIN, cli, start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { bundleOf, HERE, manifestOf, option, SERVER, saved, variable, withMode, zipOf } from './support.js';

const ELF = Buffer.from('7f454c46', 'hex');
const MACH_O = Buffer.from('cffaedfe', 'hex');
const FOREIGN = process.platform === 'linux' ? MACH_O : ELF;
const OTHER = process.platform === 'win32' ? 'linux' : 'win32';
const MCPB = repoPath('node_modules/@anthropic-ai/mcpb/dist/cli/cli.js');

const onlyHere = { compatibility: { platforms: [process.platform] } };
const binary = { ...onlyHere, server: { type: 'binary', entry_point: 'run' }, config: { command: `${HERE}/run` } };
const requiring = (name, files) => ({ 'server/index.cjs': `require('${name}');${SERVER}`, ...files });

async function findingsOf(file, ...flags) {
  const { json } = await cli(['doctor', 'mcp', file, '--json', ...flags]);
  return json.checks
    .filter(({ id, status }) => status === 'fail' || (status === 'warn' && id.startsWith('bundle.')))
    .map(({ status, id, message, fix }) => `${status} ${id}: ${message} ${fix}`);
}

describe.concurrent('doctor names the one cause', () => {
  test.for([
    ['a file that is no archive', () => saved('<html>'), /^fail bundle.archive: .*cannot be unpacked/],
    ['backslashes', () => bundleOf({}, { 'server\\index.cjs': SERVER }), /^warn bundle.archive: .*backslashes/],
    ['an unknown key', () => bundleOf({ scripts: {} }), /^fail bundle.manifest: .*'scripts'/],
    ['a newer manifest', () => bundleOf({ manifest_version: '9.0' }), /^warn bundle.manifest: .*version "9.0"/],
    [
      'a wrong entry point',
      () => bundleOf({}, { 'dist/server/index.cjs': SERVER }),
      /^fail bundle.entry-point: .*"server\/index.cjs".*Did you mean "dist\/server\/index.cjs"/,
    ],
    [
      "the author's path",
      () => bundleOf({ config: { args: ['/Users/ada/shop/server/index.cjs'] } }),
      /^fail bundle.paths: .*\/Users\/ada/,
    ],
    ['a relative path', () => bundleOf({ config: { args: ['server/index.cjs'] } }), /^warn bundle.paths: .*another/],
    [
      'a program outside the bundle',
      () =>
        bundleOf({
          config: { command: join(project(), 'node'), platform_overrides: { [process.platform]: { command: 'node' } } },
        }),
      /^warn bundle.paths: .*(outside the bundle|home folder)/,
    ],
    [
      'a file outside the bundle',
      () => bundleOf({ config: { args: [`${HERE}/server/index.cjs`, '/c', '/usr/bin/env', '--data=/opt/shop/a.db'] } }),
      /^warn bundle.paths: .*may lack: "\/opt\/shop\/a.db"\./,
    ],
    [
      "another platform's script",
      () => bundleOf({ config: { platform_overrides: { [OTHER]: { args: [`${HERE}/other.js`] } } } }),
      /^warn bundle.entry-point: On \w+: The bundle has no "other.js"/,
    ],
    [
      'a file in the working folder',
      () => bundleOf({}, { 'server/index.cjs': `require('fs').readFileSync('a.json');${SERVER}`, 'a.json': '{}' }),
      /^warn bundle.working-folder/,
    ],
    [
      'a tool that is only listed',
      () => bundleOf({ tools: [{ name: 'gone' }], tools_generated: true }),
      /^warn bundle.tools: The manifest lists "gone", which the server does not have/,
    ],
    ['a tool that is not listed', () => bundleOf({ tools: [] }), /^warn bundle.tools: The server has "settings"/],
    [
      'an unknown variable',
      () => bundleOf({ config: { env: { ROOT: variable('BUNDLE_ROOT') } } }),
      /^warn bundle.variables: Hosts do not know \$\{BUNDLE_ROOT\}/,
    ],
    [
      'an optional setting with no default',
      () => bundleOf({ config: { env: { A: variable('user_config.a') } }, user_config: { a: option('string') } }),
      /^warn bundle.variables: If "a" is left empty/,
    ],
    [
      'another platform',
      () =>
        bundleOf(
          { ...binary, compatibility: { platforms: [OTHER] } },
          { run: withMode('', OTHER === 'win32' ? 0o644 : 0o755) },
        ),
      /^fail bundle.compatibility/,
    ],
    [
      'a newer Node',
      () => bundleOf({ compatibility: { runtimes: { node: '>=99,<100' } } }),
      /^warn bundle.compatibility: .*needs node/,
    ],
    [
      'no node_modules',
      () => bundleOf({}, requiring('left-pad')),
      /^fail bundle.dependencies: .*"left-pad".*no node_m/,
    ],
    ['an ignored file', () => bundleOf({}, requiring('./db.js')), /^fail bundle.dependencies: .*db.js.*mcpbignore/],
    ['a binary for another platform', () => bundleOf(binary, { run: withMode(FOREIGN, 0o755) }), /^fail bundle.native/],
  ])('of %s', async ([, make, finding], { expect }) => {
    expect(await findingsOf(make())).toEqual([expect.stringMatching(finding)]);
  });

  test('of an addon for another platform', async () => {
    const files = requiring('fast/a.node', { 'node_modules/fast/a.node': FOREIGN });
    expect(await findingsOf(bundleOf(onlyHere, files))).toEqual([
      expect.stringMatching(/^fail bundle.dependencies: .*native code of "fast"/),
      expect.stringMatching(/^warn bundle.native: .*"fast" has no build/),
    ]);
  });

  test.skipIf(process.platform === 'win32')('of a command that is not executable', async () => {
    const script = `#!${process.execPath}\n${SERVER}`;
    const [without, withBit] = [0o644, 0o755].map((mode) => bundleOf(binary, { run: withMode(script, mode) }));
    expect(await findingsOf(without)).toEqual([expect.stringMatching(/^fail bundle.entry-point: .*chmod/)]);
    expect(await findingsOf(withBit)).toEqual([]);
  });
});

test('a bundle that the official tool packed passes, and its folder is deleted', async () => {
  const folder = project({ 'manifest.json': JSON.stringify(manifestOf()), 'server/index.cjs': SERVER });
  const file = join(project(), 'shop.mcpb');
  expect(await start(process.execPath, [MCPB, 'pack', folder, file]).exited).toBe(0);
  const TMPDIR = project();
  const { code, json } = await cli(['doctor', 'mcp', file, '--json'], { env: { TMPDIR } });
  const statuses = json.checks.filter(({ id }) => id.startsWith('bundle.')).map(({ status }) => status);
  expect([code, statuses, readdirSync(TMPDIR)]).toEqual([0, Array(10).fill('pass'), []]);
});

test('other commands take a bundle too, and ask for a required setting', async () => {
  const manifest = manifestOf({
    config: { env: { SHOP_SIZE: variable('user_config.size') } },
    user_config: { size: option('number', { required: true }) },
  });
  const file = saved(zipOf({ 'manifest.json': JSON.stringify(manifest), 'server/index.cjs': SERVER }));
  const [asked, called] = await Promise.all([
    cli(['probe', file]),
    cli(['probe', file, '-e', 'size=3', '--call', 'settings']),
  ]);
  expect([asked.code, asked.stderr]).toEqual([2, expect.stringContaining('Add -e size=VALUE')]);
  expect(JSON.parse(called.stdout).env).toEqual({ SHOP_SIZE: '3' });
});

test('proxy names a bundle after its file, and gives its settings to no other server', async () => {
  const other = saved(readFileSync(bundleOf()), 'other.mcpb');
  const asking = bundleOf({
    config: { env: { SHOP_PIN: variable('user_config.pin') } },
    user_config: { pin: option('string', { required: true }) },
  });
  const proxy = ['--', process.execPath, BIN, 'proxy', asking, other, '-e', 'SHOP_PIN=12'];
  const { stdout } = await cli(['probe', '--call', 'other_settings', ...proxy]);
  expect(JSON.parse(stdout).env).toEqual({});
});
