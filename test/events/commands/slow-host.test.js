import { expect, test } from 'vitest';
import { EventStreams } from '../../../src/features/proxy/host/event-streams.ts';
import { LOCAL_USER } from '../../../src/server/caller.ts';

test('the proxy ends the stream of a host that is far behind, and sends nothing after the gap', async () => {
  const [sent, outcomes] = [[], []];
  const stream = { stalled: false, send: (frame) => sent.push(JSON.parse(frame).params.eventId) };
  const call = {
    id: 7,
    caller: LOCAL_USER,
    client: {},
    exchange: { messageStream: () => stream },
    finish(outcome) {
      if (!call.ended) outcomes.push(outcome.kind);
      call.ended = true;
    },
  };
  const streams = new EventStreams();
  await streams.relay(call, async ({ notify, signal }) => {
    for (const eventId of ['a', 'b', 'c']) {
      stream.stalled = eventId === 'b';
      notify('notifications/events/event', { eventId });
    }
    expect(signal.aborted).toBe(true);
    return {};
  });
  expect({ sent, outcomes, open: streams.size }).toEqual({ sent: ['a'], outcomes: ['complete'], open: 0 });
});
