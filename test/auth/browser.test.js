// The local issuer's page, in a real browser.
import { chromium } from 'playwright-core';
import { beforeAll, describe, expect, test } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { serveHttp } from '../support/cli.js';
import { findProgram } from '../support/programs.js';
import { textOf } from '../support/wire.js';
import { user } from './person.js';
import { VAULT } from './support.js';

const executablePath = findProgram('chromium');

describe.skipIf(!executablePath)('in one browser', () => {
  const ann = user();
  let server, tab;

  beforeAll(async () => {
    const args = ['--disable-background-networking', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
    const browser = await chromium.launch({ executablePath, args });
    cleanUp(() => browser.close());
    [server, tab] = await Promise.all([serveHttp(VAULT, ['--local-issuer']), browser.newPage()]);
  });

  async function signIn(name, { withhold, button = 'Allow' } = {}) {
    const { page, result } = await ann.startLogin(server.url);
    await tab.goto(page.href);
    await tab.getByLabel('Name').fill(name);
    if (withhold) await tab.getByLabel(withhold).uncheck();
    await tab.getByRole('button', { name: button }).click();
    await expect.poll(() => tab.textContent('body')).toMatch(/You can close this tab/);
    return result();
  }

  const caller = async () => JSON.parse(textOf((await ann.run('probe', server.url, '--call', 'whoami')).json));

  test('a person withholds a scope, comes back under another name, and then denies', async () => {
    await signIn('ann', { withhold: 'vault:write' });
    expect(await caller()).toMatchObject({ id: 'ann', scope: 'vault:read' });
    await signIn('bob');
    expect(await caller()).toMatchObject({ id: 'bob', scope: 'vault:read vault:write' });
    expect((await signIn('', { button: 'Deny' })).json.error.code).toBe('auth.refused');
  });
});
