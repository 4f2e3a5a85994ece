// When each call of a load starts. It knows nothing of MCP.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

export interface Pace {
  durationMs: number;
  /** The most calls under way at once. */
  concurrency: number;
  /** Calls a second, whatever the server does. Without it, each answer starts the next call. */
  rate: number | undefined;
}

/** Makes one call, whose latency counts from `since`, and says whether it succeeded. It never rejects. */
export type Attempt = (since: number, signal: AbortSignal) => Promise<boolean>;

/** Timers are no finer than this. A call may leave this early, so that their coarseness is not taken for latency. */
const TIMER_MS = 1;
/** How long after the end a call that is still queued may leave. */
const BACKLOG_MS = 1_000;

/** Resolves, when all calls have ended, with the number that were due but never left. */
export async function drive(pace: Pace, attempt: Attempt, stop: AbortSignal): Promise<number> {
  // A signal for each lane: adding a listener to a shared one takes longer the more it has.
  const lanes = Array.from({ length: pace.concurrency }, () => new AbortController());
  stop.addEventListener('abort', () => {
    for (const lane of lanes) lane.abort(stop.reason);
  });
  const signals = lanes.map((lane) => lane.signal);
  if (pace.rate !== undefined) return onSchedule(pace.durationMs, pace.rate, signals, attempt, stop);
  const endsAt = performance.now() + pace.durationMs;
  await Promise.all(
    signals.map(async (signal) => {
      for (let now = performance.now(); now < endsAt && !stop.aborted; now = performance.now())
        // A call can fail without any I/O, and a loop of those would shut out Ctrl-C.
        if (!(await attempt(now, signal))) await nextTurn();
    }),
  );
  return 0;
}

/** Call number n is due at n / rate. The queue is only the distance to that number, so it takes no memory. */
async function onSchedule(
  durationMs: number,
  rate: number,
  idle: AbortSignal[],
  attempt: Attempt,
  stop: AbortSignal,
): Promise<number> {
  const began = performance.now();
  const total = Math.ceil((durationMs * rate) / 1_000);
  const lanes = idle.length;
  let onIdle = (): void => {};
  const laneFreed = () =>
    new Promise<void>((resolve) => {
      onIdle = resolve;
    });
  let sent = 0;
  while (sent < total && !stop.aborted) {
    const now = performance.now();
    const dueAt = began + (sent * 1_000) / rate;
    if (now > began + durationMs + BACKLOG_MS) break;
    if (dueAt - now > TIMER_MS) {
      await sleep(dueAt - now - TIMER_MS, undefined, { signal: stop }).catch(() => {});
      continue;
    }
    const signal = idle.pop();
    if (!signal) {
      await laneFreed();
      continue;
    }
    sent++;
    attempt(Math.min(dueAt, now), signal).then(async (succeeded) => {
      if (!succeeded) await nextTurn();
      idle.push(signal);
      onIdle();
    });
  }
  const unsent = stop.aborted ? 0 : total - sent;
  while (idle.length < lanes) await laneFreed();
  return unsent;
}
