import { formatDuration } from '../../common/duration.ts';
import { plural } from '../../common/text.ts';
import * as s from '../../protocol/shape.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import type { SharedStore } from '../../store/shared.ts';
import { Table } from '../../store/table.ts';
import { ownerOf } from '../caller.ts';
import type { Job } from '../execution/job.ts';

/** Calls close in time share an entry, so that a record stays small at any rate. */
const ENTRIES_PER_PERIOD = 50;

type Recent = { until: number; calls: number }[];

/** A sliding window for each caller and definition. Anonymous callers share one allowance. */
export function throttling(store: SharedStore): (job: Job) => Promise<void> {
  const table = new Table<Recent>(store, 'throttle', s.array(s.object({ until: s.number, calls: s.integer })));
  return async ({ entry, origin }) => {
    const { throttle } = entry.definition;
    if (!throttle) return;
    const { calls: most, perMs } = throttle;
    const step = perMs / ENTRIES_PER_PERIOD;
    const count = (stored: Recent = []): Recent => {
      const now = Date.now();
      const recent = stored.filter(({ until }) => until > now);
      if (recent.reduce((sum, { calls }) => sum + calls, 0) >= most) {
        const wait = formatDuration((recent[0]?.until ?? now) - now);
        throw new ToolError(
          'RATE_LIMITED',
          `The limit is ${plural(most, 'call')} in ${formatDuration(perMs)}. Try again in ${wait}.`,
        );
      }
      const until = Math.ceil((now + perMs) / step) * step;
      const sameEntry = recent.at(-1)?.until === until ? recent.pop() : undefined;
      return [...recent, { until, calls: 1 + (sameEntry?.calls ?? 0) }];
    };
    await table.update(`${encodeURIComponent(entry.label)}:${ownerOf(origin.caller)}`, count, Math.ceil(perMs + step));
  };
}
