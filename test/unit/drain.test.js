import { expect, test } from 'vitest';
import { pass, serveTools, slowTool, summaryOf, track } from './server.js';

async function serveCalls(...durations) {
  const { tool, signals } = slowTool('work', { task: 'optional' });
  const server = serveTools([tool]);
  const calls = durations.map((ms) => track(server.call('work', { ms })));
  await pass(0);
  return { server, signals, outcomes: () => calls.map(({ outcome }) => outcome && summaryOf(outcome)) };
}

test('a drain refuses new requests, and ends as soon as the last call does', async () => {
  const { server, outcomes } = await serveCalls(3_000);
  const drain = track(server.drain({ callMs: 25_000, taskMs: 25_000 }));
  expect((await server.request('tools/list')).status).toBe(503);
  await pass(2_999);
  expect(drain.outcome).toBeUndefined();
  await pass(1);
  expect([drain.outcome, outcomes()]).toEqual([true, ['done']]);
});

test('a call that outlasts the grace period is interrupted', async () => {
  const { server, signals, outcomes } = await serveCalls(4_000, 40_000);
  const drain = track(server.drain({ callMs: 5_000, taskMs: 0 }));
  await pass(4_999);
  expect([drain.outcome, outcomes()]).toEqual([undefined, ['done', undefined]]);
  await pass(1);
  expect([drain.outcome, outcomes(), signals[1].aborted]).toEqual([true, ['done', 'INTERRUPTED'], true]);
});

test('without a grace period for calls, they get the time that they need', async () => {
  const { server, outcomes } = await serveCalls(40_000);
  const drain = track(server.drain({ taskMs: 0 }));
  await pass(40_000);
  expect([drain.outcome, outcomes()]).toEqual([true, ['done']]);
});

test('tasks have a grace period of their own', async () => {
  const { server, signals } = await serveCalls();
  await server.startTask('work', { ms: 40_000 });
  const drain = track(server.drain({ callMs: 0, taskMs: 8_000 }));
  await pass(7_999);
  expect([drain.outcome, signals[0].aborted]).toEqual([undefined, false]);
  await pass(1);
  expect([drain.outcome, signals[0].aborted]).toEqual([true, true]);
});
