// A request that will get no answer says so in Watch.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { cli, startCli, untilOutput } from '../support/cli.js';
import { project } from '../support/project.js';
import { gallery, startUi } from './support.js';

const ALL = {
  source: 'wire',
  kind: 'All',
  search: '',
  conversation: 0,
  check: '',
  call: 0,
  start: 0,
  end: 99,
  selected: 0,
};
const callsIn = async (ui) =>
  (await ui.api('wire.rows', ALL)).result.rows
    .filter(({ label }) => label === 'tools/call')
    .map(({ outcome, ending }) => [outcome, ending]);

test('a crash under record or --record is in the recording, which other commands still read', async () => {
  const file = join(project(), 'talk.jsonl');
  const recorder = startCli(['record', '-o', file, ...gallery()]);
  cleanUp(() => recorder.stop());
  recorder.child.stdin.write('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"crash"}}\n');
  await once(recorder.child, 'exit');
  await cli(['probe', '--record', file, '--call', 'crash', ...gallery()]);
  const reason = 'The server exited with code 3.';
  expect(JSON.parse(readFileSync(file, 'utf8').trim().split('\n').at(-1))).toMatchObject({ end: 'server', reason });
  const ui = await startUi([file]);
  await expect
    .poll(() => callsIn(ui))
    .toEqual([
      ['lost', reason],
      ['lost', reason],
    ]);
  expect((await ui.api('wire.overview', { source: 'wire' })).result.errors).toBeGreaterThanOrEqual(2);
  const follower = startCli(['replay', file, '--show', '--follow']);
  cleanUp(() => follower.stop());
  await untilOutput(follower.child.stdout, () => follower.stdout.includes(reason));
  expect(follower.stdout).toContain(`tools/call crash ${reason}`);
  expect((await cli(['replay', file, '--show'])).stdout).toContain('crash');
});

test('over HTTP, a call that is cancelled and one whose response is cut off', async () => {
  const held = [];
  const server = createServer(async (request, response) => {
    const { id, method } = JSON.parse(await text(request));
    if (method === 'tools/call') return held.push(response);
    const result = {
      resultType: 'complete',
      ttlMs: 0,
      cacheScope: 'private',
      supportedVersions: ['2026-07-28'],
      capabilities: { tools: {} },
      tools: [{ name: 'hang', inputSchema: { type: 'object' } }],
    };
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ jsonrpc: '2.0', id, result }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => server.close().closeAllConnections());
  const ui = await startUi([`http://127.0.0.1:${server.address().port}/mcp`]);
  const item = { list: 'tools', key: 'hang' };
  await expect.poll(async () => (await ui.api('catalog.item', item)).error).toBe(undefined);
  const { result: id } = await ui.api('calls.start', { ...item, values: {} });
  await expect.poll(() => held.length).toBe(1);
  await ui.api('calls.cancel', { id });
  await ui.api('calls.start', { ...item, values: {} });
  await expect.poll(() => held.length).toBe(2);
  held[1].destroy();
  await expect
    .poll(async () => (await callsIn(ui)).slice(0, 2))
    .toEqual([
      ['cancelled', undefined],
      ['lost', 'The HTTP response ended with no answer.'],
    ]);
});
