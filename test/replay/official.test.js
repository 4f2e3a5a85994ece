import { beforeAll, describe, expect, test } from 'vitest';
import { SDK2, listening as serverAt, targetWords } from '../client/servers.js';
import { cli, serveHttp } from '../support/cli.js';
import { host, SCRIPTS } from './hosts.js';
import { ALL, copyOf, EVERYTHING, expectClean, listening, newFile, pathsOf, read, replay, SHOP } from './support.js';

const SERVERS = {
  everything: () => serverAt([...EVERYTHING, 'streamableHttp']),
  sdk2: () => serverAt([SDK2, 'http']),
  shop: async () => (await serveHttp(SHOP)).url,
};
const COMMANDS = { sdk2: [SDK2, 'stdio'], shop: SHOP };

/** Each pair of transports, each client and each server is in at least one. */
const CASES = [
  { server: 'everything', client: 'sdk 1', front: 'HTTP', back: 'HTTP' },
  { server: 'everything', client: 'client 2, legacy', front: 'stdio', back: 'HTTP' },
  { server: 'sdk2', client: 'client 2, modern', front: 'stdio', back: 'HTTP' },
  { server: 'sdk2', client: 'client 2, modern', front: 'HTTP', back: 'stdio' },
  // It is replayed over HTTP, where an anonymous caller has no list of tasks.
  { server: 'shop', client: 'sdk 1', front: 'stdio', back: 'stdio', flags: ['--ignore', 'capabilities/tasks/list'] },
  { server: 'shop', client: 'client 2, modern', front: 'HTTP', back: 'HTTP' },
];

/** Servers that share a store would hear each other's changes. */
const ownStore = () => ['-e', `MCPRIG_STORE=${newFile('store.db')}`];

const REPEATS = process.env.CI === 'true' ? 20 : 5;

const recordings = new Map();

async function recordOnce({ server, client, front, back }) {
  const file = newFile();
  const url = await SERVERS[server]();
  const words = [
    'record',
    '-o',
    file,
    ...(back === 'stdio' ? ownStore() : []),
    ...targetWords(back === 'HTTP' ? url : COMMANDS[server]),
  ];
  const proxy = front === 'HTTP' ? await listening(words) : undefined;
  const person = await host(client, proxy?.url ?? words);
  const seen = await SCRIPTS[server](person);
  await person.client.close();
  await proxy?.stop();
  return { file, seen, url };
}

function recorded(each) {
  if (!recordings.has(each)) recordings.set(each, recordOnce(each));
  return recordings.get(each);
}

describe.concurrent.each(CASES)('$client on $front, recorded against $server on $back', (each) => {
  beforeAll(() => recorded(each).then(() => {}));

  test(`replays ${REPEATS} times with no difference`, { timeout: 120_000 }, async () => {
    const { file, seen, url } = await recorded(each);
    expect(seen.asked.length).toBeGreaterThan(0);
    const run = await replay(
      Array.from({ length: REPEATS }, () => copyOf(file)),
      url,
      [...ALL, '--timeout', '25s', ...(each.flags ?? [])],
    );
    expectClean(run);
    expect(run.json.sections).toHaveLength(REPEATS);
    expect(run.json.summary.pass).toBeGreaterThan(REPEATS * 7);
  });

  test('has no passive finding, and its mock gives the same client what it saw', async () => {
    const { file, seen } = await recorded(each);
    const words = ['replay', file, '--serve'];
    const [shown, mock] = await Promise.all([
      cli(['replay', file, '--show', '--json']),
      each.front === 'HTTP' ? listening(words) : undefined,
    ]);
    expect(shown.json.checks.filter(({ status }) => status === 'fail')).toEqual([]);
    expect(await SCRIPTS[each.server](await host(each.client, mock?.url ?? words))).toEqual(seen);
  });
});

const [legacyShop, modernShop] = CASES.slice(-2);

describe.concurrent('across eras', () => {
  test.each([
    ['legacy', 'modern', legacyShop],
    ['modern', 'legacy', modernShop],
  ])('a %s recording means the same to a %s server', async (_from, era, each) => {
    const { file } = await recorded(each);
    const run = await replay(file, SHOP, [...ownStore(), ...ALL, '--era', era]);
    expectClean(run);
    expect(run.json.sections[0].facts.Replayed).toMatch(/ as 202/);
  });

  test.each([
    ['client 2, modern', legacyShop],
    ['sdk 1', modernShop],
  ])('%s is served by a mock of the other era', async (client, each) => {
    const { file, seen } = await recorded(each);
    const mock = await listening(['replay', file, '--serve']);
    expect(await SCRIPTS.shop(await host(client, mock.url))).toEqual(seen);
  });

  test('a server that has left the recorded era is named, with the way on', async () => {
    const { url } = await serveHttp(SHOP, ['--era', 'modern']);
    const { code, json } = await replay((await recorded(legacyShop)).file, url, ALL);
    expect([code, json.error.fix]).toEqual([4, expect.stringContaining('--era')]);
  });
});

describe.concurrent('planted changes', () => {
  const PLANTED = [
    'price#result/content/0/text/prices/0/net',
    'purge#result/content/0/text',
    'ship#questions/0/message',
  ];

  test.each([
    ['legacy', 'auto', legacyShop],
    ['modern', 'auto', modernShop],
    ['legacy', 'modern', legacyShop],
  ])('in a %s recording are all found with --era %s, and nothing else is', async (_from, era, each) => {
    const run = await replay((await recorded(each)).file, SHOP, [
      ...ownStore(),
      ...ALL,
      '--era',
      era,
      '-e',
      'PLANT=price,question,task,silent',
    ]);
    expect(pathsOf(run).sort()).toEqual(['notifications/resources/updated#params', ...PLANTED]);
    expect(run.code).toBe(1);
  });

  test('a question that is no longer asked is found, although the result is the same', async () => {
    const run = await replay((await recorded(modernShop)).file, SHOP, [...ownStore(), ...ALL, '-e', 'PLANT=unasked']);
    expect(pathsOf(run)).toEqual(['ship#questions/0']);
  });

  test.each([legacyShop, modernShop])('--update takes in a changed task of $client', async (each) => {
    const file = copyOf((await recorded(each)).file);
    const changed = [...ownStore(), ...ALL, '-e', 'PLANT=task'];
    expectClean(await replay(file, SHOP, [...changed, '--update']));
    expect(read(file)).toContain('half purged');
    expectClean(await replay(file, SHOP, changed));
  });
});
