// What is particular to the Request adapter, and to definitions. handler.test.js has the suite for both adapters.
import { Hono } from 'hono';
import { createFetchHandler, defineTool } from 'mcprig';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { deferred } from '../../src/common/eventually.ts';
import { FetchResponse } from '../../src/transport/fetch-http.ts';
import { initializeRequest, legacyRequest, modernHeaders, modernRequest, textOf } from '../support/wire.js';

const MiB = 1024 * 1024;

async function handlerOf(definitions, options) {
  const handler = await createFetchHandler({ name: 'shop', ...definitions }, { store: ':memory:', ...options });
  onTestFinished(handler.close);
  return handler;
}

const post = (message, { headers, url = 'http://localhost/mcp', ...init } = {}) =>
  new Request(url, {
    method: 'POST',
    body: JSON.stringify(message),
    duplex: 'half',
    headers: { 'content-type': 'application/json', ...headers },
    ...init,
  });

function call(name, { headers, ...init } = {}, params = {}) {
  const message = modernRequest('tools/call', { name, ...params });
  return post(message, { ...init, headers: { ...modernHeaders(message), ...headers } });
}

const resultOf = async (response) => (await (await response).json()).result;
const hello = { name: 'hello', run: (_args, { caller }) => `Hello ${caller.id}` };

describe('definitions', () => {
  test('are validated, and pass through their middleware', async () => {
    const seen = [];
    const double = defineTool({ name: 'double', inputSchema: z.object({ n: z.number() }), run: ({ n }) => n * 2 });
    const middleware = [(request, next) => (seen.push(request.name) ? next() : undefined)];
    const { fetch } = await handlerOf({ tools: [double], middleware });
    expect(textOf(await resultOf(fetch(call('double', {}, { arguments: { n: 21 } }))))).toBe('42');
    expect(await resultOf(fetch(call('double', {}, { arguments: { n: 'x' } })))).toMatchObject({ isError: true });
    expect(seen).toEqual(['double', 'double']);
  });

  test('keep their state in the default store, under their name', async () => {
    const run = async (_args, { memory }) => memory.update('count', (count = 0) => count + 1);
    const counts = [];
    for (const name of ['one', 'one', 'two']) {
      const { fetch } = await handlerOf({ name, tools: [{ name: 'count', run }] }, { store: undefined });
      counts.push(textOf(await resultOf(fetch(call('count')))));
    }
    expect(counts).toEqual(['1', '2', '1']);
  });

  test.each([
    [{ tools: [hello] }, {}, /have no name/],
    [[hello], {}, /definitions must be an object/],
    [{ name: 'a', tool: [] }, {}, /unknown field "tool"/],
    [{ name: 'a', tools: [{ name: 'b' }] }, {}, /no run function/],
    [{ name: 'a', middleware: [1] }, {}, /array of functions/],
    [{ name: 'a' }, { watch: true }, /only to modules/],
    [{ name: 'a' }, { store: true }, /store/],
    [{ name: 'a', tools: [{ ...hello, scopes: ['read'] }] }, {}, /needs a signed-in caller/],
    [{ name: 'a', tools: [{ ...hello, cacheMs: 5 }] }, { store: false }, /tool hello has @cached \(cacheMs\)/],
  ])('%#: mistakes are refused', async (definitions, options, message) => {
    await expect(createFetchHandler(definitions, options)).rejects.toThrow(message);
  });
});

test("authenticate gets Hono's context, and every header", async () => {
  const authenticate = ({ headers }, context) => ({ id: `${context.get('user')} ${headers.get('x-team')}` });
  const mcp = await handlerOf({ tools: [hello] }, { authenticate });
  const app = new Hono().all('/mcp', (context) => {
    context.set('user', 'ann');
    return mcp.fetch(context.req.raw, context);
  });
  expect(textOf(await resultOf(app.fetch(call('hello', { headers: { 'x-team': 'red' } }))))).toBe('Hello ann red');
});

test('without authentication, both the Host and the connection must be loopback', async () => {
  const { fetch } = await handlerOf({ tools: [hello] });
  expect((await fetch(call('hello', { url: 'https://mcp.example.com/mcp' }))).status).toBe(403);
  const platforms = (address) => [
    { requestIP: () => ({ address }) },
    { remoteAddr: { hostname: address } },
    { env: { incoming: { socket: { localAddress: address } } } },
  ];
  for (const platform of platforms('192.0.2.1')) expect((await fetch(call('hello'), platform)).status).toBe(403);
  for (const platform of platforms('::1')) expect((await fetch(call('hello'), platform)).status).toBe(200);
});

describe('a body', () => {
  test('that never ends is refused at the limit, and read no further', async () => {
    const spaces = vi.fn(() => Buffer.alloc(MiB, ' '));
    const body = new ReadableStream({ pull: (stream) => stream.enqueue(spaces()) });
    expect((await (await handlerOf({})).fetch(call('hello', { body }))).status).toBe(413);
    await new Promise(setImmediate);
    expect(spaces.mock.calls.length).toBeLessThan(36);
  });

  test('that is declared too large is not read', async () => {
    const request = call('hello', { headers: { 'content-length': String(33 * MiB) } });
    expect([(await (await handlerOf({})).fetch(request)).status, request.bodyUsed]).toEqual([413, false]);
  });

  test('that breaks off, or has been read, gets 400', async () => {
    const { fetch } = await handlerOf({ tools: [hello] });
    const used = call('hello', { headers: { 'content-length': '200' } });
    await used.text();
    const broken = call('hello', { body: new ReadableStream({ pull: (stream) => stream.error(new Error('lost')) }) });
    expect([(await fetch(used)).status, (await fetch(broken)).status]).toEqual([400, 400]);
  });
});

describe('a disconnect cancels the call', () => {
  async function waiting(options) {
    const [started, aborted] = [deferred(), deferred()];
    const run = (_args, { signal, progress }) => {
      signal.addEventListener('abort', aborted.resolve);
      progress(1);
      started.resolve();
      return aborted.promise;
    };
    const { fetch } = await handlerOf({ tools: [{ name: 'wait', run }] }, options);
    return { fetch, started: started.promise, aborted: aborted.promise };
  }

  test("by the request's signal", async () => {
    const { fetch, started, aborted } = await waiting();
    const client = new AbortController();
    const response = fetch(call('wait', { signal: client.signal }));
    await started;
    client.abort();
    await aborted;
    expect((await response).status).toBe(499);
  });

  test("by the response's stream", async () => {
    const { fetch, aborted } = await waiting();
    await (await fetch(call('wait', {}, { _meta: { progressToken: 1 } }))).body.cancel();
    expect((await aborted).type).toBe('abort');
  });

  test('of a legacy client too, when there is no store', async () => {
    const { fetch, aborted } = await waiting({ store: false });
    const id = (await fetch(post(initializeRequest('2025-11-25')))).headers.get('mcp-session-id');
    const message = legacyRequest('tools/call', { name: 'wait', _meta: { progressToken: 1 } });
    await (await fetch(post(message, { headers: { 'mcp-session-id': id } }))).body.cancel();
    expect((await aborted).type).toBe('abort');
  });
});

test('a response reports a slow reader, and when it has caught up', async () => {
  const { promise, resolve } = deferred();
  const response = new FetchResponse(call('any'), resolve);
  response.startStream({});
  for (let count = 0; count < 3; count++) response.write('é'.repeat(20_000));
  expect([response.needsDrain, response.bufferedBytes]).toEqual([true, 120_000]);
  const drained = vi.fn();
  response.onDrain(drained);
  const reader = (await promise).body.getReader();
  await reader.read();
  expect(drained).not.toHaveBeenCalled();
  await reader.read();
  await reader.read();
  expect([drained.mock.calls.length, response.needsDrain]).toEqual([1, false]);
  response.destroy();
  await expect(reader.read()).rejects.toThrow('stopped reading');
});

test('with no store, a silent call becomes a stream with keep-alives, and ends at its deadline', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
  const started = deferred();
  const run = () => new Promise(started.resolve);
  const { fetch } = await handlerOf({ tools: [{ name: 'silent', timeoutMs: 40_000, run }] }, { store: false });
  onTestFinished(vi.useRealTimers);
  const response = fetch(call('silent'));
  await started.promise;
  await vi.advanceTimersByTimeAsync(40_000);
  expect(await (await response).text()).toMatch(/^:\n\n:\n\nevent.*deadline of 40 s/s);
});
