import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { limits } from '../../src/common/limits.ts';
import { cli } from '../support/cli.js';
import { textOf } from '../support/wire.js';
import {
  ADA,
  accept,
  acted,
  CAN_ANSWER,
  DESK,
  EFFECTS,
  effectsOf,
  failureOf,
  instance,
  instances,
  NO,
  newId,
  newStore,
  onStdio,
  questionOn,
  release,
  said,
  sessionAt,
  YES,
} from './desk.js';
import { CLIENTS, connect } from './official-clients.js';

const store = newStore();
let a;
let b;
let local;
beforeAll(async () => {
  [a, b] = await instances(2, store);
  local = onStdio(store);
});

const keysOf = ({ result }) => Object.keys(result.inputRequests);

test.concurrent.each(CLIENTS.flatMap((kind) => ['stdio', 'HTTP'].map((over) => [kind, over])))(
  '%s over %s answers tools, prompts and resources, and no code runs twice',
  async (kind, over) => {
    const client = await connect(kind, over === 'HTTP' ? a.url : undefined);
    const run = async (name) => {
      const id = newId();
      return [textOf(await client.callTool({ name, arguments: { id } })), ...effectsOf(id)];
    };
    expect(await run('ship')).toEqual(['shipped', 'start', 'ship']);
    expect(await run('interview')).toEqual(['Ada 36', 'start', 'end']);
    expect(await run('book')).toEqual(['Booked Ada', 'book']);
    expect(await run('erase')).toEqual(['erased', 'erase']);
    const all = JSON.parse(textOf(await client.callTool({ name: 'everything' })));
    expect(all).toEqual(['Ada', true, 'Hello', [{ uri: 'file:///project' }]]);
    expect((await client.getPrompt({ name: 'letter' })).messages[0].content.text).toBe('Write to Ada');
    expect((await client.readResource({ uri: 'desk://card/7' })).contents[0].text).toBe('7 of Ada');
  },
);

describe.concurrent('a held call', () => {
  test('is reached from another instance, and of many uses of its state one acts', async () => {
    const id = newId();
    const round = await a.answering('ship', { id }, YES);
    const texts = await Promise.all([b, b, a, b, a].map((server) => server.text('ship', { id }, round)));
    expect(texts.filter((text) => text === 'shipped')).toHaveLength(1);
    expect(texts.filter((text) => /already been used/.test(text))).toHaveLength(4);
    expect(effectsOf(id)).toEqual(['start', 'ship']);
  });

  test('takes partial answers, and a bad answer costs nothing', async () => {
    const first = await a.call('everything');
    expect(keysOf(first)).toEqual(['name', 'url', 'sample', 'roots']);
    const answer = ({ result }, inputResponses) =>
      b.call('everything', {}, { requestState: result.requestState, inputResponses });
    expect((await answer(first, { name: accept({ value: 7 }) })).error).toMatchObject({ code: -32602 });
    const second = await answer(first, { ...ADA, roots: { roots: [] }, unasked: NO.confirm });
    expect(keysOf(second)).toEqual(['url', 'sample']);
    const sample = { role: 'assistant', model: 'test', content: { type: 'text', text: 'Hi' } };
    expect(said(await answer(second, { url: { action: 'cancel' }, sample }))).toBe('["Ada",false,"Hi",[]]');
  });

  test('is reported as interrupted, and not begun again, when its process is gone', async () => {
    const [doomed, id] = [await instance(store), newId()];
    const [held, again] = [await doomed.answering('ship', { id }, YES), await doomed.answering('greet', { id }, ADA)];
    await doomed.stop('SIGKILL');
    expect(failureOf(await b.call('ship', { id }, held))).toMatchObject({ code: 'INTERRUPTED', retryable: false });
    expect(await b.text('greet', { id }, again)).toBe('Hello, Ada');
    expect(effectsOf(id)).not.toContain('ship');
  });

  test('that is answering through another instance gets to finish at a shutdown', async () => {
    const [leaving, id] = [await instance(store), newId()];
    const reply = b.text('shipSlowly', { id }, await leaving.answering('shipSlowly', { id }, YES));
    await acted(id, 'start');
    const stopped = leaving.stop();
    await sleep(300);
    release(id);
    expect([await reply, await stopped]).toEqual(['worked', 0]);
  });

  test('does not spend its deadline on waiting', async () => {
    const round = await a.answering('hurried', {}, YES);
    await sleep(1_200);
    expect(await a.text('hurried', {}, round)).toBe('true');
  });

  test('that is tried again asks nothing twice', async () => {
    const id = newId();
    const { result } = await a.call('flaky', { id }, await a.answering('flaky', { id }, YES));
    const round = { requestState: result.requestState, inputResponses: { confirm_2: YES.confirm } };
    expect(await a.text('flaky', { id }, round)).toBe('attempt 2');
  });
});

describe.concurrent('code that may run again', () => {
  test('asks a changed question again', async () => {
    const id = newId();
    const round = await a.answering('fickle', { id }, YES);
    release(id);
    expect((await b.call('fickle', { id }, round)).result.inputRequests.confirm.params.message).toBe('Pay 900?');
  });

  test.each([
    ['book', ADA],
    ['erase', YES],
  ])('%s acts once, however often and wherever its state is used', async (tool, answers) => {
    const id = newId();
    const round = await a.answering(tool, { id }, answers);
    const slip = { ...round, inputResponses: { name: accept({}), confirm: accept({}) } };
    expect(await b.text(tool, { id }, slip)).toMatch(/does not match its request/);
    const replies = await Promise.all([a, b, a, b].map((server) => server.call(tool, { id }, round)));
    expect(replies.filter(({ error }) => error?.code === -32602)).toHaveLength(3);
    expect(effectsOf(id)).toEqual([tool]);
  });
});

describe.concurrent('a short form', () => {
  test('keeps the labels of a multiple choice', async () => {
    const args = {
      asks: [{ ask: 'select', multi: true, message: '?', options: [{ value: 'a', label: 'Apple' }, 'b'] }],
    };
    const { requestState, inputRequests } = (await a.call('askInTurn', args)).result;
    expect(inputRequests.value.params.requestedSchema.properties.value.items.anyOf).toEqual([
      { const: 'a', title: 'Apple' },
      { const: 'b', title: 'b' },
    ]);
    const inputResponses = { value: accept({ value: ['a'] }) };
    expect(await b.text('askInTurn', args, { requestState, inputResponses })).toBe('[["a"]]');
  });

  test.for([
    ['Name?', /elicit takes an object/],
    [{ ask: 'select', message: '?' }, /at least one option/],
    [{ ask: 'select', message: '?', options: [] }, /at least one option/],
    [{ ask: 'text', message: '?', pattern: '(' }, /input request is invalid.*regular expression/],
  ])('that nobody could answer is not sent: %j', async ([ask, problem]) => {
    expect(await a.text('askInTurn', { asks: [ask] })).toMatch(problem);
  });
});

describe.concurrent('a confirmation', () => {
  test('is never taken without state, and a no holds even if the client can no longer be asked', async () => {
    const id = newId();
    expect(keysOf(await a.call('erase', { id }, { inputResponses: YES }))).toEqual(['confirm']);
    for (const capabilities of [CAN_ANSWER, {}])
      expect(await a.text('erase', { id }, await a.answering('erase', { id }, NO), capabilities)).toMatch(
        /not confirm/,
      );
    expect(effectsOf(id)).toEqual([]);
  });

  test('that cannot be asked stops confirm(), but not @destructive', async () => {
    const id = newId();
    const { error } = await a.call('ship', { id }, {}, {});
    expect(error).toMatchObject({ code: -32021, data: { requiredCapabilities: { elicitation: {} } } });
    const session = await sessionAt(a, '2025-11-25', {});
    expect((await session.call('ship', { id })).result.isError).toBe(true);
    expect(await a.text('erase', { id }, {}, {})).toBe('erased');
    expect(effectsOf(id)).toEqual(['start', 'start', 'erase']);
  });
});

describe.concurrent('requestState', () => {
  test.each(['ship', 'greet'])('of %s is bound to its caller, name and arguments', async (tool) => {
    const id = newId();
    const round = await a.answering(tool, { id }, { ...YES, ...ADA });
    const refused = await Promise.all([
      local.call(tool, { id }, round),
      a.call('book', { id }, round),
      a.call(tool, { id: newId() }, round),
      a.call(tool, { id }, { ...round, requestState: `${round.requestState}A` }),
      a.modern('prompts/get', { name: 'letter', ...round }, CAN_ANSWER),
    ]);
    for (const { error } of refused)
      expect(error).toMatchObject({ code: -32602, message: expect.stringMatching(/not issued/) });
    expect(await a.text(tool, { id }, round)).toMatch(/shipped|Hello/);
  });

  test('is bound to its URI, whatever else the request holds', async () => {
    const read = (uri, more) => local.modern('resources/read', { uri, name: 'same', ...more }, CAN_ANSWER);
    const { requestState } = (await read('desk://card/1')).result;
    expect(said(await read('desk://card/2', { requestState, inputResponses: ADA }))).toMatch(/not issued/);
  });

  test('expires, and the code that was held unwinds', async () => {
    const [server, id] = [onStdio(store, ['--answer-timeout', '1s']), newId()];
    const again = await server.answering('greet', { id }, ADA);
    const held = await server.answering('interview', { id }, ADA);
    await acted(id, 'end');
    await sleep(1_000);
    expect(await server.text('interview', { id }, held)).toMatch(/expired/);
    expect(await server.text('greet', { id }, again)).toMatch(/expired/);
  });

  test('outlasts a rotation of the key ring, but not a revocation', async () => {
    const [old, fresh] = ['o'.repeat(32), 'f'.repeat(32)];
    const [before, during, after] = await Promise.all(
      [old, `${fresh}, ${old}`, fresh].map((ring) => instance(newStore(), [], { MCPRIG_STATE_KEYS: ring })),
    );
    const args = { id: newId() };
    const early = await before.answering('greet', args, ADA);
    expect(await during.text('greet', args, early)).toBe('Hello, Ada');
    expect(await after.text('greet', args, early)).toMatch(/revoked/);
    expect(await after.text('greet', args, await during.answering('greet', args, ADA))).toBe('Hello, Ada');
  });

  test('is not sealed with a weak key', async () => {
    const { code, stderr } = await cli(['serve', DESK], { env: { EFFECTS, MCPRIG_STATE_KEYS: 'hunter2' } });
    expect([code, stderr.includes('hunter2')]).toEqual([2, false]);
    expect(stderr).toMatch(/shorter than 32/);
  });
});

describe.concurrent('limits are named', () => {
  test('for rounds, questions and answers', async () => {
    let reply = await a.call('nag');
    let rounds = 0;
    for (; reply.result.requestState; rounds++) {
      const inputResponses = { [keysOf(reply)[0]]: YES.confirm };
      reply = await a.call('nag', {}, { requestState: reply.result.requestState, inputResponses });
    }
    expect([rounds, said(reply)]).toEqual([20, expect.stringMatching(/limit of 20 rounds/)]);
    expect(await a.text('askMany', { count: 51 })).toMatch(/50 input requests at once/);
    const args = { id: newId() };
    const huge = await a.answering('greet', args, { name: accept({ value: 'é'.repeat(550_000) }) });
    expect(await a.text('greet', args, huge)).toMatch(/limit of 1 MiB/);
  });

  test.for([
    [0, /^\["x/],
    [1, /so far are over the limit of 2 MiB/],
  ])('for the answers that a state carries, %i past it', async ([extra, expected]) => {
    const sizes = [limits.answerBytes, limits.answerBytes - 100, 100 + extra, 100];
    const args = { asks: sizes.map((_, n) => ({ ask: 'text', key: `q${n}`, message: 'More?' })) };
    let reply = await a.call('askInTurn', args);
    for (const [n, size] of sizes.entries()) {
      const { requestState } = reply.result;
      const answer = accept({ value: 'x'.repeat(size - JSON.stringify(accept({ value: '' })).length) });
      if (requestState)
        reply = await a.call('askInTurn', args, { requestState, inputResponses: { [`q${n}`]: answer } });
    }
    expect(said(reply)).toMatch(expected);
  });

  test("for one caller's held calls, which anonymous callers do not share", async () => {
    const [server, id] = [onStdio(store), newId()];
    const hold = (client) => Promise.all(Array.from({ length: 101 }, () => client.call('ship', { id })));
    const replies = await hold(server);
    const refused = replies.filter(({ result }) => result.isError);
    expect(refused.map(said)).toEqual([expect.stringMatching(/limit of 100 calls waiting/)]);
    expect(failureOf(refused[0])).toMatchObject({ code: 'RATE_LIMITED', retryable: false });
    await server.call('ship', { id }, { requestState: replies[0].result.requestState, inputResponses: NO });
    expect(keysOf(await server.call('ship', { id }))).toEqual(['confirm']);
    expect((await hold(b)).filter(({ result }) => result.isError)).toEqual([]);
  });
});

describe.concurrent('a legacy question', () => {
  const asking = async (name, id) => {
    const session = await sessionAt(a);
    const stream = await session.open('tools/call', { name, arguments: { id } });
    return { session, stream, question: await questionOn(stream) };
  };

  test('is answered at any instance, but only by its own session', async () => {
    const id = newId();
    const { session, stream, question } = await asking('ship', id);
    await (await sessionAt(b)).reply(question, YES.confirm);
    await session.at(b).reply(question, NO.confirm);
    expect(said((await stream.ended).body)).toBe('kept');
  });

  test('fails its call when the answer does not fit', async () => {
    const { session, stream, question } = await asking('greet', newId());
    await session.reply(question, accept({ value: 7 }));
    expect(said((await stream.ended).body)).toMatch(/does not match its request/);
  });

  test('is withdrawn when its session ends, and the code unwinds', async () => {
    const id = newId();
    const { session, stream, question } = await asking('interview', id);
    await session.at(b).end();
    await stream.ended;
    expect(stream.messages().slice(-2)).toMatchObject([
      { method: 'notifications/cancelled', params: { requestId: question.id } },
      { error: { message: expect.stringContaining('The session has ended') } },
    ]);
    await acted(id, 'end');
  });
});
