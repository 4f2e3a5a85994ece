import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect, startWebhookReceiver } from '../../src/client/index.ts';
import { cleanUp } from '../support/cleanup.js';
import { serveHttp } from '../support/cli.js';
import { project } from '../support/project.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { NAME, numbers, poll, upTo } from './shop.js';

const SOURCE = `export default class {
  /** @event order.shipped */
  shipped(_: {}, order: { writer: number; n: number }) { return true; }
  async ship(writer: number, from: number, count: number) {
    const numbers = Array.from({ length: count }, (_, index) => from + index);
    await Promise.all(numbers.map((n) => this.publish('order.shipped', { writer, n }, { id: writer + '-' + n })));
  }
}`;
const TOKEN = 'a-made-up-token-of-enough-length';
const WRITERS = 4;
const EACH = 25_000;
const BATCH = 50;

const STORES = [
  ['SQLite', async () => join(project(), 'store.db')],
  ...(hasRedis ? [['Redis', async () => (await startRedis()).url]] : []),
];

async function instance(folder, store, ...flags) {
  const args = ['--store', store, '--allow-webhook', 'http://127.0.0.1', ...flags];
  const server = await serveHttp(folder, args, { env: { MCPRIG_BEARER_TOKEN: TOKEN } });
  const client = await connect({ url: server.url, headers: { authorization: `Bearer ${TOKEN}` } });
  cleanUp(() => client.close());
  return { server, client };
}

test.each(STORES)(
  'on %s, 100,000 events through two instances and a kill -9 are polled in order',
  async (_, storeOf) => {
    const [folder, store] = [project({ 'shop.mcp.ts': SOURCE }), await storeOf()];
    const instances = [await instance(folder, store), await instance(folder, store)];
    let turn = 0;
    let killing;
    let failures = 0;
    /** As behind a load balancer: each request goes to the next instance, and to the other if that is dead. */
    const balanced = (request) => {
      const index = turn++ % 2;
      return request(instances[index].client).catch((error) => {
        if (!killing || index !== 0) throw error;
        failures++;
        return request(instances[1].client);
      });
    };
    const start = (await poll(instances[0].client)).cursor;

    async function write(writer) {
      for (let from = 0; from < EACH; from += BATCH) {
        if (writer === 0 && from === EACH * 0.4) killing = instances[0].server.stop('SIGKILL');
        const result = await balanced((client) => client.callTool('ship', { writer, from, count: BATCH }));
        expect(result.isError).toBeUndefined();
      }
    }
    async function read(request, isDone) {
      const events = [];
      for (let cursor = start; ; ) {
        const isLast = isDone();
        const page = await request((client) => poll(client, { cursor }));
        expect(page.truncated).toBe(false);
        events.push(...page.events);
        cursor = page.cursor;
        if (isLast && !page.hasMore) return events;
      }
    }
    let isWritten = false;
    const writing = Promise.all(upTo(WRITERS).map(write)).finally(() => {
      isWritten = true;
    });
    const [events] = await Promise.all([read(balanced, () => isWritten), writing]);

    expect([await killing, failures > 0]).toEqual(['SIGKILL', true]);
    // A call that was killed before it answered is made again, so only its events may come twice.
    const distinct = [...new Map(events.map((event) => [event.eventId, event])).values()];
    expect(events.length - distinct.length).toBeLessThanOrEqual(WRITERS * BATCH);
    for (const writer of upTo(WRITERS))
      expect(numbers(distinct.filter(({ data }) => data.writer === writer))).toEqual(upTo(EACH));
    // New processes find the same events in the same order.
    const { client } = await instance(folder, store, '--workers', '2');
    const idsOf = (list) => list.map(({ eventId }) => eventId).join();
    expect(
      idsOf(
        await read(
          (request) => request(client),
          () => true,
        ),
      ) === idsOf(events),
    ).toBe(true);
  },
);

test.each(STORES)('on %s, a webhook goes on from another instance after a kill -9', async (_, storeOf) => {
  const [folder, store] = [project({ 'shop.mcp.ts': SOURCE }), await storeOf()];
  const [first, second] = [await instance(folder, store), await instance(folder, store)];
  const receiver = await startWebhookReceiver();
  cleanUp(() => receiver.close());
  const subscription = await first.client.followEvents(NAME, { receiver });
  await second.client.callTool('ship', { writer: 0, from: 0, count: 2_000 });
  const early = await subscription.take(100);
  await first.server.stop('SIGKILL');
  const all = [...early, ...(await subscription.take(1_900, { timeoutMs: 100_000 }))];
  expect(numbers(all).sort((a, b) => a - b)).toEqual(upTo(2_000));
});
