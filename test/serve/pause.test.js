import { expect, test } from 'vitest';
import { LOCAL_USER } from '../../src/server/caller.ts';
import { receive } from '../../src/server/dispatch/dispatch.ts';
import { Server } from '../../src/server/server.ts';
import { IN_MEMORY } from '../../src/store/store.ts';

test('a reload keeps requests waiting, but neither answers nor a shutdown', async () => {
  const server = new Server({ store: { address: IN_MEMORY, name: 'paused' } });
  const endings = [];
  const exchange = {
    caller: LOCAL_USER,
    connection: {},
    messageStream: () => {},
    end: (ending) => endings.push(ending),
  };
  server.pause();
  receive(server, '{"jsonrpc":"2.0","id":1,"method":"ping"}', exchange);
  receive(server, '{"jsonrpc":"2.0","id":"q","result":{}}', exchange);
  await server.drain({ callMs: 0, taskMs: 0 });
  expect(endings).toEqual(['accepted']);
  server.resume();
  await expect.poll(() => endings[1]?.error.message).toMatch(/shutting down/);
  await server.close();
});
