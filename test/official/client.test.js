import { expect, test } from 'vitest';
import { runSuite } from './suite.js';

test.each([
  ['2025-11-25', 25],
  ['2026-07-28', 39],
])('the client passes all official %s scenarios, with no warning', { timeout: 240_000 }, async (revision, count) => {
  const { code, output, scenarios, problems } = await runSuite([
    'client',
    '--command',
    'node test/official/client.mjs',
    '--requirements',
    revision,
    '--timeout',
    '180000',
  ]);
  expect(problems).toEqual([]);
  expect(scenarios, output).toHaveLength(count);
  expect(scenarios.filter(({ checks }) => !checks.some(({ status }) => status === 'SUCCESS'))).toEqual([]);
  expect(code, output).toBe(0);
});
