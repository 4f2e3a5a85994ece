import { hasTrait } from '../../protocol/revisions.ts';
import { EventStream } from '../../transport/event-stream.ts';
import type { OutgoingResponse } from '../../transport/http-adapter.ts';
import type { Caller } from '../caller.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { Outlet } from '../dispatch/exchange.ts';
import { everythingFor } from '../subscriptions/streams.ts';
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
  const { streams, cluster, replays } = dispatcher;
  const events = new EventStream(response, true);
  events.keepAlive();
  if (lastEventId !== undefined && replays.isCallEvent(lastEventId)) {
    void replays.resume(lastEventId, session, events);
    return;
  }

  // An event id holds a position in this instance's notifications. It is valid only while none is waiting to be sent.
  let isBehind = false;
  const nextId = (): string => `change.${isBehind ? '0'.repeat(16) : cluster.id}.${streams.position}.${++eventCount}`;
  const outlet: Outlet = {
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
  const stream = new SessionStream(dispatcher, session, caller, outlet, () => events.end());
  events.onClose(() => stream.close());
  // A message must not be sent on two streams, so other instances close the stream that they have for this session.
  void dispatcher.changes.announce({ kind: 'stream', session: session.id, instance: cluster.id });

  if (lastEventId !== undefined) {
    const [, instance, position] = EVENT_ID.exec(lastEventId) ?? [];
    const missed = instance === cluster.id ? streams.since(Number(position)) : undefined;
    isBehind = true;
    for (const notice of missed ?? everythingFor(stream)) stream.hear(notice);
    isBehind = false;
  }
  if (hasTrait(session.revision, 'primedStreams')) events.prime(nextId());
  dispatcher.provider.streamOpened?.(session);
}
