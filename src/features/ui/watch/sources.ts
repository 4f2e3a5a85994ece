// The timelines that the page can show: the session's or the recording's, and those of the checks' last runs.
import { memoizeWeakly } from '../../../common/memoize.ts';
import type { ExplorerSession } from '../../explorer/session.ts';
import type { WireEntry } from '../../explorer/wire-log.ts';
import { type TimedEvent, Timeline } from '../../timeline/timeline.ts';

/** From the clock of `performance.now()`. */
export const epochOf = (at: number): number => performance.timeOrigin + at;

export interface SessionTimeline {
  timeline: Timeline;
  /** Starts the passive checks. They compile every tool's schemas, so they wait until someone looks. */
  check(): Promise<void>;
}

export const timelineOfSession = memoizeWeakly(({ wire }: ExplorerSession): SessionTimeline => {
  const timeline = new Timeline();
  let checking: Promise<void> | undefined;
  const check = (): Promise<void> =>
    (checking ??= import('../../timeline/passive-findings.ts').then(({ passiveFindings }) =>
      timeline.inspectWith(passiveFindings()),
    ));
  const listenerOf = memoizeWeakly(({ transport }: WireEntry['connection']) => timeline.open(transport));
  wire.onEntry = ({ at, event, connection }) => {
    listenerOf(connection)({ ...event, at: epochOf(at) } as TimedEvent);
    if (timeline.isHalfFull) void check();
  };
  for (const entry of wire.entries) wire.onEntry(entry);
  return { timeline, check };
});
