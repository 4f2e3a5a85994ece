import { expect, test } from 'vitest';
import { foundOnlyThroughProxy } from '../../corpus/judge.js';
import { JUDGEMENTS } from '../../corpus/judgements.js';
import { deviationsOf, SdkDetector } from '../../src/checks/sdks/detector.ts';
import { GO } from '../../src/checks/sdks/go.ts';
import { FASTMCP, PYTHON } from '../../src/checks/sdks/python.ts';
import { RUST } from '../../src/checks/sdks/rust.ts';
import { mockStdio } from '../doctor/support.js';
import { diagnosisOf } from './support.js';

const frame = (body) => JSON.stringify({ jsonrpc: '2.0', id: 1, ...body });
const error = (code, message, data) => frame({ error: { code, message, data } });
const said = (text) => frame({ result: { content: [{ type: 'text', text }] } });

const FROM_PYTHON = error(-32602, 'Invalid request parameters', '');
const FROM_FASTMCP = frame({ result: { tools: [{ name: 'add', _meta: { fastmcp: { tags: [] } } }] } });
const FROM_TYPESCRIPT = JSON.stringify({ result: {}, jsonrpc: '2.0', id: 1 });
const FORWARDED = frame({ result: { tools: [{ name: 'add', execution: { taskSupport: 'forbidden' } }] } });
const NO_TASKS = { received: error(-32603, 'Server does not support task creation (required for tools/call)') };
const FROM_GO = error(-32601, 'method not found: "a/b"');

function detectorOf(...frames) {
  const detector = new SdkDetector();
  for (const received of frames) detector.add({ kind: 'received', frame: received });
  return detector;
}

test.each([
  ['Python SDK', [FROM_PYTHON]],
  ['FastMCP', [FROM_FASTMCP, FROM_PYTHON]],
  ['Go SDK', [FROM_GO]],
  ['Go SDK', ['JSON RPC not handled: "a/b" unsupported\n']],
  ['Rust SDK', [error(-32601, 'a/b')]],
  // A proxy that forwards the tools of a server on FastMCP.
  ['TypeScript SDK', [FROM_TYPESCRIPT, FROM_FASTMCP]],
  [undefined, [frame({ result: { serverInfo: { name: 'FastMCP' } } }), error(-32601, 'Method not found')]],
  [undefined, [FROM_PYTHON, FROM_TYPESCRIPT, FROM_GO, error(-32601, 'a/b')].map(said)],
])('%s is recognised from %j', (name, frames) => {
  expect(detectorOf(...frames).sdk?.name).toBe(name);
});

test.each([
  [
    'an exception for an unknown prompt',
    FROM_PYTHON,
    'prompts.unknown',
    { received: error(0, 'Unknown prompt: a') },
    'sdk',
  ],
  [
    "an author's exception",
    FROM_PYTHON,
    'prompts.unknown',
    { received: error(0, 'list index out of range') },
    'server',
  ],
  ['an exit on invalid JSON', FROM_GO, 'jsonrpc.survives-malformed', { sent: '{"id":1', stderr: 'EOF' }, 'sdk'],
  ['a panic on wrong params', FROM_GO, 'jsonrpc.survives-malformed', { sent: '{"id":1}', stderr: 'panic' }, 'server'],
  ["the SDK's own wording behind a proxy", FORWARDED, 'tasks.param-ignored', NO_TASKS, 'sdk'],
  ['that wording without an SDK', said(''), 'tasks.param-ignored', NO_TASKS, 'server'],
  ["a proxy's dropped batch", FORWARDED, 'jsonrpc.batch', { sent: '[]' }, 'server'],
  ['a dropped batch', FROM_PYTHON, 'jsonrpc.batch', { sent: '[]' }, 'sdk'],
  ['a hang after a batch', FROM_PYTHON, 'jsonrpc.batch', { sent: '[]', 'sent next': '{}' }, 'server'],
  ['a dropped batch without an SDK', said(''), 'jsonrpc.batch', { sent: '[]' }, 'server'],
])('%s', (_name, sign, id, shown, cause) => {
  const evidence = Object.entries(shown).map(([label, text]) => ({ label, text }));
  const result = detectorOf(sign).attribute({ id, status: 'fail', cause: 'server', evidence });
  expect([result.cause, result.status]).toEqual([cause, cause === 'sdk' ? 'warn' : 'fail']);
});

test.each([
  [PYTHON, 'bare-python'],
  [FASTMCP, 'bare-fastmcp'],
  [GO, 'kubernetes'],
  [RUST, 'biomcp'],
])('the corpus expects each deviation of $name', (sdk, server) => {
  const expected = JUDGEMENTS.filter(({ cause, on }) => cause === 'sdk' && on.includes(server)).map(({ id }) => id);
  // FastMCP has an error of its own for a missing resource, which is right.
  const known = deviationsOf(sdk).filter(({ id }) => sdk !== FASTMCP || id !== 'resources.not-found');
  expect(new Set(expected)).toEqual(new Set(known.map(({ id }) => id)));
});

test('a server on no SDK is not blamed for logging our server/discover, and is told the rules of the modern era', async () => {
  const args = mockStdio(`process.stdin.on('line', (line) => {
    if (line.includes('server/discover')) process.getBuiltinModule('node:fs').writeSync(2, 'unknown\\n'.repeat(999));
  });`);
  const { checks, about } = await diagnosisOf({ command: process.execPath, args });
  expect(checks.find(({ id }) => id === 'stdio.stderr-volume').status).toBe('pass');
  expect(about.capability.data.toDo).toContainEqual(expect.stringContaining('server/discover'));
});

test.each([
  ['pass', 'warn', 1],
  ['warn', 'fail', 1],
  ['warn', 'warn', 0],
  ['fail', 'warn', 0],
])('a check that is %s directly and %s through the proxy is %i problems of the corpus', (direct, proxied, count) => {
  const run = (status) => ({ report: { checks: [{ id: 'a.b', status, message: '' }] } });
  expect(foundOnlyThroughProxy({ name: 'a', runs: { conformance: run(direct), proxy: run(proxied) } })).toHaveLength(
    count,
  );
});
