import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { cli, serveHttp, until } from '../support/cli.js';
import { project } from '../support/project.js';
import { openSession, postModern, textOf } from '../support/wire.js';
import { collector, newTrace, RELAY } from './collector.js';

const [INTERNAL, SERVER, CLIENT] = [1, 2, 3];
const ASKABLE = { elicitation: {} };
const YES = { confirm: { action: 'accept', content: { confirm: true } } };

let otlp;
let front;
let back;

beforeAll(async () => {
  otlp = await collector();
  const store = ['--store', join(project(), 'store.db')];
  const serve = (name) =>
    serveHttp(RELAY, store, { env: { ...otlp.env, OTEL_SERVICE_NAME: name, MCPRIG_BAGGAGE_KEYS: 'tenant' } });
  front = await serve('front');
  back = await serve('back');
});

const call = async (server, name, more, options) =>
  (await postModern(server.url, 'tools/call', { name, ...more }, options)).body;

/** A span and those above it, as far as they were exported. */
async function lineOf(span) {
  const line = [span];
  while (line[0].parentSpanId && line[0].parentSpanId !== '00f067aa0ba902b7')
    line.unshift(await otlp.span({ traceId: span.traceId, spanId: line[0].parentSpanId }));
  return line.map(({ service, kind, name }) => [service, kind, name]);
}

test.each(['modern', 'legacy'])('one trace goes from probe through two servers (%s)', async (era) => {
  const { traceId, traceparent } = newTrace();
  const env = { ...otlp.env, TRACEPARENT: traceparent, TRACESTATE: 'shop=7', BAGGAGE: 'tenant=acme%20ltd' };
  const flags = ['--era', era, '--call', 'forward', '--arg', `url=${back.url}`, '--arg', 'tool=tenant'];
  expect(await cli(['probe', front.url, ...flags], { env })).toMatchObject({ stdout: 'acme ltd\n', stderr: '' });

  const last = await otlp.span({ traceId, service: 'back', name: 'tools/call tenant' });
  expect(await lineOf(last)).toEqual([
    ['mcprig-probe', INTERNAL, 'mcprig probe'],
    ['mcprig-probe', CLIENT, 'tools/call forward'],
    ['front', SERVER, 'tools/call forward'],
    ['front', INTERNAL, 'forwarding'],
    ['front', CLIENT, 'tools/call tenant'],
    ['back', SERVER, 'tools/call tenant'],
  ]);
  expect(last.traceState).toBe('shop=7');
  const labels = {
    'mcp.method.name': 'tools/call',
    'mcp.protocol.version': '2026-07-28',
    'gen_ai.tool.name': 'tenant',
    'gen_ai.operation.name': 'execute_tool',
    'network.transport': 'tcp',
    'network.protocol.name': 'http',
  };
  expect(last.attributes).toEqual({ ...labels, 'jsonrpc.request.id': expect.any(String) });

  const served = await otlp.point('mcp.server.operation.duration', labels);
  expect(served).toMatchObject({
    unit: 's',
    explicitBounds: [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300],
  });
  expect(served.attributes).toEqual(labels);
  expect((await otlp.point('mcp.client.operation.duration', labels)).attributes).toEqual({
    ...labels,
    'server.address': '127.0.0.1',
    'server.port': Number(new URL(back.url).port),
  });
  expect(await otlp.point('relay.forwarded')).toMatchObject({ service: 'front' });
  expect(otlp.requests.map(({ bytes }) => bytes).join()).not.toContain('acme');
});

test('_meta names the parent, and a header becomes a link or else the parent', async () => {
  const [meta, header, fallback] = [newTrace(), newTrace(), newTrace()];
  await call(
    front,
    'tenant',
    { _meta: { traceparent: meta.traceparent } },
    { headers: { traceparent: header.traceparent } },
  );
  expect((await otlp.span({ traceId: meta.traceId })).links).toMatchObject([{ traceId: header.traceId }]);

  const headers = { traceparent: fallback.traceparent, baggage: 'broken=%ff,tenant=x' };
  const { result } = await call(front, 'tenant', { _meta: { traceparent: 'nonsense', baggage: 7 } }, { headers });
  expect(textOf(result)).toBe('x');
  expect(await otlp.span({ traceId: fallback.traceId })).toMatchObject({ parentSpanId: '00f067aa0ba902b7', links: [] });
});

describe('on another instance, and with no trace in the later request', () => {
  test.each(['held', 'again'])('the next round of %s stays in the trace', async (name) => {
    const { traceId, traceparent } = newTrace();
    const options = { capabilities: ASKABLE };
    const { requestState } = (await call(front, name, { _meta: { traceparent } }, options)).result;
    expect(textOf((await call(back, name, { requestState, inputResponses: YES }, options)).result)).toBe('done');
    const round = (service) => [service, SERVER, `tools/call ${name}`];
    expect(await lineOf(await otlp.span({ traceId, service: 'back', kind: SERVER }))).toEqual([
      round('front'),
      round('back'),
    ]);
    expect((await otlp.span({ traceId, name: 'after the answer' })).service).toBe(name === 'held' ? 'front' : 'back');
  });

  test('a task has a span of its own, and its polls and answers stay in the trace', async () => {
    const { traceId, traceparent } = newTrace();
    const options = { capabilities: { ...ASKABLE, extensions: { 'io.modelcontextprotocol/tasks': {} } } };
    const { taskId } = (await call(front, 'slow', { _meta: { traceparent } }, options)).result;
    const status = async () => (await postModern(back.url, 'tasks/get', { taskId }, options)).body.result.status;
    await expect.poll(status).toBe('input_required');
    await postModern(back.url, 'tasks/update', { taskId, inputResponses: YES }, options);
    const task = [
      ['front', SERVER, 'tools/call slow'],
      ['front', INTERNAL, 'execute_tool slow'],
    ];
    expect(await lineOf(await otlp.span({ traceId, name: 'inside the task' }))).toEqual([
      ...task,
      ['front', INTERNAL, 'inside the task'],
    ]);
    expect(await lineOf(await otlp.span({ traceId, name: 'tasks/update' }))).toEqual([
      ...task,
      ['back', SERVER, 'tasks/update'],
    ]);
    expect(JSON.stringify(otlp.spans())).not.toContain(taskId);
  });
});

test('a legacy question takes the trace back to the client', async () => {
  const { traceId, traceparent } = newTrace();
  const env = { ...otlp.env, TRACEPARENT: traceparent };
  await cli(['probe', front.url, '--era', 'legacy', '--call', 'held', '--answer', 'confirm=true'], { env });
  expect((await lineOf(await otlp.span({ traceId, name: 'elicitation/create' }))).slice(-2)).toEqual([
    ['front', SERVER, 'tools/call held'],
    ['mcprig-probe', SERVER, 'elicitation/create'],
  ]);
});

test("a tool's failure marks its span, which the log line names", async () => {
  const { traceId, traceparent } = newTrace();
  const { result } = await call(front, 'fail', { _meta: { traceparent } });
  const ref = result._meta['mcprig/error'].correlationId;
  const span = await otlp.span({ traceId });
  expect(span).toMatchObject({
    status: { code: 2 },
    attributes: { 'error.type': 'tool_error', 'mcprig.error.ref': ref },
  });
  const [line] = await until(() => new RegExp(`.*${ref}.*\n`).exec(front.stderr));
  expect(JSON.parse(line)).toMatchObject({ trace_id: traceId, span_id: span.spanId });
});

test("a caller's inventions become no names or labels, and its mistakes no errors", async () => {
  const [tool, method] = [newTrace(), newTrace()];
  await call(front, 'invented', { _meta: { traceparent: tool.traceparent } });
  await postModern(front.url, 'invented/method', { _meta: { traceparent: method.traceparent } });
  for (const [{ traceId }, name, code] of [
    [tool, 'tools/call', '-32602'],
    [method, '_OTHER', '-32601'],
  ]) {
    expect(await otlp.span({ traceId })).toMatchObject({
      name,
      status: { code: 0 },
      attributes: { 'rpc.status_code': code },
    });
    await otlp.point('mcp.server.operation.duration', { 'rpc.status_code': code });
  }
  expect(JSON.stringify([otlp.spans(), otlp.points()])).not.toContain('invented');
});

test('an unsampled trace is not exported, and a session is named without giving away its id', async () => {
  const [unsampled, sampled] = [newTrace('00'), newTrace()];
  const session = await openSession(front.url);
  for (const { traceparent } of [unsampled, sampled]) await session.ask('ping', { _meta: { traceparent } });
  const { attributes } = await otlp.span({ traceId: sampled.traceId });
  expect(attributes).toMatchObject({ 'mcp.session.id': expect.any(String), 'mcp.protocol.version': '2025-11-25' });
  const exported = JSON.stringify(otlp.spans());
  expect(exported).not.toContain(unsampled.traceId);
  expect(exported).not.toContain(session.headers['mcp-session-id']);
});
