import { expect, test } from 'vitest';
import { pass, serveTools, slowTool, summaryOf, track } from './server.js';

test.each([
  ['the default deadline', {}, {}, 55_000],
  ["the server's deadline", { callTimeoutMs: 10_000 }, {}, 10_000],
  ["the tool's own deadline", { callTimeoutMs: 10_000 }, { timeoutMs: 20_000 }, 20_000],
])('a call ends at %s and not before, and its signal is aborted', async (_which, options, settings, deadlineMs) => {
  const { tool, signals } = slowTool('work', settings);
  const call = track(serveTools([tool], options).call('work', { ms: 100_000 }));
  await pass(0);
  await pass(deadlineMs - 10);
  expect([call.outcome, signals[0].aborted]).toEqual([undefined, false]);
  await pass(20);
  expect([summaryOf(call.outcome), signals[0].aborted]).toEqual(['TIMED_OUT', true]);
});

test('each call has its own deadline, also one that is due before an earlier call', async () => {
  const tools = [slowTool('long', { timeoutMs: 9_000 }).tool, slowTool('short', { timeoutMs: 2_000 }).tool];
  const server = serveTools(tools);
  const calls = [];
  for (const [name, ms] of [
    ['long', 60_000],
    ['short', 60_000],
    ['long', 8_000],
  ]) {
    calls.push(track(server.call(name, { ms })));
    await pass(0);
  }
  const outcomes = () => calls.map(({ outcome }) => outcome && summaryOf(outcome));
  await pass(2_010);
  expect(outcomes()).toEqual([undefined, 'TIMED_OUT', undefined]);
  await pass(7_000);
  expect(outcomes()).toEqual(['TIMED_OUT', 'TIMED_OUT', 'done']);
});

test('the delay before a retry doubles each time', async () => {
  const times = [];
  const run = () => {
    if (times.push(Date.now()) < 4) throw new Error('Not yet.');
    return 'done';
  };
  const call = track(serveTools([{ name: 'flaky', retry: { times: 3, delayMs: 1_000 }, run }]).call('flaky'));
  await pass(0);
  await pass(7_000);
  expect(times.map((time) => time - times[0])).toEqual([0, 1_000, 3_000, 7_000]);
  expect(summaryOf(call.outcome)).toBe('done');
});
