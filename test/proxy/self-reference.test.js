import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isSelfReference, proxiesOwnConfig } from '../../src/targets/self-reference.ts';
import { mockStdio } from '../client/servers.js';
import { BIN, cli, startCli, untilOutput } from '../support/cli.js';
import { project } from '../support/project.js';
import { INITIALIZE } from './frames.js';

const REFUSAL = /leads back to itself/;

/** `entries` is given a function that makes the entry for `mcprig COMMAND` around another entry. */
function configWith(entries) {
  const cwd = project();
  const file = join(cwd, 'servers.json');
  const argumentsOf = (command, name) => [
    command,
    `${file}:${name}`,
    ...(command === 'record' ? ['-o', join(cwd, 'out.jsonl')] : []),
  ];
  const around = (command, name) => ({ command: process.execPath, args: [BIN, ...argumentsOf(command, name)] });
  writeFileSync(file, JSON.stringify({ mcpServers: entries(around) }));
  return argumentsOf;
}

describe.concurrent.for(['proxy', 'record'])('%s', (command) => {
  test('refuses its own entry without starting a copy', async ({ expect }) => {
    const argumentsOf = configWith((around) => ({ self: around(command, 'self') }));
    const { code, stdout, stderr } = await cli(argumentsOf(command, 'self'));
    expect([code, stdout]).toEqual([2, '']);
    expect(stderr).toMatch(/^error: The entry .*:self" leads back to itself/);
  });

  test('refuses a cycle of entries, also through a shell', async ({ expect }) => {
    const inShell = ({ command, args }) => ({ command: 'sh', args: ['-c', '"$@"', 'sh', command, ...args] });
    const argumentsOf = configWith((around) => ({ a: around(command, 'b'), b: inShell(around(command, 'a')) }));
    const running = startCli(argumentsOf(command, 'b'));
    running.child.stdin.write(INITIALIZE);
    await running.logged(REFUSAL);
    expect(running.stdout).not.toContain('"result"');
  });

  test('refuses the address that it listens on', async ({ expect }) => {
    const output = command === 'record' ? ['-o', join(project(), 'out.jsonl')] : [];
    const { code, stderr } = await cli([command, 'http://localhost:39517/mcp', '--http', '39517', ...output]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('the address that this command listens on')]);
  });

  test('may be one link of a chain', async ({ expect }) => {
    const argumentsOf = configWith((around) => ({
      outer: around(command, 'inner'),
      inner: around(command, 'real'),
      real: { command: process.execPath, args: mockStdio() },
    }));
    const running = startCli(argumentsOf('record', 'outer'));
    running.child.stdin.write(INITIALIZE);
    await untilOutput(running.child.stdout, () => running.stdout.endsWith('\n'));
    expect(JSON.parse(running.stdout)).toMatchObject({ id: 1, result: { capabilities: {} } });
  });
});

test('the same arguments on another machine are not this process', () => {
  const args = ['mcprig', ...process.argv.slice(2)];
  expect(isSelfReference({ command: 'npx', args: ['-y', ...args] })).toBe(true);
  expect(isSelfReference({ command: 'ssh', args: ['box', ...args] })).toBe(false);
  expect(isSelfReference({ command: 'npx', args, env: { HOME: '/another' } })).toBe(false);
});

test.for([
  ['proxy --config servers.json', true],
  ['proxy --read-only --config=servers.json', true],
  ['proxy --config servers.json notes', false],
  ['proxy --config other.json', false],
  ['serve --config servers.json', false],
])('whether mcprig %s takes every server of servers.json', ([line, expected]) => {
  const cwd = project({ 'servers.json': '{}', 'other.json': '{}' });
  const entry = { file: join(cwd, 'servers.json'), target: { command: 'mcprig', args: line.split(' '), cwd } };
  expect(proxiesOwnConfig(entry, ['notes', 'all'])).toBe(expected);
});
