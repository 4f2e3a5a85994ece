import { expect, test } from 'vitest';
import { limits } from '../../src/common/limits.ts';
import { received, sent, timelineOf } from '../timeline/events.js';
import { request, response } from '../timeline/support.js';

test('the oldest entries are dropped past either limit, and ids stay', () => {
  const note = sent(0, { jsonrpc: '2.0', method: 'notifications/x' });
  const many = timelineOf([
    sent(0, request(1, 'ping')),
    ...Array(limits.timelineEvents).fill(note),
    received(1, response(1, {})),
  ]);
  expect(many.size).toBeLessThanOrEqual(limits.timelineEvents);
  expect(many.entry(1)).toBeUndefined();
  expect(many.entry(limits.timelineEvents + 2).kind).toBe('response');
  const large = timelineOf(Array(5).fill(received(0, 'x'.repeat(limits.timelineBytes / 4))));
  expect(large.entries.map(({ id }) => id)).toEqual([2, 3, 4, 5]);
});
