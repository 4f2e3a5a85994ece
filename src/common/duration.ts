const UNIT_MS: Record<string, number> = {
  ms: 1,
  s: 1_000,
  sec: 1_000,
  m: 60_000,
  min: 60_000,
  h: 3_600_000,
  d: 86_400_000,
};

/** Node's timers fire at once when given more than this. */
export const LONGEST_MS = 2 ** 31 - 1;

export const DURATION_HINT = 'Write a number and a unit, such as 500ms, 30s, 5m or 2h, up to 24d.';

/** Milliseconds in `500ms`, `1.5s`, `5m`, `2h` or `1d`. A bare number is ambiguous, so it is not a duration. */
export function parseDuration(text: string): number | undefined {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)(ms|s|sec|m|min|h|d)$/.exec(text.trim()) ?? [];
  const ms = Math.round(Number(amount) * (UNIT_MS[unit] ?? Number.NaN));
  return ms > 0 && ms <= LONGEST_MS ? ms : undefined;
}

export const formatDuration = (ms: number): string =>
  ms < 1_000 ? `${Math.round(ms)} ms` : `${Number((ms / 1_000).toFixed(1))} s`;

/** The local time of day, to the millisecond. */
export function preciseClockOf(epochMs: number): string {
  const date = new Date(epochMs);
  return `${date.toTimeString().slice(0, 8)}.${String(date.getMilliseconds()).padStart(3, '0')}`;
}
