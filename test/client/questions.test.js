import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  clientOf,
  EVERYTHING,
  LEGACY_SERVER,
  listening,
  MODERN_SERVER,
  mockHttp,
  SDK2,
  text,
  withSessions,
} from './servers.js';

const reply = { role: 'assistant', content: { type: 'text', text: 'Paris' }, model: 'test' };
const roots = { roots: [{ uri: 'file:///shop' }] };
const answer = {
  form: () => ({ action: 'accept', content: { name: 'Ann' } }),
  sampling: () => reply,
  roots: () => roots,
};

const form = { message: 'Name?', requestedSchema: { type: 'object', properties: { name: { type: 'string' } } } };
const asking = (params = form) => ({
  resultType: 'input_required',
  inputRequests: { who: { method: 'elicitation/create', params } },
});

describe('with real servers', () => {
  const targets = { 'SDK 2 on stdio': [SDK2, 'stdio'], 'everything on stdio': [EVERYTHING, 'stdio'] };
  beforeAll(async () => {
    [targets['SDK 2 on HTTP'], targets['everything on HTTP'], targets['everything on SSE']] = await Promise.all([
      listening([SDK2, 'http']),
      listening([EVERYTHING, 'streamableHttp']),
      listening([EVERYTHING, 'sse'], '/sse'),
    ]);
  });

  test.each([
    ['SDK 2 on stdio', 'modern'],
    ['SDK 2 on stdio', 'legacy'],
    ['SDK 2 on HTTP', 'modern'],
  ])('%s gets three answers, with defaults, in the %s era', async (name, era) => {
    const { content } = await (await clientOf(targets[name], { era, answer })).callTool('interview');
    expect(JSON.parse(content[0].text)).toEqual({
      who: { action: 'accept', content: { name: 'Ann', age: 30 } },
      capital: reply,
      folders: roots,
    });
  });

  test.each(['stdio', 'HTTP', 'SSE'])('server-everything gets a form, a reply and roots on %s', async (transport) => {
    const client = await clientOf(targets[`everything on ${transport}`], { answer });
    await expect.poll(async () => JSON.stringify(await client.list('tools'))).toContain('get-roots-list');
    const said = async (...call) => JSON.stringify(await client.callTool(...call));
    expect(await said('trigger-elicitation-request')).toContain('Name: Ann');
    expect(await said('trigger-sampling-request', { prompt: 'Capital?' })).toContain('Paris');
    expect(await said('get-roots-list')).toContain('file:///shop');
  });
});

test.each([
  [{}, {}],
  [{ form() {} }, { elicitation: { form: {} } }],
  [
    { url() {}, roots() {} },
    { elicitation: { url: {} }, roots: {} },
  ],
])('only what has a handler is declared (%#)', async (handlers, declared) => {
  const server = await mockHttp(LEGACY_SERVER);
  await clientOf(server.url, { answer: handlers, tasks: false });
  expect(server.seen('server/discover')[0].params._meta['io.modelcontextprotocol/clientCapabilities']).toEqual(
    declared,
  );
  expect(server.seen('initialize')[0].params.capabilities).toEqual(declared);
});

describe('rounds', () => {
  const calling = async (call, options) => {
    const server = await mockHttp({ ...MODERN_SERVER, 'tools/call': call });
    const client = await clientOf(server.url, { answer, ...options });
    return { server, call: (more) => client.callTool('work', {}, more) };
  };

  test('each carries only its own state and answers, and the idempotency key', async () => {
    const rounds = [
      { ...asking(), requestState: 'one' },
      { resultType: 'input_required', requestState: '' },
      asking(),
      text('done'),
    ];
    const { server, call } = await calling((_exchange, earlier) => rounds[earlier]);
    expect(await call({ idempotencyKey: 'k1' })).toEqual(text('done'));
    const sent = server
      .seen('tools/call')
      .map(({ params }) => [
        params.requestState,
        params.inputResponses?.who.action,
        params._meta['mcprig/idempotencyKey'],
      ]);
    expect(sent).toEqual([
      [undefined, undefined, 'k1'],
      ['one', 'accept', 'k1'],
      ['', undefined, 'k1'],
      [undefined, 'accept', 'k1'],
    ]);
  });

  test('are capped', async () => {
    const { server, call } = await calling(asking(), { maxRounds: 3 });
    await expect(call()).rejects.toMatchObject({ code: 'call.too-many-rounds' });
    expect(server.seen('tools/call')).toHaveLength(4);
  });

  test('share one deadline, which also ends a handler that never answers', async () => {
    const slow = await calling(() => sleep(100, asking()), { maxTimeMs: 350 });
    const stuck = await calling(asking(), { maxTimeMs: 350, answer: { form: () => new Promise(() => {}) } });
    for (const { call } of [slow, stuck])
      await expect(call()).rejects.toThrow('did not finish tools/call within 350 ms');
  });

  test.each([
    ['question.bad-answer', asking(), { form: () => ({ action: 'accept', content: { name: 7 } }) }],
    ['question.undeclared', asking(), {}],
    ['server.bad-reply', asking({ message: 'No schema' }), answer],
    [
      'server.bad-reply',
      asking({ mode: 'url', message: 'Open', url: 'javascript:void 0' }),
      { url: () => ({ action: 'accept' }) },
    ],
    ['server.bad-reply', { resultType: 'input_required' }, answer],
    ['server.bad-reply', { resultType: 'later' }, answer],
  ])('end with %s and send nothing more (%#)', async (code, result, handlers) => {
    const { server, call } = await calling(result, { answer: handlers });
    await expect(call()).rejects.toMatchObject({ code });
    expect(server.seen('tools/call')).toHaveLength(1);
  });
});

describe('legacy requests', () => {
  /** Asks on the stream that `streamOf` picks, and finishes the call with the reply. */
  async function askingOn(streamOf) {
    const server = await mockHttp({
      ...LEGACY_SERVER,
      initialize: withSessions(),
      GET: ({ event }) => event(': open\n\n'),
      'tools/call': (exchange) =>
        streamOf(exchange, server).event({ id: 'q1', method: 'elicitation/create', params: form }),
      reply(exchange) {
        const [call] = server.seen('tools/call');
        exchange.status(202);
        if (exchange.result) call.event({ id: call.id, result: text(exchange.result.content.name) });
      },
    });
    return server;
  }

  test('may come on the GET stream, and a slow answer is not a quiet server', async () => {
    const server = await askingOn((_call, { seen }) => seen('GET')[0]);
    const client = await clientOf(server.url, { answer: { form: () => sleep(1_500, answer.form()) } });
    expect(await client.callTool('work', {}, { timeoutMs: 1_000 })).toEqual(text('Ann'));
  });

  test('what a handler throws fails the call, which is cancelled first', async () => {
    const server = await askingOn((call) => call);
    const client = await clientOf(server.url, { answer: { form: () => Promise.reject(new Error('private detail')) } });
    await expect(client.callTool('work')).rejects.toThrow('private detail');
    await expect
      .poll(() =>
        server
          .seen()
          .slice(-2)
          .map(({ method }) => method),
      )
      .toEqual(['notifications/cancelled', 'reply']);
    expect(server.seen('reply')[0].error.message).not.toContain('private');
  });

  test('an answer that is lost on its way is sent again', async () => {
    const server = await mockHttp({
      ...LEGACY_SERVER,
      'tools/call': (exchange) => exchange.event({ id: 'q', method: 'roots/list' }),
      reply(exchange, earlier) {
        if (earlier === 0) return exchange.cut();
        exchange.status(earlier === 1 ? 503 : 202);
        const [call] = server.seen('tools/call');
        if (earlier === 2) call.event({ id: call.id, result: text('done') });
      },
    });
    const client = await clientOf(server.url, { answer: { roots: () => ({ roots: [] }) } });
    expect(await client.callTool('work')).toEqual(text('done'));
  });

  test('can be withdrawn', async () => {
    const server = await askingOn((call) => call);
    let signal;
    const client = await clientOf(server.url, {
      answer: { form: (_question, asked) => new Promise(() => ({ signal } = asked)) },
    });
    const call = client.callTool('work');
    await expect.poll(() => signal).toBeDefined();
    const [{ event, id }] = server.seen('tools/call');
    event({ method: 'notifications/cancelled', params: { requestId: 'q1' } });
    event({ id, result: text('gave up') });
    expect([await call, signal.aborted, server.seen('reply')]).toEqual([text('gave up'), true, []]);
  });

  test.each([405, 404, 400, 200])('a GET that gets %i and no stream is not repeated', async (status) => {
    const server = await mockHttp({
      ...LEGACY_SERVER,
      initialize: withSessions(),
      GET: (exchange) => exchange.status(status),
    });
    const client = await clientOf(server.url, { answer });
    for (const _time of [1, 2]) expect(await client.callTool('work')).toEqual(text('done'));
    expect([server.seen('GET').length, server.seen('initialize').length]).toEqual([1, 1]);
  });

  test('-32042 leads to the page, and then to one more try', async () => {
    const page = { mode: 'url', message: 'Sign in', url: 'https://example.com/in', elicitationId: 'e1' };
    const server = await mockHttp({
      ...LEGACY_SERVER,
      'tools/call': (exchange, earlier) =>
        earlier ? text('done') : exchange.refuse(200, -32042, 'Visit', { elicitations: [page] }),
    });
    const shown = [];
    const client = await clientOf(server.url, {
      answer: { url: (question) => shown.push(question) && { action: 'accept' } },
    });
    expect([await client.callTool('work'), shown]).toEqual([text('done'), [page]]);
  });
});
