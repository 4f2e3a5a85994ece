// What a recording's steps and notifications mean in the Events extension.
import type { JsonObject } from '../../../common/json.ts';
import { canonical } from './normalize.ts';

export const POLL = 'events/poll';
export const STREAM = 'events/stream';
export const ACTIVE = 'notifications/events/active';
export const HEARTBEAT = 'notifications/events/heartbeat';
export const TERMINATED = 'notifications/events/terminated';

/** Deliveries go straight from the server to the webhook, so a recording has none. */
export const isAboutWebhook = (method: string): boolean => /^events\/(un)?subscribe$/.test(method);

export const isOfEventStream = (method: string): boolean =>
  method.startsWith('notifications/events/') && !method.endsWith('/list_changed');

/** The same for all requests of one subscription, whatever their mode and cursor. */
export const subscriptionKey = ({ name, arguments: args }: JsonObject): string => canonical([name, args ?? {}]);

/** Without what differs each time that the same thing happens. */
export const withoutPosition = ({ eventId, timestamp, cursor, ...rest }: JsonObject): JsonObject => rest;
