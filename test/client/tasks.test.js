import { beforeAll, describe, expect, test } from 'vitest';
import { BIN } from '../support/cli.js';
import {
  clientOf,
  EVERYTHING,
  JOBS,
  LEGACY_SERVER,
  listening,
  MODERN_SERVER,
  mockHttp,
  ourServer,
  text,
} from './servers.js';

const agreeing = { form: () => ({ action: 'accept', content: { confirm: true } }) };
let url;
beforeAll(async () => {
  url = await listening(ourServer());
});

describe.each(['modern', 'legacy'])('with our server in the %s era', (era) => {
  test.each(['stdio', 'HTTP'])(
    'a task is answered, and one that fails gives its tool error, on %s',
    async (transport) => {
      const client = await clientOf(transport === 'HTTP' ? url : [BIN, 'serve', JOBS], { era, answer: agreeing });
      const statuses = [];
      expect(await client.callTool('purge', {}, { onTask: ({ status }) => statuses.push(status) })).toMatchObject(
        text('purged'),
      );
      expect(statuses).toContain('input_required');
      expect(await client.callTool('fail')).toMatchObject({ isError: true });
    },
  );

  test('the signal cancels a task, and a deadline leaves it to be found', async () => {
    const client = await clientOf(url, { era });
    const stop = new AbortController();
    await expect(
      client.callTool('wait', {}, { signal: stop.signal, onTask: ({ taskId }) => stop.abort(taskId) }),
    ).rejects.toBeTypeOf('string');
    await expect(client.followTask(stop.signal.reason)).rejects.toMatchObject({ code: 'task.cancelled' });

    const { task } = await client.startTool('wait');
    await expect(client.followTask(task.taskId, { maxTimeMs: 100 })).rejects.toMatchObject({
      details: { taskId: task.taskId },
    });
    expect(await client.getTask(task.taskId)).toMatchObject({ status: 'working' });
    for (const _time of [1, 2]) expect(await client.cancelTask(task.taskId)).toMatchObject({ status: 'cancelled' });
    await expect(client.cancelTask('no-such-task')).rejects.toMatchObject({ rpc: { code: -32602 } });
  });
});

test.concurrent.for(['stdio', 'streamableHttp', 'sse'])(
  "SDK 1's task is answered on %s",
  async (transport, { expect }) => {
    const args = [EVERYTHING, transport];
    const client = await clientOf(
      transport === 'stdio' ? args : await listening(args, transport === 'sse' ? '/sse' : '/mcp'),
      {
        answer: { form: () => ({ action: 'accept', content: { interpretation: 'snake' } }) },
      },
    );
    await expect.poll(async () => JSON.stringify(await client.list('tools'))).toContain('simulate-research-query');
    const { content } = await client.callTool('simulate-research-query', { topic: 'python', ambiguous: true });
    expect(content[0].text).toContain('Research Report: python (snake)');
  },
);

describe('polling', () => {
  const task = (status, more) => ({ taskId: 't1', status, ttlMs: null, pollIntervalMs: 10, ...more });
  const polled = async (states, options) => {
    const server = await mockHttp({
      ...MODERN_SERVER,
      'tools/call': task('working', { resultType: 'task' }),
      'tasks/get': (exchange, earlier) =>
        typeof states[earlier] === 'number' ? exchange.status(states[earlier]) : states[earlier],
      'tasks/update': {},
    });
    return { server, result: (await clientOf(server.url, options)).callTool('work') };
  };

  test('outlasts an outage, and answers a question once however often it is listed', async () => {
    const asking = task('input_required', { inputRequests: { where: { method: 'roots/list' } } });
    const states = [503, asking, asking, 429, task('completed', { result: text('done') })];
    const { server, result } = await polled(states, { answer: { roots: () => ({ roots: [] }) } });
    expect(await result).toEqual(text('done'));
    expect(server.seen('tasks/update')).toMatchObject([
      { headers: { 'mcp-name': 't1' }, params: { inputResponses: { where: { roots: [] } } } },
    ]);
  });

  test("an error that ends a legacy wait is the task's only if the task is over", async () => {
    const server = await mockHttp({
      ...LEGACY_SERVER,
      'tasks/get': (_exchange, earlier) => task(earlier === 0 ? 'input_required' : 'completed'),
      'tasks/result': (exchange, earlier) => (earlier === 0 ? exchange.refuse(200, -32603, 'Stopping') : text('done')),
    });
    expect(await (await clientOf(server.url)).followTask('t1')).toEqual(text('done'));
  });

  test('a failed task gives its error', async () => {
    const { result } = await polled([task('failed', { error: { code: -32603, message: 'Disk full' } })]);
    await expect(result).rejects.toMatchObject({ rpc: { message: 'Disk full' } });
  });
});
