import { expect, test } from 'vitest';
import { pass, serveTools, slowTool, summaryOf } from './server.js';

const LIFETIME_MS = 20_000;

async function startTask(ms, settings) {
  const { tool, signals } = slowTool('work', { task: 'optional', ...settings });
  const server = serveTools([tool], { callTimeoutMs: 1_000, taskLifetimeMs: LIFETIME_MS });
  const id = await server.startTask('work', { ms });
  await pass(0);
  return { signal: signals[0], get: () => server.getTask(id) };
}

test("a task outlasts a call's deadline, and its result is kept for its lifetime and no longer", async () => {
  const task = await startTask(5_000);
  await pass(4_999);
  expect((await task.get()).result).toMatchObject({ status: 'working', ttlMs: LIFETIME_MS });
  await pass(LIFETIME_MS - 5_000);
  const { result } = await task.get();
  expect([result.status, summaryOf(result.result)]).toEqual(['completed', 'done']);
  await pass(2);
  expect((await task.get()).error.code).toBe(-32602);
});

test("a task ends at its tool's own deadline", async () => {
  const task = await startTask(60_000, { timeoutMs: 5_000 });
  await pass(4_990);
  expect([(await task.get()).result.status, task.signal.aborted]).toEqual(['working', false]);
  await pass(20);
  expect([summaryOf((await task.get()).result.result), task.signal.aborted]).toEqual(['TIMED_OUT', true]);
});

test('a task that is still running at the end of its lifetime is stopped', async () => {
  const task = await startTask(60_000);
  await pass(LIFETIME_MS - 10);
  expect(task.signal.aborted).toBe(false);
  await pass(20);
  expect([task.signal.aborted, (await task.get()).error.code]).toEqual([true, -32602]);
});
