import { expect, test } from 'vitest';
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
