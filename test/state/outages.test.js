import { once } from 'node:events';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext, createServer as createTlsServer } from 'node:tls';
import { beforeAll, describe, expect, test } from 'vitest';
import { selfSigned } from '../client/certificate.js';
import { cleanUp } from '../support/cleanup.js';
import { until } from '../support/cli.js';
import { project } from '../support/project.js';
import { hasRedis, routeTo, startRedis } from '../support/redis.js';
import { Database } from '../support/sqlite.js';
import { textOf } from '../support/wire.js';
import {
  ADA,
  acted,
  effectsOf,
  failureOf,
  instance,
  instances,
  keyed,
  newId,
  newStore,
  onStdio,
  preloading,
  release,
  said,
  sessionAt,
  TAKES_TASKS,
  updatedUris,
  YES,
} from './desk.js';

const UNAVAILABLE = { code: 'DEPENDENCY_UNAVAILABLE', retryable: true };

const recovered = (server) => until(async () => /^\d+$/.test(await server.text('add', { key: 'up' })), 50);

// Instances that start together on a cold cache would each compile the modules.
beforeAll(() => onStdio(newStore()).call('plain'));

describe.concurrent('SQLite', () => {
  test('is not opened for a plain call, and a file that is no store fails only what needs one', async () => {
    const file = newStore();
    const server = onStdio(file);
    expect([await server.text('plain'), existsSync(file)]).toEqual(['plain', false]);
    writeFileSync(file, 'not a database'.repeat(100));
    const reply = await server.call('scarce');
    expect([failureOf(reply), said(reply).includes(file)]).toMatchObject([UNAVAILABLE, false]);
    await server.logged(/not a database/);
    rmSync(file);
    expect(await server.text('scarce')).toBe('granted');
  });

  test('held by another program fails every waiting write, and then recovers', async () => {
    const file = newStore();
    const server = onStdio(file);
    await recovered(server);
    const holder = new Database(file);
    holder.exec('PRAGMA busy_timeout = 5000; BEGIN IMMEDIATE');
    const replies = Promise.all(Array.from({ length: 40 }, () => server.call('scarce')));
    expect(await server.text('plain')).toBe('plain');
    for (const reply of await replies) expect(failureOf(reply)).toMatchObject(UNAVAILABLE);
    holder.exec('COMMIT');
    expect(await server.text('scarce')).toBe('granted');
  });

  test('with damaged records fails closed, and mends what can be made again', async () => {
    const [file, id, key] = [newStore(), newId(), keyed(newId())];
    const first = await instance(file);
    const session = await sessionAt(first);
    await first.call('greet', { id });
    await first.call('add', { key: 'count' });
    await first.call('erase', { id }, key, {});
    const taskId = await first.startTask('job', { id });
    first.call('till', { id: newId() }).catch(() => {});
    const database = new Database(file);
    await until(() => database.prepare("SELECT key FROM records WHERE key LIKE '%:lock:%'").all().length);
    await first.stop('SIGKILL');
    database.exec(`UPDATE records SET value = CASE WHEN key LIKE '%:task:%' THEN '[2,{}]' ELSE '[1,' END`);

    const server = await instance(file, ['--call-timeout', '2s']);
    expect(await server.text('erase', { id }, key, {})).toMatch(/idempotency record is damaged/);
    expect(said(await server.task('get', taskId))).toMatch(/format version 2, and this server reads up to 1/);
    expect(await session.at(server).status()).toBe(404);
    expect(await server.text('add', { key: 'count' })).toMatch(/memory record is damaged/);
    await server.use('memory', 'set', 'count', 5);
    expect(await server.text('add', { key: 'count' })).toBe('6');
    expect(await server.text('greet', { id })).toMatch(/sealing-key record is damaged/);
    await until(async () => (await server.call('greet', { id })).result.requestState);
    release(id);
    expect(await server.text('till', { id })).toMatch(/lock record is damaged/);
    await until(async () => (await server.text('till', { id })) === 'worked', 200);
    expect(effectsOf(id).filter((effect) => effect === 'erase')).toHaveLength(1);
  });

  test('with damaged messages goes on delivering', async () => {
    const [file, uri] = [newStore(), 'desk://card/1'];
    const [a, b] = await instances(2, file);
    const stream = await a.listen({ resourceSubscriptions: [uri, `${uri}/last`] });
    await b.call('touch', { uris: [uri] });
    await until(() => updatedUris(stream).length === 1);
    new Database(file).exec(`PRAGMA busy_timeout = 5000; INSERT INTO messages (channel, text, sent)
      SELECT channel, '{"changes":[7]}', sent FROM messages LIMIT 1`);
    await until(() => updatedUris(stream).length === 3);
    await b.call('touch', { uris: [uri] });
    await until(() => updatedUris(stream).length === 4);
    expect(updatedUris(stream).at(-1)).toBe(uri);
  });
});

describe.skipIf(!hasRedis)('Redis', { concurrent: true }, () => {
  test('down from the start fails only what needs it, before any code runs', async () => {
    const [redis, id] = [await startRedis(), newId()];
    await redis.kill();
    const server = await instance(redis.url);
    const session = await sessionAt(server);
    expect([await server.text('plain'), said(await session.call('plain'))]).toEqual(['plain', 'plain']);
    const replies = [
      await server.call('till', { id }),
      await server.call('scarce'),
      await server.call('erase', { id }),
      await server.call('work', { id }, keyed(newId())),
      await server.call('job', { id }, {}, TAKES_TASKS),
      await session.call('quote', { id }),
      await server.task('get', 'f'.repeat(36)),
    ];
    for (const reply of replies) expect(failureOf(reply)).toMatchObject(UNAVAILABLE);
    expect(effectsOf(id)).toEqual([]);
    await redis.start();
    await recovered(server);
    const other = await instance(redis.url);
    await until(async () => (await session.at(other).status()) === 200);
  });

  test('lost halfway through a call invites no repeat, and a result waits for its return', async () => {
    const [redis, id, key] = [await startRedis({ durable: true }), newId(), keyed(newId())];
    const server = await instance(redis.url);
    const job = newId();
    const taskId = await server.startTask('job', { id: job });
    const reply = server.call('workAndRemember', { id }, key);
    await acted(id, 'start');
    await redis.kill();
    release(id);
    release(job);
    expect(failureOf(await reply)).toMatchObject({ ...UNAVAILABLE, retryable: false });
    await redis.start();
    expect(textOf((await server.taskWhen('completed', taskId)).result)).toBe(`did ${job}`);
    await until(async () => /may have taken effect/.test(await server.text('workAndRemember', { id }, key)));
    expect(effectsOf(id)).toEqual(['start', 'end']);
  });

  test('back empty gets live sessions, tasks and locks again, and allows no replay', async () => {
    const redis = await startRedis();
    const [a, b] = await instances(2, redis.url);
    const [holder, waiter, job, booking] = [newId(), newId(), newId(), { id: newId() }];
    const session = await sessionAt(a);
    const taskId = await a.startTask('shipJob', { id: job });
    await a.taskWhen('input_required', taskId);
    const spent = await a.answering('book', booking, ADA);
    await b.call('book', booking, spent);
    const holding = a.text('till', { id: holder });
    await acted(holder, 'start');
    await redis.kill();
    await redis.start();
    await Promise.all([a, b].map(recovered));

    release(waiter);
    const waiting = b.text('till', { id: waiter });
    await b.taskWhen('input_required', taskId);
    await b.task('update', taskId, { inputResponses: YES });
    await b.taskWhen('completed', taskId);
    await until(async () => (await session.at(b).status()) === 200);
    expect(await b.text('book', booking, spent)).toMatch(/already been used/);
    await sleep(1_200);
    expect(effectsOf(waiter)).toEqual([]);
    release(holder);
    expect([await holding, await waiting]).toEqual(['worked', 'worked']);
  });

  test('cut off from one instance leaves neither side with a stale view', async () => {
    const [redis, id, uri] = [await startRedis(), newId(), 'desk://card/1'];
    const route = await routeTo(redis);
    const [cutOff, b] = await Promise.all([instance(route.url), instance(redis.url)]);
    const session = await sessionAt(cutOff);
    const taskId = await cutOff.startTask('job', { id });
    const streams = await Promise.all([cutOff, b].map((server) => server.listen({ resourceSubscriptions: [uri] })));
    route.cut();
    await session.at(b).end();
    await b.task('cancel', taskId);
    await cutOff.call('touch', { uris: [uri] });
    await sleep(100);
    route.mend();
    await acted(id, 'aborted');
    await until(() => updatedUris(streams[0]).length >= 2 && updatedUris(streams[1]).length >= 1);
    await until(async () => (await session.status()) === 404);
    expect(await session.at(b).status()).toBe(404);
  });
});

describe.skipIf(!hasRedis)('seen from another machine, an instance', { concurrent: true }, () => {
  async function twoMachines() {
    const redis = await startRedis();
    const route = await routeTo(redis);
    const [watched, b] = await Promise.all([instance(route.url), instance(redis.url, [], preloading('elsewhere.cjs'))]);
    return { route, watched, b };
  }

  test('that is busy with synchronous work is left alone', async () => {
    const { route, watched, b } = await twoMachines();
    const [id, order] = [newId(), { id: newId() }];
    const round = await watched.answering('ship', order, YES);
    const taskId = await watched.startTask('busyJob', { id });
    // The instance and its heartbeat's thread.
    await until(() => route.connections() >= 2);
    release(`${id}-begin`);
    await acted(id, 'busy');
    const shipped = b.text('ship', order, round);
    await sleep(4_500);
    release(id);
    expect(await shipped).toBe('shipped');
    await b.taskWhen('completed', taskId);
  });

  test('that vanishes fails a held call at once, and keeps its lock and task for a minute', async () => {
    const { watched, b } = await twoMachines();
    const [holder, waiter, order] = [newId(), newId(), { id: newId() }];
    const round = await watched.answering('ship', order, YES);
    const taskId = await watched.startTask('job', { id: newId() });
    const holding = watched.call('till', { id: holder });
    await acted(holder, 'start');
    // Its connections stay open, and carry nothing.
    watched.child.kill('SIGSTOP');
    const waiting = b.text('till', { id: waiter });
    expect(failureOf(await b.call('ship', order, round)).code).toBe('INTERRUPTED');
    expect([(await b.task('get', taskId)).result.status, effectsOf(waiter)]).toEqual(['working', []]);

    await b.call('skipAhead', { ms: 65_000 });
    expect((await b.taskWhen('failed', taskId)).error.data.code).toBe('INTERRUPTED');
    await acted(waiter, 'start');
    watched.child.kill('SIGCONT');
    expect(failureOf(await holding)).toMatchObject({ code: 'INTERRUPTED', retryable: false });
    release(waiter);
    expect(await waiting).toBe('worked');
  });

  test('that is cut off loses nothing in a short outage, and gives up its locked call in a long one', async () => {
    const { route, watched, b } = await twoMachines();
    const [first, second, waiter] = [newId(), newId(), newId()];
    const taskId = await watched.startTask('job', { id: first });
    const outlasting = watched.text('till', { id: first });
    await until(() => effectsOf(first).length === 2);
    route.cut();
    release(waiter);
    const waiting = b.text('till', { id: waiter });
    await sleep(4_500);
    expect([(await b.task('get', taskId)).result.status, effectsOf(waiter)]).toEqual(['working', []]);
    route.mend();
    release(first);
    expect([await outlasting, await waiting]).toEqual(['worked', 'worked']);
    await b.taskWhen('completed', taskId);

    const holding = watched.text('till', { id: second });
    await acted(second, 'start');
    route.cut();
    await watched.call('skipAhead', { ms: 30_000 });
    expect(await holding).toMatch(/lost contact with its store.*may have taken effect/);
  });
});

describe.skipIf(!hasRedis)('Redis over TLS', () => {
  test('is reached by name, and only with a certificate that is trusted', async () => {
    const redis = await startRedis();
    const { key, cert } = selfSigned('localhost');
    const trusted = join(project({ 'cert.pem': cert }), 'cert.pem');
    // Like a hosted service, it has no certificate for a client that names no server.
    const context = createSecureContext({ key, cert });
    const front = createTlsServer({ SNICallback: (_name, use) => use(null, context) }, (socket) =>
      pipeline(socket, connect(redis.port, '127.0.0.1'), socket, () => {}),
    ).listen(0, '127.0.0.1');
    await once(front, 'listening');
    cleanUp(() => front.close());

    const url = `rediss://localhost:${front.address().port}`;
    const [trusting, wary] = await Promise.all([instance(url, [], { NODE_EXTRA_CA_CERTS: trusted }), instance(url)]);
    await recovered(trusting);
    expect(failureOf(await wary.call('scarce'))).toMatchObject(UNAVAILABLE);
    await wary.logged(/self-signed certificate/);
  });
});
