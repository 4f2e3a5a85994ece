// Subscriptions to a server's event types, in raw frames.

import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../common/duration.ts';
import { type JsonObject, objectOr } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { quote, textOf } from '../../common/text.ts';
import { mirroredParams, mirrorHeaders } from '../../protocol/headers.ts';
import { blockedBy, broken, orVerdict, skip, stop, untested, type Verdict } from '../check.ts';
import { madeCalls, succeeded } from './calls.ts';
import type { CheckContext } from './check-context.ts';
import { listing } from './lists.ts';
import type { RawConnection, RequestOverrides } from './raw-connection.ts';
import type { Reply } from './reply.ts';
import { validValue } from './values.ts';

export const METHOD_OF_MODE = { poll: 'events/poll', push: 'events/stream', webhook: 'events/subscribe' } as const;

export type Mode = keyof typeof METHOD_OF_MODE;

/** An event type, with arguments that its schema accepts. */
export interface Subscription {
  type: JsonObject;
  name: string;
  arguments: JsonObject;
}

export interface EventStream {
  subscription: Subscription;
  connection: RawConnection;
  reply: Reply;
  /** Its first notifications. */
  messages: { method: unknown; params: JsonObject }[];
}

export const modesOf = ({ delivery }: JsonObject): unknown[] => (Array.isArray(delivery) ? delivery : []);

export async function eventTypes(context: CheckContext): Promise<JsonObject[]> {
  const { items, ending, cursors } = await listing(context, 'events');
  if (ending === 'refused' && cursors.length === 0) stop(blockedBy('events.listed'));
  const types = items.filter(({ name }) => typeof name === 'string');
  return types.length > 0 ? types : stop(skip('The server lists no event type.'));
}

/** One for each of the first types that pass `test`. They have only the required arguments, so that the most events match. */
export async function subscriptionsWhere(
  context: CheckContext,
  test: (type: JsonObject) => boolean,
  none: string,
  fill: 'all' | 'required' = 'required',
): Promise<[Subscription, ...Subscription[]]> {
  const types = (await eventTypes(context)).filter(test).slice(0, limits.followedEventTypes);
  if (types.length === 0) stop(skip(none));
  const [first, ...others] = types.flatMap((type) => {
    const name = textOf(type.name);
    const args = validValue(objectOr(type.inputSchema), `${context.server.settings.seed} ${name}`, fill);
    return args ? { type, name, arguments: args } : [];
  });
  return first
    ? [first, ...others]
    : stop(untested('No generated arguments fit an event type.', 'Try another --seed.'));
}

export const subscriptionsIn = (context: CheckContext, mode: Mode) =>
  subscriptionsWhere(context, (type) => modesOf(type).includes(mode), `No event type has ${mode} delivery.`);

/** The params and headers of a request. The values are generated, so even parameters with secret names are mirrored. */
export function requestFor(
  { type, name, arguments: args }: Subscription,
  more: JsonObject = {},
  overrides: RequestOverrides = {},
): [JsonObject, RequestOverrides] {
  const params = { name, arguments: args, ...more };
  const mirrored = mirroredParams(objectOr(type.inputSchema)).params.map((param) => ({ ...param, secret: false }));
  const { 'mcp-method': _, ...ofArguments } = mirrorHeaders('', undefined, params, mirrored);
  const headers = { ...ofArguments, ...overrides.headers };
  return [params, { ...overrides, headers }];
}

export const poll = (context: CheckContext, subscription: Subscription, more?: JsonObject): Promise<Reply> =>
  context.request('events/poll', ...requestFor(subscription, more));

/** Resolves at the stream's first message. The caller must close it. */
export async function openStream(
  context: CheckContext,
  subscription: Subscription,
  more?: JsonObject,
  overrides?: RequestOverrides,
): Promise<EventStream> {
  const connection = await context.connection();
  const reply = connection.request('events/stream', ...requestFor(subscription, more, overrides));
  const stream: EventStream = { subscription, connection, reply, messages: [] };
  reply.onNotification = ({ method, params }) => {
    if (stream.messages.length >= limits.followedEvents) return;
    // A busy stream would count as a flood.
    if (stream.messages.push({ method, params: objectOr(params) }) === limits.followedEvents)
      void closeStream(context, stream);
  };
  await reply.until(() => reply.isAnswered || reply.notifications > 0, context.timeoutMs);
  return connection.lost ? context.lose(connection, connection.lost, reply) : stream;
}

export async function closeStream({ timeoutMs }: CheckContext, { connection, reply }: EventStream): Promise<void> {
  if (!reply.isAnswered && !reply.ended) await connection.cancel(reply, timeoutMs);
}

/** A poll, or a stream that is closed at once. */
export async function tryOnce(
  context: CheckContext,
  mode: 'poll' | 'push',
  subscription: Subscription,
  more?: JsonObject,
  overrides?: RequestOverrides,
): Promise<Reply> {
  if (mode === 'poll') return context.request('events/poll', ...requestFor(subscription, more, overrides));
  const stream = await openStream(context, subscription, more, overrides);
  await closeStream(context, stream);
  return stream.reply;
}

async function callsEnded(context: CheckContext): Promise<number> {
  const calls = await orVerdict(madeCalls(context));
  return performance.now() + (Array.isArray(calls) && calls.some(succeeded) ? limits.lateEventMs : 0);
}

/** Makes the allowed calls, and gives the time until which their events may still come. */
export const eventDeadline = (context: CheckContext): Promise<number> => context.once(callsEnded);

export async function waitUntil(test: () => boolean, deadline: number): Promise<void> {
  while (!test() && performance.now() < deadline) await sleep(20);
}

/** Until when an event that came by one mode may still come by another, and the verdict if it does not. */
export function awaitOtherMode({ timeoutMs }: CheckContext, { name }: Subscription, polled: Reply) {
  // A server may look at its source only once in each poll interval, whatever the mode.
  const intervalMs = Number(polled.result?.nextPollMs) || 0;
  const isTooSlow = intervalMs > limits.awaitedPollMs;
  const waitMs = isTooSlow ? limits.lateEventMs : intervalMs + timeoutMs;
  const missed = (id: unknown, by: Mode, notBy: Mode): Verdict => {
    const problem = `${quote(name)} delivered the event ${quote(textOf(id))} by ${by}, but not by ${notBy} within ${formatDuration(waitMs)}.`;
    if (!isTooSlow) return broken(problem, { subjects: [name] });
    const message = `${problem} It asks for a poll only every ${formatDuration(intervalMs)}.`;
    return untested(message, `Give it a nextPollMs of at most ${limits.awaitedPollMs} for the run.`);
  };
  return { deadline: performance.now() + waitMs, missed };
}

export const isAccepted = (reply: Reply): boolean => reply.result !== undefined || reply.notifications > 0;

/** An untested verdict for a refusal that a correct server may give: of the caller, at a limit, or of made-up arguments. */
export function rightfulRefusal({ name, arguments: args }: Subscription, reply: Reply): Verdict | undefined {
  const message = `The subscription to ${quote(name)} was answered with ${reply.summary}.`;
  if (reply.code === -32024) return untested(message, 'Sign in as a user who may subscribe to it.');
  if (reply.code === -32025) return untested(message, "Raise the server's limit, and run again.");
  if ((reply.code === -32602 || reply.code === -32023) && Object.keys(args).length > 0)
    return untested(message, 'Give its required arguments examples that the server accepts.');
  return reply.gatewayVerdict;
}
