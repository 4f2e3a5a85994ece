import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { serveHttp } from '../support/cli.js';
import { repoPath } from '../support/project.js';
import { postModern } from '../support/wire.js';

const executablePath = (process.env.PATH ?? '')
  .split(delimiter)
  .flatMap((folder) => ['chromium', 'chromium-browser'].map((name) => join(folder, name)))
  .find(existsSync);

const OFFLINE = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];

async function serveHostPage() {
  const { outputFiles } = await build({ entryPoints: [repoPath('test/apps/host.js')], bundle: true, write: false });
  const site = createServer(({ url }, response) => {
    const isScript = url === '/host.js';
    response.setHeader('content-type', `text/${isScript ? 'javascript' : 'html'}; charset=utf-8`);
    response.end(isScript ? outputFiles[0].text : '<!doctype html><body><script src="/host.js"></script>');
  });
  await once(site.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => site.close().closeAllConnections());
  return `http://127.0.0.1:${site.address().port}`;
}

test("the app template's page works in Chromium under the extension's host bridge", async ({ skip }) => {
  if (!executablePath && process.env.CI === 'true') expect.fail('CI has to install chromium.');
  if (!executablePath) {
    console.warn('Skipped the browser test: there is no chromium on PATH.');
    skip();
  }
  const origin = await serveHostPage();
  const { chromium } = await import('playwright-core');
  const [server, browser] = await Promise.all([
    serveHttp(repoPath('templates/app'), ['--allow-origin', origin]),
    chromium.launch({ executablePath, args: [...OFFLINE, '--disable-gpu', '--no-first-run'] }),
  ]);
  cleanUp(() => browser.close());
  const call = async (name, args) =>
    (await postModern(server.url, 'tools/call', { name, arguments: args })).body.result;
  const stored = async () => (await call('show')).structuredContent.items.map(({ text, done }) => [text, done]);

  const tab = await browser.newPage();
  const errors = [];
  tab.on('pageerror', (error) => errors.push(error.message));
  tab.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  await tab.goto(origin);
  const MARKUP = '<b>Pack</b> the tent';
  await tab.evaluate(([url, text]) => window.showTool(url, 'add', { text }), [server.url, MARKUP]);
  const page = tab.frameLocator('iframe');
  const shown = () => page.getByRole('listitem').allTextContents();
  await expect.poll(shown).toEqual([MARKUP]);
  expect(await page.locator('html').evaluate(({ style }) => style.colorScheme)).toBe('dark');

  await page.getByLabel('New item').fill('Buy a map');
  await page.getByLabel('New item').press('Enter');
  await expect.poll(shown).toEqual([MARKUP, 'Buy a map']);
  await page.getByLabel('Buy a map').click();
  await expect.poll(stored).toEqual([
    [MARKUP, false],
    ['Buy a map', true],
  ]);
  expect(Number(await tab.locator('iframe').getAttribute('height'))).toBeGreaterThan(50);

  // The model removes an item that the page still shows.
  await call('clearDone');
  await page.getByLabel('Buy a map').click();
  await expect.poll(() => page.getByRole('alert').textContent()).toContain('no longer listed');
  await page.getByRole('button', { name: 'Clear done' }).click();
  await expect.poll(shown).toEqual([MARKUP]);

  expect(await tab.evaluate(() => window.bridge.teardownResource({}))).toEqual({});
  expect(errors).toEqual([]);
});
