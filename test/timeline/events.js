import { Timeline } from '../../src/features/timeline/timeline.ts';

const frameOf = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
export const sent = (at, value, exchange) => ({ kind: 'sent', at, frame: frameOf(value), exchange });
export const received = (at, value, exchange) => ({ kind: 'received', at, frame: frameOf(value), exchange });

export function timelineOf(events, transport = 'stdio') {
  const timeline = new Timeline();
  events.forEach(timeline.open(transport));
  return timeline;
}
