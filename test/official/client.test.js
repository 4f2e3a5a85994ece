import { expect, test } from 'vitest';
import { runSuite } from './suite.js';

const judge = (...selection) =>
  runSuite(['client', '--command', 'node test/official/client.mjs', '--timeout', '180000', ...selection]);

test.each([
  ['2025-11-25', 25],
  ['2026-07-28', 39],
])('the client passes all official %s scenarios, with no warning', { timeout: 240_000 }, async (revision, count) => {
  const { code, output, scenarios, problems } = await judge('--requirements', revision);
  expect(problems).toEqual([]);
  expect(scenarios, output).toHaveLength(count);
  const unexercised = scenarios.filter(({ checks }) => !checks.some(({ status }) => status === 'SUCCESS'));
  expect(unexercised.map(({ name }) => name)).toEqual([]);
  expect(code, output).toBe(0);
});
