import { expect, test } from 'vitest';
import { Client } from '../../src/client/client.ts';
import { connectOver } from '../../src/client/connect.ts';
import { Call } from '../../src/client/driver/call.ts';
import { MODERN } from '../support/wire.js';

const FORM = { method: 'elicitation/create', params: { message: 'Sure?', requestedSchema: { type: 'object' } } };
const TASK = { taskId: 't', pollIntervalMs: 3_600_000 };

/** Drives one tool call against a server that gives `results` in order. Returns its end and the requests that it took. */
async function drive(results, hooks) {
  const sent = [];
  const transport = {
    transport: 'stdio',
    close: async () => {},
    async send(frame) {
      const { id, method, params } = JSON.parse(frame);
      const result =
        method === 'server/discover' ? { supportedVersions: [MODERN] } : results[sent.push([method, params]) - 1];
      queueMicrotask(() => transport.onFrame(JSON.stringify({ jsonrpc: '2.0', id, result })));
    },
  };
  const client = await connectOver({ first: 'stdio', newTransport: async () => transport }, { era: 'modern' });
  const call = new Call('tools/call', {}, { timeoutMs: 20_000 }, { verbatim: true, pollDelayMs: () => 0, ...hooks });
  const end = await Client.driverOf(client)
    .run(call, { name: 'ship' })
    .finally(() => client.close());
  return { end, sent };
}

test('hooks answer a round and a task, and a verbatim call adds only their _meta', async () => {
  const { end, sent } = await drive(
    [
      { resultType: 'input_required', inputRequests: { first: FORM }, requestState: 's' },
      { resultType: 'task', ...TASK, status: 'working' },
      { ...TASK, status: 'input_required', inputRequests: { second: FORM } },
      {},
      { ...TASK, status: 'completed', result: { content: [] } },
    ],
    { meta: { tenant: 'a' }, answer: async (requests) => ({ [Object.keys(requests)[0]]: { action: 'decline' } }) },
  );
  expect(end).toEqual({ result: { content: [] } });
  expect(sent.map(([method, { inputResponses }]) => [method, inputResponses])).toEqual([
    ['tools/call', undefined],
    ['tools/call', { first: { action: 'decline' } }],
    ['tasks/get', undefined],
    ['tasks/update', { second: { action: 'decline' } }],
    ['tasks/get', undefined],
  ]);
  expect(sent.map(([, { _meta }]) => [_meta.tenant, _meta.progressToken])).toEqual(Array(5).fill(['a', undefined]));
});

test('stopAt ends at a task state without cancelling, and an unanswered input request sends no update', async () => {
  const waiting = { ...TASK, status: 'input_required', inputRequests: { sure: FORM } };
  const { end, sent } = await drive(
    [{ resultType: 'task', ...TASK, status: 'working' }, waiting, { ...waiting, statusMessage: 'Still' }],
    {
      answer: async () => ({}),
      stopAt: ({ statusMessage }) => statusMessage === 'Still',
    },
  );
  expect(end.task).toMatchObject({ taskId: 't', status: 'input_required' });
  expect(sent.map(([method]) => method)).toEqual(['tools/call', 'tasks/get', 'tasks/get']);
});
