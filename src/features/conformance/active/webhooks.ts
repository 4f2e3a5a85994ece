// Events by webhook. Most of it shows only if the server allows loopback and trusts our listener's certificate.
import { createHmac } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { broken, pass, skip, stop, untested, type Verdict, warn } from '../../../checks/check.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { asOtherUser, inconclusive, withToken } from '../../../checks/harness/credentials.ts';
import { ABSENT } from '../../../checks/harness/envelope.ts';
import {
  awaitOtherMode,
  eventDeadline,
  modesOf,
  poll,
  rightfulRefusal,
  type Subscription,
  waitUntil,
} from '../../../checks/harness/events.ts';
import type { Reply } from '../../../checks/harness/reply.ts';
import type { Delivery } from '../../../checks/harness/webhook-listener.ts';
import { NO_EVENT, occurrenceProblem } from '../../../checks/passive/events.ts';
import { brokenFor, eventRule } from '../../../checks/rule.ts';
import { groupBy } from '../../../common/group-by.ts';
import { dig, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { quote, textOf } from '../../../common/text.ts';
import { occurrence } from '../../../protocol/events.ts';
import { MODERN } from '../../../protocol/revisions.ts';
import { describeIssue } from '../../../protocol/shape.ts';
import { expectError, unexpectedReply, worstOf, wrongReply } from './expect.ts';
import { PATHS, PRIVATE_TEXT, secretOf, webhookSession } from './webhook-session.ts';

const REASONS: unknown[] = ['connection_refused', 'timeout', 'tls_error', 'http_4xx', 'http_5xx', 'challenge_failed'];
const HEADERS = ['webhook-id', 'webhook-timestamp', 'webhook-signature', 'x-mcp-subscription-id'];
/** A receiver may refuse a delivery that is older. */
const FRESH_SECONDS = 300;

const UNREACHED = untested(
  'The server does not deliver to a listener on loopback.',
  'Let it allow loopback and trust a certificate for 127.0.0.1, and give that with --webhook-cert.',
);

const isEvent = ({ method, body }: Delivery): boolean => method !== 'GET' && body.type === undefined;
const idOf = ({ headers }: Delivery): string => textOf(headers['webhook-id']);

const evidenceOf = ({ headers, bytes }: Delivery) => ({
  evidence: [
    { label: 'headers', text: HEADERS.map((name) => `${name}: ${headers[name] ?? ''}`).join('\n') },
    { label: 'delivered', text: bytes.toString() },
  ],
});

/** The first valid subscription. Whether the server then connects shows what it does with a private address. */
async function firstAttempt(context: CheckContext) {
  const session = await webhookSession(context);
  const { listener } = session;
  const before = listener.connections;
  const url = listener.url(PATHS.healthy);
  const reply = session.requireAllowed(await session.subscribe(url));
  return { session, url, reply, hasConnected: listener.connections > before };
}

async function granted(context: CheckContext) {
  const attempt = await context.once(firstAttempt);
  return attempt.reply.result ? attempt : stop(UNREACHED);
}

async function unverified(context: CheckContext) {
  const { session } = await granted(context);
  return { session, reply: session.requireAllowed(await session.subscribe(session.listener.url(PATHS.silent))) };
}

/** Subscribes to every type before the calls. Gives the subscriptions by their ids. */
async function subscribeAll(context: CheckContext): Promise<Map<unknown, Subscription>> {
  const { session } = await granted(context);
  const byId = new Map<unknown, Subscription>();
  for (const subscription of session.subscriptions) {
    for (const path of [PATHS.healthy, PATHS.gone, PATHS.tooLarge, PATHS.busy]) {
      const { result } = await session.subscribe(session.listener.url(path), { subscription });
      if (result) byId.set(result.id, subscription);
    }
  }
  await context.once(pollCursors);
  return byId;
}

/** Taken once the webhooks are subscribed, so that each event after one is due by webhook too. */
async function pollCursors(context: CheckContext): Promise<Map<Subscription, string>> {
  const { session } = await granted(context);
  const cursors = new Map<Subscription, string>();
  for (const subscription of session.subscriptions.filter(({ type }) => modesOf(type).includes('poll'))) {
    const cursor = (await poll(context, subscription, { cursor: null })).result?.cursor;
    if (typeof cursor === 'string') cursors.set(subscription, cursor);
  }
  return cursors;
}

/** No verdict if a poll gives no event, or the webhook may rightly lack it. */
async function compareWithPoll(context: CheckContext, subscription: Subscription, cursor: string) {
  const { session, byId } = await context.once(afterCalls);
  const { listener } = session;
  const reply = await poll(context, subscription, { cursor });
  const [event] = objectsIn(reply.result?.events);
  if (!event || ![...byId.values()].includes(subscription)) return undefined;
  const hasCome = () =>
    listener.deliveries.some(({ body }) => body.name === event.name && body.eventId === event.eventId);
  const isExcused = () =>
    listener.deliveries.length >= limits.followedEvents ||
    listener.at(PATHS.healthy).some(({ body }) => body.type === 'gap' || body.type === 'terminated');
  const { deadline, missed } = awaitOtherMode(context, subscription, reply);
  await waitUntil(() => hasCome() || isExcused(), deadline);
  if (hasCome()) return pass();
  return isExcused() ? undefined : missed(event.eventId, 'poll', 'webhook');
}

async function afterCalls(context: CheckContext) {
  const { session } = await granted(context);
  const byId = await context.once(subscribeAll);
  await waitUntil(() => session.listener.deliveries.some(isEvent), await eventDeadline(context));
  return { session, byId };
}

function signingProblem({ method, headers, bytes, body, receivedAt }: Delivery, secret: string): string | false {
  if (method !== 'POST') return `is a ${method}`;
  if (!/^application\/json\b/i.test(headers['content-type'] ?? '')) return 'is not application/json';
  const missing = HEADERS.find((name) => !headers[name]);
  if (missing) return `has no ${missing} header`;
  const [id = '', timestamp = '', signatures = ''] = HEADERS.map((name) => textOf(headers[name]));
  if (!/^[\w-]+$/.test(id)) return 'has a webhook-id with more than letters, digits, _ and -';
  if (typeof body.type === 'string' && !id.startsWith(`msg_${body.type}_`))
    return `has a webhook-id that does not start with ${quote(`msg_${body.type}_`)}`;
  if (!/^\d+$/.test(timestamp) || Math.abs(Number(timestamp) - receivedAt / 1000) > FRESH_SECONDS)
    return 'has a webhook-timestamp that is not the present in seconds';
  const hmac = createHmac('sha256', Buffer.from(secret.slice('whsec_'.length), 'base64'));
  const expected = `v1,${hmac.update(`${id}.${timestamp}.`).update(bytes).digest('base64')}`;
  return !signatures.split(' ').includes(expected) && 'has no signature that the secret verifies';
}

function eventProblem({ body }: Delivery, subscription: Subscription | undefined): string | undefined {
  if (!subscription) return 'has an X-MCP-Subscription-Id that events/subscribe did not return';
  const issue = occurrence.at(MODERN).check(body);
  if (issue) return `is no event: ${describeIssue(issue, 'body')}`;
  return occurrenceProblem(body, subscription.name, subscription.type.payloadSchema);
}

function eachDelivery(
  deliveries: Delivery[],
  problemOf: (each: Delivery) => string | false | undefined,
  none: Verdict,
) {
  const wrong = deliveries.find(problemOf);
  if (wrong) return broken(`A request to the webhook ${problemOf(wrong)}.`, evidenceOf(wrong));
  return deliveries.length > 0 ? pass() : none;
}

/** The attempts to deliver each event to one path. */
const attemptsIn = (deliveries: Delivery[]): Delivery[][] => [
  ...groupBy(deliveries.filter(isEvent), ({ headers, body }) =>
    [headers['x-mcp-subscription-id'], body.eventId].join(' '),
  ).values(),
];

function retryProblem([first, ...later]: Delivery[]): string | false {
  if (!first) return false;
  if (later.some((each) => idOf(each) !== idOf(first))) return 'A retry has another webhook-id.';
  const isStale = ({ headers, receivedAt }: Delivery): boolean =>
    receivedAt - first.receivedAt > 1_500 && headers['webhook-timestamp'] === first.headers['webhook-timestamp'];
  return later.some(isStale) && 'A retry has the webhook-timestamp of the first attempt.';
}

/** A server that refuses loopback gives -32602 for any URL of ours, which then proves nothing. */
async function refusesInvalid(context: CheckContext, what: string, reply: Reply): Promise<Verdict> {
  if (reply.code !== -32602) return expectError(what, reply, -32602);
  return (await context.once(firstAttempt)).reply.code === -32602 ? UNREACHED : pass();
}

export const BEFORE_CALLS: ActiveCheck[] = [
  {
    ...eventRule('webhook-auth', 'subscription-identity'),
    transport: 'http',
    title: 'A webhook subscription needs an authenticated caller',
    fix: 'Answer events/subscribe without a principal with error -32024. A server without sign-in must not offer webhooks.',
    async run(context) {
      const session = await webhookSession(context);
      return withToken(context, undefined, async (_opening, connection) => {
        const reply = await session.subscribe(session.listener.url(PATHS.healthy), { connection });
        if (reply.status === 401 || reply.status === 403) return pass();
        return expectError('events/subscribe without credentials', reply, -32024);
      });
    },
  },
  {
    ...eventRule('webhook-private', 'webhook-security'),
    level: 'SHOULD',
    title: 'A webhook URL on a private address is refused',
    fix: 'Resolve the host, and connect only to a public address. If you allowed loopback on purpose, give --webhook-cert.',
    async run(context) {
      const { reply, hasConnected } = await context.once(firstAttempt);
      if (!hasConnected)
        return reply.result ? untested('The server has not connected yet.', UNREACHED.fix ?? '') : pass();
      return context.server.settings.webhookCert
        ? skip('--webhook-cert says that the server is meant to allow loopback.')
        : broken('The server connected to a webhook URL on 127.0.0.1.', { evidence: reply.evidence });
    },
  },
  {
    ...eventRule('webhook-subscribe', 'subscribing-eventssubscribe'),
    title: 'A webhook subscription is granted, with the same id each time',
    fix: 'Serve events/subscribe, and derive the id from the caller, the URL, the name and the arguments.',
    generatesTraffic: true,
    async run(context) {
      const { session, url, reply } = await context.once(firstAttempt);
      if (reply.code === -32602 || reply.code === -32027) return UNREACHED;
      if (!reply.result) return unexpectedReply('events/subscribe', reply);
      await context.once(subscribeAll);
      const again = await session.subscribe(url);
      if (!again.result)
        return (
          rightfulRefusal(session.subscriptions[0], again) ?? unexpectedReply('A refresh of a subscription', again)
        );
      return again.result.id === reply.result.id
        ? pass()
        : broken('A refresh of a subscription gave another id.', { evidence: again.evidence });
    },
  },
  {
    ...eventRule('webhook-https', 'webhook-security'),
    title: 'A webhook URL that is not https gets -32602',
    fix: 'Refuse any other scheme with error -32602, before you connect.',
    async run(context) {
      const { session } = await context.once(firstAttempt);
      const reply = session.requireAllowed(await session.subscribe(session.listener.url(PATHS.healthy, 'http')));
      return refusesInvalid(context, 'events/subscribe with an http URL', reply);
    },
  },
  {
    ...eventRule('webhook-secret', 'subscribing-eventssubscribe'),
    title: 'A secret that is not whsec_ and 24 to 64 bytes gets -32602',
    fix: 'Require delivery.secret, check its prefix and its decoded length, and answer with error -32602.',
    async run(context) {
      const { session } = await context.once(firstAttempt);
      const secrets = {
        'no secret': null,
        'a secret without whsec_': secretOf(32).slice('whsec_'.length),
        'a secret of 23 bytes': secretOf(23),
        'a secret of 65 bytes': secretOf(65),
      };
      const verdicts: Verdict[] = [];
      for (const [what, secret] of Object.entries(secrets)) {
        const reply = session.requireAllowed(await session.subscribe(session.listener.url(`/${ABSENT}`), { secret }));
        verdicts.push(await refusesInvalid(context, `events/subscribe with ${what}`, reply));
      }
      return worstOf(verdicts);
    },
  },
  {
    ...eventRule('webhook-verified', 'webhook-security'),
    title: 'An endpoint that does not echo the challenge is not subscribed',
    fix: 'Send a verification envelope before you answer, and give error -32027 unless the endpoint echoes its challenge.',
    async run(context) {
      const { session, reply } = await context.once(unverified);
      if (!reply.result) return expectError('events/subscribe with a failed challenge', reply, -32027);
      return session.listener.at(PATHS.silent).some(({ body }) => body.type === 'verification')
        ? wrongReply('events/subscribe with a failed challenge', reply, 'error -32027')
        : warn('The server subscribed a URL without a challenge, which is right only if it is on an allowlist.', {
            evidence: reply.evidence,
          });
    },
  },
  {
    ...eventRule('webhook-reason', 'webhook-delivery-status'),
    title: "A failed verification gives a category, and nothing of the endpoint's response",
    fix: `Put one of ${REASONS.join(', ')} in data.reason, and never the body or the headers.`,
    needs: ['events.webhook-verified'],
    async run(context) {
      const first = await context.once(firstAttempt);
      const { reply } = first.reply.result ? await context.once(unverified) : first;
      if (reply.code !== -32027) return UNREACHED;
      const details = { evidence: reply.evidence };
      if (JSON.stringify(reply.error).includes(PRIVATE_TEXT))
        return broken("Error -32027 repeats the endpoint's response.", details);
      return REASONS.includes(dig(reply.error, 'data', 'reason'))
        ? pass()
        : broken('Error -32027 has no known category in data.reason.', details);
    },
  },
  {
    ...eventRule('webhook-redirect', 'webhook-security'),
    title: 'A redirect from a webhook is not followed',
    fix: 'Turn off redirects in the HTTP client, since one can lead to a private address.',
    async run(context) {
      const { session } = await granted(context);
      const { listener } = session;
      const reply = await session.subscribe(listener.url(PATHS.moved));
      if (listener.at(PATHS.target).length > 0)
        return broken('The server followed a redirect from a webhook.', { evidence: reply.evidence });
      return listener.at(PATHS.moved).length > 0
        ? pass()
        : untested('The server sent no challenge that could be redirected.', 'Take the URL off its allowlist.');
    },
  },
  {
    ...eventRule('webhook-bound-to-caller', 'subscription-identity'),
    transport: 'http',
    title: "One user cannot end another's webhook subscription",
    fix: 'Make the principal part of the key under which a subscription is stored.',
    async run(context) {
      const { session, url } = await granted(context);
      return asOtherUser(context, async (connection) => {
        const reply = await session.unsubscribe(url, undefined, connection);
        if (!reply.result) return inconclusive(reply) ?? pass();
        // A server may answer so whether or not there was one.
        const own = await session.unsubscribe(url);
        await session.subscribe(url);
        return own.result
          ? pass()
          : broken("A second user ended the first user's subscription.", { evidence: reply.evidence });
      });
    },
  },
  {
    ...eventRule('unsubscribe', 'unsubscribing-eventsunsubscribe'),
    title: 'events/unsubscribe ends a subscription, and gives -32023 if there is none',
    fix: 'Look the subscription up by its caller, URL, name and arguments. Remove it, or answer with error -32023.',
    async run(context) {
      const { session, reply: first } = await context.once(firstAttempt);
      const url = session.listener.url('/unsubscribed');
      if (first.result && (await session.subscribe(url)).result) {
        const reply = await session.unsubscribe(url);
        if (!reply.result) return unexpectedReply('events/unsubscribe', reply);
      }
      const reply = session.requireAllowed(await session.unsubscribe(url));
      if (reply.code === -32602 && first.code === -32602) return UNREACHED;
      return expectError('events/unsubscribe with no such subscription', reply, -32023);
    },
  },
];

export const AFTER_CALLS: ActiveCheck[] = [
  {
    ...eventRule('webhook-delivered', 'ordering-and-delivery-guarantees'),
    level: 'SHOULD',
    title: 'A webhook gets the events that a poll with the same arguments gets',
    fix: 'Post each event to every webhook that it matches, with the same eventId. If it only comes late, raise --timeout.',
    needs: ['events.webhook-subscribe', 'events.poll-replay'],
    async run(context) {
      await context.once(afterCalls);
      const cursors = [...(await context.once(pollCursors))];
      if (cursors.length === 0) return skip('No event type has both webhook delivery and polls with a cursor.');
      const verdicts = await Promise.all(cursors.map((each) => compareWithPoll(context, ...each)));
      return worstOf(
        verdicts.flatMap((verdict) => verdict ?? []),
        NO_EVENT,
      );
    },
  },
  {
    ...eventRule('webhook-signed', 'webhook-security'),
    title: 'Each request to a webhook has the headers and the signature of Standard Webhooks',
    fix: 'Sign the id, the timestamp and the very bytes of the body with a Standard Webhooks library, and add X-MCP-Subscription-Id.',
    async run(context) {
      const { listener, secret } = (await context.once(afterCalls)).session;
      return eachDelivery(listener.at(PATHS.healthy), (each) => signingProblem(each, secret), NO_EVENT);
    },
  },
  {
    ...eventRule('webhook-event', 'webhook-event-delivery'),
    title: 'A delivered event fits its subscription, and has a webhook-id of its own',
    fix: 'Send the event as the body. Generate a random webhook-id for each event on each subscription.',
    needs: ['events.webhook-subscribe', 'events.webhook-signed'],
    async run(context) {
      const { session, byId } = await context.once(afterCalls);
      const paths: string[] = [PATHS.healthy, PATHS.gone, PATHS.tooLarge, PATHS.busy];
      const firsts = attemptsIn(session.listener.deliveries.filter(({ path }) => paths.includes(path))).flatMap(
        (attempts) => attempts.slice(0, 1),
      );
      const byWebhookId = groupBy(firsts, idOf);
      const problemOf = (each: Delivery) =>
        eventProblem(each, byId.get(each.headers['x-mcp-subscription-id'])) ??
        ((byWebhookId.get(idOf(each))?.length !== 1 || idOf(each) === each.body.eventId) &&
          'has a webhook-id that is its eventId, or that another message has too');
      return eachDelivery(firsts, problemOf, NO_EVENT);
    },
  },
  {
    ...eventRule('webhook-retries', 'webhook-event-delivery'),
    title: 'A retry keeps its webhook-id and is signed anew, and none follows 410 or 413',
    fix: 'Keep the id across attempts, sign each with the present time, and give up on an event at 410 or 413.',
    needs: ['events.webhook-event'],
    async run(context) {
      const { listener } = (await context.once(afterCalls)).session;
      const retriedAt = (path: string) => attemptsIn(listener.at(path)).filter(({ length }) => length > 1);
      if (!listener.deliveries.some(isEvent)) return NO_EVENT;
      await waitUntil(() => retriedAt(PATHS.busy).length > 0, performance.now() + context.timeoutMs);
      // The other endpoints' retries would be due at about the same time.
      await sleep(100);
      const final = [PATHS.gone, PATHS.tooLarge].filter((path) => retriedAt(path).length > 0);
      const problem = retriedAt(PATHS.busy).map(retryProblem).find(Boolean);
      return (
        brokenFor(final.map((path) => [`HTTP ${path.slice(1)}`, 'was followed by a retry'])) ??
        (problem ? broken(problem) : undefined) ??
        (retriedAt(PATHS.busy).length > 0
          ? pass()
          : untested('No retry followed HTTP 503 in time.', 'Raise --timeout.'))
      );
    },
  },
];
