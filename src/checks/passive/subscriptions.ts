// The streams that subscriptions/listen opens.

import { dig, objectOr, own } from '../../common/json.ts';
import { MODERN_ONLY } from '../../protocol/revisions.ts';
import { skip } from '../check.ts';
import { brokenFor } from '../rule.ts';
import { metaOf } from './conversation.ts';
import { needsFrame, type Observation, type PassiveCheck } from './passive-check.ts';
import type { PendingRequest } from './server-frame.ts';

export const ACKNOWLEDGED = 'notifications/subscriptions/acknowledged';

/** The filter field that requests each notification. */
export const FILTERS: Record<string, string> = {
  'notifications/tools/list_changed': 'toolsListChanged',
  'notifications/prompts/list_changed': 'promptsListChanged',
  'notifications/resources/list_changed': 'resourcesListChanged',
  'notifications/resources/updated': 'resourceSubscriptions',
  'notifications/tasks': 'taskIds',
  'notifications/events/list_changed': 'eventsListChanged',
};

const listenerOf = ({ request }: Observation): PendingRequest | undefined =>
  request?.method === 'subscriptions/listen' ? request : undefined;

const isWanted = (value: unknown): boolean => value === true || (Array.isArray(value) && value.length > 0);

export const SUBSCRIPTION_CHECKS: PassiveCheck[] = [
  {
    id: 'subscriptions.acknowledged-first',
    title: 'A subscription starts with its acknowledgement',
    level: 'MUST',
    spec: 'basic/patterns/subscriptions#acknowledgment',
    ...MODERN_ONLY,
    fix: `Send ${ACKNOWLEDGED} before you attach the listener.`,
    appliesWith: 'subscriptions.listen',
    ...needsFrame('message on a subscription'),
    on: ['notification'],
    check(observed) {
      const listener = listenerOf(observed);
      if (!listener || listener.acknowledged || observed.method === 'notifications/cancelled') return undefined;
      return observed.method === ACKNOWLEDGED || `${observed.method} came before its subscription was acknowledged.`;
    },
  },
  {
    id: 'subscriptions.filter',
    title: 'A subscription carries only the notifications that it requested',
    level: 'MUST',
    spec: 'basic/patterns/subscriptions#opening-a-stream',
    ...MODERN_ONLY,
    fix: "Check each notification against the subscription's filter. Send progress and logs with the request that they belong to.",
    appliesWith: 'subscriptions.listen',
    ...needsFrame('message on a subscription'),
    on: ['notification'],
    check(observed) {
      const { method, body } = observed;
      const listener = listenerOf(observed);
      if (!listener) return undefined;
      const isRequested = (member: string): boolean => isWanted(dig(listener.params, 'notifications', member));
      if (method === ACKNOWLEDGED) {
        const granted = Object.values(FILTERS).filter((member) => isWanted(objectOr(body.notifications)[member]));
        const unrequested = granted.filter((member) => !isRequested(member));
        return brokenFor(unrequested.map((member) => [member, 'was acknowledged, but not requested'])) ?? true;
      }
      const member = own(FILTERS, method);
      if (!member && method !== 'notifications/progress' && method !== 'notifications/message') return undefined;
      return (
        (member !== undefined && isRequested(member)) ||
        brokenFor([[method, 'arrived on a subscription that did not request it']])
      );
    },
  },
  {
    id: 'subscriptions.tagged',
    title: 'Every message of a subscription carries its id',
    level: 'MUST',
    spec: 'basic/patterns/subscriptions#receiving-notifications',
    ...MODERN_ONLY,
    fix: 'Send change notifications only on a subscription, with the id of its request in _meta["io.modelcontextprotocol/subscriptionId"].',
    appliesWith: 'subscriptions.listen',
    ...needsFrame('message on a subscription'),
    on: ['notification', 'result'],
    check(observed) {
      const { method, body, conversation, request } = observed;
      const tag = metaOf(body, 'subscriptionId');
      const listener = listenerOf(observed);
      if (method === 'notifications/cancelled') return undefined;
      if (listener && tag === undefined) return `${method} has no subscriptionId in its _meta.`;
      if (listener)
        return (
          tag === listener.id ||
          `${method} has the subscriptionId ${JSON.stringify(tag)} instead of ${JSON.stringify(listener.id)}.`
        );
      const needsOne = method === ACKNOWLEDGED || own(FILTERS, method) !== undefined;
      const mayHaveEnded = conversation.answered.has(tag) || conversation.open.forgot;
      if (!needsOne || request || conversation.initialized || mayHaveEnded) return undefined;
      return `${method} does not have the subscriptionId of an open subscription.`;
    },
  },
  {
    id: 'subscriptions.graceful-end',
    title: 'A subscription that the server ends gets a result',
    level: 'SHOULD',
    spec: 'basic/patterns/subscriptions#graceful-closure',
    ...MODERN_ONLY,
    transport: 'http',
    fix: 'Answer the subscriptions/listen request before you close its stream.',
    unexercised: skip('The server ended no subscription, and a client cannot make it.'),
    on: ['end'],
    check: (observed) =>
      listenerOf(observed)?.acknowledged &&
      (observed.exchange?.responses !== 0 || 'The server closed a subscription without answering its request.'),
  },
];
