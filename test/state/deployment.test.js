import { expect, test } from 'vitest';
import { until } from '../support/cli.js';
import { hasNginx, startNginx } from '../support/nginx.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { textOf } from '../support/wire.js';
import {
  ADA,
  acted,
  clientOf,
  effectsOf,
  failureOf,
  instances,
  keyed,
  newId,
  release,
  said,
  sessionAt,
  updatedUris,
  YES,
} from './desk.js';
import { CLIENTS, connect } from './official-clients.js';

const six = (action) => Promise.all(Array.from({ length: 6 }, () => action({ id: newId() })));

test.skipIf(!hasRedis || !hasNginx)(
  'three instances behind nginx repeat nothing, lose nothing and leave nothing hanging when one is killed and Redis restarts',
  async () => {
    const redis = await startRedis({ durable: true });
    const servers = await instances(3, redis.url);
    const url = await startNginx(servers.map((server) => server.url));
    const front = clientOf(url);
    const clients = await Promise.all(CLIENTS.map((kind) => connect(kind, url)));
    const uri = 'desk://card/1';

    async function everyClientIsServed() {
      for (const client of clients) {
        await six(async (args) => {
          expect(textOf(await client.callTool({ name: 'interview', arguments: args }))).toBe('Ada 36');
          expect(effectsOf(args.id)).toEqual(['start', 'end']);
        });
      }
    }
    await everyClientIsServed();

    // Requests in a row go round the instances, so each kind of work is under way on the one that will die.
    const streams = await six(() => front.listen({ resourceSubscriptions: [uri] }));
    const sessions = await six(() => sessionAt(front));
    const held = await six(async (args) => ({ args, round: await front.answering('ship', args, YES) }));
    const bookings = await six(async (args) => ({ args, round: await front.answering('book', args, ADA) }));
    const running = await six(async (args) => ({ args, taskId: await front.startTask('job', args) }));
    const calls = await six(async (args) => {
      const key = keyed(newId());
      const ended = front.call('work', args, key).catch(() => 'the proxy said that it broke');
      await acted(args.id, 'start');
      return { args, key, ended };
    });
    const legacyCalls = await six(async (args) => {
      let isStreaming = false;
      const onprogress = () => {
        isStreaming = true;
      };
      const ended = clients[2]
        .callTool({ name: 'narrate', arguments: args }, undefined, { onprogress })
        .then(textOf, (error) => error.data?.code);
      await until(() => isStreaming);
      return { args, ended };
    });
    const finished = await six(async (args) => {
      release(args.id);
      return front.taskWhen('completed', await front.startTask('job', args));
    });
    for (const { args, round } of bookings.slice(0, 3)) await front.call('book', args, round);

    const [doomed, ...survivors] = servers;
    await doomed.stop('SIGKILL');
    await redis.kill();
    expect(await front.text('plain')).toBe('plain');
    for (const { args } of [...running, ...calls, ...legacyCalls]) release(args.id);
    await redis.start();
    for (const server of survivors) await until(async () => (await server.task('get', finished[0].taskId)).result);

    const outcomes = await Promise.all([
      Promise.all(
        held.map(async ({ args, round }) => {
          const reply = await front.call('ship', args, round);
          await front.call('ship', args, round);
          expect(effectsOf(args.id)).toEqual(reply.result.isError ? ['start'] : ['start', 'ship']);
          return failureOf(reply)?.code ?? said(reply);
        }),
      ),
      Promise.all(
        running.map(async ({ args, taskId }) => {
          const task = await until(async () => {
            const { result } = await front.task('get', taskId);
            return result.status !== 'working' && result;
          }, 100);
          expect(effectsOf(args.id)).toEqual(['start']);
          return task.error?.data.code ?? task.status;
        }),
      ),
      Promise.all(
        calls.map(async ({ args, key, ended }) => {
          await ended;
          const reply = await until(async () => {
            const repeat = await front.call('work', args, key);
            return failureOf(repeat)?.code !== 'RATE_LIMITED' && repeat;
          }, 100);
          expect(effectsOf(args.id)).toEqual(reply.result.isError ? ['start'] : ['start', 'end']);
          return failureOf(reply)?.code ?? said(reply);
        }),
      ),
      Promise.all(legacyCalls.map(({ ended }) => ended)),
    ]);
    const twoOfSixCutShort = (success) => [...Array(2).fill('INTERRUPTED'), ...Array(4).fill(success)];
    expect(outcomes.map((kind) => kind.sort())).toEqual(
      ['shipped', 'completed', 'worked', 'told'].map(twoOfSixCutShort),
    );

    for (const task of finished) expect((await front.task('get', task.taskId)).result).toEqual(task);
    for (const { args, round } of [...bookings, ...bookings]) await front.call('book', args, round);
    for (const { args } of bookings) expect(effectsOf(args.id)).toEqual(['book']);
    for (const session of sessions) expect(said(await session.call('plain'))).toBe('plain');

    // A stream on the dead instance has closed. The others were told to fetch again, and still hear changes.
    const alive = streams.filter((stream) => !stream.incoming.destroyed);
    expect(alive).toHaveLength(4);
    const counts = alive.map((stream) => updatedUris(stream).length);
    expect(counts).not.toContain(0);
    await front.call('touch', { uris: [uri] });
    await until(() => alive.every((stream, n) => updatedUris(stream).length > counts[n]));
    await everyClientIsServed();
  },
);
