import { readdirSync } from 'node:fs';
import { beforeAll, describe, test } from 'vitest';
import { consent, EXPIRED, user } from '../auth/person.js';
import { VAULT } from '../auth/support.js';
import { serveHttp, startCli, until } from '../support/cli.js';
import { INITIALIZE, line } from './frames.js';

const OPENED = /To sign in, open this link/;
let url;

beforeAll(async () => {
  ({ url } = await serveHttp(VAULT, ['--local-issuer']));
});

/** A proxy whose host has sent its handshake and one call. Parsing its stdout shows that it holds only frames. */
function startProxy({ env }) {
  const running = startCli(['proxy', url, '--no-browser'], { env });
  const call = line({ id: 2, method: 'tools/call', params: { name: 'whoami', arguments: {} } });
  running.child.stdin.write(INITIALIZE + line({ method: 'notifications/initialized' }) + call);
  const frames = () => running.stdout.split('\n').slice(0, -1).map(JSON.parse);
  return Object.assign(running, {
    page: async () => (await running.logged(/^(http\S+)\n/m))[1],
    response: (id = 2) => until(() => frames().find((frame) => frame.id === id)),
  });
}

const startThree = (person) => [1, 2, 3].map(() => startProxy(person));
const pagesOf = async (proxies) => [...new Set(await Promise.all(proxies.map((proxy) => proxy.page())))];
const thatOpenedATab = (proxies) => proxies.filter(({ stderr }) => OPENED.test(stderr));
const callersOf = (proxies) =>
  Promise.all(proxies.map(async (proxy) => (await proxy.response()).result?.content[0].text));
const ann = (expect) => expect.stringContaining('"ann"');

describe.concurrent('proxies that start at once', () => {
  test('share one tab and one client, and later one refresh', async ({ expect }) => {
    const person = user();
    const proxies = startThree(person);
    const pages = await pagesOf(proxies);
    expect([pages.length, thatOpenedATab(proxies).length]).toEqual([1, 1]);
    for (const proxy of proxies) expect(await proxy.response(1)).toHaveProperty('result.capabilities.tools');
    await fetch(await consent(pages[0]));
    expect(await callersOf(proxies)).toEqual(Array(3).fill(ann(expect)));
    await expect.poll(() => readdirSync(person.folder)).toHaveLength(1);

    person.editTokens(EXPIRED);
    const later = startThree(person);
    expect(await callersOf(later)).toEqual(Array(3).fill(ann(expect)));
    expect(thatOpenedATab(later)).toEqual([]);
  });

  test('finish in the same tab when the one that opened it is killed', async ({ expect }) => {
    const proxies = startThree(user());
    const [page] = await pagesOf(proxies);
    const [first] = thatOpenedATab(proxies);
    await first.stop('SIGKILL');
    const redirect = await consent(page);
    await until(() => fetch(redirect).catch(() => undefined));
    const others = proxies.filter((proxy) => proxy !== first);
    expect(await callersOf(others)).toEqual(Array(2).fill(ann(expect)));
    expect(thatOpenedATab(others)).toEqual([]);
  });

  test('all report a refusal, and none opens another tab', async ({ expect }) => {
    const proxies = startThree(user());
    const [page] = await pagesOf(proxies);
    await Promise.all(proxies.map((proxy) => proxy.response(1)));
    await fetch(await consent(page, { deny: true }));
    for (const proxy of proxies) expect((await proxy.response()).error.message).toMatch(/refused/);
    for (const proxy of proxies) proxy.child.stdin.write(line({ id: 3, method: 'tools/list' }));
    for (const proxy of proxies) expect((await proxy.response(3)).error.message).toMatch(/refused/);
    expect(proxies.flatMap(({ stderr }) => stderr.match(/^http.*/gm))).toEqual(Array(3).fill(page));
    expect(thatOpenedATab(proxies)).toHaveLength(1);
  });
});

describe.concurrent('one proxy', () => {
  test('that is stopped and started again keeps its tab', async ({ expect }) => {
    const person = user();
    const first = startProxy(person);
    const page = await first.page();
    await first.stop();
    const second = startProxy(person);
    expect([await second.page(), thatOpenedATab([second])]).toEqual([page, []]);
    await fetch(await consent(page));
    expect(await callersOf([second])).toEqual([ann(expect)]);
  });

  test('stops waiting when mcprig login has signed in', async ({ expect }) => {
    const person = user();
    const proxy = startProxy(person);
    await proxy.page();
    await person.login(url);
    expect(await callersOf([proxy])).toEqual([ann(expect)]);
  });

  test('on HTTP opens no browser for a caller, and uses a sign-in that is stored later', async ({ expect }) => {
    const person = user();
    const proxy = startCli(['proxy', url, '--no-browser', '--http', '0'], { env: person.env });
    const [, address] = await proxy.logged(/ at (http:\S+\/mcp)/);
    const whoami = () => user().run('probe', address, '--call', 'whoami');
    expect((await whoami()).code).not.toBe(0);
    await proxy.logged(/mcprig login/);
    expect(proxy.stderr).not.toMatch(OPENED);
    await person.login(url);
    await expect.poll(async () => (await whoami()).stdout).toContain('ann');
  });
});
