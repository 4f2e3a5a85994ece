import cluster from 'node:cluster';
import { EventEmitter } from 'node:events';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { WorkerProcess } from '../../src/features/serve/workers/worker-process.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

test.each([
  ['blocked', false, 25_000, 'was still blocked 25'],
  ['busy', true, 30_000, 'was still running 30'],
])('a %s worker is killed in time, and has not ended cleanly', async (_state, beats, ms, message) => {
  const child = Object.assign(new EventEmitter(), {
    pid: 7,
    kill: vi.fn((signal) => child.emit('close', null, signal)),
  });
  const forked = Object.assign(new EventEmitter(), { process: child, send() {} });
  vi.spyOn(cluster, 'fork').mockReturnValue(forked);
  const worker = new WorkerProcess({ primary: 1, port: 1, isFirst: true });
  forked.emit('message', { mcprig: { kind: 'listening', longestCallMs: 55_000 } });
  if (beats) setInterval(() => forked.emit('message', { mcprig: { kind: 'heartbeat' } }), 1_000);
  worker.stop();
  vi.advanceTimersByTime(ms - 1);
  expect(child.kill).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect([(await worker.ended).message, worker.hasEndedCleanly]).toEqual([expect.stringContaining(message), false]);
});
