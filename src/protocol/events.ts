// The Events extension: a client subscribes to an event type, and gets its events by poll, push or webhook.
import type { JsonObject } from '../common/json.ts';
import type { Extension } from './extensions.ts';
import { Fault } from './faults.ts';
import { MODERN } from './revisions.ts';
import * as s from './shape.ts';
import { flag, rpcError, text } from './shapes/base.ts';

export const DELIVERY_MODES = ['poll', 'push', 'webhook'] as const;

/** Why a delivery failed. Nothing more of an endpoint's response may reach the subscriber. */
export const DELIVERY_ERRORS = [
  'connection_refused',
  'timeout',
  'tls_error',
  'http_4xx',
  'http_5xx',
  'challenge_failed',
] as const;

export const EVENT_ERRORS = {
  notFound: -32023,
  forbidden: -32024,
  resourceExhausted: -32025,
  unsupported: -32026,
  callbackEndpoint: -32027,
} as const;

/** The headers of a webhook delivery. All but the last are those of Standard Webhooks. */
export const WEBHOOK_HEADER = {
  id: 'webhook-id',
  timestamp: 'webhook-timestamp',
  signature: 'webhook-signature',
  subscription: 'x-mcp-subscription-id',
} as const;

const nullable = <T>(shape: s.Shape<T>) => s.either(shape, s.literal(null));
const count = s.optional(s.naturalNumber);
const object = s.optional(s.anyObject);
/** Absent means the same as `null`: start from now, or there is no replay. */
const cursor = s.optional(nullable(s.string));

export const eventType = s.object({
  name: s.string,
  description: text,
  delivery: s.array(s.literal(...DELIVERY_MODES)),
  inputSchema: object,
  payloadSchema: object,
  _meta: object,
});

export const occurrence = s.object({
  eventId: s.string,
  name: s.string,
  timestamp: s.string,
  data: s.anyObject,
  cursor,
  _meta: object,
});

/** A webhook's body that is not an event. */
export const envelope = s.tagged('type', {
  gap: s.object({ cursor }),
  terminated: s.object({ error: rpcError }),
  verification: s.object({ challenge: s.string }),
});

const deliveryStatus = s.object({
  active: s.boolean,
  lastDeliveryAt: s.optional(nullable(s.string)),
  lastError: s.optional(nullable(s.literal(...DELIVERY_ERRORS))),
  failedSince: s.optional(nullable(s.string)),
  throttled: flag,
  retryAfterMs: count,
});

export type DeliveryMode = (typeof DELIVERY_MODES)[number];
export type DeliveryError = (typeof DELIVERY_ERRORS)[number];
export type DeliveryStatus = s.Infer<typeof deliveryStatus>;
export type EventType = s.Infer<typeof eventType>;
export type EventOccurrence = s.Infer<typeof occurrence>;
export type Envelope = s.Infer<typeof envelope>;

const subscription = { name: s.string, arguments: object };
const position = { cursor, maxAgeMs: count };
const aboutOneType = { from: 'client', since: MODERN, nameParam: 'name', argumentsOf: 'events' } as const;
const notification = <S extends s.Shape>(params: S) => ({ from: 'server', since: MODERN, params }) as const;

export const EVENTS = {
  id: 'io.modelcontextprotocol/events',
  about: { title: 'Events', stage: 'Beta (SEP-3415)', date: '2026-10-05' },
  settings: { listChanged: true },
  methods: {
    'events/list': {
      from: 'client',
      since: MODERN,
      repeatable: true,
      params: s.object({ cursor: text }),
      result: s.object({ events: s.array(eventType), nextCursor: text }),
    },
    'events/poll': {
      ...aboutOneType,
      repeatable: true,
      params: s.object({ ...subscription, ...position, maxEvents: count }),
      result: s.object({ events: s.array(occurrence), cursor, truncated: flag, hasMore: flag, nextPollMs: count }),
    },
    'events/stream': {
      ...aboutOneType,
      params: s.object({ ...subscription, ...position, heartbeatMs: count }),
      result: s.object({}),
    },
    'events/subscribe': {
      ...aboutOneType,
      repeatable: true,
      params: s.object({
        ...subscription,
        ...position,
        delivery: s.object({ mode: text, url: s.string, secret: s.string }),
        // No value is refused: the server clamps it.
        ttlMs: s.optional(nullable(s.integer)),
      }),
      result: s.object({
        id: s.string,
        refreshBefore: nullable(s.string),
        cursor,
        truncated: flag,
        deliveryStatus: s.optional(deliveryStatus),
      }),
    },
    'events/unsubscribe': {
      ...aboutOneType,
      params: s.object({ ...subscription, delivery: s.object({ url: s.string }) }),
      result: s.object({}),
    },
    'notifications/events/list_changed': notification(s.object({})),
    'notifications/events/active': notification(s.object({ cursor, truncated: flag, heartbeatMs: count })),
    'notifications/events/event': notification(occurrence),
    'notifications/events/heartbeat': notification(s.object({ cursor })),
    'notifications/events/error': notification(s.object({ error: rpcError })),
    'notifications/events/terminated': notification(s.object({ error: rpcError })),
  },
  lists: { events: { method: 'events/list', key: 'name', noun: 'event type', kind: 'events' } },
} as const satisfies Extension;

/** One of the extension's errors. Like invalid params, each goes out with HTTP 200. */
export const eventFault = (kind: keyof typeof EVENT_ERRORS, message: string, data?: JsonObject): Fault =>
  new Fault('badParams', message, data, EVENT_ERRORS[kind]);

/** `whsec_`, then 24 to 64 bytes in base64. */
export function isWebhookSecret(secret: string): boolean {
  const encoded = /^whsec_([A-Za-z\d+/]{32,86})={0,2}$/.exec(secret)?.[1];
  return encoded !== undefined && Buffer.from(encoded, 'base64').toString('base64').startsWith(secret.slice(6));
}
