// The reference server's events. Written from the specification, with none of our code.
import { createHash, createHmac, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:https';
import { text as readAll } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export const EVENTS = 'io.modelcontextprotocol/events';

const said = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };
const zone = { type: 'object', properties: { zone: { type: 'string', 'x-mcp-header': 'Zone' } } };

export const EVENT_TYPES = [
  { name: 'echo.said', delivery: ['poll', 'push', 'webhook'], inputSchema: zone, payloadSchema: said },
  { name: 'moon.fell', delivery: ['poll'], inputSchema: { type: 'object' }, payloadSchema: { type: 'object' } },
];

const ok = (result = {}) => ({ result });
const error = (code, data) => ({ error: { code, message: 'Refused', data } });

/**
 * `trusted` is a certificate. With it the server delivers to loopback, as an operator may allow.
 * `flaws` are faults of webhook delivery, which no fault around a request can reach.
 */
export function events({ trusted, flaws = {} } = {}) {
  const log = [];
  const streams = new Set();
  const webhooks = new Map();

  const withType = (mode, handle) => (c) => {
    if (!c.modern) return error(-32601);
    const type = EVENT_TYPES.find(({ name }) => name === c.params.name);
    if (!type) return error(-32023);
    if (!type.delivery.includes(mode)) return error(-32026);
    if (mode === 'webhook' && !c.headers?.authorization) return error(-32024);
    return typeof (c.params.arguments?.zone ?? '') === 'string' ? handle(c) : error(-32602);
  };

  function since({ name, cursor, maxAgeMs = Infinity }) {
    const all = log.slice(cursor ?? log.length).filter((event) => event.name === name);
    const fresh = all.filter(({ timestamp }) => Date.now() - Date.parse(timestamp) <= maxAgeMs);
    return { fresh, truncated: fresh.length < all.length };
  }

  async function post(hook, body, id) {
    const bytes = JSON.stringify(body);
    const timestamp = Math.floor(Date.now() / 1000);
    const key = flaws.undecodedSecret ? hook.secret : Buffer.from(hook.secret.slice(6), 'base64');
    const headers = {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': timestamp,
      'webhook-signature': `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.${bytes}`).digest('base64')}`,
      'x-mcp-subscription-id': hook.id,
    };
    const sending = request(hook.url, { method: 'POST', headers, ca: trusted, agent: false });
    const [response] = await once(sending.end(bytes), 'response');
    const { statusCode: status, headers: got } = response;
    const text = await readAll(response);
    return flaws.followsRedirects && got.location ? post({ ...hook, url: got.location }, body, id) : { status, text };
  }

  async function deliver(hook, event) {
    const id = flaws.eventIdAsMessageId ? event.eventId : `msg_${randomUUID()}`;
    for (let attempt = 0; attempt < 2; attempt++) {
      const { status = 500 } = await post(hook, event, id).catch(() => ({}));
      if (status < 300 || status === 413 || (status === 410 && !flaws.retriesGone)) return;
      await sleep(20);
    }
  }

  /** The reason why it fails, if it does. */
  async function verify(hook) {
    const body = { type: 'verification', challenge: randomUUID() };
    const { status, text } = await post(hook, body, `msg_verification_${randomUUID()}`).catch(() => ({}));
    if (!status) return { reason: 'tls_error' };
    if (status < 300 && (flaws.ignoresEcho || text.includes(body.challenge))) return undefined;
    return { reason: 'challenge_failed', body: flaws.repeatsResponse && text };
  }

  const keyOf = ({ headers, params }) =>
    createHash('sha256')
      .update(JSON.stringify([headers.authorization, params.delivery.url, params.name, params.arguments ?? {}]))
      .digest('hex');

  const handlers = {
    'events/list': (c) =>
      !c.modern ? error(-32601) : c.params.cursor === undefined ? ok({ events: EVENT_TYPES }) : error(-32602),
    'events/poll': withType('poll', ({ params }) => {
      const { fresh, truncated } = since(params);
      const batch = fresh.slice(0, params.maxEvents);
      const hasMore = batch.length < fresh.length;
      const cursor = hasMore ? batch.at(-1).cursor : String(log.length);
      return ok({ events: batch.map(({ cursor: _, ...event }) => event), cursor, truncated, hasMore, nextPollMs: 50 });
    }),
    'events/stream': withType('push', (c) => {
      const _meta = { 'io.modelcontextprotocol/subscriptionId': c.id };
      const send = (kind, params) => c.notify(`notifications/events/${kind}`, { ...params, _meta });
      const heartbeatMs = Math.max(50, c.params.heartbeatMs ?? 30_000);
      const { fresh, truncated } = since(c.params);
      const stream = (event) => event.name === c.params.name && send('event', event);
      send('active', { cursor: c.params.cursor ?? String(log.length), truncated, heartbeatMs });
      fresh.forEach(stream);
      streams.add(stream);
      const timer = setInterval(() => send('heartbeat', { cursor: String(log.length) }), heartbeatMs).unref();
      const end = () => streams.delete(stream) && clearInterval(timer);
      c.signal.addEventListener('abort', end);
      c.socket?.once('close', end);
      return { silent: true, open: true };
    }),
    'events/subscribe': withType('webhook', async (c) => {
      const { url, secret = '' } = c.params.delivery;
      const { length } = Buffer.from(secret.slice(6), 'base64');
      if (!secret.startsWith('whsec_') || length < 24 || length > 64) return error(-32602);
      if (!url.startsWith('https://127.0.0.1:') || !trusted) return error(-32602);
      const hook = { id: keyOf(c), url, secret, name: c.params.name };
      const failure = !webhooks.has(hook.id) && (await verify(hook));
      if (failure) return error(-32027, failure);
      webhooks.set(hook.id, hook);
      const refreshBefore = new Date(Date.now() + (c.params.ttlMs ?? 60_000)).toISOString();
      return ok({ id: hook.id, refreshBefore, cursor: String(log.length), truncated: false });
    }),
    'events/unsubscribe': withType('webhook', (c) => (webhooks.delete(keyOf(c)) ? ok() : error(-32023))),
  };

  function publish(text) {
    const [timestamp, cursor] = [new Date().toISOString(), String(log.length + 1)];
    const event = { eventId: randomUUID(), name: 'echo.said', timestamp, data: { text }, cursor };
    log.push(event);
    for (const stream of streams) stream(event);
    if (flaws.postsNothing) return;
    for (const hook of webhooks.values()) void deliver(hook, event);
  }

  return { handlers, publish };
}
