// What an endpoint sees, through createHandler. Signatures are checked with node:crypto, and not with our library.
import { createHmac, randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { isGloballyRoutable } from '../../src/auth/ssrf-guard.ts';
import { startWebhookReceiver } from '../../src/client/index.ts';
import { limits } from '../../src/common/limits.ts';
import { isWebhookSecret } from '../../src/protocol/events.ts';
import { Sender } from '../../src/server/events/webhooks/sender.ts';
import { cleanUp } from '../support/cleanup.js';
import { project } from '../support/project.js';
import { codeOf, listening, NAME, orders, poll, shop, upTo } from './shop.js';

const newSecret = (bytes = 32) => `whsec_${randomBytes(bytes).toString('base64')}`;
const SECRET = newSecret();

const signature = (secret, { headers, raw }) =>
  `v1,${createHmac('sha256', Buffer.from(secret.slice(6), 'base64'))
    .update(`${headers['webhook-id']}.${headers['webhook-timestamp']}.${raw}`)
    .digest('base64')}`;

/** `statusFor` answers each delivery that is not a verification. */
async function endpoint(statusFor = () => 200, echo = (challenge) => challenge) {
  const seen = { verifications: [], deliveries: [] };
  const origin = await listening(async (request, response) => {
    const raw = await text(request);
    const message = { headers: request.headers, raw, body: JSON.parse(raw) };
    const isVerification = message.body.type === 'verification';
    seen[isVerification ? 'verifications' : 'deliveries'].push(message);
    if (isVerification) response.end(JSON.stringify({ challenge: echo(message.body.challenge) }));
    else response.writeHead(statusFor(message.body)).end('private text');
  });
  return { ...seen, url: `${origin}/hook`, numbers: () => seen.deliveries.map(({ body }) => body.data?.n) };
}

const subscribe = (client, url, { secret = SECRET, ...params } = {}) =>
  client.request('events/subscribe', { name: NAME, delivery: { mode: 'webhook', url, secret }, ...params });
const unsubscribe = (client, url) => client.request('events/unsubscribe', { name: NAME, delivery: { url } });

test('an endpoint is verified once for each caller, and deliveries are signed, with both secrets after a rotation', async () => {
  const [server, hook] = [await shop(), await endpoint()];
  const ann = await server.as('ann');
  const { id } = await subscribe(ann, hook.url);
  await subscribe(ann, hook.url, { arguments: { region: 'eu' } });
  expect(hook.verifications).toHaveLength(1);
  expect(hook.verifications[0].headers).toMatchObject({
    'webhook-id': expect.stringMatching(/^msg_verification_\w+$/),
    'webhook-signature': signature(SECRET, hook.verifications[0]),
    'x-mcp-subscription-id': id,
  });
  const secret = newSecret(25).replace(/=+$/, '');
  expect(await subscribe(ann, hook.url, { secret })).toMatchObject({ id, deliveryStatus: { active: true } });
  await server.publish({ n: 1 });
  await expect.poll(hook.numbers).toEqual([1]);
  const [delivery] = hook.deliveries;
  expect(delivery.headers['webhook-signature']).toBe(`${signature(secret, delivery)} ${signature(SECRET, delivery)}`);

  const bob = await server.as('bob');
  expect(await codeOf(unsubscribe(bob, hook.url))).toBe(-32023);
  expect((await subscribe(bob, hook.url)).id).not.toBe(id);
  expect(hook.verifications).toHaveLength(2);
});

test('a failed delivery is retried under its id and holds the cursor back, and 410 is not retried', async () => {
  let isDown = true;
  const hook = await endpoint(({ data }) => (data.n === 0 && isDown ? 500 : data.n === 1 ? 410 : 200));
  const server = await shop();
  const client = await server.as();
  const { cursor } = await subscribe(client, hook.url);
  await server.publish(...orders(3));
  await expect.poll(() => new Set(hook.numbers()).size).toBe(3);
  expect(hook.deliveries.find(({ body }) => body.data.n === 2).body.cursor).toBe(cursor);
  expect((await subscribe(client, hook.url)).cursor).toBe(cursor);
  isDown = false;
  await expect.poll(async () => (await subscribe(client, hook.url)).cursor).toBe((await poll(client)).cursor);
  expect(
    hook
      .numbers()
      .filter((n) => n > 0)
      .sort(),
  ).toEqual([1, 2]);
  expect(new Set(hook.deliveries.map(({ headers }) => headers['webhook-id'])).size).toBe(3);
});

test('an event that is abandoned is followed by a gap', async () => {
  const { webhookAttempts } = limits;
  limits.webhookAttempts = 1;
  onTestFinished(() => Object.assign(limits, { webhookAttempts }));
  const [server, hook] = [await shop(), await endpoint(() => 503)];
  const client = await server.as();
  await subscribe(client, hook.url);
  await server.publish({ n: 1 });
  await expect.poll(() => hook.deliveries[1]?.body).toEqual({ type: 'gap', cursor: (await poll(client)).cursor });
  expect((await subscribe(client, hook.url)).deliveryStatus).toMatchObject({ lastError: 'http_5xx' });
});

test('one instance delivers, another takes over when it ends, and any can unsubscribe', async () => {
  const store = join(project(), 'store.db');
  const [first, second, third] = [await shop({ store }), await shop({ store }), await shop({ store })];
  const hook = await endpoint();
  const client = await second.as();
  await subscribe(await first.as(), hook.url);
  await second.publish(...orders(5));
  const { cursor } = await poll(client);
  await expect.poll(async () => (await subscribe(client, hook.url)).cursor).toBe(cursor);
  await first.close();
  await third.publish(...orders(5, 5));
  await expect.poll(() => hook.numbers().sort()).toEqual(upTo(10));

  await unsubscribe(client, hook.url);
  const other = await endpoint();
  await subscribe(client, other.url);
  await third.publish({ n: 10 });
  await expect.poll(other.numbers).toEqual([10]);
  expect(hook.deliveries).toHaveLength(10);
});

test('an endpoint that does not confirm gets nothing, and only a few challenges', async () => {
  const [server, hook] = [await shop(), await endpoint(undefined, () => 'wrong')];
  const client = await server.as();
  await expect(subscribe(client, hook.url)).rejects.toMatchObject({
    rpc: { code: -32027, data: { reason: 'challenge_failed' } },
  });
  for (const n of upTo(9)) await codeOf(subscribe(client, `${hook.url}/${n}`));
  expect(await codeOf(subscribe(client, hook.url))).toBe(-32025);
  expect(hook.verifications).toHaveLength(10);
});

test('a redirect is not followed', async () => {
  const hook = await endpoint();
  const url = await listening((_request, response) => response.writeHead(307, { location: hook.url }).end());
  expect(await codeOf(subscribe(await (await shop()).as(), url))).toBe(-32027);
  expect(hook.verifications).toEqual([]);
});

test('by default nothing is sent to loopback or over plain HTTP', async () => {
  const hook = await endpoint();
  const client = await (await shop({ allowWebhook: undefined })).as();
  const { port } = new URL(hook.url);
  for (const origin of [
    'http://127.0.0.1',
    'https://127.0.0.1',
    'https://localhost',
    'https://2130706433',
    'https://[::ffff:7f00:1]',
  ])
    expect(await codeOf(subscribe(client, `${origin}:${port}/hook`)), origin).toBe(-32602);
  expect(hook.verifications).toEqual([]);
  await expect(shop({ allowWebhook: 'http://hooks.internal' })).rejects.toThrow('cannot be used as allowWebhook');
});

test('an allowed origin covers only its own scheme, host and port', () => {
  const sender = new Sender(['https://127.0.0.1:8443', 'http://127.0.0.2']);
  const urls = [
    'https://127.0.0.1:8443/a',
    'http://127.0.0.2:1/a',
    'https://127.0.0.1/a',
    'http://127.0.0.1:8443/a',
    'http://a:b@127.0.0.2/',
  ];
  expect(urls.map((url) => sender.refusal(url) === undefined)).toEqual([true, true, false, false, false]);
});

test('only globally routable addresses pass the guard', () => {
  const refused = [
    '10.1.2.3',
    '100.64.0.1',
    '169.254.1.1',
    '198.18.0.1',
    '203.0.113.1',
    '255.255.255.255',
    '::',
    'fd00::1',
    'fe80::1',
    '2001:db8::1',
    '::ffff:192.168.0.1',
    '64:ff9b::a00:1',
  ];
  expect(refused.filter(isGloballyRoutable)).toEqual([]);
  expect(['11.0.0.1', '2600::1'].map(isGloballyRoutable)).toEqual([true, true]);
});

test('a secret has 24 to 64 bytes', () => {
  expect([23, 24, 25, 26, 64, 65].map((bytes) => isWebhookSecret(newSecret(bytes)))).toEqual([
    false,
    true,
    true,
    true,
    true,
    false,
  ]);
  expect([SECRET.slice(6), `${SECRET}=`, `${SECRET} `].filter(isWebhookSecret)).toEqual([]);
});

test('lifetimes are clamped, a server without callers offers no webhook, and each caller has a quota', async () => {
  const { webhooksPerCaller } = limits;
  limits.webhooksPerCaller = 1;
  onTestFinished(() => Object.assign(limits, { webhooksPerCaller }));
  const [server, hook] = [await shop(), await endpoint()];
  const ann = await server.as('ann');
  for (const [ttlMs, grantedMs] of [
    [null, 3_600_000],
    [1, 10_000],
    [60_000, 60_000],
  ]) {
    const before = Date.now();
    const grantedAt = Date.parse((await subscribe(ann, hook.url, { ttlMs })).refreshBefore) - grantedMs;
    expect(grantedAt >= before && grantedAt <= Date.now()).toBe(true);
  }
  expect(await codeOf(subscribe(ann, `${hook.url}/2`))).toBe(-32025);
  expect(await codeOf(subscribe(await server.as('bob'), hook.url))).toBe('accepted');
  await unsubscribe(ann, hook.url);
  expect(await codeOf(subscribe(ann, `${hook.url}/2`))).toBe('accepted');
  expect(await codeOf(subscribe(await (await shop({ noAuth: true })).as(), hook.url))).toBe(-32024);
});

test('our receiver takes only what is signed with its secret, and recent', async () => {
  const receiver = await startWebhookReceiver();
  cleanUp(() => receiver.close());
  const received = [];
  const { url, secret } = receiver.open((body) => received.push(body) > 0);
  const event = { eventId: 'a', name: NAME, timestamp: new Date().toISOString(), data: {} };
  const post = async (key, ageSeconds = 0, raw = JSON.stringify(event)) => {
    const headers = { 'webhook-id': 'msg_1', 'webhook-timestamp': String(Math.floor(Date.now() / 1_000) - ageSeconds) };
    headers['webhook-signature'] = signature(key, { headers, raw });
    return (await fetch(url, { method: 'POST', headers, body: raw })).status;
  };
  expect([await post(SECRET), await post(secret, 600), await post(secret, 0, '[]'), await post(secret)]).toEqual([
    401, 401, 400, 204,
  ]);
  expect(received).toEqual([event]);
});
