import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect, test } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { BIN, cli, startCli, untilOutput } from '../support/cli.js';
import { project } from '../support/project.js';
import { call, header, lines, opening } from '../timeline/support.js';
import {
  browserTest,
  button,
  choose,
  EVERYTHING,
  expectAccessible,
  openPage,
  resultShows,
  screenshot,
  startUi,
} from './support.js';

const KEY = 'k9Zq4mTw81xLp0Rv';

const rowsOf = (page) => page.getByRole('listbox', { name: 'Frames' }).getByRole('option');
const rowWith = (page, text) => rowsOf(page).filter({ hasText: text });
const details = (page) => page.getByRole('region', { name: 'Details' });

/** The official client, with mcprig in its config. */
async function editor(name, args) {
  const client = new Client({ name, version: '1' });
  const command = { command: process.execPath, args: [BIN, ...args, '-e', `API_KEY=${KEY}`, ...EVERYTHING] };
  await client.connect(new StdioClientTransport({ ...command, env: process.env, stderr: 'ignore' }));
  cleanUp(() => client.close());
  await client.listTools();
  return client;
}

browserTest('what two editors say through record and proxy appears live, in the page and in the terminal', async () => {
  const path = join(project(), 'talk.jsonl');
  const terminal = startCli(['replay', path, '--show', '--follow']);
  const page = await openPage((await startUi([path])).url);
  await page.getByText('Waiting for the recording').waitFor();
  await terminal.logged(/Waiting for .*talk\.jsonl/);
  await screenshot(page, 'watch-waiting');
  await expectAccessible(page);

  const first = await editor('first-editor', ['record', '-o', path]);
  await first.callTool({ name: 'echo', arguments: { message: '<b>hello</b>' } });
  await rowWith(page, 'Echo: <b>hello</b>').waitFor();
  const second = await editor('second-editor', ['proxy', '--record', path]);
  const slow = first.callTool(
    { name: 'trigger-long-running-operation', arguments: { duration: 1.2, steps: 3 } },
    undefined,
    { onprogress() {} },
  );
  await second.callTool({ name: 'get-sum', arguments: { a: 2, b: 40 } });
  await second.callTool({ name: 'get-sum', arguments: { a: 'two' } }).catch(() => {});
  await second.callTool({ name: 'echo', arguments: { message: `key ${KEY}` } });
  await slow;
  await rowWith(page, 'trigger-long-running-operation')
    .getByText(/^[\d.]+ s$/)
    .waitFor();
  await rowWith(page, 'Echo: key {{secret:API_KEY}}').first().waitFor();
  await page.getByLabel('Conversation').getByText('second-editor').first().waitFor({ state: 'attached' });
  await screenshot(page, 'watch-editors');
  await expectAccessible(page);

  await page.getByLabel('Conversation').selectOption({ label: '#1 first-editor' });
  await expect.poll(() => rowWith(page, 'get-sum').count()).toBe(0);
  await page.getByLabel('Conversation').selectOption('0');
  await page.getByRole('listbox').press('/');
  await page.keyboard.type('SUM 42');
  await page.getByText(/^\d matching rows?$/).waitFor();
  await expect.poll(() => rowsOf(page).first().textContent()).toContain('get-sum');
  await page.keyboard.press('ArrowDown');
  await details(page).getByText('The sum of 2 and 40 is 42.').waitFor();
  await page.reload();
  await details(page).getByText('The sum of 2 and 40 is 42.').waitFor();
  await page.getByRole('searchbox').fill('');
  await rowWith(page, 'initialize').first().waitFor();
  await page.emulateMedia({ colorScheme: 'dark' });
  await screenshot(page, 'watch-entry-dark');
  await expectAccessible(page);
  await page.setViewportSize({ width: 420, height: 820 });
  await screenshot(page, 'watch-narrow-entry');
  await button(page, 'Back to the list').click();
  await screenshot(page, 'watch-narrow');
  await expectAccessible(page);

  await untilOutput(terminal.child.stdout, () => terminal.stdout.includes('Long running operation completed'));
  expect(await terminal.stop('SIGINT')).toBe(0);
  expect(terminal.stdout).toMatch(/#1 +→ tools\/call echo \{"message":"<b>hello<\/b>"\}\n/);
  expect(terminal.stdout).toMatch(/ m?s ← tools\/call get-sum The sum of 2 and 40 is 42\.\n/);
  expect(terminal.stdout).not.toContain(KEY);
});

browserTest('a recording shows its findings and its damage, and starts nothing', async () => {
  const folder = project({ 'talk.jsonl': 'Hello\n' });
  const [path, marker] = [join(folder, 'talk.jsonl'), join(folder, 'started')];
  const ui = await startUi([path]);
  const page = await openPage(ui.url);
  await page.getByRole('alert').getByText('is not a usable recording').waitFor();
  await expectAccessible(page);
  const noise = lines({ in: 'a', at: 12, server: '\u001b[31mListening' });
  writeFileSync(
    path,
    `${lines(header('z', { command: 'touch', args: [marker] }))}${opening('a')}${noise}oops\n${call('a', 2, 'x')}`,
  );
  await page.getByText('The latest is line 7: it is not a JSON object.').waitFor();
  await details(page).getByText('stdio.clean-stdout').waitFor();
  await screenshot(page, 'watch-findings');
  await expectAccessible(page);
  await button(page, 'Show frames for stdio.clean-stdout').click();
  await page.getByText('1 matching row').waitFor();
  await rowWith(page, '\\u001b[31mListening').waitFor();
  await button(page, 'Slow').click();
  await button(page, 'Clear the filters').click();
  await rowWith(page, 'Echo: x').waitFor();
  expect(await page.getByRole('link', { name: 'Diagnose' }).count()).toBe(0);
  expect((await ui.api('diagnosis.start', { command: 'doctor', allowCalls: [], isAlone: false })).error.code).toBe(
    'explorer.no-server',
  );
  expect(existsSync(marker)).toBe(false);
});

browserTest('100,000 frames can be followed, walked and searched, with few rows in the page', async () => {
  const calls = Array.from({ length: 50_000 }, (_, at) => call('a', at + 1, `word-${at + 1}.`));
  const path = join(project({ 'talk.jsonl': opening('a') + calls.join('') }), 'talk.jsonl');
  const page = await openPage((await startUi([path])).url);
  await rowWith(page, 'word-50000.').waitFor();
  appendFileSync(path, call('a', 50_001, 'the last'));
  await rowWith(page, 'the last').waitFor();
  expect(await rowsOf(page).count()).toBeLessThan(60);
  await page.getByRole('listbox').press('Home');
  await details(page).getByRole('heading', { name: 'initialize' }).waitFor();
  await page.keyboard.press('End');
  await details(page).getByText('Echo: the last').waitFor();
  await page.getByRole('searchbox').fill('word-31337.');
  await page.getByText('1 matching row').waitFor();
  await rowWith(page, 'word-31337.').waitFor();
});

browserTest('a call to server-everything leads to its frames, with secrets masked', async () => {
  const ui = await startUi(['-e', `API_KEY=${KEY}`, ...EVERYTHING]);
  const page = await openPage(ui.url);
  await choose(page, 'get-env');
  await button(page, 'Call').click();
  await resultShows(page, 'Done');
  await button(page, 'Show frames').click();
  await details(page).getByRole('heading', { name: 'tools/call get-env' }).waitFor();
  await page.getByText('1 matching row').waitFor();
  await details(page)
    .getByRole('button', { name: /^Show all/ })
    .click();
  expect(await details(page).innerText()).toContain('API_KEY');
  expect(await page.content()).not.toContain(KEY);
  await expectAccessible(page);
  await button(page, 'Remove the filter: During one call').click();
  await rowWith(page, 'tools/list').first().waitFor();
  await page.getByRole('searchbox').fill(KEY.slice(0, 8));
  await page.getByText('No frame matches').waitFor();
});

test('--follow prints JSON lines, ends with a summary, and refuses what it cannot do', async () => {
  const cwd = project({
    'talk.jsonl': opening('a') + lines({ in: 'a', at: 9, server: '\u001b]0;x' }),
    'log.jsonl': '{}\n',
  });
  const terminal = startCli(['replay', 'talk.jsonl', '--show', '--follow', '--json'], { cwd });
  await untilOutput(terminal.child.stdout, () => terminal.stdout.includes('stdio.clean-stdout'));
  expect(await terminal.stop()).toBe(0);
  const printed = terminal.stdout.trim().split('\n').map(JSON.parse);
  expect(printed[1]).toMatchObject({ id: 1, from: 'server', label: 'initialize', outcome: 'ok', durationMs: 4 });
  expect(printed.slice(3)).toMatchObject([{ said: '\\u001b]0;x' }, { summary: { frames: 4, fail: 1, warn: 0 } }]);
  for (const [args, text] of [
    [['log.jsonl', '--show'], 'not a usable recording'],
    [['talk.jsonl'], 'without --show'],
    [['talk.jsonl', 'log.jsonl', '--show'], 'takes one recording'],
    [['talk.jsonl', '--show', '--strict'], '--strict does nothing with --follow'],
  ])
    expect(await cli(['replay', ...args, '--follow'], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(text),
    });
});
