import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { withFileLock } from '../../src/common/file-lock.ts';
import { targetWords } from '../client/servers.js';
import { startCli, until } from '../support/cli.js';
import { repoPath } from '../support/project.js';
import { answer, call, read, recordingOf } from './support.js';

const STALLS = repoPath('test/replay/fixtures/stalls.js');

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Presses Ctrl-C once the server has stalled. The time limit is longer than the test's, so only the signal can end it. */
async function interrupt(file, words, ...stall) {
  const cwd = dirname(file);
  const running = startCli([...words, '--json', '--timeout', '10m', ...targetWords([STALLS, ...stall])], { cwd });
  const mark = await until(() => readdirSync(cwd).find((name) => name.startsWith('stalled-')));
  const code = await running.stop('SIGINT');
  await until(() => !isRunning(Number(mark.slice('stalled-'.length))));
  return { code, stdout: running.stdout, left: readdirSync(cwd).filter((name) => !name.startsWith('stalled-')) };
}

const recording = () => recordingOf([call(1, 'getEcho'), answer(1, 'old')]);
const onPosix = test.skipIf(process.platform === 'win32').concurrent;

onPosix.each([
  ['connects', 'initialize', 'hangs'],
  ['lists', 'tools/list', 'hangs'],
  ['lists page after page', 'tools/list', 'pages'],
  ['calls', 'tools/call', 'hangs'],
])('Ctrl-C stops replay and its server while it %s, and nothing is written', async (_name, ...stall) => {
  const file = recording();
  const before = read(file);
  const { code, stdout, left } = await interrupt(
    file,
    ['replay', file, '--update', '--report', 'json=report'],
    ...stall,
  );
  expect([code, JSON.parse(stdout).error.code, left, read(file)]).toEqual([130, 'stopped', ['talk.jsonl'], before]);
});

onPosix('Ctrl-C stops an update that has to wait for another writer', async () => {
  const file = recording();
  const before = read(file);
  const running = await withFileLock(file, async () => {
    const cli = startCli(['replay', file, '--update', '--trace', ...targetWords([STALLS])]);
    await cli.logged(/"new"/);
    await cli.stop('SIGINT');
    return cli;
  });
  expect([await running.exited, read(file)]).toEqual([130, before]);
});

onPosix.each([['pin'], ['doctor', 'mcp'], ['conformance']])(
  'Ctrl-C stops %s and a server that pages for ever',
  async (...words) => {
    const { code, left } = await interrupt(recording(), words, 'tools/list', 'pages');
    expect([code, left]).toEqual([130, ['talk.jsonl']]);
  },
);
