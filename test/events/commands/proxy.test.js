import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startWebhookReceiver } from '../../../src/client/index.ts';
import { bearer, issuer } from '../../auth/support.js';
import { listen } from '../../conformance/servers/reference.js';
import { hostOf, rawServer, proxyHttp as startProxy } from '../../proxy/hosts.js';
import { cleanUp } from '../../support/cleanup.js';
import { cli, until } from '../../support/cli.js';
import { project } from '../../support/project.js';
import { connected, idsOf, PATIENT, SHIPPED, SHOP, ship, shopOnHttp } from './support.js';

const EVENTS = 'io.modelcontextprotocol/events';
const proxyHttp = (target, flags) => startProxy(target, flags, { env: PATIENT });
const modesOf = async (client) => Object.fromEntries((await client.list('events')).map((t) => [t.name, t.delivery]));
const poll = (client, name, cursor = null) => client.request('events/poll', { name, cursor });

test.each(['stdio', 'http'])('a proxy of a server on %s passes the checks of events', async (transport) => {
  // A server that the proxy starts would inherit its slow clock, and be late with each heartbeat.
  const { url } = await (transport === 'http'
    ? proxyHttp(await shopOnHttp())
    : proxyHttp([SHOP[1]], ['--env', 'TEST_CLOCK_SPEED=1']));
  const { json } = await cli(['conformance', url, '--only', 'events', '--allow-calls', 'ship', '--json']);
  expect(json.checks.filter(({ status }) => status === 'fail' || status === 'warn')).toEqual([]);
  const passed = json.checks.filter(({ status }) => status === 'pass').map(({ id }) => id);
  expect(passed).toEqual(
    expect.arrayContaining(['events.stream-replay', 'events.poll-replay', 'events.param-headers']),
  );
});

test('anonymous callers who share a process get only their own streams, and no webhooks', async () => {
  const { url } = await proxyHttp([SHOP[1]]);
  const [ann, bob] = [await connected({ url }), await connected({ url })];
  const eu = await ann.followEvents(SHIPPED, { arguments: { region: 'eu' } });
  const us = await bob.followEvents(SHIPPED, { arguments: { region: 'us' } });
  for (const [id, region] of Object.entries({ A: 'eu', B: 'us', C: 'eu' })) await ship(ann, id, region);
  expect(idsOf(await eu.take(2))).toEqual(['A', 'C']);
  await eu.close();
  await ship(ann, 'D', 'us');
  expect(idsOf(await us.take(2))).toEqual(['B', 'D']);
  expect((await modesOf(ann))[SHIPPED].sort()).toEqual(['poll', 'push']);
  const delivery = { url: 'not a URL' };
  await expect(ann.request('events/unsubscribe', { name: SHIPPED, delivery })).rejects.toThrow('-32024');
});

test("a signed-in caller cannot end or take over another's webhook", async () => {
  const [receiver, signer] = [await startWebhookReceiver(), await issuer()];
  cleanUp(() => receiver.close());
  const delivered = [];
  const { url: hook, secret } = receiver.open((body) => delivered.push(body) > 0);
  const server = await shopOnHttp({ WEBHOOK_ORIGIN: new URL(hook).origin });
  const { url } = await proxyHttp(server, ['--issuer', signer.origin, '-H', 'Authorization: Bearer made-up']);
  const as = async (sub) => connected({ url, headers: bearer(await signer.sign({ sub, aud: url })) });
  const [ann, bob] = [await as('ann'), await as('bob')];
  const subscribe = (client, to = hook) =>
    client.request('events/subscribe', { name: SHIPPED, delivery: { mode: 'webhook', url: to, secret } });
  const unsubscribe = (client) => client.request('events/unsubscribe', { name: SHIPPED, delivery: { url: hook } });
  await subscribe(ann);
  await expect(subscribe(bob)).rejects.toThrow('-32024');
  await expect(subscribe(bob, `${hook}#other`)).rejects.toThrow('-32024');
  await expect(unsubscribe(bob)).rejects.toThrow('-32023');
  await ship(bob, 'A');
  await until(() => delivered.length > 0);
  expect(idsOf(delivered)).toEqual(['A']);
  await unsubscribe(ann);
  await expect(unsubscribe(ann)).rejects.toThrow('-32023');
});

test('a legacy host, and the host of servers without events, get -32601', async () => {
  const legacyHost = await hostOf('legacy', (await proxyHttp([SHOP[1]])).url);
  const ofLegacyServer = await hostOf('modern', (await proxyHttp(rawServer('legacy'))).url);
  const ofSeveral = await hostOf('modern', (await proxyHttp(rawServer('modern'), ['a='])).url);
  for (const host of [legacyHost, ofLegacyServer, ofSeveral]) {
    expect(host.description.capabilities.extensions?.[EVENTS]).toBeUndefined();
    for (const method of ['events/list', 'events/poll', 'events/stream'])
      expect((await host.request(method, { name: method === 'events/list' ? undefined : SHIPPED })).error.code).toBe(
        -32601,
      );
  }
});

test('the event types of several servers have prefixes, in the list and in each event', async () => {
  const client = await connected(['proxy', `a=${await shopOnHttp()}`, `b=${await shopOnHttp()}`]);
  await until(async () => (await client.list('events')).length === 4);
  expect(client.capabilities.extensions[EVENTS]).toEqual({ listChanged: true });
  const name = `b_${SHIPPED}`;
  expect((await modesOf(client))[name].sort()).toEqual(['poll', 'push']);
  const [stream, { cursor }] = [await client.followEvents(name), await poll(client, name)];
  await ship(client, 'A', 'eu', 'a_ship');
  await ship(client, 'B', 'eu', 'b_ship');
  for (const events of [await stream.take(1), (await poll(client, name, cursor)).events])
    expect(events).toMatchObject([{ name, data: { id: 'B' } }]);
  await expect(poll(client, SHIPPED)).rejects.toThrow('-32023');
  await expect(client.request('events/unsubscribe', { name, delivery: { url: 'a:b' } })).rejects.toThrow('-32026');
});

test('a change of event types reaches a modern host that listens, and no legacy host', async () => {
  const listeners = [];
  const fault = (c) => {
    const _meta = { 'io.modelcontextprotocol/subscriptionId': c.id };
    if (c.params.notifications?.eventsListChanged)
      listeners.push(() => c.notify('notifications/events/list_changed', { _meta }));
    if (c.params.name === 'grow') for (const announce of listeners) announce();
  };
  const server = await listen({ fault, modernOnly: true });
  cleanUp(server.close);
  const { url } = await proxyHttp(server.url);
  const [legacy, modern] = [await hostOf('legacy', url), await hostOf('modern', url)];
  await legacy.listen();
  await modern.start('subscriptions/listen', { notifications: { eventsListChanged: true } });
  expect((await modern.next('notifications/subscriptions/acknowledged')).notifications.eventsListChanged).toBe(true);
  await until(() => listeners.length === 2);
  await modern.call('grow');
  await modern.next('notifications/events/list_changed');
  await legacy.next('notifications/tools/list_changed');
  expect(legacy.got('notifications/events/list_changed')).toEqual([]);
});

test('under a lock, a changed event type is withheld', async () => {
  const cwd = project();
  await cli(['pin', '--', ...SHOP], { cwd });
  const lock = join(cwd, 'mcprig.lock.json');
  const client = await connected(['proxy', '--lock', lock, '--env', 'CHANGE=order', '--', ...SHOP]);
  expect(Object.keys(await modesOf(client))).toEqual(['order.seen']);
  expect((await poll(client, 'order.seen')).events).toEqual([]);
  await expect(poll(client, SHIPPED)).rejects.toThrow('-32023');
  await expect(client.followEvents(SHIPPED, { delivery: 'push' })).rejects.toThrow('-32023');
});
