import { hasTrait } from '../../protocol/revisions.ts';
import { EventStream } from '../../transport/event-stream.ts';
import type { OutgoingResponse } from '../../transport/http-adapter.ts';
import type { Caller } from '../caller.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { MessageStream } from '../dispatch/exchange.ts';
import { allChangesFor } from '../subscriptions/streams.ts';
import { finalEventId, isFinalEvent, refuseEndedStream } from './ended-streams.ts';
import { SessionStream } from './session-stream.ts';
import type { Session } from './sessions.ts';

const EVENT_ID = /^change\.([\da-f]{16})\.(\d+)\.\d+$/;

let eventCount = 0;

/** Opens the session's notification stream, or resumes the stream that `lastEventId` belongs to. */
export function openGetStream(
  dispatcher: Dispatcher,
  session: Session,
  caller: Caller,
  lastEventId: string | undefined,
  response: OutgoingResponse,
): void {
  const { streams, cluster, eventStore } = dispatcher;
  if (lastEventId !== undefined && isFinalEvent(lastEventId)) {
    refuseEndedStream(response);
    return;
  }
  if (lastEventId !== undefined && eventStore.isCallEvent(lastEventId)) {
    void eventStore.resume(lastEventId, session, response);
    return;
  }
  const events = new EventStream(response, true);
  events.keepAlive();
  const isPrimed = hasTrait(session.revision, 'primedStreams');

  // An event id holds a position in this instance's notifications. It is valid only while none is waiting to be sent.
  let isBehind = false;
  const nextId = (): string => `change.${isBehind ? '0'.repeat(16) : cluster.id}.${streams.position}.${++eventCount}`;
  const messageStream: MessageStream = {
    send: (frame) => events.send(frame, nextId()),
    get congested() {
      return events.congested;
    },
    stalled: false,
    onDrain: (listener) =>
      events.onDrain(() => {
        isBehind = true;
        listener();
        isBehind = false;
      }),
    drop: () => events.drop(),
  };
  const stream = new SessionStream(dispatcher, session, caller, messageStream, (isReplaced) => {
    // Otherwise the client would resume it, and its two streams would replace each other for ever.
    if (isReplaced && isPrimed) events.prime(finalEventId());
    events.end();
  });
  events.onClose(() => stream.close());
  // A message must not be sent on two streams, so other instances close the stream that they have for this session.
  void dispatcher.changes.publish({
    kind: 'stream',
    session: session.id,
    instance: cluster.id,
    openedAt: stream.openedAt,
  });

  if (lastEventId !== undefined) {
    const [, instance, position] = EVENT_ID.exec(lastEventId) ?? [];
    const missed = instance === cluster.id ? streams.since(Number(position)) : undefined;
    isBehind = true;
    for (const change of missed ?? allChangesFor(stream)) stream.notify(change);
    isBehind = false;
  }
  if (isPrimed) events.prime(nextId());
  dispatcher.provider.streamOpened?.(session);
}
