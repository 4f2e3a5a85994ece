import { expect, test } from 'vitest';
import { shownEvent, summarize } from '../../src/features/timeline/describe.ts';
import { passiveFindings } from '../../src/features/timeline/passive-findings.ts';
import { Search } from '../../src/features/timeline/search.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { received, sent, timelineOf } from './events.js';
import { request, response } from './support.js';

const head = (at, exchange, method = 'POST') => ({ kind: 'request', at, exchange, method, url: '', headers: {} });
const status = (at, exchange, code) => ({ kind: 'response', at, exchange, status: code, headers: {} });

const rowsOf = ({ entries }) =>
  entries.map(({ kind, method, outcome, durationMs, events }) => [kind, method, outcome, durationMs, events.length]);

test('each side has its own ids, and answers may come in any order', () => {
  const timeline = timelineOf([
    sent(0, request(1, 'tools/call')),
    sent(1, request(2, 'ping')),
    received(2, request(1, 'roots/list')),
    received(3, response('2', {})),
    sent(7, response(1, { roots: [] })),
    received(9, response(1, { isError: true })),
    received(10, response(1, {})),
    received(11, 'Listening…'),
    sent(12, request(3, 'tools/call')),
    sent(20, { jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 3 } }),
    sent(21, [request(4, 'ping'), request(5, 'ping')]),
    received(22, [response(5, {})]),
  ]);
  expect(rowsOf(timeline)).toEqual([
    ['request', 'tools/call', 'error', 9, 2],
    ['request', 'ping', 'ok', 2, 2],
    ['request', 'roots/list', 'ok', 5, 2],
    ['response', '', undefined, undefined, 1],
    ['malformed', '', 'error', undefined, 1],
    ['request', 'tools/call', 'cancelled', 8, 1],
    ['notification', 'notifications/cancelled', undefined, undefined, 1],
    ['request', 'ping', 'waiting', undefined, 1],
    ['request', 'ping', 'ok', 1, 2],
  ]);
});

test('HTTP heads and error bodies go with their messages', () => {
  const timeline = timelineOf(
    [
      ...[head(0, 1), sent(0, request(1, 'ping'), 1), status(2, 1, 200), received(3, response(1, {}), 1)],
      ...[head(4, 2), sent(4, request(2, 'ping'), 2), status(6, 2, 502), received(6, 'Bad gateway', 2)],
      ...[head(7, 3, 'GET'), status(8, 3, 405)],
      ...[head(9, 4), sent(9, request(3, 'tools/call'), 4), { kind: 'end', by: 'client', at: 19, exchange: 4 }],
    ],
    'http',
  );
  expect(rowsOf(timeline)).toEqual([
    ['request', 'ping', 'ok', 3, 4],
    ['request', 'ping', 'error', 2, 4],
    ['http', 'GET', 'ok', 1, 2],
    ['request', 'tools/call', 'cancelled', 10, 2],
  ]);
});

test('checks that start late still mark the earlier frames', () => {
  const timeline = timelineOf([sent(0, request(1, 'initialize', {})), received(1, 'Listening…')]);
  timeline.inspectWith(passiveFindings());
  expect(timeline.entries.map(({ findings }) => findings?.map(({ id, status }) => [id, status]))).toEqual([
    undefined,
    [['stdio.clean-stdout', 'fail']],
  ]);
});

test('a secret is not shown, not cut in half, and not found, even if it is learnt late', async () => {
  const secret = 'k9Zq4mTw81xLp0Rv';
  const { entries } = timelineOf([
    sent(0, request(1, 'tools/call', { name: 'say', arguments: { text: `${'.'.repeat(143)}${secret} Apple` } })),
  ]);
  const secrets = new Redactor();
  const search = new Search(secrets);
  const count = async (text) => (await search.filter(entries, text, new AbortController().signal)).length;
  expect(await count('k9Zq')).toBe(1);
  secrets.addCredential('API_KEY', secret);
  expect([await count('k9Zq'), await count('apple say'), await count('apple pear'), await count('(')]).toEqual([
    0, 1, 0, 0,
  ]);
  const [event] = entries[0].events;
  expect(summarize(event, secrets) + JSON.stringify(shownEvent(event, secrets))).not.toContain('k9Zq');
});

test('a request whose connection or HTTP response ends says so, unless its answer may still come', () => {
  const end = (at, by, more) => ({ kind: 'end', at, by, ...more });
  const endingsOf = ({ entries }) => entries.map(({ outcome, ending }) => [outcome, ending]);
  const asked = [sent(0, request(1, 'ping')), received(1, response(1, {})), sent(2, request(2, 'ping'))];
  expect(endingsOf(timelineOf([...asked, end(3, 'server', { reason: 'It exited.' })]))).toEqual([
    ['ok', undefined],
    ['lost', 'It exited.'],
  ]);
  expect(timelineOf([...asked, end(3, 'client', { reason: 'It left.' })]).entries[1].outcome).toBe('closed');
  // Each POST of the HTTP+SSE transport ends like this.
  expect(timelineOf([...asked, end(3, 'server')], 'sse').entries[1].outcome).toBe('waiting');
  const post = (id, code, by) => [
    head(0, id),
    sent(0, request(id, 'ping'), id),
    status(1, id, code),
    end(2, by, { exchange: id }),
  ];
  const events = [
    ...post(1, 200, 'server'),
    ...post(2, 200, 'client'),
    ...post(3, 202, 'server'),
    ...post(4, 200, 'server'),
    received(3, response(4, {})),
  ];
  expect(endingsOf(timelineOf(events, 'http'))).toEqual([
    ['lost', 'The HTTP response ended with no answer.'],
    ['cancelled', undefined],
    ['waiting', undefined],
    ['ok', undefined],
  ]);
});
