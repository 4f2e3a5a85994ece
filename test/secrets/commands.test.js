import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Redactor } from '../../src/secrets/redactor.ts';
import { parseTarget } from '../../src/targets/target.ts';
import { targetWords } from '../client/servers.js';
import { answer, call, expectClean, newFile, pathsOf, read, recordingOf, replay, scripted } from '../replay/support.js';
import { cli, serveHttp } from '../support/cli.js';
import { project } from '../support/project.js';
import { madeUp } from './fixtures/made-up.js';

const KEY = 'zq81mockmock77ab';
const shop = (env, link = 'process.env.SHOP_KEY') =>
  project({
    '.env': env,
    'shop.mcp.js': `
      export const resources = [{ name: 'file', uri: 'https://files.example/' + process.env.SHOP_KEY + '/{id}', run: () => 'x' }];
      export default class {
        /** @readOnly */
        link() { return 'See /' + ${link} + '/a in ' + process.env.WHERE + ' on ' + process.env.PLAN; }
      }`,
  });
const SETTINGS = `SHOP_KEY=${KEY}\nWHERE=eu-west-1\nPLAN=enterprise\n`;

describe('the secrets of a .env file are known', () => {
  const folder = shop(SETTINGS);
  const elsewhere = project({ 'other.env': SETTINGS });
  test.each([
    ['a folder', { target: folder }],
    ['one module', { target: join(folder, 'shop.mcp.js') }],
    ['mcprig serve', { command: ['npx', '-y', 'mcprig@1', 'serve', '--name', 'shop', folder] }],
    ['mcprig serve after a flag', { command: ['node', 'bin/mcprig.js', 'serve', '--prefix', folder] }],
    ['mcprig serve in its folder', { command: ['mcprig', 'serve', '--era', 'modern'], cwd: folder }],
    ['a shell script', { command: ['sh', '-c', `true; mcprig serve "${folder}"`] }],
    ['--env-file=', { command: ['node', '--env-file=other.env', 'server.js'], cwd: elsewhere }],
    ['--env-file', { command: ['uv', 'run', '--env-file', join(elsewhere, 'other.env'), 'server.py'] }],
    ['the working directory', { command: ['npm', 'start'], cwd: folder }],
  ])('for %s', (_name, words) => {
    const secrets = new Redactor();
    parseTarget(words, secrets);
    expect(secrets.text(`${KEY} eu-west-1 enterprise`)).toBe('[SHOP_KEY] eu-west-1 enterprise');
  });
});

test("a .env's secrets stay out of recordings, locks and reports, and its settings are compared", async () => {
  const [folder, file, lock] = [shop(SETTINGS), newFile(), newFile('lock.json')];
  const probed = await cli(['probe', folder, '--call', 'link', '--record', file, '--trace']);
  await cli(['pin', folder, '--lock', lock]);
  expect(read(file)).toContain('See /{{secret:SHOP_KEY}}/a in eu-west-1 on enterprise');
  expect(read(lock)).toContain('https://files.example/[SHOP_KEY]/{id}');

  const replayOn = (target) => cli(['replay', file, '--json', target]);
  const rotated = await replayOn(shop(SETTINGS.replace(KEY, 'another-key')));
  expectClean(rotated);
  expect(rotated.json.sections[0].facts['Not compared']).toBeUndefined();
  const moved = await replayOn(shop(SETTINGS.replace('eu-west-1', 'us-east-2')));
  const broken = await replayOn(shop(SETTINGS, 'process.env.SHOP_KYE'));
  expect([moved, broken].map(pathsOf)).toEqual(Array(2).fill(['link#result/content/0/text']));
  expect(probed.stdout + probed.stderr + read(file) + read(lock) + moved.stdout).not.toContain(KEY);
});

test('a recording cannot make replay send a secret of the .env', async () => {
  const folder = project({
    '.env': SETTINGS,
    'shop.mcp.js': 'export default class { /** @readOnly\n@param {string} text */ size(text) { return text.length; } }',
  });
  const file = recordingOf([call(1, 'size', { text: '{{secret:SHOP_KEY}}' }), answer(1, 'none')]);
  const { json } = await cli(['replay', file, '--json', folder]);
  const { live } = json.sections[0].data.differences.find(({ path }) => path === 'result/content/0/text');
  expect(live).toBe(`"${'{{secret:SHOP_KEY}}'.length}"`);
});

const saying = (text) => scripted(`{ getIt: () => ${JSON.stringify(text)} }`);

async function recordedFrom(server) {
  const file = newFile();
  await cli(['probe', '--call', 'getIt', '--record', file, ...targetWords(server)]);
  return file;
}

test.concurrent.each([
  ['Plan: Basic Subscription', 'Plan: Basic Cancellation'],
  ['{"token":"USDC"}', '{"token":"WETH"}'],
])('%s is recorded as it is, and a change fails', async (before, after) => {
  const file = await recordedFrom(saying(before));
  expect(read(file)).toContain(JSON.stringify(before));
  expect((await replay(file, saying(after))).code).toBe(1);
});

test('an answer with private keys in it replays, and one with text in their place does not', async () => {
  const { pem } = madeUp(4);
  const keys = () => `Yours:\n${pem()}\n${pem('RSA ')}\nwith password="a ${pem().slice(40, 50)}"`.replace(/[«»]/g, '');
  const file = await recordedFrom(saying(keys()));
  expect(read(file)).not.toContain('MII');
  expectClean(await replay(file, saying(keys())));
  expect((await replay(file, saying(keys().replace(/MII[^-]*/, 'It is gone.\n')))).code).toBe(1);
});

test('Mcp-Param-* values are neither traced nor recorded, and the recording replays', async () => {
  const folder = project({
    'shop.mcp.js': `
      const inputSchema = { type: 'object', properties: { city: { type: 'string', 'x-mcp-header': 'City' } } };
      export const tools = [{ name: 'find', inputSchema, annotations: { readOnlyHint: true }, run: ({ city }) => city }];`,
  });
  const [{ url }, file] = [await serveHttp(folder), newFile()];
  const { stderr } = await cli(['probe', url, '--call', 'find', '--arg', 'city=Oslo', '--trace', '--record', file]);
  expect(stderr).toContain('mcp-param-city: [redacted]');
  expect(read(file)).toContain('"mcp-param-city":"[redacted]"');
  expect(read(file)).toContain('"arguments":{"city":"Oslo"}');
  expectClean(await cli(['replay', file, '--json', url]));
});
