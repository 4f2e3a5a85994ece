// Starting, choosing a server, and what the page says when something ends.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { consent } from '../auth/person.js';
import { VAULT } from '../auth/support.js';
import { hasTmux, inTerminal } from '../probe/terminal.js';
import { serveHttp } from '../support/cli.js';
import { newHome, project, repoPath } from '../support/project.js';
import {
  browserTest,
  button,
  choose,
  expectAccessible,
  gallery,
  openPage,
  resultShows,
  screenshot,
  startUi,
} from './support.js';

const KEY = 'made-up-0f9e8d7c6b5a';

/** Each server leaves a file when it starts. */
function configured() {
  const start = (name) => ({
    command: process.execPath,
    args: ['-e', `fs.writeFileSync('${name}', ''); import(process.env.SERVER)`],
    env: { SERVER: repoPath('test/ui/fixtures/gallery.js') },
  });
  const remote = { type: 'http', url: `http://127.0.0.1:9/mcp?api_key=${KEY}` };
  const mcpServers = { first: start('first'), second: start('second'), remote, broken: {} };
  const cwd = project({ '.mcp.json': JSON.stringify({ mcpServers }) });
  return { cwd, started: () => ['first', 'second'].filter((name) => existsSync(join(cwd, name))) };
}

browserTest("with no target it lists the configs' servers, and starts only the one that is chosen", async () => {
  const { cwd, started } = configured();
  const ui = await startUi([], { cwd });
  const page = await openPage(ui.url);
  await button(page, 'Connect to second').waitFor();
  await screenshot(page, 'servers');
  await expectAccessible(page);
  expect(await page.content()).not.toContain(KEY);
  expect(await button(page, 'Connect to broken').count()).toBe(0);
  expect(started()).toEqual([]);

  await button(page, 'Connect to second').click();
  await choose(page, 'accounts');
  expect(started()).toEqual(['second']);
  await button(page, 'Call').click();
  await button(page, 'Copy as a command').click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toMatch(
    /^mcprig probe .*\.mcp\.json:second.* --call accounts$/,
  );

  await button(page, 'Choose another server').click();
  await button(page, 'Stay with it').click();
  await page.getByRole('link', { name: 'History 1' }).waitFor();
  await choose(page, 'accounts');
  await button(page, 'Choose another server').click();
  await button(page, 'Connect to second').click();
  await page.getByRole('option').first().waitFor();
  expect(new URL(page.url()).hash).toBe('#tools');

  await button(page, 'Choose another server').click();
  await button(page, 'Connect to first').waitFor();
  writeFileSync(join(cwd, '.mcp.json'), JSON.stringify({ mcpServers: { first: { command: 'another' } } }));
  await button(page, 'Connect to first').click();
  await page.getByText('not in a config as it was listed').waitFor();
});

test.skipIf(!hasTmux)('so does probe -i', async () => {
  const { cwd, started } = configured();
  const { shows, type } = inTerminal(['probe', '-i'], { cwd });
  await shows(/second \(Claude Code\)/);
  expect(started()).toEqual([]);
  await type('s\r', /Accept/);
  await type('Enter', /● connected\n Tools [1-9]/);
  expect(started()).toEqual(['second']);
  await type('q', /exit 0/);
});

browserTest('it says why the server died, starts it again, and says when mcprig stops', async () => {
  const ui = await startUi(gallery());
  const page = await openPage(ui.url);
  await choose(page, 'crash');
  await button(page, 'Call').click();
  await page.locator('.banners').getByText('The disk is on fire').waitFor();
  await page.getByText('Disconnected').waitFor();
  expect(await page.locator('.banners pre').innerText()).toBe('The disk is on fire');
  expect(await button(page, 'Call').isDisabled()).toBe(true);
  expect((await ui.api('calls.start', { list: 'tools', key: 'crash', values: {} })).error.fix).toBe(
    'Press "Start it again" above.',
  );
  expect((await ui.api('log.rows', { words: ['stderr'] })).result.rows[0].text).toBe('The disk is on fire');
  await screenshot(page, 'died');
  await expectAccessible(page);
  await button(page, 'Start it again').click();
  await page.getByText('Connected', { exact: true }).waitFor();
  await page.getByRole('link', { name: /^Watch/ }).click();
  await button(page, 'Errors').click();
  await page.getByRole('option', { name: /crash.*exited with code 3.*lost/ }).click();
  await page.getByText(/^Connection lost after/).waitFor();
  await screenshot(page, 'lost');
  await choose(page, 'hang');
  await button(page, 'Call').click();
  await page.getByText('Running').waitFor();
  expect(await ui.stop()).toBe(0);
  await page.getByText('mcprig has stopped.').waitFor();
  await page.getByText('Interrupted').waitFor();
  expect([await button(page, 'Call').isDisabled(), await button(page, 'Cancel').count()]).toEqual([true, 0]);
});

browserTest('a module that does not load is explained, and one that is edited is reloaded', async () => {
  const cwd = project({ 'a.mcp.ts': 'export default class A { one( }' });
  const page = await openPage((await startUi(['a.mcp.ts'], { cwd })).url);
  await page
    .locator('.banners')
    .getByText(/a\.mcp\.ts:1/)
    .first()
    .waitFor();
  await screenshot(page, 'module-error');
  writeFileSync(join(cwd, 'a.mcp.ts'), 'export default class A { one() { return "first"; } }');
  await button(page, 'Start it again').click();
  await choose(page, 'one');
  writeFileSync(join(cwd, 'a.mcp.ts'), 'export default class A { one(word: string) { return "second " + word; } }');
  await page.getByLabel('word', { exact: true }).fill('time');
  await page.keyboard.press('Enter');
  await resultShows(page, /second time/);
});

browserTest('a sign-in is offered in the page, and its token never reaches it', async () => {
  const vault = await serveHttp(VAULT, ['--local-issuer']);
  const ui = await startUi([vault.url], { env: { MCPRIG_HOME: newHome() } });
  const page = await openPage(ui.url);
  const link = await page.getByRole('link', { name: /^Sign in at/ }).getAttribute('href');
  await screenshot(page, 'sign-in');
  await expectAccessible(page);
  await page.getByText('If mcprig runs on another machine').click();
  await page.getByLabel('Paste its address').fill(String(await consent(link)));
  await button(page, 'Finish signing in').click();
  await choose(page, 'rotate');
  await button(page, 'Call').click();
  await resultShows(page, /rotated/);
  expect(await page.content()).not.toMatch(/eyJ|Sign in at/);
});

browserTest('5,000 tools are searched and walked by keyboard, with only a screenful rendered', async () => {
  const page = await openPage((await startUi(gallery('', '5000'))).url);
  await page.getByText('5,010 tools').waitFor();
  expect(await page.getByRole('option').count()).toBeLessThan(40);
  await page.getByRole('listbox').press('End');
  await page.getByRole('heading', { name: 'tool_4999' }).waitFor();
  await page.keyboard.press('/');
  await page.keyboard.type('job 432');
  await page.getByText('15 of 5,010 tools').waitFor();
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('ArrowDown');
  await page.getByRole('heading', { name: 'tool_1432' }).waitFor();
  await page.keyboard.press('Enter');
  await page.keyboard.type('by keys\n');
  await resultShows(page, /got \{"text":"by keys"\}/);
});
