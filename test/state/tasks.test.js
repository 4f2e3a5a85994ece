import { setTimeout as sleep } from 'node:timers/promises';
import { createTaskSessionFromClient, resultFromTaskOutcome } from '@modelcontextprotocol/ext-tasks/client';
import { beforeAll, describe, expect, test } from 'vitest';
import { until } from '../support/cli.js';
import { http, initializeRequest, legacyRequest, MODERN, modernHeaders, textOf } from '../support/wire.js';
import {
  ADA,
  accept,
  acted,
  effectsOf,
  failureOf,
  instance,
  instances,
  lastEventId,
  newId,
  newStore,
  onStdio,
  paramsOf,
  questionOn,
  release,
  said,
  sessionAt,
  TAKES_TASKS,
  YES,
} from './desk.js';
import { CLIENTS, connect, fillIn, INFO } from './official-clients.js';

const store = newStore();
let a;
let b;
beforeAll(async () => {
  [a, b] = await instances(2, store);
});

describe.concurrent('official clients', () => {
  test.each(CLIENTS.slice(0, 2))('ext-tasks on %s follows, answers and cancels', async (kind) => {
    const session = createTaskSessionFromClient(await connect(kind, a.url, { answers: false }), {
      endpointId: 'desk',
      onInputRequest: async ({ params }) => fillIn(params),
      // The SDK cannot carry the extension's messages, so the package has its host send them.
      ...(kind.endsWith('modern') && {
        v2RequestFraming: { protocolVersion: MODERN, clientInfo: INFO, clientCapabilities: TAKES_TASKS },
        async rawDispatch({ method, params }) {
          const body = legacyRequest(method, params);
          const { result, error } = (await http(b.url, { body, headers: modernHeaders(body) })).body;
          return error ? { kind: 'error', error } : { kind: 'result', result };
        },
      }),
    });
    const id = newId();
    const options = { task: { preference: 'require' } };
    const shipping = await session.callTool('shipJob', { id }, options);
    expect(shipping.kind).toBe('task');
    expect(textOf(resultFromTaskOutcome((await shipping.settle()).outcome))).toBe('shipped');
    const endless = await session.callTool('job', { id }, options);
    await endless.cancel();
    await acted(id, 'aborted');
    expect(effectsOf(id)).toEqual(['start', 'ship', 'start', 'aborted']);
    await session.close();
  });

  test.each(['stdio', 'HTTP'])('sdk 1 over %s follows and answers', async (over) => {
    const { tasks } = (await connect('sdk 1', over === 'HTTP' ? a.url : undefined)).experimental;
    const messages = [];
    const params = { name: 'shipJob', arguments: { id: newId() } };
    for await (const message of tasks.callToolStream(params, undefined, { task: { ttl: 60_000 } }))
      messages.push(message);
    const { task } = messages[0];
    expect(task).toMatchObject({ status: 'working', ttl: 60_000 });
    expect(textOf(messages.at(-1).result)).toBe('shipped');
    // Anonymous callers cannot be told apart, so only the local user has a list.
    if (over === 'stdio') expect((await tasks.listTasks()).tasks).toMatchObject([{ taskId: task.taskId }]);
    else await expect(tasks.listTasks()).rejects.toThrow(/not listed to anonymous/);
  });
});

describe.concurrent('a task', () => {
  test('can be read anywhere at once, by its caller alone, and a cancel leaves its result', async () => {
    const id = newId();
    const taskId = await a.startTask('job', { id });
    expect((await b.task('get', taskId)).result.status).toBe('working');
    await until(async () => (await b.task('get', taskId)).result.statusMessage === 'halfway');
    const local = onStdio(store);
    for (const method of ['get', 'cancel', 'update'])
      expect(said(await local.task(method, taskId, { inputResponses: {} }))).toMatch(/no such task/);
    release(id);
    const done = await b.taskWhen('completed', taskId);
    expect((await b.task('cancel', taskId)).error).toBeUndefined();
    expect([(await a.task('get', taskId)).result, textOf(done.result)]).toEqual([done, `did ${id}`]);
  });

  test('is cancelled from another instance, any number of times', async () => {
    const id = newId();
    const taskId = await a.startTask('job', { id });
    for (const server of [b, b, a]) expect((await server.task('cancel', taskId)).error).toBeUndefined();
    await acted(id, 'aborted');
    expect((await a.task('get', taskId)).result.status).toBe('cancelled');
  });

  test('takes answers at another instance, once, and refuses one that does not fit', async () => {
    const id = newId();
    const taskId = await a.startTask('shipJob', { id });
    expect((await b.taskWhen('input_required', taskId)).inputRequests.confirm.params.message).toBe('Ship?');
    const answer = (inputResponses) => b.task('update', taskId, { inputResponses });
    expect((await answer({ confirm: accept({ confirm: 'yes' }) })).error.code).toBe(-32602);
    await Promise.all([answer(YES), answer(YES)]);
    expect(await b.taskWhen('completed', taskId)).not.toHaveProperty('inputRequests');
    expect(effectsOf(id)).toEqual(['start', 'ship']);
  });

  test('is one record in both protocols, which differ on what has failed', async () => {
    const session = await sessionAt(b);
    const [inTool, inProtocol] = await Promise.all(
      [false, true].map((inProtocol) => a.startTask('failingJob', { inProtocol })),
    );
    expect((await a.taskWhen('completed', inTool)).result.isError).toBe(true);
    expect((await a.taskWhen('failed', inProtocol)).error.code).toBe(7);
    expect((await session.ask('tasks/get', { taskId: inTool })).result.status).toBe('failed');
    expect(said(await session.ask('tasks/result', { taskId: inTool }))).toMatch(/Went wrong/);
    expect((await session.ask('tasks/result', { taskId: inProtocol })).error.code).toBe(7);
    expect((await session.ask('tasks/cancel', { taskId: inTool })).error.code).toBe(-32602);
  });

  test('is made only for a request that takes one', async () => {
    const id = newId();
    release(id);
    expect(await a.text('job', { id })).toBe(`did ${id}`);
    expect((await a.call('shipJob', { id })).error.code).toBe(-32021);
    const session = await sessionAt(a);
    expect((await session.call('shipJob', { id })).error.code).toBe(-32601);
    expect((await session.call('plain', {}, { task: {} })).error.code).toBe(-32601);
    const { requestState } = (await a.call('lateJob', {}, {}, TAKES_TASKS)).result;
    expect(await b.text('lateJob', {}, { requestState, inputResponses: ADA })).toBe('Ada');
  });

  test('outlasts the deadline of a call, and then expires', async () => {
    const [server, id] = [onStdio(store, ['--call-timeout', '1s', '--task-ttl', '4s']), newId()];
    const taskId = await server.startTask('job', { id });
    await sleep(1_200);
    expect((await server.task('get', taskId)).result).toMatchObject({ status: 'working', ttlMs: 4_000 });
    await acted(id, 'aborted');
    await until(async () => (await server.task('get', taskId)).error?.code === -32602, 100);
  });

  test('keeps its result through kill -9, and fails as interrupted if it had none', async () => {
    const [doomed, finished, running] = [await instance(store), newId(), newId()];
    release(finished);
    const [done, cut] = await Promise.all([finished, running].map((id) => doomed.startTask('job', { id })));
    const result = await doomed.taskWhen('completed', done);
    const waiting = (await sessionAt(b)).ask('tasks/result', { taskId: cut });
    await doomed.stop('SIGKILL');
    expect((await b.task('get', done)).result).toEqual(result);
    expect(failureOf(await waiting)).toMatchObject({ code: 'INTERRUPTED', retryable: false });
    expect((await a.task('get', cut)).result.status).toBe('failed');
    expect(effectsOf(running)).toEqual(['start']);
  });

  test('on an instance too busy for heartbeats is left alone, with its lock', async () => {
    const [busy, id, waiter] = [await instance(store), newId(), newId()];
    const taskId = await busy.startTask('busyJob', { id });
    release(`${id}-begin`);
    await acted(id, 'busy');
    release(waiter);
    const next = b.text('till', { id: waiter });
    await sleep(4_000);
    expect([(await b.task('get', taskId)).result.status, effectsOf(waiter)]).toEqual(['working', []]);
    release(id);
    expect([await next, textOf((await b.taskWhen('completed', taskId)).result)]).toEqual(['worked', 'no longer busy']);
  });

  test('is marked as interrupted when a stdio client hangs up, and the next process lists it', async () => {
    const own = newStore();
    const first = onStdio(own);
    const taskId = await first.startTask('job', { id: newId() });
    first.child.stdin.end();
    expect(await first.exited).toBe(0);
    const second = onStdio(own);
    await second.ask(initializeRequest('2025-11-25'));
    expect((await second.ask(legacyRequest('tasks/list'))).result.tasks).toMatchObject([{ taskId, status: 'failed' }]);
  });
});

describe.concurrent('status notifications', () => {
  test('reach a subscription on another instance, for known tasks only', async () => {
    const id = newId();
    const taskIds = await Promise.all(Array.from({ length: 12 }, () => a.startTask('job', { id })));
    const stream = await b.listen({ taskIds: [...taskIds, 'f'.repeat(36)] });
    expect(stream.messages()[0].params.notifications).toEqual({ taskIds });
    release(id);
    const results = () => paramsOf(stream, 'notifications/tasks').filter(({ result }) => result);
    await until(() => results().length === taskIds.length);
    expect(textOf(results()[0].result)).toBe(`did ${id}`);
    expect(b.stderr).not.toMatch(/Warning/);
  });

  test("reach the session that began the task, and no other's", async () => {
    const [session, stranger] = [await sessionAt(a), await sessionAt(b)];
    const [stream, strangers] = [await session.at(b).stream(), await stranger.stream()];
    const { task } = (await session.call('shipJob', { id: newId() }, { task: {} })).result;
    const waiting = await session.at(b).open('tasks/result', { taskId: task.taskId });
    const question = await questionOn(waiting);
    expect(question.params._meta['io.modelcontextprotocol/related-task']).toEqual({ taskId: task.taskId });
    await session.reply(question, YES.confirm);
    expect(said((await waiting.ended).body)).toBe('shipped');
    await until(() => paramsOf(stream, 'notifications/tasks/status').at(-1)?.status === 'completed');
    expect(strangers.messages()).toEqual([]);
  });
});

test.concurrent('a legacy client that only polls is asked once, and a cancel withdraws a question', async () => {
  const session = await sessionAt(a);
  const { taskId } = (await session.call('shipJob', { id: newId() }, { task: {} })).result.task;
  const poll = async (server) => (await session.at(server).post(legacyRequest('tasks/get', { taskId }))).messages();
  const [question, reply] = await until(() => poll(b).then((messages) => messages.length > 1 && messages), 100);
  expect([question.method, reply.result.status]).toEqual(['elicitation/create', 'input_required']);
  expect(await poll(a)).toHaveLength(1);
  const waiting = await session.open('tasks/result', { taskId });
  const again = await questionOn(waiting);
  await session.at(b).ask('tasks/cancel', { taskId });
  const [, ...rest] = (await waiting.ended).messages();
  expect(rest).toMatchObject([{ params: { requestId: again.id } }, { error: { code: -32602 } }]);
});

test.concurrent('a broken wait for a result is answered when it is resumed, and the task goes on', async () => {
  const [session, id] = [await sessionAt(a), newId()];
  const { taskId } = (await session.call('job', { id }, { task: {} })).result.task;
  const waiting = await session.open('tasks/result', { taskId });
  await until(() => lastEventId(waiting));
  waiting.close();
  expect(said((await (await session.at(b).stream(lastEventId(waiting))).ended).body)).toMatch(
    /Ask for the result again/,
  );
  release(id);
  expect(said(await session.ask('tasks/result', { taskId }))).toBe(`did ${id}`);
});
