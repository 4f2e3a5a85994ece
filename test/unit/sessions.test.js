import { expect, test } from 'vitest';
import { ServerLog } from '../../src/server/log.ts';
import { pass, serveTools, slowTool, summaryOf, track } from './server.js';

const IDLE_MS = 10_000;
/** A session may outlive its idle time by a tenth. */
const EXPIRED_MS = IDLE_MS * 1.1 + 1;

const serve = (limits) => serveTools([slowTool('work').tool], { sessions: { idleMs: IDLE_MS, ...limits } });

test('a session that is used stays, and one that is left idle expires', async () => {
  const server = serve();
  const [used, left] = [await server.openSession(), await server.openSession()];
  for (let round = 0; round < 3; round++) {
    await pass(IDLE_MS - 1);
    expect(await used.ping()).toBe(200);
  }
  expect(await left.ping()).toBe(404);
  await pass(EXPIRED_MS);
  expect(await used.ping()).toBe(404);
});

test('a session that waits for a call is not idle', async () => {
  const session = await serve().openSession();
  const call = track(session.ask('tools/call', { name: 'work', arguments: { ms: 3 * IDLE_MS } }));
  await pass(0);
  await pass(3 * IDLE_MS);
  expect(summaryOf(call.outcome.body.result)).toBe('done');
  expect(await session.ping()).toBe(200);
});

test('a session that has expired makes room for another', async () => {
  const server = serve({ most: 1 });
  expect([(await server.openSession()).status, (await server.openSession()).status]).toEqual([200, 503]);
  await pass(EXPIRED_MS);
  expect((await server.openSession()).status).toBe(200);
});

const startWork = (session) => track(session.ask('tools/call', { name: 'work', arguments: { ms: IDLE_MS } }));
const ENDED = { status: 200, body: { error: { code: -32603, message: expect.stringMatching(/session has ended/) } } };

test('eviction takes an idle session first, then one with a stream, and last one with a call, which gets an error', async () => {
  const lines = [];
  const log = new ServerLog((line) => lines.push(line));
  const server = serveTools([slowTool('work').tool], { log, sessions: { evictAt: 3 } });
  const openBusy = async () => {
    const call = startWork(await server.openSession());
    await pass(1);
    return call;
  };
  const call = await openBusy();
  const listening = await server.openSession();
  await listening.listen();
  await pass(1);
  const idle = await server.openSession();
  await openBusy();
  expect([await idle.ping(), await listening.ping()]).toEqual([404, 200]);
  await openBusy();
  expect([await listening.ping(), call.outcome]).toEqual([404, undefined]);
  await openBusy();
  expect(call.outcome).toMatchObject(ENDED);
  expect(lines.flatMap((line) => /At the limit of 3 sessions.*(idle|stream|call)/.exec(line)?.[1] ?? [])).toEqual([
    'idle',
    'stream',
    'call',
  ]);
  await pass(IDLE_MS);
});

test('a call whose session is deleted gets an error', async () => {
  const session = await serve().openSession();
  const call = startWork(session);
  await pass(0);
  await session.end();
  await pass(0);
  expect(call.outcome).toMatchObject(ENDED);
});
