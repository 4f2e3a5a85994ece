// A recording is untrusted: whatever it holds, it is shown and served, or refused with a next step.
import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ToolkitError } from '../../src/common/errors.ts';
import { RecordingProvider } from '../../src/features/recording/mock/provider.ts';
import { RequestIndex } from '../../src/features/recording/mock/request-index.ts';
import { Masker } from '../../src/features/recording/secrets/masker.ts';
import { timelineHtml } from '../../src/features/recording/show/html.ts';
import { inspect } from '../../src/features/recording/show/show.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { LOCAL_USER } from '../../src/server/caller.ts';
import { receive } from '../../src/server/dispatch/dispatch.ts';
import { Dispatcher } from '../../src/server/dispatch/dispatcher.ts';
import { answer, call, inputOf, linesOf, newFile, recordingOf } from '../replay/support.js';
import { cli } from '../support/cli.js';
import { MODERN } from '../support/wire.js';
import { edited, everywhere, mutated, runs, UNPRINTABLE } from './inputs.js';

const _meta = {
  'io.modelcontextprotocol/protocolVersion': MODERN,
  'io.modelcontextprotocol/clientCapabilities': { extensions: { 'io.modelcontextprotocol/tasks': {} } },
};
const modern = (id, method, params) => ({ client: { id, method, params: { ...params, _meta } } });
const form = { method: 'elicitation/create', params: { message: 'Sure?', requestedSchema: { type: 'object' } } };

const LINES = [
  ...linesOf(
    recordingOf([
      { client: { id: 1, method: 'tools/list' } },
      answer(1, { tools: [{ name: 'ship', inputSchema: { type: 'object' } }] }),
      call(2, 'ship', { password: '{{secret:PASSWORD}}' }),
      { server: { id: 'q', ...form } },
      { client: { id: 'q', result: { action: 'accept', content: {} } } },
      { server: { method: 'notifications/message', params: { level: 'info', data: 'shipping' } } },
      answer(2, '{"id":7}'),
      modern(3, 'tools/call', { name: 'purge' }),
      answer(3, { resultType: 'input_required', inputRequests: { sure: form }, requestState: 's' }),
      modern(4, 'tools/call', { name: 'purge', inputResponses: { sure: { action: 'accept' } }, requestState: 's' }),
      answer(4, { resultType: 'task', taskId: 't', status: 'working' }),
      modern(5, 'tasks/get', { taskId: 't' }),
      answer(5, { taskId: 't', status: 'completed', result: { content: [] } }),
      modern(6, 'resources/read', { uri: 'a://b' }),
      { server: { id: 6, error: { code: -32602, message: 'No' } } },
    ]),
  ),
  { in: 'a', at: 30, http: 1, request: { method: 'POST', headers: { accept: '*/*' } } },
  { in: 'a', at: 31, http: 1, response: { status: 400, headers: { 'content-type': 'text/plain' } } },
  { in: 'a', at: 32, http: 1, end: 'server' },
  { ignore: 'ship#id' },
];
const REQUESTS = LINES.flatMap(({ client }) => (client?.method && 'id' in client ? client : []));

const textOf = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join('');

/** Returns the ids of the requests that a mock answers. Its input requests are accepted. */
async function answeredBy(script) {
  const options = { timing: false, given: new Map(), onMiss: () => {} };
  const index = new RequestIndex(script, new Masker(new Redactor()));
  const mock = new Dispatcher({}, ({ streams }) => new RecordingProvider(index, options, streams));
  const connection = { session: undefined };
  const stream = {
    send(frame) {
      const { id } = JSON.parse(frame);
      if (id) queueMicrotask(() => send({ jsonrpc: '2.0', id, result: { action: 'accept' } }));
    },
  };
  const send = (message) =>
    new Promise((end) =>
      receive(mock, JSON.stringify(message), { caller: LOCAL_USER, connection, messageStream: () => stream, end }),
    );
  const answered = [];
  for (const request of REQUESTS) answered.push(JSON.parse((await send(request)).frame).id);
  await mock.drain({ callMs: 0, taskMs: 0 });
  await mock.close();
  return answered;
}

test('a damaged recording is refused, or else it is shown and answers every request', async () => {
  const file = newFile();
  const damaged = fc.oneof(
    { arbitrary: mutated(LINES).map(textOf), weight: 6 },
    { arbitrary: edited(textOf(LINES)), weight: 1 },
    { arbitrary: fc.shuffledSubarray(LINES.slice(1)).map((lines) => textOf([LINES[0], ...lines])), weight: 1 },
  );
  const unprintable = everywhere(LINES, UNPRINTABLE).map((lines) => [textOf(lines)]);
  await fc.assert(
    fc.asyncProperty(damaged, async (text) => {
      writeFileSync(file, text);
      let shown;
      try {
        shown = inspect(file);
      } catch (error) {
        if (!(error instanceof ToolkitError)) throw error;
        return void expect([error.blame, error.message]).toEqual(['usage', expect.stringMatching(/line \d/)]);
      }
      expect(timelineHtml([shown])).toBeDefined();
      expect(await answeredBy(shown.script)).toEqual(REQUESTS.map(({ id }) => id));
    }),
    { ...runs(200 + unprintable.length), examples: unprintable },
  );
});

const ANSWERS_ALL = `require('node:readline').createInterface(process.stdin).on('line', (line) =>
  console.log(JSON.stringify({ jsonrpc: '2.0', id: JSON.parse(line).id, result: {} })))`;

test.for(['record', 'replay --serve'])('%s outlives a value that is no text, in every place', async (command) => {
  const file = newFile();
  writeFileSync(file, textOf(LINES));
  const messages = [
    ...REQUESTS,
    { id: 7, method: 'resources/subscribe', params: { uri: 'a://b', _meta: { progressToken: 1 } } },
    { method: 'notifications/cancelled', params: { requestId: 1 } },
  ];
  const odd = messages.flatMap((message) => everywhere(message, UNPRINTABLE)).map((client) => ({ client }));
  const words =
    command === 'record'
      ? ['record', '-o', file, '--', process.execPath, '-e', ANSWERS_ALL]
      : ['replay', file, '--serve'];
  const { stdout, stderr } = await cli(words, { input: inputOf([...odd, { client: { id: 'last', method: 'ping' } }]) });
  expect(stderr).not.toMatch(/Cannot convert/);
  expect(stdout).toContain('"id":"last"');
});
