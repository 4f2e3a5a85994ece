// Starts `mcprig ui`, and opens its page in Chromium.
import { readFileSync } from 'node:fs';
import { afterEach, expect, test } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { startCli, untilOutput } from '../support/cli.js';
import { findProgram } from '../support/programs.js';
import { repoPath } from '../support/project.js';

const executablePath = findProgram('chromium');
const OFFLINE = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
const AXE = readFileSync(repoPath('node_modules/axe-core/axe.min.js'), 'utf8');

export const EVERYTHING = [
  '--',
  process.execPath,
  repoPath('node_modules/@modelcontextprotocol/server-everything/dist/index.js'),
];

/** `test`, skipped where there is no Chromium. */
export const browserTest = test.skipIf(!executablePath);

/** Adds `url`, and `api(name, params)`, which calls a method as the page does and gives `{ result }` or `{ error }`. */
export async function startUi(args = [], options = {}) {
  const ui = startCli(['ui', '--no-browser', ...args], options);
  // A killed mcprig leaves its server to end by itself.
  cleanUp(() => ui.stop());
  await untilOutput(ui.child.stdout, () => ui.stdout.includes('\n'));
  expect(ui.stdout, ui.stderr).toMatch(/^http:/);
  ui.url = ui.stdout.trim();
  ui.api = async (name, params = {}) => {
    const headers = { origin: new URL(ui.url).origin };
    return (await fetch(`${ui.url}api/${name}`, { method: 'POST', headers, body: JSON.stringify(params) })).json();
  };
  return ui;
}

let launched;
const pages = [];

function browser() {
  launched ??= import('playwright-core').then(async ({ chromium }) => {
    const started = await chromium.launch({ executablePath, args: [...OFFLINE, '--disable-gpu', '--no-first-run'] });
    cleanUp(() => {
      launched = undefined;
      return started.close();
    });
    return started;
  });
  return launched;
}

/**
 * Opens a page until the test ends. `page.problems` collects script errors, breaches of the content policy and requests
 * beyond loopback, which are blocked. The test fails unless it is empty by then.
 */
export async function openPage(url, contextOptions = {}) {
  const context = await (await browser()).newContext({
    viewport: { width: 1360, height: 820 },
    permissions: ['clipboard-read', 'clipboard-write'],
    ...contextOptions,
  });
  const page = Object.assign(await context.newPage(), { problems: [] });
  page.setDefaultTimeout(40_000);
  page.on('pageerror', ({ message }) => page.problems.push(message));
  page.on('console', (message) => {
    // The browser logs each refused or failed request, which the page reports itself.
    if (message.type() === 'error' && !message.text().startsWith('Failed to load resource'))
      page.problems.push(message.text());
  });
  await context.route(
    ({ protocol, hostname }) => protocol.startsWith('http') && !/^(127\.0\.0\.1|(.+\.)?localhost)$/.test(hostname),
    (route) => {
      page.problems.push(`A request to ${route.request().url()}`);
      return route.abort();
    },
  );
  pages.push(page);
  await page.goto(url);
  return page;
}

afterEach(async () => {
  const opened = pages.splice(0);
  await Promise.all(opened.map((page) => page.context().close()));
  expect(opened.flatMap(({ problems }) => problems)).toEqual([]);
});

/** Runs axe on what is on screen, in the light theme and the dark. */
export async function expectAccessible(page) {
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(AXE);
  const violations = await page.evaluate(async () => {
    const { style } = document.documentElement;
    const found = [];
    for (const theme of [style.colorScheme === 'dark' ? 'light' : 'dark', style.colorScheme]) {
      style.colorScheme = theme;
      const { violations } = await window.axe.run({ iframes: false, preload: false, resultTypes: ['violations'] });
      for (const { id, nodes } of violations)
        found.push(...nodes.map(({ html, failureSummary }) => `${theme}: ${id}: ${html}\n${failureSummary}`));
    }
    return found;
  });
  expect(violations).toEqual([]);
}

/** Saves a screenshot to look at, if UI_SCREENSHOTS names a folder. */
export async function screenshot(page, name) {
  if (process.env.UI_SCREENSHOTS) await page.screenshot({ path: `${process.env.UI_SCREENSHOTS}/${name}.png` });
}

export const gallery = (...args) => ['--', process.execPath, repoPath('test/ui/fixtures/gallery.js'), ...args];

export const button = (page, name) => page.getByRole('button', { name, exact: true });

/** Opens an item by its name, from any view. */
export async function choose(page, name, view = 'Tools') {
  await page.getByRole('link', { name: new RegExp(`^${view}`) }).click();
  // The view that is being left may have a search box too.
  await page.getByRole('searchbox', { name: /^Search (?!the )/ }).fill(name);
  await page
    .getByRole('option')
    .filter({ has: page.getByText(name, { exact: true }) })
    .click();
  await page.getByRole('heading', { name, exact: true, level: 2 }).waitFor();
}

/** Waits until the call on screen has this text. */
export const resultShows = (page, text) => expect.poll(() => page.locator('.call-card').innerText()).toMatch(text);
