import { once } from 'node:events';
import { createServer } from 'node:net';
import { json } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { newHome } from '../support/project.js';
import { runScenario } from './client.js';
import { runSuite } from './suite.js';

/** The suite starts all its scenarios at once. As many whole clients would stall every other test. */
async function judge(...selection) {
  vi.stubEnv('MCPRIG_HOME', newHome());
  const relay = createServer({ allowHalfOpen: true }, async (socket) => {
    const { url, env } = await json(socket.iterator({ destroyOnReturn: false }));
    socket.end(await runScenario(url, env).catch(inspect));
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void relay.close());
  const command = `node test/official/relay.cjs ${relay.address().port}`;
  return runSuite(['client', '--command', command, '--timeout', '180000', ...selection]);
}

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
