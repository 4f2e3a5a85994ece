// A callback's host name is resolved by a mock, and only ever to this test's own listener.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, test, vi } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { NAME, shop } from './shop.js';

const asked = vi.hoisted(() => []);
vi.mock('node:dns', async (original) => ({
  ...(await original()),
  lookup(hostname, _options, done) {
    asked.push(hostname);
    queueMicrotask(() => done(null, [{ address: '127.0.0.1', family: 4 }]));
  },
}));

test('a host name that resolves to a private address gets no connection', async () => {
  let connections = 0;
  const listener = createServer((socket) => {
    connections++;
    socket.destroy();
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  cleanUp(() => void listener.close());
  const url = `https://hooks.example.test:${listener.address().port}/hook`;
  const delivery = { mode: 'webhook', url, secret: `whsec_${'A'.repeat(32)}` };
  const client = await (await shop()).as();
  const { rpc } = await client.request('events/subscribe', { name: NAME, delivery }).catch((error) => error);
  expect(rpc).toMatchObject({ code: -32027, data: { reason: 'connection_refused' } });
  expect({ asked, connections }).toEqual({ asked: ['hooks.example.test'], connections: 0 });
});
