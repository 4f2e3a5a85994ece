import { beforeAll, describe, expect, test } from 'vitest';
import { until } from '../support/cli.js';
import { legacyRequest, modernRequest, notification } from '../support/wire.js';
import {
  acted,
  failureOf,
  instance,
  instances,
  lastEventId,
  newId,
  newStore,
  onStdio,
  paramsOf,
  preloading,
  release,
  said,
  sessionAt,
  updatedUris,
} from './desk.js';

const SUBSCRIPTION = 'io.modelcontextprotocol/subscriptionId';

const store = newStore();
let a;
let b;
beforeAll(async () => {
  [a, b] = await instances(2, store);
});

const newUri = () => `desk://card/${newId()}`;
const heard = (stream, uri) => until(() => updatedUris(stream).includes(uri));

describe.concurrent('a subscription', () => {
  test('is acknowledged first, hears exactly its filter from any instance, and ends gracefully', async () => {
    const [server, uri] = [await instance(store), newUri()];
    const stream = await server.listen({
      resourceSubscriptions: [uri],
      promptsListChanged: true,
      toolsListChanged: false,
    });
    const tools = await server.listen({ toolsListChanged: true });
    await a.call('grow', { id: newId() });
    await a.call('touch', { uris: [`${uri}/other`, uri] });
    await heard(stream, uri);
    await server.stop();
    const [first, second, last, ...more] = (await stream.ended).messages();
    const _meta = { [SUBSCRIPTION]: last.id };
    expect(first.params).toEqual({ _meta, notifications: { resourceSubscriptions: [uri], promptsListChanged: true } });
    expect([second.params, last.result, more]).toMatchObject([{ _meta, uri }, { _meta }, []]);
    expect(paramsOf(tools, 'notifications/tools/list_changed')).toHaveLength(1);
  });

  test('on stdio is told apart by its id, and is silent once cancelled', async () => {
    const [server, uri] = [onStdio(store), newUri()];
    const listen = () => modernRequest('subscriptions/listen', { notifications: { resourceSubscriptions: [uri] } });
    const [kept, cancelled] = [listen(), listen()];
    const of = ({ id }) => server.messages().filter(({ params }) => params?._meta?.[SUBSCRIPTION] === id);
    for (const request of [kept, cancelled]) server.send(request);
    await until(() => of(kept).length + of(cancelled).length === 2);
    server.send(notification('notifications/cancelled', { requestId: cancelled.id }));
    await server.call('plain');
    await a.call('touch', { uris: [uri] });
    await heard(server, uri);
    server.child.stdin.end();
    expect(await server.exited).toBe(0);
    expect(of(cancelled)).toHaveLength(1);
    expect(of(kept).at(-1).method).toBe('notifications/cancelled');
    expect(server.messages().filter(({ id }) => id === kept.id || id === cancelled.id)).toMatchObject([
      { id: kept.id },
    ]);
  });

  test('refuses a filter over the limits', async () => {
    const listen = (notifications) => a.listen(notifications).then((stream) => said(stream.messages()[0]));
    expect(await listen({ resourceSubscriptions: Array.from({ length: 1_001 }, newUri) })).toMatch(/limit is 1000/);
    expect(await listen({ taskIds: Array.from({ length: 101 }, newId) })).toMatch(/limit is 100/);
  });

  test('with a slow reader is coalesced and then dropped, while others go on', async () => {
    const server = await instance(newStore(), [], preloading('timers.cjs'));
    const [large, last] = [`${newUri()}/${'x'.repeat(8_000)}`, newUri()];
    const [slow, stuck] = await Promise.all([1, 2].map(() => server.listen({ resourceSubscriptions: [large, last] })));
    const quick = await server.listen({ resourceSubscriptions: [last] });
    for (const stream of [slow, stuck]) stream.incoming.pause();
    await server.call('touch', { uris: [large], times: 2_500 });
    await server.call('touch', { uris: [last] });
    await heard(quick, last);
    slow.incoming.resume();
    await until(() => slow.text.includes(`"uri":"${last}"`));
    expect(updatedUris(slow).length).toBeLessThan(2_000);
    for (const ms of [15_000, 30_000]) await server.call('fireTimers', { ms });
    stuck.incoming.resume();
    await stuck.ended;
    expect(slow.incoming.destroyed).toBe(false);
    await until(() => /^:$/m.test(quick.text));
  });
});

describe.concurrent('a legacy session', () => {
  test('is the same at every instance, outlasts a restart, and ends everywhere', async () => {
    const [first, uri] = [await instance(store), newUri()];
    const session = await sessionAt(first, '2025-06-18');
    await session.ask('resources/subscribe', { uri });
    await first.stop('SIGKILL');
    const stream = await session.at(a).stream();
    await b.call('touch', { uris: [uri] });
    await heard(stream, uri);
    expect(await session.at(b).end()).toBe(200);
    await stream.ended;
    expect([await session.at(a).status(), await session.at(b).status()]).toEqual([404, 404]);
  });

  test('loses no subscription made at two instances at once', async () => {
    const session = await sessionAt(a);
    const stream = await session.stream();
    const uris = Array.from({ length: 30 }, newUri);
    await Promise.all(uris.map((uri, n) => session.at(n % 2 ? a : b).ask('resources/subscribe', { uri })));
    await b.call('touch', { uris });
    await heard(stream, uris.at(-1));
    expect(updatedUris(stream)).toEqual(uris);
  });

  test('has one stream, wherever it was opened last', async () => {
    const session = await sessionAt(a);
    const first = await session.stream();
    const second = await session.at(b).stream();
    await first.ended;
    expect([first.incoming.complete, second.incoming.complete]).toEqual([true, false]);
  });

  test('cancels a call that runs on another instance', async () => {
    const [session, id] = [await sessionAt(a), newId()];
    const call = legacyRequest('tools/call', { name: 'job', arguments: { id } });
    const reply = session.post(call);
    await acted(id, 'start');
    await session.at(b).post(notification('notifications/cancelled', { requestId: call.id }));
    await acted(id, 'aborted');
    expect((await reply).messages()).toEqual([]);
  });
});

describe.concurrent('Last-Event-ID', () => {
  test('brings the changes that were missed, or from another instance, all that may have been', async () => {
    const [session, seen, missed] = [await sessionAt(a), newUri(), newUri()];
    for (const uri of [seen, missed]) await session.ask('resources/subscribe', { uri });
    const stream = await session.stream();
    await a.call('touch', { uris: [seen] });
    await heard(stream, seen);
    stream.close();
    await a.call('touch', { uris: [missed] });
    for (const [server, expected] of [
      [a, [missed]],
      [b, [seen, missed]],
    ]) {
      const resumed = await session.at(server).stream(lastEventId(stream));
      await heard(resumed, missed);
      expect(updatedUris(resumed)).toEqual(expected);
    }
  });

  async function brokenCall(session, id) {
    const stream = await session.open('tools/call', {
      name: 'narrate',
      arguments: { id },
      _meta: { progressToken: 1 },
    });
    await until(() => stream.messages().length > 0);
    stream.close();
    return lastEventId(stream);
  }

  test.each(['2025-03-26', '2025-11-25'])(
    'brings the rest of a %s call at any instance, to its session only',
    async (revision) => {
      const [session, id] = [await sessionAt(a, revision), newId()];
      const eventId = await brokenCall(session, id);
      const early = await session.at(b).stream(eventId);
      release(id);
      for (const resumed of [await early.ended, await (await session.stream(eventId)).ended])
        expect(resumed.messages()).toMatchObject([
          { params: { progress: 2 } },
          { result: { content: [{ text: 'told' }] } },
        ]);
      expect((await (await (await sessionAt(a)).stream(eventId)).ended).text).not.toMatch(/told/);
    },
  );

  test('is refused for a stream that a newer one replaced, on this instance or another', async () => {
    for (const server of [a, b]) {
      const session = await sessionAt(a);
      const first = await session.stream();
      await until(() => lastEventId(first));
      const openedBy = Date.now();
      await until(() => Date.now() > openedBy);
      const second = await session.at(server).stream();
      expect((await session.stream(lastEventId(await first.ended))).status).toBe(405);
      expect(second.incoming.complete).toBe(false);
    }
  });

  test('is refused once a call has been cancelled, also while it was being resumed', async () => {
    const [session, id] = [await sessionAt(a), newId()];
    const eventId = await brokenCall(session, id);
    const resumed = await session.at(b).stream(eventId);
    const requestId = JSON.parse(Buffer.from(eventId.split('.')[3], 'base64url'));
    await session.post(notification('notifications/cancelled', { requestId }));
    expect((await resumed.ended).messages()).toEqual([]);
    expect(lastEventId(resumed)).toBe(eventId);
    for (const server of [a, b]) expect((await session.at(server).stream(eventId)).status).toBe(405);
  });

  test('answers a call whose instance has died', async () => {
    const doomed = await instance(store);
    const session = await sessionAt(doomed);
    const eventId = await brokenCall(session, newId());
    await doomed.stop('SIGKILL');
    const answered = await (await session.at(b).stream(eventId)).ended;
    const { body } = answered;
    expect((await session.at(b).stream(lastEventId(answered))).status).toBe(405);
    expect([typeof body.id, failureOf(body)]).toMatchObject(['number', { code: 'INTERRUPTED', retryable: false }]);
  });
});
