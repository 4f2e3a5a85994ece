// Events by poll and by push. The subscriptions are made before the allowed calls, which may cause events.
import { setTimeout as sleep } from 'node:timers/promises';
import { blockedBy, broken, orVerdict, pass, skip, stop, untested, type Verdict } from '../../../checks/check.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import {
  awaitOtherMode,
  closeStream,
  type EventStream,
  eventDeadline,
  openStream,
  poll,
  rightfulRefusal,
  type Subscription,
  subscriptionsIn,
  waitUntil,
} from '../../../checks/harness/events.ts';
import type { Reply } from '../../../checks/harness/reply.ts';
import { ACTIVE, EVENT, NO_EVENT } from '../../../checks/passive/events.ts';
import { brokenFor, eventRule } from '../../../checks/rule.ts';
import { formatDuration } from '../../../common/duration.ts';
import { exactJson, type JsonObject, objectsIn, sortKeys } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { quote, textOf } from '../../../common/text.ts';
import { unexpectedReply, worstOf } from './expect.ts';

const SUGGESTED_HEARTBEAT_MS = 100;
/** The specification has a client give up on a stream after this many silent intervals. */
const SILENT_INTERVALS = 3;
const STREAMS_AT_ONCE = 20;
/** A server may keep the times of its events in whole seconds. */
const AGES_MS = [20, 1_100];
const POLL_AGAIN_MS = 500;

const idsOf = (events: unknown): unknown[] => objectsIn(events).map(({ eventId }) => eventId);
const paramsOf = ({ messages }: EventStream, wanted: string): JsonObject[] =>
  messages.filter(({ method }) => method === wanted).map(({ params }) => params);
const isOpen = ({ reply }: EventStream): boolean => reply.notifications > 0 && !reply.isAnswered && !reply.ended;

const refused = (method: string, subscription: Subscription, reply: Reply): Verdict =>
  rightfulRefusal(subscription, reply) ??
  unexpectedReply(`${method} for ${quote(subscription.name)}`, reply, subscription.name);

async function firstPolls(context: CheckContext) {
  const polls = [];
  for (const subscription of await subscriptionsIn(context, 'poll'))
    polls.push({ subscription, reply: await poll(context, subscription, { cursor: null }) });
  return polls;
}

interface FirstStream extends EventStream {
  /** Poll cursors of the same subscription, from before and after the stream was opened. */
  pollCursors?: { before: string; after: string };
}

/** They stay open until the calls have been made. */
async function firstStreams(context: CheckContext): Promise<FirstStream[]> {
  const subscriptions = await subscriptionsIn(context, 'push');
  const polls = await orVerdict(context.once(firstPolls));
  const streams: FirstStream[] = await Promise.all(
    subscriptions.map((subscription) => openStream(context, subscription, { cursor: null })),
  );
  for (const { subscription, reply } of Array.isArray(polls) ? polls : []) {
    const [stream, before] = [
      streams.find((each) => each.subscription.name === subscription.name),
      reply.result?.cursor,
    ];
    if (!stream || !isOpen(stream) || typeof before !== 'string') continue;
    const after = (await poll(context, subscription, { cursor: null })).result?.cursor;
    if (typeof after === 'string') stream.pollCursors = { before, after };
  }
  return streams;
}

/** What each first poll's cursor gives after the calls. */
async function laterPolls(context: CheckContext) {
  const started = (await context.once(firstPolls)).filter(({ reply }) => typeof reply.result?.cursor === 'string');
  if (started.length === 0) stop(skip('No poll gave a cursor to replay from.'));
  const pollAll = async () => {
    const polls = [];
    for (const { subscription, reply: first } of started) {
      const cursor = first.result?.cursor;
      const reply = await poll(context, subscription, { cursor });
      polls.push({ subscription, cursor, reply, ids: idsOf(reply.result?.events) });
    }
    return polls;
  };
  const deadline = await eventDeadline(context);
  const polls = await pollAll();
  if (polls.some(({ ids }) => ids.length > 0) || performance.now() > deadline) return polls;
  await sleep(deadline - performance.now());
  return pollAll();
}

function streamVerdict({ subscription, connection, reply }: EventStream): Verdict {
  if (reply.notifications > 0) return pass();
  if (reply.isAnswered || (reply.status ?? 200) >= 300) return refused('events/stream', subscription, reply);
  // On stdio, a confirmation without a subscriptionId cannot be matched to its request.
  if (!reply.status && connection.receivedCounts.has(ACTIVE)) return blockedBy('events.tagged');
  return broken(`The server did not confirm events/stream for ${quote(subscription.name)}.`, {
    evidence: reply.evidence,
  });
}

async function workingSubscription(context: CheckContext): Promise<Subscription> {
  const stream = (await context.once(firstStreams)).find(({ reply }) => reply.notifications > 0);
  return stream?.subscription ?? stop(blockedBy('events.stream'));
}

/** Runs `work` on a stream with the shortest heartbeat interval that the server grants, and then closes it. */
async function withHeartbeat(context: CheckContext, work: (stream: EventStream, ms: number) => Promise<Verdict>) {
  const params = { cursor: null, heartbeatMs: SUGGESTED_HEARTBEAT_MS };
  const stream = await openStream(context, await workingSubscription(context), params);
  try {
    if (stream.reply.notifications === 0) return streamVerdict(stream);
    const ms = Number(paramsOf(stream, ACTIVE)[0]?.heartbeatMs);
    if (!(ms > 0)) return blockedBy('events.heartbeat-granted');
    if (ms <= context.timeoutMs) return await work(stream, ms);
    return untested(`The server's heartbeat comes only every ${formatDuration(ms)}.`, 'Raise --timeout to that.');
  } finally {
    await closeStream(context, stream);
  }
}

/** Opens a second stream from where the first began. No verdict if the first had no cursor or no event. */
async function lostOnReconnect(context: CheckContext, first: EventStream): Promise<Verdict | undefined> {
  const { subscription } = first;
  const [cursor, ids] = [paramsOf(first, ACTIVE)[0]?.cursor, idsOf(paramsOf(first, EVENT))];
  if (typeof cursor !== 'string' || ids.length === 0) return undefined;
  const again = await openStream(context, subscription, { cursor });
  const isWhole = (): boolean =>
    paramsOf(again, ACTIVE).some(({ truncated }) => truncated) || idsOf(paramsOf(again, EVENT)).includes(ids[0]);
  await again.reply.until(() => again.reply.isAnswered || isWhole(), context.timeoutMs);
  await closeStream(context, again);
  if (again.reply.notifications === 0) return streamVerdict(again);
  const problem = 'skipped an event on a stream from an earlier cursor, without truncated: true';
  return isWhole() ? pass() : brokenFor([[subscription.name, problem]], { evidence: again.reply.evidence });
}

/** A stream that has ended, failed or reported a gap may rightly lack an event. */
const isComplete = (stream: EventStream): boolean =>
  isOpen(stream) &&
  stream.messages.length < limits.followedEvents &&
  !stream.messages.some(({ method, params }) => params.truncated === true || method === 'notifications/events/error');

/** Whether the events that one of poll and push has given by now also come by the other. No verdict without any. */
async function compareModes(context: CheckContext, stream: FirstStream): Promise<Verdict | undefined> {
  const { subscription, pollCursors } = stream;
  if (!pollCursors) return undefined;
  const pushed = () => idsOf(paramsOf(stream, EVENT));
  const unpolled = new Set(pushed());
  let reply = await poll(context, subscription, { cursor: pollCursors.after });
  const polled = idsOf(reply.result?.events);
  if (unpolled.size === 0 && polled.length === 0) return undefined;
  const unpushed = () => (isComplete(stream) ? polled.filter((id) => !pushed().includes(id)) : []);
  const { deadline, missed } = awaitOtherMode(context, subscription, reply);
  for (let cursor: unknown = pollCursors.before; unpolled.size > 0 && performance.now() < deadline; ) {
    reply = await poll(context, subscription, { cursor });
    if (!reply.result) return refused('events/poll with its own cursor', subscription, reply);
    if (reply.result.truncated) return untested('A poll reported a gap.', 'Run again with fewer events.');
    for (const id of idsOf(reply.result.events)) unpolled.delete(id);
    const hasMore = reply.result.hasMore && reply.result.cursor !== cursor;
    ({ cursor } = reply.result);
    if (unpolled.size > 0 && !hasMore) await sleep(POLL_AGAIN_MS);
  }
  await waitUntil(() => unpushed().length === 0, deadline);
  if (unpolled.size > 0) return missed([...unpolled][0], 'push', 'poll');
  return unpushed().length > 0 ? missed(unpushed()[0], 'poll', 'push') : pass();
}

/** The same event may be delivered twice, so only different payloads show a reused id. */
function reusedId(name: string, events: JsonObject[]): Verdict | undefined {
  const payloads = new Map<unknown, string>();
  for (const { eventId, data = null } of events) {
    const payload = exactJson(sortKeys(data));
    if ((payloads.get(eventId) ?? payload) !== payload)
      return brokenFor([[name, `gave the eventId ${quote(textOf(eventId))} to events with different payloads`]]);
    payloads.set(eventId, payload);
  }
  return events.length > 0 ? pass() : undefined;
}

export const BEFORE_CALLS: ActiveCheck[] = [
  {
    ...eventRule('poll', 'poll-based-delivery'),
    title: 'Each event type with poll delivery can be polled',
    fix: 'Answer events/poll with a null cursor, or leave poll out of delivery.',
    generatesTraffic: true,
    run: async (context) =>
      worstOf(
        (await context.once(firstPolls)).map(({ subscription, reply }) =>
          reply.result ? pass() : refused('events/poll', subscription, reply),
        ),
      ),
  },
  {
    ...eventRule('stream', 'event-delivery'),
    title: 'Each event type with push delivery can be streamed',
    fix: `Answer events/stream with ${ACTIVE} at once, or leave push out of delivery.`,
    generatesTraffic: true,
    run: async (context) => worstOf((await context.once(firstStreams)).map(streamVerdict)),
  },
  {
    ...eventRule('heartbeat', 'lifecycle'),
    title: 'A quiet stream gets heartbeats',
    fix: 'Send notifications/events/heartbeat whenever heartbeatMs passes with no other message. An SSE comment does not count.',
    needs: ['events.stream'],
    run: (context) =>
      withHeartbeat(context, async (stream, ms) => {
        const { reply } = stream;
        if (await reply.until(() => reply.notifications > 1, Math.max(SILENT_INTERVALS * ms, limits.lateEventMs)))
          return pass();
        if (!isOpen(stream)) return untested('The server ended the stream early.', 'Keep it open for one heartbeat.');
        return broken(`A stream with a heartbeatMs of ${ms} was silent for ${SILENT_INTERVALS} times as long.`, {
          evidence: reply.evidence,
        });
      }),
  },
  {
    ...eventRule('cancel', 'lifecycle'),
    transport: 'stdio',
    title: 'A cancelled stream stops',
    fix: "On notifications/cancelled, stop the stream's events and its heartbeat timer.",
    needs: ['events.heartbeat'],
    run: (context) =>
      withHeartbeat(context, async (stream, ms) => {
        const { reply } = stream;
        await closeStream(context, stream);
        // Its answer follows whatever was written before the server read the cancellation.
        await context.request(context.safeMethod);
        const before = reply.notifications;
        // One more may have been under way in another thread.
        const goesOn = await reply.until(() => reply.notifications > before + 1, 2.5 * ms);
        return goesOn
          ? broken('A stream went on after notifications/cancelled.', { evidence: reply.evidence })
          : pass();
      }),
  },
  {
    ...eventRule('concurrent', 'lifecycle'),
    title: 'Open streams do not hold up other requests',
    fix: 'Do not count events/stream towards a limit on concurrent requests. To limit streams, answer with error -32025.',
    needs: ['events.stream'],
    async run(context) {
      const subscription = await workingSubscription(context);
      const opening = Array.from({ length: STREAMS_AT_ONCE }, () =>
        openStream(context, subscription, { cursor: null }),
      );
      const streams = await Promise.all(opening);
      const other = await (await context.connection()).ask(context.safeMethod, context.timeoutMs);
      await Promise.all(streams.map((stream) => closeStream(context, stream)));
      const stuck = streams.find(({ reply }) => reply.notifications === 0 && reply.code !== -32025)?.reply;
      if (stuck) return unexpectedReply(`One of ${STREAMS_AT_ONCE} streams at once`, stuck);
      return other.result
        ? pass()
        : unexpectedReply(`With ${STREAMS_AT_ONCE} streams open, ${context.safeMethod}`, other);
    },
  },
];

export const AFTER_CALLS: ActiveCheck[] = [
  {
    ...eventRule('poll-replay', 'cursor-lifecycle'),
    title: 'Polling again from a cursor gives the same events, or says that some are lost',
    fix: 'Keep no position for a client: read from the cursor that it sends, and set truncated: true if you cannot.',
    needs: ['events.poll'],
    generatesTraffic: true,
    async run(context) {
      const verdicts: Verdict[] = [];
      for (const { subscription, cursor, reply, ids } of await context.once(laterPolls)) {
        if (!reply.result) verdicts.push(refused('events/poll with its own cursor', subscription, reply));
        if (ids.length === 0) continue;
        const again = await poll(context, subscription, { cursor, maxEvents: 1 });
        const { events, truncated, hasMore } = again.result ?? {};
        const [given, details] = [idsOf(events), { evidence: again.evidence }];
        const problem = !given.includes(ids[0])
          ? 'lost an event when it was polled again, without truncated: true'
          : given.length < ids.length && hasMore !== true && 'held back events without hasMore: true';
        if (!again.result) verdicts.push(refused('A repeated events/poll', subscription, again));
        else verdicts.push((!truncated && problem && brokenFor([[subscription.name, problem]], details)) || pass());
      }
      return worstOf(verdicts, NO_EVENT);
    },
  },
  {
    ...eventRule('max-age', 'cursor-lifecycle'),
    level: 'SHOULD',
    title: 'maxAgeMs leaves out older events, and says so',
    fix: 'Start from now minus maxAgeMs if that is after the cursor, and then set truncated: true.',
    needs: ['events.poll-replay'],
    async run(context) {
      const found = (await context.once(laterPolls)).find(({ ids }) => ids.length > 0);
      if (!found) return NO_EVENT;
      const { subscription, cursor, ids } = found;
      let verdict: Verdict | undefined;
      for (const ms of AGES_MS) {
        await sleep(ms);
        const reply = await poll(context, subscription, { cursor, maxAgeMs: 1 });
        if (!reply.result) return refused('events/poll with maxAgeMs', subscription, reply);
        const isReplayed = idsOf(reply.result.events).includes(ids[0]);
        if (!isReplayed && reply.result.truncated === true) return pass();
        const problem = isReplayed ? 'replayed an event older than maxAgeMs' : 'skipped events without truncated: true';
        verdict = brokenFor([[subscription.name, problem]], { evidence: reply.evidence });
      }
      return verdict ?? pass();
    },
  },
  {
    ...eventRule('modes-agree', 'ordering-and-delivery-guarantees'),
    level: 'SHOULD',
    title: 'Poll and push deliver the same events for the same arguments',
    fix: 'Deliver each event in every mode that its type lists, with the same eventId. If it only comes late, raise --timeout.',
    needs: ['events.stream', 'events.poll-replay'],
    async run(context) {
      const streams = (await context.once(firstStreams)).filter(({ pollCursors }) => pollCursors);
      if (streams.length === 0) return skip('No event type has both push delivery and polls with a cursor.');
      await waitUntil(() => streams.some((stream) => paramsOf(stream, EVENT).length > 0), await eventDeadline(context));
      const verdicts = await Promise.all(streams.map((stream) => compareModes(context, stream)));
      return worstOf(
        verdicts.flatMap((verdict) => verdict ?? []),
        NO_EVENT,
      );
    },
  },
  {
    ...eventRule('distinct-ids', 'event-occurrences'),
    level: 'SHOULD',
    title: 'Different events of a subscription have different ids',
    fix: 'Give each event an eventId of its own, since clients drop an event whose id they have seen.',
    async run(context) {
      const [polls, streams] = [await orVerdict(context.once(laterPolls)), await orVerdict(context.once(firstStreams))];
      const open = Array.isArray(streams) ? streams : [];
      await waitUntil(
        () => open.length === 0 || open.some((stream) => paramsOf(stream, EVENT).length > 0),
        await eventDeadline(context),
      );
      const verdicts = [
        ...(Array.isArray(polls) ? polls : []).map(({ subscription, reply }) =>
          reusedId(subscription.name, objectsIn(reply.result?.events)),
        ),
        ...open.map((stream) => reusedId(stream.subscription.name, paramsOf(stream, EVENT))),
      ];
      return worstOf(
        verdicts.flatMap((verdict) => verdict ?? []),
        NO_EVENT,
      );
    },
  },
  {
    ...eventRule('stream-replay', 'cursor-lifecycle'),
    title: 'A stream from an earlier cursor replays its events, or says that some are lost',
    fix: `Deliver what followed the cursor, or set truncated: true in ${ACTIVE}. With no replay, send only null cursors.`,
    needs: ['events.stream'],
    generatesTraffic: true,
    async run(context) {
      const streams = await context.once(firstStreams);
      await waitUntil(() => streams.some((stream) => paramsOf(stream, EVENT).length > 0), await eventDeadline(context));
      const verdicts: Verdict[] = [];
      for (const stream of streams) {
        await closeStream(context, stream);
        const verdict = await lostOnReconnect(context, stream);
        if (verdict) verdicts.push(verdict);
      }
      const hasReplay = streams.some((stream) => typeof paramsOf(stream, ACTIVE)[0]?.cursor === 'string');
      return worstOf(verdicts, hasReplay ? NO_EVENT : skip('No stream gave a cursor to replay from.'));
    },
  },
];
