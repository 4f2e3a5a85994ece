import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FAULTS } from '../conformance/faults.js';
import { listen } from '../conformance/servers/reference.js';
import { cleanUp } from '../support/cleanup.js';
import { cli, until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { browserTest, button, EVERYTHING, expectAccessible, openPage, screenshot, startUi } from './support.js';

const KEY = 'k9Zq4mTw81xLp0Rv';

function brokenServer(...flags) {
  const path = join(project({ log: '' }), 'log');
  return {
    args: [
      '-e',
      `API_KEY=${KEY}`,
      '-e',
      `LOG=${path}`,
      '--',
      process.execPath,
      repoPath('test/ui/fixtures/broken.js'),
      ...flags,
    ],
    logged: (word) =>
      [...readFileSync(path, 'utf8').matchAll(new RegExp(`^${word} (.*)`, 'gm'))].map(([, rest]) => rest),
  };
}

const reportOf = (ui, command) => until(async () => (await ui.api('diagnosis.report', { command })).result, 100);
const verdictsOf = ({ checks }) => checks.map(({ id, status }) => `${id} ${status}`).sort();

function isRunning(pid) {
  try {
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
}

browserTest(
  'a broken server gets the verdicts of the commands, with fixes and frames, and no tool is called',
  async () => {
    const { args, logged } = brokenServer();
    const ui = await startUi(args);
    const page = await openPage(`${ui.url}#diagnose`);
    await page.getByText('No report yet').waitFor();
    await screenshot(page, 'diagnose-empty');
    await expectAccessible(page);
    for (const [command, title, words] of [
      ['doctor', 'Doctor', ['doctor', 'mcp']],
      ['conformance', 'Conformance', ['conformance']],
    ]) {
      await button(page, title).click();
      await button(page, `Run ${command}`).press('Enter');
      const { report, frames } = await reportOf(ui, command);
      expect(verdictsOf(report)).toEqual(verdictsOf((await cli([...words, '--json', ...args])).json));
      expect(report.checks.filter(({ id, status }) => status === 'fail' && !frames[id])).toEqual([]);
      const finding = page.getByRole('article').filter({ hasText: 'stdio.clean-stdout' });
      await finding.getByText(report.checks.find(({ id }) => id === 'stdio.clean-stdout').fix).waitFor();
      await screenshot(page, `diagnose-${command}`);
      for (const summary of await page.locator('summary').all()) await summary.click();
      await expectAccessible(page);
      expect(await page.content()).not.toContain(KEY);
      await finding.getByRole('link', { name: 'Show frames' }).click();
      await page.getByRole('option', { selected: true }).getByText('Listing for [API_KEY] <img src=x').waitFor();
      await page.getByRole('heading', { name: 'not a message' }).waitFor();
      await screenshot(page, `diagnose-${command}-frames`);
      await expectAccessible(page);
      expect(await page.content()).not.toContain(KEY);
      await page.getByRole('link', { name: 'Back to the report' }).click();
    }
    expect(logged('call').filter((name) => name === 'look' || name === 'wipe')).toEqual([]);
    await page.emulateMedia({ colorScheme: 'dark' });
    await page.setViewportSize({ width: 420, height: 820 });
    await page.getByRole('article').first().waitFor();
    await screenshot(page, 'diagnose-narrow');

    await page.getByLabel('May call').selectOption('All tools');
    await button(page, 'Run conformance').click();
    await page.getByRole('dialog').getByText('change or delete data').waitFor();
    await page.keyboard.press('Escape');
    await page.getByLabel('May call').selectOption('Read-only');
    await button(page, 'Run conformance').click();
    await until(() => logged('call').includes('look'));
    await reportOf(ui, 'conformance');
    expect(logged('call')).not.toContain('wipe');
  },
);

browserTest.each(['doctor', 'conformance'])(
  'cancelling %s ends its process while the server hangs',
  async (command) => {
    const { args, logged } = brokenServer('--hang');
    const ui = await startUi(['--timeout', '10m', ...args]);
    await until(() => logged('hang').length > 0);
    const [own] = logged('hang');
    const page = await openPage(`${ui.url}#diagnose?command=${command}`);
    await button(page, `Run ${command}`).click();
    await until(() => logged('hang').length > 1);
    expect((await ui.api('diagnosis.start', { command, allowCalls: [], isAlone: false })).error.code).toBe('ui.busy');
    await screenshot(page, `diagnose-running-${command}`);
    await expectAccessible(page);
    await button(page, 'Cancel').click();
    await page.getByText('The run was cancelled').waitFor();
    await expect.poll(() => logged('start').filter(isRunning)).toEqual([own]);
  },
);

browserTest('a server that allows one copy is diagnosed with the page’s copy stopped', async () => {
  const ui = await startUi(brokenServer('--lock', join(project(), 'lock')).args);
  const page = await openPage(`${ui.url}#diagnose`);
  await page.getByText('Connected').waitFor();
  await button(page, 'Run doctor').click();
  await button(page, 'Run again with that copy stopped').waitFor();
  await screenshot(page, 'diagnose-second-copy');
  await button(page, 'Run again with that copy stopped').click();
  await page.getByRole('article').filter({ hasText: 'stdio.clean-stdout' }).waitFor();
  await page.getByText('Connected').waitFor();
});

browserTest('server-everything is diagnosed', async () => {
  const ui = await startUi(EVERYTHING);
  const page = await openPage(`${ui.url}#diagnose`, { colorScheme: 'dark' });
  await button(page, 'Run doctor').click();
  await page.getByText(/\d+ checks passed/).waitFor();
  await page.getByText('About the server').click();
  await screenshot(page, 'diagnose-everything');
  await page.getByRole('link', { name: 'All frames of this run' }).click();
  await page.getByRole('option').filter({ hasText: 'tools/list' }).first().waitFor();
});

test('over HTTP, a finding leads to its request and both heads', async () => {
  const { url, close } = await listen(FAULTS['jsonrpc.unknown-method']);
  cleanUp(close);
  const ui = await startUi([url]);
  await ui.api('diagnosis.start', { command: 'conformance', allowCalls: [], isAlone: false });
  const { frames } = await reportOf(ui, 'conformance');
  const { result } = await ui.api('wire.entry', { source: 'conformance', id: frames['jsonrpc.unknown-method'].first });
  expect(result.events.map(({ start, frame }) => start ?? frame.error?.code ?? 'request')).toEqual([
    `POST ${url}`,
    'request',
    'HTTP 200',
    -32601,
  ]);
  await ui.api('diagnosis.start', { command: 'doctor', allowCalls: [], isAlone: false });
  await reportOf(ui, 'doctor');
  expect((await ui.api('wire.overview', { source: 'doctor' })).result.requests).toBeGreaterThan(5);
});
