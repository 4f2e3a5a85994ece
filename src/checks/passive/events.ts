// The Events extension: event types, polls, streams and the answers to webhook subscriptions.
import { dig, isObject, type JsonObject, objectOr, objectsIn } from '../../common/json.ts';
import { quote, textOf } from '../../common/text.ts';
import { mirroredParams } from '../../protocol/headers.ts';
import { describeIssue } from '../../protocol/shape.ts';
import { skip, untested } from '../check.ts';
import { brokenFor, eventRule, type SubjectProblem } from '../rule.ts';
import { schemaProblem, validatorOf } from '../schemas.ts';
import { metaOf } from './conversation.ts';
import { needsFrame, type Observation, type Outcome, type PassiveCheck } from './passive-check.ts';
import type { PendingRequest } from './server-frame.ts';

export const ACTIVE = 'notifications/events/active';
export const EVENT = 'notifications/events/event';

export const NO_EVENT = untested(
  'No event arrived in the way that this check needs.',
  'A tool in --allow-calls must cause one, if need be with real arguments from --cases. If one does, see events.modes-agree and events.webhook-delivered.',
);

const ISO_TIME = /^\d{4}-?\d\d-?\d\dT\d\d(:?\d\d){1,2}([.,]\d+)?(Z|[+-]\d\d(:?\d\d)?)?$/i;

const isOfAStream = (method: string): boolean =>
  method.startsWith('notifications/events/') && !method.endsWith('/list_changed');

const streamOf = ({ request }: Observation): PendingRequest | undefined =>
  request?.method === 'events/stream' ? request : undefined;

const about = ({ request }: Observation, problem: string): Outcome => brokenFor([[request?.params.name, problem]]);

/** How an event differs from what its subscription and its type's schema promise, if it does. */
export function occurrenceProblem(event: JsonObject, name: unknown, payloadSchema: unknown): string | undefined {
  if (typeof event.name === 'string' && event.name !== name) return `delivered an event named ${quote(event.name)}`;
  if (typeof event.timestamp === 'string' && !ISO_TIME.test(event.timestamp))
    return `delivered the timestamp ${quote(event.timestamp)}, which is not ISO 8601`;
  const issue = isObject(payloadSchema) && isObject(event.data) && validatorOf(payloadSchema)?.(event.data);
  return issue ? `delivered a payload that breaks its payloadSchema: ${describeIssue(issue, 'data')}` : undefined;
}

/** `outcomeOf` gives a problem, `true` if the rule held, or nothing if the type does not exercise it. */
const eachType = (outcomeOf: (type: JsonObject) => string | true | undefined) => ({
  on: ['result'] as const,
  methods: ['events/list'],
  check({ body }: Observation): Outcome {
    const outcomes = objectsIn(body.events).map((type) => [type.name, outcomeOf(type)]);
    const problems = outcomes.filter((each): each is SubjectProblem => typeof each[1] === 'string');
    return brokenFor(problems) ?? (outcomes.some(([, outcome]) => outcome) || undefined);
  },
});

const NO_TYPE = { unexercised: skip('The server lists no event type.') };
const POLLS = { on: ['result'], methods: ['events/poll'], appliesWith: 'events.poll' } as const;
const STREAMS = { ...needsFrame('message on an event stream'), appliesWith: 'events.stream' };

export const EVENT_CHECKS: PassiveCheck[] = [
  {
    ...eventRule('delivery', 'listing-available-events'),
    title: 'An event type has a delivery mode',
    fix: 'List at least one of poll, push and webhook in delivery.',
    ...NO_TYPE,
    ...eachType(({ delivery }) =>
      Array.isArray(delivery) ? delivery.length > 0 || 'has no delivery mode' : undefined,
    ),
  },
  {
    ...eventRule('schemas', 'listing-available-events'),
    title: "An event type's schemas are valid JSON Schema",
    fix: 'Correct the keyword named in the message.',
    ...NO_TYPE,
    ...eachType((type) => {
      const problems = ['inputSchema', 'payloadSchema'].flatMap((field) => {
        const problem = schemaProblem(objectOr(type[field]));
        return problem ? `has an invalid ${field}: ${problem}` : [];
      });
      return problems[0] ?? true;
    }),
  },
  {
    ...eventRule('header-marks', 'custom-headers-from-subscription-arguments'),
    title: 'Every x-mcp-header of an event type is valid',
    fix: 'Use x-mcp-header as for the parameters of a tool. Otherwise clients drop the event type.',
    unexercised: skip('No listed event type has an x-mcp-header.'),
    ...eachType(({ inputSchema }) => {
      const { params, problem } = mirroredParams(objectOr(inputSchema));
      return problem ? `is invalid: ${problem}` : params.length > 0 || undefined;
    }),
  },
  {
    ...eventRule('occurrence', 'event-occurrences'),
    title: "An event has its subscription's name, a time, and a payload that fits its schema",
    fix: 'Validate each payload against payloadSchema, and write the timestamp like 2026-02-19T15:30:00Z.',
    unexercised: NO_EVENT,
    on: ['result', 'notification'],
    methods: ['events/poll', EVENT],
    check(observed) {
      const { kind, body, request, conversation } = observed;
      const events = kind === 'result' ? objectsIn(body.events) : [body];
      if (!request || events.length === 0) return undefined;
      const { name } = request.params;
      const schema = conversation.serverState.payloadSchemas.get(name);
      const problem = events.map((event) => occurrenceProblem(event, name, schema)).find(Boolean);
      return problem ? about(observed, problem) : true;
    },
  },
  {
    ...eventRule('from-now', 'cursor-lifecycle'),
    title: 'A first poll gives a cursor, and no past events',
    fix: 'Answer a null or absent cursor with an empty list and the cursor of the present.',
    ...needsFrame('events/poll result'),
    ...POLLS,
    check(observed) {
      if ((observed.request?.params.cursor ?? null) !== null) return undefined;
      // A type with no replay is always polled without a cursor, and has no other way to give its events.
      if (typeof observed.body.cursor !== 'string') return true;
      return objectsIn(observed.body.events).length === 0 || about(observed, 'gave events to a poll without a cursor');
    },
  },
  {
    ...eventRule('max-events', 'poll-based-delivery'),
    title: 'A poll gives no more than maxEvents',
    fix: 'Cut the batch at maxEvents, and return the cursor of its last event with hasMore: true.',
    unexercised: NO_EVENT,
    ...POLLS,
    check(observed) {
      const [most, count] = [observed.request?.params.maxEvents, objectsIn(observed.body.events).length];
      if (typeof most !== 'number' || most < 1 || count === 0) return undefined;
      return count <= most || about(observed, `gave ${count} events to a poll with maxEvents ${most}`);
    },
  },
  {
    ...eventRule('active-first', 'event-delivery'),
    title: 'An event stream starts with its confirmation',
    fix: `Send ${ACTIVE} before any event or heartbeat.`,
    ...STREAMS,
    on: ['notification'],
    check(observed) {
      const stream = streamOf(observed);
      if (!stream || stream.acknowledged || !isOfAStream(observed.method)) return undefined;
      return observed.method === ACTIVE || `${observed.method} came before ${ACTIVE}.`;
    },
  },
  {
    ...eventRule('heartbeat-granted', 'lifecycle'),
    title: 'The confirmation of a stream grants a heartbeat interval',
    fix: `Put heartbeatMs in every ${ACTIVE}, since clients judge by it whether the stream is dead.`,
    ...STREAMS,
    on: ['notification'],
    methods: [ACTIVE],
    check: ({ body }) => Number(body.heartbeatMs) > 0 || `${ACTIVE} grants no heartbeatMs.`,
  },
  {
    ...eventRule('tagged', 'event-delivery'),
    title: 'Every message of an event stream carries its id',
    fix: 'Put the id of the events/stream request in _meta["io.modelcontextprotocol/subscriptionId"], also in its result.',
    ...STREAMS,
    on: ['notification', 'result'],
    check(observed) {
      const { kind, method, body, conversation } = observed;
      const [stream, tag] = [streamOf(observed), metaOf(body, 'subscriptionId')];
      if (kind === 'result' ? !stream : !isOfAStream(method)) return undefined;
      if (tag === undefined) return `${method} has no subscriptionId in its _meta.`;
      if (!stream && (conversation.answered.has(tag) || conversation.open.forgot)) return undefined;
      return (
        tag === stream?.id || `${method} has the subscriptionId ${JSON.stringify(tag)}, which is not its stream's.`
      );
    },
  },
  {
    ...eventRule('stream-only', 'push-based-delivery'),
    title: 'An event stream carries only the messages of its subscription',
    fix: 'Send list changes on subscriptions/listen, and progress and logs with the request that they belong to.',
    ...STREAMS,
    on: ['notification'],
    check(observed) {
      const { method } = observed;
      if (!streamOf(observed) || method === 'notifications/cancelled') return undefined;
      return isOfAStream(method) || brokenFor([[method, 'arrived on an event stream']]);
    },
  },
  {
    ...eventRule('terminated', 'subscription-termination'),
    title: 'A terminated stream delivers nothing more',
    fix: 'End the request after notifications/events/terminated. For a passing failure, send notifications/events/error.',
    unexercised: skip('The server terminated no stream, and a client cannot make it.'),
    on: ['notification', 'result'],
    check: (observed) =>
      streamOf(observed)?.terminated &&
      (!isOfAStream(observed.method) || `${observed.method} came after its stream was terminated.`),
  },
  {
    ...eventRule('webhook-ttl', 'subscription-ttl'),
    title: 'A webhook subscription expires, unless the client asked that it should not',
    fix: 'Grant a time in refreshBefore, and null only for ttlMs: null.',
    unexercised: untested('The server granted no webhook subscription.', 'See events.webhook-subscribe.'),
    appliesWith: 'events.webhook-subscribe',
    on: ['result'],
    methods: ['events/subscribe'],
    check(observed) {
      const { refreshBefore } = observed.body;
      if (refreshBefore === null)
        return (
          dig(observed.request?.params, 'ttlMs') === null || about(observed, 'was granted without expiry, unasked')
        );
      if (typeof refreshBefore !== 'string') return undefined;
      return ISO_TIME.test(refreshBefore) || about(observed, `has the refreshBefore ${quote(textOf(refreshBefore))}`);
    },
  },
];
