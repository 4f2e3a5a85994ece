// Forms and results, on a server with awkward schemas and content.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { beforeAll, expect } from 'vitest';
import { deferred } from '../../src/common/eventually.ts';
import { cleanUp } from '../support/cleanup.js';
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

const API_KEY = 'made-up-7c1d9e4b2a6f';
const requests = [];
let ui;

beforeAll(async () => {
  const site = createServer(({ url, headers }, response) => {
    requests.push({ url, referer: headers.referer });
    response.writeHead(200, { 'content-type': 'text/html' }).end('<link rel="icon" href="data:,">');
  });
  await once(site.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => site.close().closeAllConnections());
  ui = await startUi(['-e', `SHOP_API_KEY=${API_KEY}`, ...gallery(`http://127.0.0.1:${site.address().port}`)]);
});

async function open(tool) {
  const page = await openPage(ui.url);
  await choose(page, tool);
  return { page, field: (name) => page.getByLabel(name, { exact: true }) };
}

browserTest('nested objects, lists, unions, maps and null make the same JSON, with large integers whole', async () => {
  const { page, field } = await open('order');
  await field('name').fill('Ann');
  await field('id').pressSequentially('9007199254740993');
  for (const sku of ['gone', 'tent']) {
    await button(page, 'Add an item to lines').click();
    await field('sku').last().fill(sku);
  }
  await button(page, 'Remove lines 1').click();
  await field('Kind of payment').selectOption('invoice');
  await field('days').fill('30');
  await field('express').check();
  await field('note is null').check();
  await button(page, 'Add labels').click();
  await field('New key of labels').fill('kg');
  await page.keyboard.press('Enter');
  await field('kg').pressSequentially('1.05');
  await button(page, 'Add shelf').click();
  await button(page, 'Add inner').click();
  await field('row').last().selectOption('false');
  await page.keyboard.press('Control+Enter');
  const sent =
    '{"customer":{"name":"Ann","id":9007199254740993},"lines":[{"sku":"tent"}],"payment":{"kind":"invoice","days":30},' +
    '"extras":["express"],"note":null,"labels":{"kg":1.05},"shelf":{"inner":{"row":false}}}';
  await resultShows(page, `got ${sent}`);
  await screenshot(page, 'nested');
  await expectAccessible(page);

  await page.getByRole('group', { name: 'Edit the arguments as' }).getByText('JSON').click();
  expect((await field('Arguments as JSON').inputValue()).replace(/\s/g, '')).toBe(sent);
  await field('Arguments as JSON').fill('{"customer":');
  await page.getByText('not a JSON object yet').waitFor();
  await field('Arguments as JSON').fill(
    '{"customer":{"name":"Bo","id":18446744073709551615},"payment":{"kind":"card","last4":"0042"}}',
  );
  await button(page, 'Form').click();
  expect(await Promise.all(['name', 'id', 'last4'].map((name) => field(name).inputValue()))).toEqual([
    'Bo',
    '18446744073709551615',
    '0042',
  ]);
});

browserTest('invalid arguments are explained at their fields, and sent only on request', async () => {
  const { page, field } = await open('order');
  await button(page, 'Call').click();
  await page.getByText('This is required.').waitFor();
  await field('name').fill('Ann');
  await field('id').fill('12x');
  await page.getByText(/^It must be .*integer/).waitFor();
  await screenshot(page, 'invalid');
  await expectAccessible(page);
  await button(page, 'Call anyway').click();
  await resultShows(page, 'got {"customer":{"name":"Ann","id":"12x"}}');
});

browserTest('a file is sent as base64 or as text, as the schema says', async () => {
  const { page } = await open('upload');
  for (const [name, buffer] of [
    ['picture', Buffer.from([0, 255, 1])],
    ['caption', Buffer.from('a\r\nb')],
  ]) {
    const [chooser] = await Promise.all([
      page.waitForEvent('filechooser'),
      button(page, `Choose a file for ${name}`).click(),
    ]);
    await chooser.setFiles({ name, mimeType: 'application/octet-stream', buffer });
    await page.getByText(`Loaded ${name}.`).waitFor();
  }
  await button(page, 'Call').click();
  await resultShows(page, String.raw`got {"picture":"AP8B","caption":"a\r\nb"}`);
});

browserTest('secrets are masked in what the page gets, and an edited call still sends them', async () => {
  const { page, field } = await open('unlock');
  const replies = [];
  page.on('response', (response) => response.url().includes('/api/') && replies.push(response.text().catch(() => '')));
  await field('door').fill('front');
  expect(await field('pin').getAttribute('type')).toBe('password');
  await field('pin').fill('open-sesame-44');
  await button(page, 'Call').click();
  await resultShows(page, /front opened with \[.*pin\], of 14, by \[SHOP_API_KEY\]/);
  await button(page, 'Edit').click();
  await expect.poll(() => field('pin').inputValue()).toMatch(/^\[/);
  await field('door').fill('back');
  await button(page, 'Call').click();
  await resultShows(page, /back opened with \[.*pin\], of 14/);
  expect((await Promise.all(replies)).join()).not.toMatch(new RegExp(`open-sesame|${API_KEY}`));
});

browserTest(
  "Markdown, SVG and audio are shown, and run and fetch nothing; a link does not carry the page's secret",
  async () => {
    const { page } = await open('report');
    await button(page, 'Call').click();
    const card = page.locator('.call-card');
    await card.getByRole('heading', { name: 'Report' }).waitFor();
    await card.getByRole('cell', { name: 'Oslo' }).waitFor();
    await resultShows(page, /bold text & a link.*☑ packed.*<img src=.*<script>alert\(1\)<\/script>/s);
    await expect
      .poll(() => card.locator('img').evaluateAll((all) => all.map((each) => each.naturalWidth)))
      .toEqual([60, 60]);
    await expect.poll(() => card.locator('audio').evaluate(({ readyState }) => readyState)).toBeGreaterThan(0);
    expect(await card.getByRole('link').allInnerTexts()).toEqual(['a link', 'Image, not loaded: tracker']);
    await screenshot(page, 'content');
    await expectAccessible(page);
    expect(requests).toEqual([]);
    await card.getByRole('link', { name: 'a link' }).click();
    await expect.poll(() => requests).toEqual([{ url: '/link', referer: undefined }]);
    await button(page, 'Text').click();
    await resultShows(page, '# Report');
  },
);

browserTest('a list of objects is a table, with large integers whole', async () => {
  const { page } = await open('accounts');
  await button(page, 'Call').click();
  await page.getByRole('cell', { name: '9007199254740993' }).waitFor();
  await page.getByRole('group', { name: 'Show the result as' }).getByText('JSON').click();
  await button(page, 'Copy the JSON').first().click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toContain('"id": 9007199254740993,');
});

browserTest('a malformed tool can still be called', async () => {
  const { page, field } = await open('odd');
  await field('__proto__').fill('[1]');
  await button(page, 'Call').click();
  await resultShows(page, 'got {"__proto__":[1]}');
});

browserTest('an edit keeps the secret inside a string, and a pasted mask is refused', async () => {
  const { page, field } = await open('write');
  const wrote = (text) => resultShows(page, `wrote ${Buffer.from(text).toString('hex')}`);
  await field('content').fill('KEY=[redacted]');
  await button(page, 'Call').click();
  await page.getByText(/^Nothing was sent.*Enter the real value/).waitFor();
  const pasted = { list: 'tools', key: 'write', values: { content: '[SHOP_API_KEY]' } };
  expect((await ui.api('calls.start', pasted)).error.code).toBe('explorer.masked');
  await field('content').fill('PORT=1\nDB_PASSWORD=madeUp9fK2xyz77\n');
  await button(page, 'Call').click();
  await resultShows(page, 'Done');
  await button(page, 'Edit').click();
  await expect.poll(() => field('content').inputValue()).toBe('PORT=1\nDB_PASSWORD=[redacted]\n');
  await field('content').fill('PORT=2\nDB_PASSWORD=[redacted]\n');
  await button(page, 'Call').click();
  await wrote('PORT=2\nDB_PASSWORD=madeUp9fK2xyz77\n');
});

browserTest('JSON with a typo is kept, and an empty string is marked', async () => {
  const { page, field } = await open('write');
  await button(page, 'Call').click();
  await page.getByText('content is required.').waitFor();
  await page.getByRole('group', { name: 'Edit the arguments as' }).getByText('JSON').click();
  await field('Arguments as JSON').fill('{"content":"NEW",}');
  await page.getByText(/not a JSON object yet.*line 1 column 18/).waitFor();
  await button(page, 'Form').click();
  await choose(page, 'order');
  await choose(page, 'write');
  expect(await field('Arguments as JSON').inputValue()).toBe('{"content":"NEW",}');
  await field('Arguments as JSON').fill('{"content":"NEW","mode":""}');
  await button(page, 'Form').click();
  await page.getByText('empty string').waitFor();
  expect(await field('mode').getAttribute('placeholder')).toBe(null);
  await screenshot(page, 'empty');
  await button(page, 'Remove mode').click();
  expect(await field('mode').getAttribute('placeholder')).toBe('Default: w');
});

browserTest('the focus goes to a form that loads late and to a new item, and nothing typed is dropped', async () => {
  const page = await openPage(ui.url);
  const field = (name) => page.getByLabel(name, { exact: true });
  const hasFocus = (name) => expect.poll(() => field(name).evaluate((each) => each.matches(':focus'))).toBe(true);
  const entered = deferred();
  await page.route('**/catalog.item', (route) => entered.promise.then(() => route.continue()));
  await page.getByRole('option').first().waitFor();
  await page.getByRole('searchbox').fill('order');
  for (const key of ['ArrowDown', 'Enter']) await page.keyboard.press(key);
  entered.resolve();
  await hasFocus('name');
  await page.keyboard.type('Ann');
  await button(page, 'Add an item to lines').click();
  await hasFocus('sku');
  await page.keyboard.type('tent');
  await field('Kind of payment').selectOption('invoice');
  await field('days').fill('30');
  for (const kind of ['card', 'invoice']) await field('Kind of payment').selectOption(kind);
  expect(await field('days').inputValue()).toBe('30');
  await button(page, 'Add labels').click();
  await field('New key of labels').fill('kg');
  await button(page, 'Call').click();
  await hasFocus('New key of labels');
  expect(await field('New key of labels').evaluate((each) => each.validationMessage)).toMatch(/^Press Add/);
});

browserTest(
  'source code is shown as it is, Markdown says that it was rendered, and a link where it leads',
  async () => {
    const { page } = await open('source');
    await button(page, 'Call').click();
    await resultShows(page, '# a comment\ndef __init__(self):\n    return a*b*c');
    await resultShows(page, /Rendered as Markdown.*https:\/\/good.example \(leads to other.example\) good.example\n/s);
    await screenshot(page, 'source');
  },
);
