import { expect, test } from 'vitest';
import { runSuite } from './suite.js';

/** The suite starts a whole set at once. On a busy machine that stalls its own servers, and these two go by the clock. */
const TIMED = ['sse-retry', 'elicitation-sep1034-client-defaults'];

const judge = (...selection) =>
  runSuite(['client', '--command', 'node test/official/client.mjs', '--timeout', '180000', ...selection]);

test.each([
  ['2025-11-25', 25],
  ['2026-07-28', 39],
])('the client passes all official %s scenarios, with no warning', { timeout: 240_000 }, async (revision, count) => {
  const { code, output, scenarios, problems } = await judge('--requirements', revision);
  const stalled = TIMED.filter((name) => problems.some((problem) => problem.startsWith(name)));
  for (const name of stalled) {
    const alone = await judge('--scenario', name, '--spec-version', revision);
    expect(alone.problems).toEqual([]);
    expect(alone.code, alone.output).toBe(0);
  }
  const stands = (text) => !stalled.some((name) => text.startsWith(name));
  expect(problems.filter(stands)).toEqual([]);
  expect(scenarios, output).toHaveLength(count);
  const unexercised = scenarios.filter(({ checks }) => !checks.some(({ status }) => status === 'SUCCESS'));
  expect(unexercised.map(({ name }) => name).filter(stands)).toEqual([]);
  if (stalled.length === 0) expect(code, output).toBe(0);
});
