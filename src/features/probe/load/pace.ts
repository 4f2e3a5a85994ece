// Schedules the calls of a load test. It knows nothing of MCP.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

export interface Pace {
  durationMs: number;
  /** The maximum number of calls in flight. */
  concurrency: number;
  /** Calls a second, however fast the server replies. Without it, each reply starts the next call. */
  rate: number | undefined;
}

/** Makes one call, whose latency counts from `since`, and says whether it succeeded. It never rejects. */
export type Attempt = (since: number, signal: AbortSignal) => Promise<boolean>;

/** The resolution of timers. A call may be sent this early, so that timer error is not counted as latency. */
const TIMER_MS = 1;
/** How long after the end a queued call may still be sent. */
const BACKLOG_MS = 1_000;

/** Resolves when all calls have ended, with the number that were due but never sent. */
export async function drive(pace: Pace, attempt: Attempt, stop: AbortSignal): Promise<number> {
  // One signal for each concurrent call: adding a listener to a shared signal gets slower with each listener.
  const slots = Array.from({ length: pace.concurrency }, () => new AbortController());
  stop.addEventListener('abort', () => {
    for (const slot of slots) slot.abort(stop.reason);
  });
  const signals = slots.map((slot) => slot.signal);
  if (pace.rate !== undefined) return driveAtRate(pace.durationMs, pace.rate, signals, attempt, stop);
  const endsAt = performance.now() + pace.durationMs;
  await Promise.all(
    signals.map(async (signal) => {
      for (let now = performance.now(); now < endsAt && !stop.aborted; now = performance.now())
        // A call can fail without any I/O, and a loop of those would block the handling of Ctrl-C.
        if (!(await attempt(now, signal))) await nextTurn();
    }),
  );
  return 0;
}

/** Call n is due at n / rate. The backlog is only a count, so it takes no memory. */
async function driveAtRate(
  durationMs: number,
  rate: number,
  idle: AbortSignal[],
  attempt: Attempt,
  stop: AbortSignal,
): Promise<number> {
  const began = performance.now();
  const total = Math.ceil((durationMs * rate) / 1_000);
  const slots = idle.length;
  let onIdle = (): void => {};
  const slotFreed = () =>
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
      await slotFreed();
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
  while (idle.length < slots) await slotFreed();
  return unsent;
}
