import { appendFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { limits } from '../../src/common/limits.ts';
import { Script } from '../../src/features/recording/script/script.ts';
import { timelineHtml } from '../../src/features/recording/show/html.ts';
import { http, initializeRequest, legacyRequest } from '../support/wire.js';
import { answer, call, differencesOf, expectClean, listening, recordingOf, replay, scripted } from './support.js';

const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

test('the longest line is read, and a longer one is refused', () => {
  const real = limits.recordedLineBytes;
  limits.recordedLineBytes = 300_000;
  onTestFinished(() => void Object.assign(limits, { recordedLineBytes: real }));
  const file = recordingOf([]);
  appendFileSync(file, `${'{"ignore":"a"}'.padEnd(300_000)}\n`);
  expect(new Script(file).rules).toHaveLength(1);
  appendFileSync(file, `${'{"ignore":"a"}'.padEnd(300_001)}\n`);
  expect(() => new Script(file)).toThrow(/line 6: it is over the limit/);
});

test.each([0, 1])('a timeline with %d rows too many says so', (extra) => {
  const file = recordingOf(upTo(limits.timelineRows - 1 + extra).map((id) => call(id, 'getIt')));
  const { source: html } = timelineHtml([{ script: new Script(file) }]);
  expect(html.match(/<details/g)).toHaveLength(limits.timelineRows);
  expect(html.includes('1 more rows')).toBe(extra === 1);
});

test.concurrent.each([0, 1])('%d differences past the limit are only counted', async (extra) => {
  const count = limits.keptDifferences + extra;
  const file = recordingOf([call(1, 'getIt'), answer(1, { all: Array(count).fill(0) })]);
  const run = await replay(file, scripted(`{ getIt: () => ({ all: Array(${count}).fill(1) }) }`));
  expect(differencesOf(run)).toHaveLength(limits.keptDifferences);
  expect(run.json.checks.filter(({ id }) => id === 'replay.surplus')).toHaveLength(extra);
});

test.concurrent('as many calls are in flight as the limit allows, and no more', async () => {
  const most = limits.replayedAtOnce;
  const server = scripted(`{ getIt() {
    globalThis.full ??= new Promise((done) => { globalThis.release = done });
    globalThis.count = (globalThis.count ?? 0) + 1;
    if (count === ${most}) setTimeout(() => release(String(count)), 100);
    return full;
  } }`);
  const ids = upTo(most + 1);
  const events = [...ids.map((id) => call(id, 'getIt')), ...ids.map((id) => answer(id, String(most)))];
  expectClean(await replay(recordingOf(events), server));
});

test.concurrent('one session too many ends the one that was used longest ago', async () => {
  const { url } = await listening(['replay', recordingOf([]), '--serve']);
  const begin = async () => (await http(url, { body: initializeRequest('2025-11-25') })).headers['mcp-session-id'];
  const ping = async (id) =>
    (await http(url, { body: legacyRequest('ping'), headers: { 'mcp-session-id': id } })).status;
  const ids = [];
  while (ids.length < limits.bridgedSessions) ids.push(await begin());
  expect(await ping(ids[0])).toBe(200);
  await begin();
  expect(await Promise.all(ids.slice(0, 3).map(ping))).toEqual([200, 404, 200]);
});
