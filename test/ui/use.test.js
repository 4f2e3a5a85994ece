// Using server-everything and our templates.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect } from 'vitest';
import { runInShell, SHOP } from '../explorer/support.js';
import { SKILLS } from '../skills/support.js';
import { project, repoPath } from '../support/project.js';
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

const IN_MEMORY = ['-e', 'MCPRIG_STORE=:memory:'];
const field = (page, name) => page.getByLabel(name, { exact: true });

async function call(page, tool, values = {}) {
  await choose(page, tool);
  for (const [name, value] of Object.entries(values)) await field(page, name).fill(value);
  await button(page, 'Call').click();
}

describe('server-everything', () => {
  let ui;
  beforeAll(async () => {
    ui = await startUi(['--root', project({}, 'my-root'), ...EVERYTHING]);
  });

  browserTest('its overview, an image, a link to a resource, roots and the log', async () => {
    const page = await openPage(ui.url);
    await page.getByText('Instructions for the model').waitFor();
    await page.getByText(/^about [\d,]+ tokens$/).waitFor();
    await screenshot(page, 'overview');
    await expectAccessible(page);
    await call(page, 'get-tiny-image');
    await expect.poll(() => page.locator('.picture').evaluate(({ naturalWidth }) => naturalWidth)).toBe(20);
    await call(page, 'get-roots-list');
    await resultShows(page, /my-root/);
    await call(page, 'get-resource-links', { count: '2' });
    await page.getByRole('button', { name: /^Read demo:.*text/ }).click();
    await resultShows(page, /This is a plaintext resource/);
    await screenshot(page, 'history');
    await expectAccessible(page);
    await page.getByRole('link', { name: /^Log/ }).click();
    await page.getByRole('option', { name: /connected/ }).click();
    await page.getByText('capabilities:').waitFor();
    await screenshot(page, 'log');
    await expectAccessible(page);
  });

  browserTest('progress survives a reload, and the call can be cancelled', async () => {
    const page = await openPage(ui.url);
    await call(page, 'trigger-long-running-operation', { duration: '50', steps: '100' });
    await page.getByRole('progressbar').waitFor();
    await page.reload();
    await resultShows(page, /Running.*\d%/s);
    await screenshot(page, 'progress');
    await expectAccessible(page);
    await button(page, 'Cancel').click();
    await resultShows(page, /Cancelled/);
  });

  browserTest('elicitation by form and by URL, sampling, and a task', async () => {
    const page = await openPage(ui.url);
    const dialog = page.getByRole('dialog');
    await call(page, 'trigger-elicitation-request');
    await dialog.waitFor();
    // A key that was meant for the page answers nothing.
    await page.keyboard.press('Enter');
    await screenshot(page, 'elicitation');
    await button(dialog, 'Accept').click();
    await dialog.getByText('This is required.').waitFor();
    await expectAccessible(page);
    await field(dialog, 'String').fill('Ann');
    await button(dialog, 'Accept').click();
    await resultShows(page, /Name: Ann/);

    await call(page, 'trigger-url-elicitation', { url: 'http://127.0.0.1:9/pay' });
    await dialog.getByText('open a page on 127.0.0.1:9').waitFor();
    await expectAccessible(page);
    await dialog.getByRole('link', { name: 'Open the page' }).click();
    await resultShows(page, /Done.*accept/s);

    await call(page, 'trigger-sampling-request', { prompt: 'Say hello' });
    await dialog.getByText('Say hello').waitFor();
    await field(dialog, 'Reply as the model').fill('Hello there');
    await button(dialog, 'Send the reply').click();
    await resultShows(page, /Done.*"text": "Hello there"/s);

    await call(page, 'simulate-research-query', { topic: 'tides' });
    await resultShows(page, /Task: working/);
    await page.getByRole('heading', { name: 'Research Report: tides' }).waitFor();
  });

  browserTest("a prompt's suggestions follow its other arguments, in a narrow window", async () => {
    const page = await openPage(ui.url, { viewport: { width: 400, height: 800 }, colorScheme: 'dark' });
    await choose(page, 'completable-prompt', 'Prompts');
    await button(page, 'Engineering').click();
    await button(page, 'Alice').click();
    await button(page, 'Get').click();
    await resultShows(page, /user.*Alice.*Engineering/s);
    await screenshot(page, 'narrow');
    await expectAccessible(page);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(400);
    expect(await page.getByRole('navigation').evaluate(({ scrollWidth }) => scrollWidth)).toBe(400);
    await button(page, 'Back to the list').click();
    await page.getByRole('listbox').waitFor();
  });
});

browserTest('the basic template: a call is run again, copied and saved, and a destructive one asks first', async () => {
  const cwd = project({});
  const target = repoPath('templates/basic');
  const page = await openPage((await startUi([target, '--port', '0', ...IN_MEMORY], { cwd })).url);
  await call(page, 'add', { title: "Ann's tent", text: 'It is **green**.' });
  await resultShows(page, /Done.*Ann's tent/s);
  const [id] = /[\da-f-]{36}/.exec(await page.locator('.call-card').innerText());
  await button(page, 'Copy as a command').click();
  expect(runInShell(await page.evaluate(() => navigator.clipboard.readText()))).toContain("Ann's tent");
  await button(page, 'Save as a test').click();
  await expectAccessible(page);
  await button(page, 'Save').click();
  const [, file] = /in (.*)/.exec(await page.getByText(/^Saved in/).innerText());
  await button(page, 'Copy the command').click();
  expect(readFileSync(join(cwd, file), 'utf8')).toContain('call: add');
  expect(runInShell(`cd '${cwd}'; ${await page.evaluate(() => navigator.clipboard.readText())}`)).toMatch(/1 passed/);

  await choose(page, 'note', 'Resources');
  await field(page, 'id').fill(id);
  await button(page, 'Read').click();
  await page.getByRole('heading', { name: "Ann's tent" }).waitFor();

  // The module's own server asks too.
  async function confirm() {
    await button(page, 'Call it').click();
    await page.getByRole('dialog').getByRole('combobox').selectOption('Yes');
    await button(page, 'Accept').click();
  }
  await call(page, 'remove', { id });
  await page.getByRole('dialog').waitFor();
  await page.getByRole('dialog').getByText(id).waitFor();
  await screenshot(page, 'destructive');
  await expectAccessible(page);
  await page.keyboard.press('Enter');
  await button(page, 'Call').click();
  await confirm();
  await resultShows(page, /Deleted/);

  await page.reload();
  await page.getByRole('link', { name: 'History 3' }).click();
  await button(page, 'Run again').click();
  await confirm();
  await resultShows(page, /Failed.*There is no note/s);
});

browserTest('the interactive template: input rounds, and a task that asks', async () => {
  const page = await openPage((await startUi([repoPath('templates/interactive'), ...IN_MEMORY])).url);
  const dialog = page.getByRole('dialog');
  await call(page, 'claim', { what: 'Train', cents: '4200' });
  await dialog.getByRole('combobox').selectOption('travel');
  await button(dialog, 'Accept').click();
  await resultShows(page, /Done.*travel/s);
  await call(page, 'payOut');
  await dialog.getByText('Pay 42.00 in all?').waitFor();
  await page.reload();
  await button(dialog, 'Decline').click();
  await resultShows(page, /Done.*Task.*paid: 0/s);
});

browserTest('a watched resource says when it has changed', async () => {
  const page = await openPage((await startUi([SHOP, ...IN_MEMORY])).url);
  await choose(page, 'stock', 'Resources');
  await button(page, 'Watch for changes').click();
  await button(page, 'Stop watching').waitFor();
  await call(page, 'sell');
  await choose(page, 'stock', 'Resources');
  await page.getByText(/^It changed at/).waitFor();
  await button(page, 'Read').click();
  await resultShows(page, /2 in stock/);
  expect(await page.getByText(/^It changed at/).count()).toBe(0);
});

browserTest("a skill's files are listed and read", async () => {
  const folder = project({ ...SKILLS, 'package.json': '{"mcprig":{"skills":"skills"}}' });
  const page = await openPage((await startUi([folder])).url);
  await choose(page, 'notes', 'Skills');
  await button(page, 'Read SKILL.md').click();
  await resultShows(page, /Done.*name: notes.*Do it\./s);
  await screenshot(page, 'skill');
  await expectAccessible(page);
});

browserTest("the official SDK's events are followed", async () => {
  const page = await openPage(
    (await startUi(['--', process.execPath, repoPath('test/events/commands/sdk-server.js')])).url,
  );
  await choose(page, 'order.shipped', 'Events');
  await field(page, 'region').fill('eu');
  await button(page, 'Follow').click();
  await page.getByText('Following by push').waitFor();
  for (const region of ['us', 'eu']) {
    await call(page, 'ship', { id: `to-${region}`, region });
    await resultShows(page, /Shipped/);
  }
  await choose(page, 'order.shipped', 'Events');
  await expect.poll(() => page.locator('.event-row').allInnerTexts()).toEqual([expect.stringContaining('to-eu')]);
  await screenshot(page, 'events');
  await expectAccessible(page);
  await button(page, 'Stop').click();
  await page.getByText('Stopped').waitFor();
});
