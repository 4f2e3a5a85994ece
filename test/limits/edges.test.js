// Each limit at its stated value, and one past it.
import { beforeAll, expect, test } from 'vitest';
import { limits } from '../../src/common/limits.ts';
import { inspectSchema } from '../../src/schema/inspect.ts';
import { Listing } from '../../src/server/catalog/listing.ts';
import { accept, keyed, TAKES_TASKS } from '../state/desk.js';
import { serveHttp, until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { http, initializeRequest, modernHeaders, modernRequest, open, serveStdio } from '../support/wire.js';

const EDGES = repoPath('test/limits/edges.mcp.js');

let url;
beforeAll(async () => {
  ({ url } = await serveHttp(EDGES, ['--store', `${project()}/store.db`]));
});

/** The first message of the response, as text. */
async function send(method, params, pad = (frame) => frame) {
  const request = modernRequest(method, params, TAKES_TASKS);
  const response = await open(url, { body: pad(JSON.stringify(request)), headers: modernHeaders(request) });
  await until(() => response.text, 2);
  response.close();
  return response.text;
}

const call = (name, args, extra) => send('tools/call', { name, arguments: args, ...extra });
const listen = (notifications) => send('subscriptions/listen', { notifications });
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const nested = (levels, wrap) => times(levels, () => 0).reduce(wrap, {});

/** What `make` gives for the text that brings its JSON to this length. */
const sized = (length, make) => make('x'.repeat(length - JSON.stringify(make('')).length));

function verdictOn(schema) {
  try {
    return inspectSchema(schema) && 'result';
  } catch (error) {
    return error.message;
  }
}

test.for(
  Object.entries({
    requestBytes: (size) => send('tools/call', { name: 'take' }, (frame) => frame.padEnd(size)),
    jsonDepth: (size) =>
      call(
        'take',
        nested(size - 3, (inner) => ({ inner })),
      ),
    uriLength: (size) => send('resources/read', { uri: 'page://'.padEnd(size, 'x') }),
    capabilityBytes: async (size) =>
      (
        await http(url, {
          body: initializeRequest(
            '2025-11-25',
            sized(size, (text) => ({ experimental: { a: { text } } })),
          ),
        })
      ).text,
    subscribedUris: (size) => listen({ resourceSubscriptions: times(size, (index) => `page://${index}`) }),
    watchedTasks: (size) => listen({ taskIds: times(size, String) }),
    questionsPerRound: (count) => call('ask', { count }),
    answerBytes: (size) => call('ask', {}, { inputResponses: { a: sized(size, (value) => accept({ value })) } }),
    storedValueBytes: (size) => call('keep', { length: size - 2 }),
    storedKeyLength: (size) => call('keep', { key: 'k'.repeat(size) }),
    'storedKeyLength for idempotency': (size) => call('take', {}, keyed('k'.repeat(size))),
    schemaBytes: (size) => verdictOn(sized(size, (description) => ({ description }))),
    schemaDepth: (size) => verdictOn(nested(size, (items) => ({ items }))),
    subschemas: (size) => verdictOn({ anyOf: times(size - 1, () => ({})) }),
  }),
)('%s', async ([name, attempt]) => {
  const limit = limits[name.split(' ')[0]];
  const within = await attempt(limit);
  expect(within).toMatch(/result|acknowledged/);
  expect(within).not.toMatch(/isError|limit/);
  expect(await attempt(limit + 1)).toMatch(/limit (is|of) \d|to \d+ characters/);
});

test.for([
  ['waitingCallsPerCaller', 'hold'],
  ['runningTasksPerCaller', 'job'],
])('%s', async ([name, tool]) => {
  const server = serveStdio(EDGES, ['--store', `${project()}/store.db`]);
  for (let count = 0; count <= limits[name]; count++)
    server.send(modernRequest('tools/call', { name: tool }, TAKES_TASKS));
  await until(() => server.messages().length > limits[name], 100);
  const refused = server.messages().filter(({ result }) => result.isError);
  expect(refused.map(({ result }) => result.content[0].text)).toEqual([
    expect.stringContaining(`limit of ${limits[name]}`),
  ]);
});

test.for([
  ['pageItems', (extra) => times(limits.pageItems + extra, () => 'item')],
  ['pageBytes', (extra) => times(4 + extra, () => 'x'.repeat(limits.pageBytes / 4 - 2))],
])('%s', ([, itemsWith]) => {
  const firstPage = (items) =>
    new Listing('tools', new Map(items.map((item, index) => [String(index), { item, definition: {} }]))).page().result;
  expect(firstPage(itemsWith(0)).nextCursor).toBeUndefined();
  expect(firstPage(itemsWith(1)).tools).toHaveLength(itemsWith(0).length);
});
