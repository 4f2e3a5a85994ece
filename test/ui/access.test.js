// Who the listener answers, and what it accepts.
import { existsSync, mkdtempSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { cli, startCli, until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { gallery, startUi } from './support.js';

let ui, origin, cwd;
/** The status and headers of a response, which need not be JSON. */
const http = (url, { body, ...options }) =>
  new Promise((resolve, reject) => {
    const onResponse = (response) => resolve({ status: response.resume().statusCode, headers: response.headers });
    request(url, { method: 'POST', agent: false, ...options }, onResponse)
      .on('error', reject)
      .end(body);
  });
const get = (url, headers) => http(url, { method: 'GET', headers });

beforeAll(async () => {
  cwd = project({});
  ui = await startUi([repoPath('templates/basic'), '-e', 'MCPRIG_STORE=:memory:'], { cwd });
  ({ origin } = new URL(ui.url));
  await until(async () => (await ui.api('catalog.rows', { lists: ['tools'] })).result.length > 0);
});

test('every request needs the secret', async () => {
  expect(ui.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[\w-]{32}\/$/);
  for (const start of ['', `/${'a'.repeat(32)}`, new URL(ui.url).pathname.slice(0, -2)])
    for (const path of ['/', '/main.js', '/state'])
      expect((await get(origin + start + path)).status, start + path).toBe(403);
  expect((await http(`${origin}/api/calls.start`, { headers: { origin }, body: '{}' })).status).toBe(403);
  expect((await get(`${ui.url}main.js`)).status).toBe(200);
  expect((await get(`${ui.url}%2e%2e%2fcli.cjs`)).status).toBe(404);
});

test('another host or origin is refused even with the secret, on loopback too', async () => {
  const post = async (headers) => (await http(`${ui.url}api/catalog.about`, { headers, body: '{}' })).status;
  expect(await post({ origin })).toBe(200);
  for (const other of ['http://127.0.0.1:1', 'http://example.test', 'null'])
    expect(await post({ origin: other })).toBe(403);
  expect(await post({})).toBe(403);
  expect(await post({ host: 'example.test', origin: 'http://example.test' })).toBe(403);
  expect((await get(ui.url, { host: 'example.test' })).status).toBe(403);
});

test('the page has a strict policy, and sets no cookie and sends no referrer', async () => {
  const { headers } = await get(ui.url);
  expect(headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  // The only wildcard is for the names of Apps, on the port of their sandbox.
  const [before, after] = headers['content-security-policy'].split(/; frame-src http:\/\/\*\.localhost:\d+; /);
  for (const rest of [before, after]) expect(rest).not.toMatch(/unsafe|\*/);
  expect(headers).toMatchObject({ 'referrer-policy': 'no-referrer', 'cache-control': 'no-store' });
  expect(headers).not.toHaveProperty('set-cookie');
});

test('the page cannot name a server, skip a confirmation or write any file', async () => {
  const codeOf = async (name, params) => (await ui.api(name, params)).error?.code;
  await ui.api('connection.servers');
  expect(await codeOf('connection.choose', { target: repoPath('templates/app') })).toBe('explorer.unlisted');
  expect(await codeOf('calls.start', { list: 'tools', key: 'remove', values: { id: 'a' } })).toBe('ui.unconfirmed');
  expect(await codeOf('calls.start', { list: 'tools', key: 'absent', values: {} })).toBe('ui.unlisted');
  expect(await codeOf('calls.start', { list: 'constructor' })).toBe('ui.bad-request');
  const { result: id } = await ui.api('calls.start', { list: 'tools', key: 'search', values: {} });
  await until(async () => (await ui.api('calls.get', { id })).result.canSave);
  for (const file of ['../out.yaml', 'run.sh', '~/out.yaml'])
    expect(await codeOf('calls.saveAsTest', { id, name: 'a', file })).toBe('usage');
  expect(readdirSync(cwd)).toEqual([]);
});

test.runIf(process.platform === 'linux')("the browser's command line has a link that works once", async () => {
  // xdg-open splits $BROWSER at spaces, which the path of a `project` has.
  const browser = join(mkdtempSync(join(process.env.TEST_SCRATCH, 'b')), 'browser');
  writeFileSync(browser, '#!/bin/sh\necho "$1" > "$0.tmp" && mv "$0.tmp" "$0.url"\n', { mode: 0o755 });
  const env = { BROWSER: browser, DISPLAY: '', WAYLAND_DISPLAY: '', XDG_CURRENT_DESKTOP: 'X-Generic' };
  const running = startCli(['ui', ...gallery()], { env });
  await expect.poll(() => existsSync(`${browser}.url`) && running.stdout).toBeTruthy();
  const link = readFileSync(`${browser}.url`, 'utf8').trim();
  const { pathname } = new URL(running.stdout);
  expect(link).not.toContain(pathname.slice(1, -1));
  expect(await get(link)).toMatchObject({ status: 303, headers: { location: pathname } });
  expect((await get(link)).status).toBe(403);
  await running.logged(/was used twice/);
  expect(await running.stop('SIGINT')).toBe(0);
});

test('a taken port, an address for a port and an unknown target are usage errors', async () => {
  const errorOf = async (...args) => {
    const { code, json } = await cli(['ui', '--no-browser', '--json', ...args]);
    return `${code} ${json.error.message} ${json.error.fix}`;
  };
  expect(await errorOf('--port', new URL(ui.url).port)).toMatch(/^2 .*already in use.*--port/);
  expect(await errorOf('--port', '0.0.0.0:80')).toMatch(/^2 .*only on 127\.0\.0\.1/);
  expect(await errorOf('nothing-here')).toMatch(/^2 .*neither/);
});

test('the built page is under 1 MB', () => {
  const sizes = readdirSync(repoPath('dist/ui')).map((name) => statSync(repoPath(`dist/ui/${name}`)).size);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(1_000_000);
});
