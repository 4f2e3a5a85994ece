// Previewing MCP Apps: a healthy one, our template, and a broken one for each cause.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, expect } from 'vitest';
import { limits } from '../../src/common/limits.ts';
import { repoPath } from '../support/project.js';
import { browserTest, button, choose, expectAccessible, openPage, screenshot, startUi } from './support.js';

const KEY = 'made-up-4f9a27c1d8e3';
const requested = [];
const server = createServer((request, response) => {
  requested.push(request.url);
  if (request.url === '/moved.js') response.writeHead(302, { location: site.replace('127.0.0.1', 'localhost') }).end();
  else if (request.url === '/private.js') response.writeHead(200, { 'content-type': 'text/javascript' }).end(';');
  else response.writeHead(request.url === '/gone.js' ? 404 : 200, { 'access-control-allow-origin': '*' }).end('data');
});
let site;
let ui;

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  site = `http://127.0.0.1:${server.address().port}`;
  ui = await startUi(['-e', `SHOP_API_KEY=${KEY}`, '--', process.execPath, repoPath('test/ui/fixtures/apps.js'), site]);
});
afterAll(() => server.close());

const findingsOf = (page) => page.locator('.app-finding').allInnerTexts();
const barOf = (page) => page.locator('.app-bar');

/** Calls before the page opens, so that it never shows the App of an earlier test. */
async function call(tool, from = ui) {
  await expect.poll(() => from.api('calls.start', { list: 'tools', key: tool, values: {} })).toHaveProperty('result');
  const page = await openPage(from.url, { colorScheme: null });
  await choose(page, tool);
  return page;
}

/** The App's own frame, once its handshake is done. */
async function appOf(page) {
  await barOf(page).getByText('Connected').waitFor();
  const proxy = await (await page.locator('.app-frame iframe').elementHandle()).contentFrame();
  return proxy.childFrames()[0];
}

const request = (app, method, params) => app.evaluate((given) => window.request(...given), [method, params]);
const received = (app, name) =>
  app.evaluate((end) => window.got.filter(({ method }) => method.endsWith(end)).map(({ params }) => params), name);

/** Chromium logs what the policy blocks, which includes the healthy App's test for eval. */
const expectBlocks = (page) => page.problems.splice(0);

browserTest('a healthy App gets its input, result and context, and no finding', async () => {
  const page = await call('healthy');
  const app = await appOf(page);
  await expect.poll(() => received(app, 'tool-result')).toEqual([{ content: [{ type: 'text', text: 'ran healthy' }] }]);
  const order = await app.evaluate(() => window.got.map(({ method }) => method).filter((name) => /tool-/.test(name)));
  expect(order).toEqual(['ui/notifications/tool-input', 'ui/notifications/tool-result']);
  expect(await app.evaluate('host.hostContext')).toMatchObject({
    theme: 'light',
    toolInfo: { tool: { name: 'healthy' } },
  });
  await expect.poll(() => app.evaluate('innerHeight')).toBe(140);

  await button(page, 'dark').click();
  await button(page, 'narrow').click();
  const context = async () => Object.assign({}, ...(await received(app, 'host-context-changed')));
  await expect.poll(context).toMatchObject({ theme: 'dark', containerDimensions: { width: 360 } });
  await expect.poll(() => app.evaluate('innerWidth')).toBe(360);
  await expect.poll(() => app.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")).toBe(true);
  await button(page, 'wide').click();

  expect(await request(app, 'ui/request-display-mode', { mode: 'pip' })).toEqual({ mode: 'inline' });
  expect(await request(app, 'ui/request-display-mode', { mode: 'fullscreen' })).toEqual({ mode: 'fullscreen' });
  await expect.poll(() => app.evaluate('innerWidth')).toBe(1360);
  await screenshot(page, 'app-fullscreen');
  await button(page, 'inline').click();

  await request(app, 'ui/message', { role: 'user', content: [{ type: 'text', text: 'Book it' }] });
  await request(app, 'ui/update-model-context', { structuredContent: { seat: '12A' } });
  expect(await request(app, 'ui/unknown', {})).toMatchObject({ code: -32601 });
  await page.getByText('Context for the model').click();
  await page.getByText(/^\d+ messages/).click();
  await expect.poll(() => page.locator('.app-preview').innerText()).toMatch(/Book it.*12A.*drawn/s);
  expect(await findingsOf(page)).toEqual([]);
  await page.locator('.app-entries').scrollIntoViewIfNeeded();
  await screenshot(page, 'app-messages');
  await expectAccessible(page);
  expect(expectBlocks(page).filter((problem) => !/unsafe-eval/.test(problem))).toEqual([]);
});

browserTest('an App has its own origin, and reaches only what it declares', async () => {
  const page = await call('healthy');
  const app = await appOf(page);
  const { origin, pathname } = new URL(ui.url);
  const known = await app.evaluate(() =>
    JSON.stringify([location, parent.location, document.referrer, parent.document.referrer, window.host, window.got]),
  );
  expect(known).toMatch(/http:\/\/[\da-f]{32}\.localhost:/);
  expect(known).not.toContain(pathname.slice(1, -1));
  await expect(app.evaluate('top.location.href')).rejects.toThrow('SecurityError');
  const fetches = (frame, url) =>
    frame.evaluate(
      (to) =>
        fetch(to, { mode: 'no-cors' }).then(
          () => true,
          () => false,
        ),
      url,
    );
  expect(await fetches(app, `${site}/declared`)).toBe(true);
  for (const frame of [app, app.parentFrame()]) expect(await fetches(frame, origin)).toBe(false);
  expect(await page.locator('.app-frame iframe').getAttribute('sandbox')).toBe('allow-scripts allow-same-origin');
  expect((await fetch(`http://127.0.0.1:${new URL(app.parentFrame().url()).port}/`)).status).toBe(404);
  expectBlocks(page);
});

browserTest("an App's calls honour visibility, ask first, and show in History", async () => {
  const page = await call('healthy');
  const app = await appOf(page);
  const callTool = (name, args) => request(app, 'tools/call', { name, arguments: args });
  // Its own tool must not replace the App with a new one.
  for (const name of ['healthy', 'save']) expect((await callTool(name)).content[0].text).toBe(`ran ${name}`);
  expect((await callTool('for_model')).message).toContain('does not have "app" in its _meta.ui.visibility');
  expect((await request(app, 'resources/read', { uri: 'ui://fixture/silent' })).contents).toHaveLength(1);

  const declined = callTool('wipe', { folder: 'old-drafts' });
  await page.getByRole('dialog', { name: 'Let the App call wipe?' }).getByText('old-drafts').waitFor();
  await expectAccessible(page);
  await button(page, 'Cancel').click();
  expect(await declined).toMatchObject({ code: -32000 });
  const agreed = callTool('wipe');
  await button(page, 'Call it').click();
  expect((await agreed).content[0].text).toBe('ran wipe');

  expect(await request(app, 'ui/open-link', { url: 'javascript:1' })).toMatchObject({ code: -32000 });
  const opened = request(app, 'ui/open-link', { url: `${site}/link` });
  await button(page, 'Open it').click();
  expect(await opened).toEqual({});
  await expect.poll(() => requested).toContain('/link');
  await page.bringToFront();
  const first = callTool('wipe');
  await button(page, 'Decline all').click();
  for (const answer of [first, callTool('wipe')]) expect(await answer).toMatchObject({ code: -32000 });

  await button(page, 'Reload the App').click();
  await expect.poll(() => app.isDetached()).toBe(true);
  await appOf(page);
  await page.getByRole('link', { name: /^History/ }).click();
  const byApp = async () =>
    (await page.getByRole('option').filter({ hasText: 'by an App' }).allInnerTexts()).map((row) => row.split('\n')[0]);
  // It saves at each teardown: on the reload, and on leaving the view.
  await expect.poll(byApp).toEqual(['save', 'save', 'wipe', 'ui://fixture/silent', 'save', 'healthy']);
  expectBlocks(page);
});

browserTest('configured secrets are masked for an App, and what only looks like one is masked on screen', async () => {
  const page = await call('secrets');
  const app = await appOf(page);
  expect(await app.evaluate('seen')).toEqual({ password: 'hunter2hunter2', key: '[SHOP_API_KEY]' });
  await app.evaluate("request('ui/update-model-context', { structuredContent: seen })");
  await page.getByText('Context for the model').click();
  await expect
    .poll(() => page.locator('.app-preview').innerText())
    .toMatch(/HTML are masked.*password: "\[redacted\]"/s);
});

browserTest("an App that declares nothing gets the specification's default policy", async () => {
  await expect.poll(() => ui.api('calls.start', { list: 'tools', key: 'save', values: {} })).toHaveProperty('result');
  const { result: callId } = await ui.api('calls.start', { list: 'tools', key: 'throws', values: {} });
  expect((await ui.api('apps.open', { callId })).result.page.policy).toEqual([
    "default-src 'none'",
    "script-src 'self' 'unsafe-inline'",
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data:",
    "media-src 'self' data:",
    "connect-src 'none'",
    "frame-src 'none'",
    "object-src 'none'",
    "base-uri 'self'",
  ]);
});

browserTest('the policy in resources/list holds where the contents have none', async () => {
  const page = await call('listed_policy');
  expect(await (await appOf(page)).evaluate((url) => fetch(url).then(({ ok }) => ok), `${site}/listed`)).toBe(true);
  expect(await findingsOf(page)).toEqual([]);
  expectBlocks(page);
});

browserTest('an App is told of a cancelled call', async () => {
  const page = await call('slow');
  const app = await appOf(page);
  await button(page, 'Cancel').click();
  await expect.poll(() => received(app, 'tool-cancelled')).toEqual([{ reason: 'The call was cancelled.' }]);
  expectBlocks(page);
});

browserTest('a ui:// resource is shown by itself, with no input', async () => {
  const page = await openPage(ui.url);
  await choose(page, 'healthy', 'Resources');
  await button(page, 'Read').click();
  expect(await received(await appOf(page), 'tool-input')).toEqual([]);
  expectBlocks(page);
});

const BLOCKED_FETCH =
  /blocked http:\/\/127\.0\.0\.1:\d+ \(connect-src\).*Add "http.*" to _meta\.ui\.csp\.connectDomains/s;
const CAUSES = {
  silent: [/has not sent ui\/initialize/],
  plain_initialize: [/has not sent a valid ui\/initialize.*"initialize" was refused/],
  half_handshake: [/has not sent ui\/notifications\/initialized/],
  blocked: [/\(script-src\).*csp\.resourceDomains/s, BLOCKED_FETCH],
  policy_on_tool: [/is on the tool "policy_on_tool", where hosts ignore it/, BLOCKED_FETCH],
  loose_policy: [/takes only origins, so this was left out: "\*"/, BLOCKED_FETCH],
  openai: [/relies on window\.openai/],
  openai_optional: [/relies on window\.openai/],
  openai_link: [/has no _meta\.ui\.resourceUri/],
  wrong_type: [/has the MIME type "text\/html" instead of/],
  throws: [/A script failed: .*draw is not defined/],
  relative: [/loads \/main\.js, but a host is given only this one file/],
  evaluates: [/blocked eval or new Function/],
  form: [/A form was not submitted/],
  missing: [/cannot be read: Not found/],
  flat: [/reported a height of 0 px/],
  hidden: [/its page shows nothing/],
  redirected: [/is declared, but redirects/],
  no_cors: [/private\.js is served without CORS headers.*Access-Control-Allow-Origin/s],
  not_found: [/gone\.js could not be loaded.*Check the URL and the network/s],
  local_code: [
    /a data: URL \(script-src\).*inline script.*example host/s,
    /a blob: URL \(worker-src\).*without a worker/s,
  ],
  // Chromium blocks third-party cookies in a private context, which every test has.
  stores: [/denied the App storage: .*localStorage.*third-party cookies/s],
  path: [/holds text without any HTML tag.*not its path or URL/s],
  snake_policy: [
    /in _meta\.ui\.csp\.resource_domains of the contents.*Did you mean _meta\.ui\.csp\.resourceDomains\?/s,
  ],
  result_policy: [/is on the result of resources\/read/],
  link_typo: [/names its App in _meta\.ui\.resourceURI.*Did you mean _meta\.ui\.resourceUri\?/s],
  uri_typo: [/Did you mean "ui:\/\/fixture\/healthy"\?/],
};

browserTest.each([0, 1, 2])('each broken App gets its cause and nothing else, part %i', async (part) => {
  const page = await openPage(ui.url);
  for (const [tool, causes] of Object.entries(CAUSES).filter((_, at) => at % 3 === part)) {
    await choose(page, tool);
    await button(page, 'Call').click();
    await expect
      .poll(() => findingsOf(page), { message: tool, timeout: 40_000 })
      .toEqual(causes.map((cause) => expect.stringMatching(cause)));
    if (tool !== 'policy_on_tool') continue;
    await screenshot(page, 'app-findings');
    await expectAccessible(page);
  }
  expect(requested.filter((url) => /data|lib/.test(url))).toEqual([]);
  expectBlocks(page);
});

browserTest('a domain and a default that was not sent get notes, and no finding', async () => {
  const page = await call('noted');
  await appOf(page);
  expect(await page.locator('.app-note').allInnerTexts()).toEqual([
    expect.stringMatching(/ignores the domain "https:\/\/app\.example\.com".*claudemcpcontent/),
    expect.stringContaining('default for "tune"'),
  ]);
  expect(await findingsOf(page)).toEqual([]);
});

browserTest("an App that polls does not push the user's call out of History", async () => {
  const { result: id } = await ui.api('calls.start', { list: 'tools', key: 'healthy', values: {} });
  for (let count = 0; count <= limits.explorerCalls; count++) await ui.api('apps.callTool', { name: 'save', args: {} });
  expect((await ui.api('calls.get', { id })).result.status).toBe('done');
});

browserTest('the app template works, with no finding', async () => {
  const template = await startUi([repoPath('templates/app/src/checklist.mcp.ts'), '-e', 'MCPRIG_STORE=:memory:']);
  const page = await call('show', template);
  const app = await appOf(page);
  await app.getByLabel('New item').fill('Pack the tent');
  await app.getByRole('button', { name: 'Add' }).click();
  await app.getByRole('checkbox', { name: 'Pack the tent' }).check();
  await screenshot(page, 'app-template');
  await page.setViewportSize({ width: 420, height: 820 });
  await page.emulateMedia({ colorScheme: 'dark' });
  await expect.poll(() => app.evaluate('document.documentElement.style.colorScheme')).toBe('dark');
  await screenshot(page, 'app-template-narrow');
  expect(await findingsOf(page)).toEqual([]);
});
