// The streams that subscriptions/listen opens.
import { dig, objectOr, own } from '../../common/json.ts';
import { MODERN_ONLY } from '../../protocol/revisions.ts';
import { blame } from '../rule.ts';
import { metaOf } from './conversation.ts';
import type { Asked, PassiveCheck, Seen } from './seen.ts';

const ACKNOWLEDGED = 'notifications/subscriptions/acknowledged';

/** The member of the filter that asks for each notification. */
export const FILTERS: Record<string, string> = {
  'notifications/tools/list_changed': 'toolsListChanged',
  'notifications/prompts/list_changed': 'promptsListChanged',
  'notifications/resources/list_changed': 'resourcesListChanged',
  'notifications/resources/updated': 'resourceSubscriptions',
  'notifications/tasks': 'taskIds',
};

const listenerOf = ({ request }: Seen): Asked | undefined =>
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
    on: ['notification'],
    judge(seen) {
      const listener = listenerOf(seen);
      if (!listener || listener.acknowledged || seen.method === 'notifications/cancelled') return undefined;
      return seen.method === ACKNOWLEDGED || `${seen.method} came before the acknowledgement.`;
    },
  },
  {
    id: 'subscriptions.filter',
    title: 'A subscription carries only what it asked for',
    level: 'MUST',
    spec: 'basic/patterns/subscriptions#opening-a-stream',
    ...MODERN_ONLY,
    fix: "Test each notification against the request's filter. Progress and logs belong to their own request.",
    on: ['notification'],
    judge(seen) {
      const { method, body } = seen;
      const listener = listenerOf(seen);
      if (!listener) return undefined;
      const asked = (member: string): boolean => isWanted(dig(listener.params, 'notifications', member));
      if (method === ACKNOWLEDGED) {
        const granted = Object.values(FILTERS).filter((member) => isWanted(objectOr(body.notifications)[member]));
        return (
          blame(granted.filter((member) => !asked(member)).map((member) => [member, 'was granted unasked'])) ?? true
        );
      }
      const member = own(FILTERS, method);
      if (!member && method !== 'notifications/progress' && method !== 'notifications/message') return undefined;
      return (
        (member !== undefined && asked(member)) || blame([[method, 'came on a subscription that did not ask for it']])
      );
    },
  },
  {
    id: 'subscriptions.tagged',
    title: 'Every message of a subscription carries its id',
    level: 'MUST',
    spec: 'basic/patterns/subscriptions#receiving-notifications',
    ...MODERN_ONLY,
    fix: 'Send changes only on a subscription, with the id of its request in _meta["io.modelcontextprotocol/subscriptionId"].',
    on: ['notification', 'result'],
    judge(seen) {
      const { method, body, conversation, request } = seen;
      const tag = metaOf(body, 'subscriptionId');
      const listener = listenerOf(seen);
      if (method === 'notifications/cancelled') return undefined;
      if (listener)
        return (
          tag === listener.id ||
          `${method} has the tag ${JSON.stringify(tag) ?? 'none'}, not ${JSON.stringify(listener.id)}.`
        );
      const needsOne = method === ACKNOWLEDGED || own(FILTERS, method) !== undefined;
      if (
        !needsOne ||
        request ||
        conversation.initialized ||
        conversation.answered.has(tag) ||
        conversation.open.forgot
      )
        return undefined;
      return `${method} names no open subscription.`;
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
    on: ['end'],
    judge: (seen) =>
      listenerOf(seen)?.acknowledged && (seen.exchange?.responses !== 0 || 'The stream ended without a result.'),
  },
];
