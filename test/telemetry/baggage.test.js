import { describe, expect, test } from 'vitest';
import { serveHttp, start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { postModern, textOf } from '../support/wire.js';
import { collector, downstream, newTrace, RELAY } from './collector.js';

const baggage = 'user=ada-lovelace,tenant=acme';

/** The baggage that the next server gets, for a caller that sends its own in `_meta` and for one that uses a header. */
async function passedOn(url) {
  const next = await downstream();
  const { traceparent } = newTrace();
  const forward = (tool) => ({ name: 'forward', arguments: { url: next.url, tool } });
  await postModern(url, 'tools/call', { ...forward('meta'), _meta: { traceparent, baggage } });
  await postModern(url, 'tools/call', forward('header'), { headers: { traceparent, baggage } });
  expect(JSON.stringify(next.requests.map(({ headers, json }) => [headers, json]))).not.toContain('ada-lovelace');
  const calls = next.requests.filter(({ json }) => json.method === 'tools/call').map(({ json }) => json.params._meta);
  expect(calls.map((meta) => meta.traceparent.slice(0, 35))).toEqual(Array(2).fill(traceparent.slice(0, 35)));
  return calls.map((meta) => meta.baggage);
}

describe.each(['off', 'on'])('with telemetry %s', (telemetry) => {
  const serve = async (env) =>
    serveHttp(RELAY, [], { env: { ...(telemetry === 'on' && (await collector()).env), ...env } });

  test("none of a caller's baggage is passed on by default", async () => {
    const { url } = await serve();
    expect(await passedOn(url)).toEqual([undefined, undefined]);
    const { body } = await postModern(url, 'tools/call', { name: 'tenant', _meta: { baggage } });
    expect(textOf(body.result)).toBe('nobody');
  });

  test('MCPRIG_BAGGAGE_KEYS names what is', async () => {
    const { url } = await serve({ MCPRIG_BAGGAGE_KEYS: 'tenant' });
    expect(await passedOn(url)).toEqual(['tenant=acme', 'tenant=acme']);
  });
});

test('the list works from .env', async () => {
  const folder = project({
    'relay.mcp.js': `
      import { connect } from 'mcprig/client';
      export default class {
        /** @param {string} url @param {string} tool */
        async forward(url, tool) {
          const client = await connect({ url }, { era: 'modern' });
          return client.callTool(tool).then(() => 'ok').finally(() => client.close());
        }
      }`,
    '.env': 'MCPRIG_BAGGAGE_KEYS=tenant\n',
  });
  expect(await passedOn((await serveHttp(folder)).url)).toEqual(['tenant=acme', 'tenant=acme']);
});

test("an application's own baggage is passed on, and what its instrumentation took from the caller is not", async () => {
  const script = `
    import { createServer } from 'node:http';
    import { context, defaultTextMapGetter, propagation, ROOT_CONTEXT, trace } from 'opentelemetry-api-newest';
    import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
    import { W3CBaggagePropagator } from '@opentelemetry/core';
    import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
    import { createHandler } from 'mcprig';
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    trace.setGlobalTracerProvider(new BasicTracerProvider());
    const handler = await createHandler(process.argv[1]);
    const server = createServer((request, response) => {
      const taken = new W3CBaggagePropagator().extract(ROOT_CONTEXT, request.headers, defaultTextMapGetter);
      const all = (propagation.getBaggage(taken) ?? propagation.createBaggage()).setEntry('zone', { value: 'b' });
      const own = propagation.setBaggage(taken, all);
      context.with(own, () => handler(context.bind(own, request), response));
    }).listen(0, '127.0.0.1', () => console.error('port ' + server.address().port));`;
  const app = start(process.execPath, ['--input-type=module', '-e', script, RELAY], { cwd: repoPath('') });
  const [, port] = await app.logged(/port (\d+)/);
  expect(await passedOn(`http://127.0.0.1:${port}/mcp`)).toEqual(['zone=b', 'zone=b']);
});
