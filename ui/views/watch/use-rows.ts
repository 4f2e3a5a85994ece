// The rows around the part of a timeline that is in view. mcprig filters them, so the page never holds many.
import { useRef, useState } from 'preact/hooks';
import { exactJson } from '../../../src/common/json.ts';
import type { Filter } from '../../../src/features/ui/watch/filter.ts';
import type { Source } from '../../../src/features/ui/watch/wire.ts';
import { type ResultOf, useQuery } from '../../api.ts';

/** Rows are fetched in steps of this many, with one step to spare on each side. */
const STEP = 50;

export type Row = ResultOf<'wire.rows'>['rows'][number];

export function useRows(source: Source, filter: Filter, selected: number, version: unknown) {
  const [range, setRange] = useState({ start: 0, end: 2 * STEP });
  const { data, error } = useQuery('wire.rows', { source, ...filter, ...range, selected }, version);
  // The last answer stays on screen until the next one comes.
  const last = useRef<{ data: ResultOf<'wire.rows'>; filterKey: string } | undefined>(undefined);
  const filterKey = exactJson(filter);
  if (data) last.current = { data, filterKey };
  const { rows = [], start = 0, count, selected: placed } = last.current?.data ?? {};
  const loadedAt = rows.findIndex(({ id }) => id === selected);
  return {
    error,
    count,
    /** Of the filter that the rows are for. */
    filterKey: last.current?.filterKey,
    isStale: last.current?.filterKey !== filterKey,
    selectedIndex: loadedAt !== -1 ? start + loadedAt : placed?.id === selected ? placed.index : -1,
    rowAt: (index: number): Row | undefined => rows[index - start],
    onRange(first: number, end: number): void {
      // At the end the rows are asked for as the last ones, since their places are out of date under heavy traffic.
      const next =
        end === count
          ? { start: -(Math.ceil((end - first) / STEP) + 1) * STEP, end: 0 }
          : { start: Math.max(0, Math.floor(first / STEP) - 1) * STEP, end: (Math.ceil(end / STEP) + 1) * STEP };
      if (next.start !== range.start || next.end !== range.end) setRange(next);
    },
  };
}

const PAUSE_MS = 400;

/** `value`, changing at most a few times a second. */
export function useSlowly<T>(value: T): T {
  const [shown, setShown] = useState(value);
  const latest = useRef({ value, isWaiting: false }).current;
  latest.value = value;
  if (value !== shown && !latest.isWaiting) {
    latest.isWaiting = true;
    setTimeout(() => {
      latest.isWaiting = false;
      setShown(latest.value);
    }, PAUSE_MS);
  }
  return shown;
}
