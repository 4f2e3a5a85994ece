// Each bound just below and just above, scaled down so that it is quick to reach.
import { expect, test } from 'vitest';
import { limits } from '../../src/common/limits.ts';
import { MODERN, ok } from './servers/features.js';
import { checkReference } from './support.js';

Object.assign(limits, { walkedPages: 5, walkedBytes: 10_000, walkedItems: 3, floodMessages: 50 });

async function resultOf(id, method, answer) {
  const fault = (c) => (c.method === method ? answer(c) : undefined);
  const checks = await checkReference({ protocol: MODERN, only: id.split(','), fault });
  return checks.find((check) => check.id === id.split(',')[0]);
}

const pages =
  (count, padding = 0) =>
  ({ params: { cursor = '1' } }) =>
    ok({
      prompts: [],
      padding: 'x'.repeat(padding),
      nextCursor: cursor < count ? String(Number(cursor) + 1) : undefined,
    });

test.each([
  [5, 0, 'pass'],
  [6, 0, 'untested'],
  [2, 9_800, 'pass'],
  [2, 10_000, 'untested'],
])('a list of %i pages with %i more bytes each: %s', async (count, padding, status) => {
  expect((await resultOf('pagination.ends', 'prompts/list', pages(count, padding))).status).toBe(status);
});

test.each([3, 4])('of %i resources, 3 are read', async (length) => {
  const resources = Array.from({ length }, () => ({ uri: 'docs://readme', name: 'readme' }));
  expect((await resultOf('resources.read', 'resources/list', () => ok({ resources }))).message).toBe(
    `Read 3 of ${length}.`,
  );
});

test.each([
  [50, 'pass'],
  [51, 'warn'],
])('%i log messages before each of several answers: %s', async (count, status) => {
  const chatter = (c) => {
    for (let sent = 0; sent < count; sent++) c.notify('notifications/message', { level: 'info', data: sent });
    return pages(3)(c);
  };
  expect((await resultOf('server.rate-limit,prompts.listed', 'prompts/list', chatter)).status).toBe(status);
});
