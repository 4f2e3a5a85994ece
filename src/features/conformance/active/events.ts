// The Events extension: its list, its errors and its headers.

import { blockedBy, broken, pass, skip, type Verdict, warn } from '../../../checks/check.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { ABSENT } from '../../../checks/harness/envelope.ts';
import {
  eventTypes,
  isAccepted,
  METHOD_OF_MODE,
  modesOf,
  rightfulRefusal,
  type Subscription,
  subscriptionsWhere,
  tryOnce,
} from '../../../checks/harness/events.ts';
import { invalidValue } from '../../../checks/harness/values.ts';
import { ACKNOWLEDGED } from '../../../checks/passive/subscriptions.ts';
import { EVENTS_DECLARED, eventRule } from '../../../checks/rule.ts';
import { dig, type JsonObject, objectOr } from '../../../common/json.ts';
import { quote } from '../../../common/text.ts';
import { mirroredParams } from '../../../protocol/headers.ts';
import { expectError, expectListed, unexpectedReply, worstOf } from './expect.ts';
import { mismatch } from './http.ts';

const MODES = ['poll', 'push'] as const;
const ONLY_WEBHOOKS = 'No event type has poll or push delivery.';

type Judge = (mode: (typeof MODES)[number], subscription: Subscription) => Promise<Verdict | undefined>;

/** For poll and for push, judges the first event type that has the mode and that gives a verdict. */
async function inEachMode(context: CheckContext, judge: Judge, none: string, fill?: 'all'): Promise<Verdict> {
  const hasMode = (type: JsonObject): boolean => MODES.some((mode) => modesOf(type).includes(mode));
  const all = await subscriptionsWhere(context, hasMode, ONLY_WEBHOOKS, fill);
  const verdicts: Verdict[] = [];
  for (const mode of MODES) {
    for (const subscription of all.filter(({ type }) => modesOf(type).includes(mode))) {
      const verdict = await judge(mode, subscription);
      if (verdict) verdicts.push(verdict);
      if (verdict && verdict.status !== 'untested') break;
    }
  }
  return worstOf(verdicts, skip(none));
}

/** Sends the request with a wrong value for the header, and then without it. */
async function wrongHeader(context: CheckContext, header: string, ...[mode, subscription]: Parameters<Judge>) {
  const sent = (value: string | undefined) =>
    tryOnce(context, mode, subscription, {}, { headers: { [header]: value } });
  return worstOf([
    mismatch(`${METHOD_OF_MODE[mode]} with a mismatched ${header}`, await sent('-7001')),
    mismatch(`${METHOD_OF_MODE[mode]} without ${header}`, await sent(undefined)),
  ]);
}

export const EVENT_CHECKS: ActiveCheck[] = [
  {
    ...eventRule('declared', 'capability-negotiation'),
    declared: undefined,
    title: 'A server that lists event types declares the extension',
    fix: 'Add "io.modelcontextprotocol/events" to capabilities.extensions, since clients may not use it otherwise.',
    needs: ['jsonrpc.unknown-method'],
    async run(context) {
      if (context.declares(...EVENTS_DECLARED)) return pass();
      if (!context.capabilities) return skip('The capabilities are not known.');
      const reply = await context.request('events/list');
      return Array.isArray(reply.result?.events)
        ? unexpectedReply('The server does not declare events, but events/list', reply)
        : skip('The server has no events.');
    },
  },
  {
    ...eventRule('listed', 'listing-available-events'),
    title: 'Declared event types can be listed',
    fix: 'Answer events/list, with an empty list if there are none.',
    generatesTraffic: true,
    run: (context) => expectListed(context, 'events'),
  },
  {
    ...eventRule('list-changed', 'dynamic-event-types'),
    title: 'eventsListChanged is acknowledged only if listChanged is declared',
    fix: 'Declare listChanged in the settings of the extension exactly if subscriptions/listen grants eventsListChanged.',
    needs: ['subscriptions.listen'],
    async run(context) {
      const connection = await context.connection();
      const isDeclared = context.declares(...EVENTS_DECLARED, 'listChanged');
      const acknowledged = connection.receivedCounts.get(ACKNOWLEDGED);
      const reply = connection.request('subscriptions/listen', { notifications: { eventsListChanged: true } });
      let isGranted = false;
      reply.onNotification = (message) => {
        isGranted ||= dig(message, 'params', 'notifications', 'eventsListChanged') === true;
      };
      await reply.until(() => reply.isAnswered || reply.notifications > 0, isDeclared ? context.timeoutMs : 1_000);
      if (connection.lost) return context.lose(connection, connection.lost, reply);
      if (!reply.isAnswered) await connection.cancel(reply, context.timeoutMs);
      // On stdio, an acknowledgement without a subscriptionId cannot be matched to its request.
      if (reply.notifications === 0 && connection.receivedCounts.get(ACKNOWLEDGED) !== acknowledged)
        return blockedBy('subscriptions.tagged');
      const details = { evidence: reply.evidence };
      if (reply.gatewayVerdict || isGranted === isDeclared) return reply.gatewayVerdict ?? pass();
      return isGranted
        ? broken('The server acknowledges eventsListChanged, but does not declare listChanged.', details)
        : warn('The server declares listChanged for events, but does not acknowledge eventsListChanged.', details);
    },
  },
  {
    ...eventRule('unknown', 'error-handling'),
    title: 'An unknown event type gets -32023',
    fix: 'Answer with error -32023 before you open a stream.',
    run: (context) =>
      inEachMode(
        context,
        async (mode) => {
          const reply = await tryOnce(context, mode, { type: {}, name: ABSENT, arguments: {} });
          return expectError(`${METHOD_OF_MODE[mode]} for an unknown event type`, reply, -32023);
        },
        ONLY_WEBHOOKS,
      ),
  },
  {
    ...eventRule('invalid-arguments', 'error-handling'),
    title: 'Arguments that break the inputSchema get -32602',
    fix: 'Validate the arguments of a subscription, and answer with error -32602.',
    run: (context) =>
      inEachMode(
        context,
        async (mode, subscription) => {
          const invalid = invalidValue(objectOr(subscription.type.inputSchema), subscription.arguments);
          if (!invalid) return undefined;
          context.requireMalformedAllowed();
          const reply = await tryOnce(context, mode, { ...subscription, arguments: invalid.value });
          // No header can mirror an object, and a server may check the headers first.
          const isMirrored = mirroredParams(objectOr(subscription.type.inputSchema)).params.length > 0;
          if (isMirrored && reply.code === -32020) return pass();
          const what = `${METHOD_OF_MODE[mode]} for ${quote(subscription.name)} ${invalid.flaw}`;
          return (reply.code !== -32602 && rightfulRefusal(subscription, reply)) || expectError(what, reply, -32602);
        },
        'No event type has an argument that can be wrong.',
        'all',
      ),
  },
  {
    ...eventRule('unsupported-mode', 'error-handling'),
    title: 'A delivery mode that the event type lacks gets -32026',
    fix: 'Answer with error -32026, or list the mode in delivery.',
    async run(context) {
      const types = await eventTypes(context);
      const lacksOne = (type: JsonObject): boolean => MODES.some((mode) => !modesOf(type).includes(mode));
      const [subscription] = await subscriptionsWhere(
        context,
        lacksOne,
        'Every event type has poll and push delivery.',
      );
      const mode = modesOf(subscription.type).includes('poll') ? 'push' : 'poll';
      const reply = await tryOnce(context, mode, subscription);
      // No mode is mandatory, so a server need not have the method of one that it never offers.
      if (reply.code === -32601 && !types.some((type) => modesOf(type).includes(mode))) return pass();
      const what = `${METHOD_OF_MODE[mode]} for ${quote(subscription.name)}, which has no ${mode} delivery,`;
      return rightfulRefusal(subscription, reply) ?? expectError(what, reply, -32026);
    },
  },
  {
    ...eventRule('absent-cursor', 'cursor-lifecycle'),
    title: 'An absent cursor is treated like null',
    fix: 'Make cursor optional and nullable in every request.',
    run: (context) =>
      inEachMode(
        context,
        async (mode, subscription) => {
          const withNull = await tryOnce(context, mode, subscription, { cursor: null });
          if (!isAccepted(withNull)) return undefined;
          const reply = await tryOnce(context, mode, subscription);
          if (isAccepted(reply)) return pass();
          const what = `${METHOD_OF_MODE[mode]} without a cursor`;
          return (reply.code === -32025 && rightfulRefusal(subscription, reply)) || unexpectedReply(what, reply);
        },
        'No subscription was accepted.',
      ),
  },
  {
    ...eventRule('name-header', 'streamable-http-routing-headers'),
    transport: 'http',
    title: "Mcp-Name is required and must match the event type's name",
    fix: 'Compare the header with params.name in each events request, and answer 400 with error -32020.',
    needs: ['headers.name'],
    run: (context) => inEachMode(context, (...args) => wrongHeader(context, 'mcp-name', ...args), ONLY_WEBHOOKS),
  },
  {
    ...eventRule('param-headers', 'custom-headers-from-subscription-arguments'),
    transport: 'http',
    title: "Mcp-Param-* is required and must match the subscription's argument",
    fix: 'Compare each mirrored argument with its header, and answer 400 with error -32020.',
    run: (context) =>
      inEachMode(
        context,
        async (mode, subscription) => {
          const { params } = mirroredParams(objectOr(subscription.type.inputSchema));
          const param = params.find(({ path }) => (dig(subscription.arguments, ...path) ?? null) !== null);
          return param && wrongHeader(context, param.header, mode, subscription);
        },
        'No event type mirrors an argument into a header.',
        'all',
      ),
  },
];
