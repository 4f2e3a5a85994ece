import { expect, test } from 'vitest';
import { textOf } from '../support/wire.js';
import { pass, serveTools, summaryOf } from './server.js';

const throttled = (name) => ({ name, throttle: { calls: 2, perMs: 10_000 }, run: () => 'done' });

test('no span of the period holds more calls than allowed, and a refused call does not count', async () => {
  const server = serveTools([throttled('send')]);
  const outcomes = [];
  for (const waitMs of [0, 6_000, 3_999, 1, 0, 5_999, 1]) {
    await pass(waitMs);
    outcomes.push(summaryOf(await server.call('send')));
  }
  expect(outcomes).toEqual(['done', 'done', 'RATE_LIMITED', 'done', 'RATE_LIMITED', 'RATE_LIMITED', 'done']);
});

test('a refusal says how long to wait, and each tool has its own allowance', async () => {
  const server = serveTools([throttled('send'), throttled('other')]);
  await Promise.all([server.call('send'), server.call('send')]);
  await pass(3_000);
  expect(textOf(await server.call('send'))).toMatch(/2 calls in 10 s.* 7 s/);
  expect(summaryOf(await server.call('other'))).toBe('done');
});

test('a cached result is reused for its time and no longer', async () => {
  let runs = 0;
  const server = serveTools([{ name: 'count', cacheMs: 5_000, run: () => String(++runs) }]);
  // An anonymous caller's results are cached only within a session.
  const session = await server.openSession();
  const counts = [];
  for (const waitMs of [0, 4_999, 2]) {
    await pass(waitMs);
    counts.push(summaryOf((await session.ask('tools/call', { name: 'count' })).body.result));
  }
  expect(counts).toEqual(['1', '1', '2']);
});
