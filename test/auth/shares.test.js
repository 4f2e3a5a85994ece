// One caller cannot use up a limit that others need.
import { expect, test } from 'vitest';
import { limits } from '../../src/common/limits.ts';
import { ANONYMOUS, GUEST, LOCAL_USER, sharesServer } from '../../src/server/caller.ts';
import { Quota } from '../../src/server/quota.ts';
import { Streams } from '../../src/server/subscriptions/streams.ts';
import { serveHttp } from '../support/cli.js';
import { project } from '../support/project.js';
import { http, initializeRequest, legacyRequest } from '../support/wire.js';
import { ALL_MODULES, bearer, issuer } from './support.js';

const user = (id) => ({ id, anonymous: false, issuer: 'https://id.example' });

test('each caller gets a fifth of the sessions, on each instance, and callers without a token half', async () => {
  const mock = await issuer();
  const flags = ['--issuer', mock.origin, '--audience', 'shop', '--max-sessions', '10', '--name', 'shop'];
  const store = ['--store', `${project()}/store.db`];
  const [a, b] = await Promise.all([0, 1].map(() => serveHttp(ALL_MODULES, [...flags, ...store])));
  const [first, second] = await Promise.all(
    ['user-1', 'user-2'].map(async (sub) => bearer(await mock.sign({ sub, aud: 'shop' }))),
  );
  const greet = async ({ url }, headers, count) => {
    const replies = [];
    while (replies.length < count) replies.push(await http(url, { body: initializeRequest('2025-11-25'), headers }));
    return replies;
  };
  const statuses = (replies) => replies.map(({ status }) => status);
  const inSession = (reply) => ({ ...first, 'mcp-session-id': reply.headers['mcp-session-id'] });

  const own = await greet(a, first, 3);
  expect(statuses(own)).toEqual([200, 200, 503]);
  expect(own[2].body.error.message).toContain('limit of 2 sessions for one caller');
  expect(statuses(await greet(a, {}, 6))).toEqual([200, 200, 200, 200, 200, 503]);
  expect(statuses(await greet(a, second, 1))).toEqual([200]);

  const [elsewhere] = await greet(b, first, 1);
  const ping = () => http(a.url, { body: legacyRequest('ping'), headers: inSession(elsewhere) });
  expect((await ping()).status).toBe(503);
  await http(a.url, { method: 'DELETE', headers: inSession(own[0]) });
  expect((await ping()).status).toBe(200);
});

test("one caller's streams leave room for another's", () => {
  const streams = new Streams({ add() {} });
  const open = Array.from({ length: limits.streamsPerCaller }, () => ({ caller: user('user-1') }));
  for (const stream of open) {
    expect(streams.refusal(stream.caller)).toBeUndefined();
    streams.add(stream);
  }
  expect(streams.refusal(user('user-1')).message).toContain(`${limits.streamsPerCaller} open streams for one caller`);
  expect(streams.refusal(user('user-2'))).toBeUndefined();
  streams.delete(open[0]);
  expect(streams.refusal(user('user-1'))).toBeUndefined();
});

test.for([
  [user('user-1'), 2],
  [GUEST, 5],
  [ANONYMOUS, 10],
  [LOCAL_USER, 10],
])('%j may take %i of 10', ([caller, most]) => {
  const quota = new Quota('things', 10, 2, { isCapped: sharesServer });
  const releases = Array.from({ length: most }, () => quota.take(caller));
  expect(() => quota.take(caller)).toThrow(`limit of ${most} things`);
  releases[0]();
  expect(quota.refusal(caller)).toBeUndefined();
});
