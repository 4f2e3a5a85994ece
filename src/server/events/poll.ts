import { objectOr } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import type { ParamsOf } from '../../protocol/methods.ts';
import { complete, type Outcome } from '../../protocol/outcome.ts';
import type { Call } from '../dispatch/call.ts';
import { cursorOf, type LoggedEvent } from './event.ts';
import type { EventHost } from './host.ts';
import { Subscriber } from './subscriber.ts';

const NEXT_POLL_MS = 1_000;
/** A poll that has more to examine after this long returns what it has. */
const POLL_MS = 1_000;

export async function poll(host: EventHost, params: ParamsOf<'events/poll'>, call: Call): Promise<Outcome> {
  const subscriber = await Subscriber.of(host, call, params, 'poll');
  const most = Math.min(Number(params.maxEvents ?? Infinity), limits.polledEvents);
  if (most === 0) return new Fault('badParams', 'params/maxEvents must be at least 1.');
  const stopAt = performance.now() + POLL_MS;
  const events: LoggedEvent[] = [];
  let { position, isTruncated } = await subscriber.start(params);
  let hasMore = typeof params.cursor === 'string';
  let [examined, bytes] = [0, 0];
  const hasRoom = (): boolean =>
    events.length < most && bytes < limits.polledEventBytes && examined < limits.examinedEvents;
  while (hasMore && hasRoom() && !call.ended && performance.now() < stopAt) {
    const batch = await subscriber.read(position, most - events.length);
    ({ position, hasMore } = batch);
    isTruncated ||= batch.isTruncated;
    examined += batch.examined;
    for (const event of batch.events) bytes += event.size;
    events.push(...batch.events);
    if (!batch.failure) continue;
    // What came before the failure is delivered first. The next poll then meets it again.
    if (examined > 0 || isTruncated) break;
    return new Fault('internal', batch.failure.message, objectOr(batch.failure.data));
  }
  return complete({
    events: events.map(({ occurrence }) => occurrence),
    cursor: cursorOf(position),
    truncated: isTruncated,
    hasMore,
    nextPollMs: NEXT_POLL_MS,
  });
}
