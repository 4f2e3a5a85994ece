import { expect, test } from 'vitest';
import { hasTmux, inTerminal } from '../probe/terminal.js';
import { BIN, cli, until } from '../support/cli.js';
import { project } from '../support/project.js';
import { serveStdio } from '../support/wire.js';
import { newTrace, RELAY } from './collector.js';

async function logOfFailure(env, _meta) {
  const server = serveStdio(RELAY, [], { env: { SHOP_TOKEN: 'opensesame-1234', ...env } });
  const { result } = await server.modern('tools/call', { name: 'fail', _meta });
  await until(() => /No stock.*\n/.test(server.stderr));
  expect(server.stderr).not.toMatch(/opensesame|\u009b/);
  return { ref: result._meta['mcprig/error'].correlationId, lines: server.stderr.trimEnd().split('\n') };
}

test('off a terminal each entry is one JSON line, with its trace and without secrets', async () => {
  const { traceId, traceparent } = newTrace();
  const { ref, lines } = await logOfFailure({}, { traceparent });
  const common = { time: expect.stringMatching(/^\d{4}-.*Z$/), trace_id: traceId, span_id: '00f067aa0ba902b7' };
  expect(lines.map((line) => JSON.parse(line))).toEqual([
    {
      ...common,
      level: 'warning',
      source: expect.stringContaining('fail'),
      message: 'Looking',
      data: { shelf: 3, password: '[redacted]' },
    },
    {
      ...common,
      level: 'error',
      code: 'EXECUTION_FAILED',
      ref,
      message: expect.stringMatching(/\[SHOP_TOKEN\].*relay\.mcp\.js:\d+/s),
    },
  ]);
});

test('the format and the level can be chosen, and a mistake in them is named', async () => {
  const { lines } = await logOfFailure({ MCPRIG_LOG_FORMAT: 'text', MCPRIG_LOG_LEVEL: 'DEBUG' });
  expect(lines[0]).toMatch(/^\d\d:\d\d:\d\d debug .*: too fine$/);
  expect(await cli(['serve', RELAY], { env: { MCPRIG_LOG_LEVEL: 'loud' } })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^error: MCPRIG_LOG_LEVEL .*\n {2}fix: Use one of debug/),
  });
});

test.skipIf(!hasTmux)('on a terminal the log is text', () =>
  inTerminal(['serve', RELAY, '--http', '0']).shows(/^\d\d:\d\d:\d\d info Serving \d+ tools/m),
);

test('probe shows the log as text: once while it runs, and in the error when the server dies', async () => {
  const folder = project({
    'shop.mcp.js': `export default class { async die() {
      this.log('last words');
      await new Promise((done) => process.stderr.write('', done));
      process.kill(process.pid, 'SIGKILL');
    } }`,
  });
  const dead = await cli(['probe', '--call', 'die', '--', process.execPath, BIN, 'serve', folder]);
  expect(dead.stderr).toMatch(/│ \d\d:\d\d:\d\d info .*: last words\n/);
  const { stderr } = await cli(['probe', RELAY, '--call', 'fail', '--log-level', 'info']);
  expect(stderr.match(/Looking/g)).toHaveLength(1);
  expect(stderr).toMatch(/^\d\d:\d\d:\d\d error .*No stock/m);
});
