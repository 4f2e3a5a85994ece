import { afterEach, expect, test, vi } from 'vitest';
import { limits } from '../../../src/common/limits.ts';
import { BridgedTasks } from '../../../src/features/proxy/host/bridged-tasks.ts';
import { complete } from '../../../src/protocol/outcome.ts';
import { ANONYMOUS } from '../../../src/server/caller.ts';

afterEach(() => vi.useRealTimers());

test.each([
  ['tasks/result', { id: 'session' }],
  ['tasks/get', undefined],
])('a result is kept until %s has fetched it, and then only for a while', (name, session) => {
  vi.useFakeTimers();
  const call = { caller: ANONYMOUS, session, params: {}, method: { name } };
  const tasks = new BridgedTasks();
  const task = tasks.create(call, undefined, {}, () => {});
  const isKept = () => tasks.find(call, task.state.id) !== undefined;
  task.finish(complete({ content: [] }));

  vi.advanceTimersByTime(10 * limits.fetchedTaskMs);
  expect(isKept()).toBe(true);
  task.handle(call);
  vi.advanceTimersByTime(limits.fetchedTaskMs);
  expect(isKept()).toBe(true);
  vi.advanceTimersByTime(1);
  expect(isKept()).toBe(false);
});
