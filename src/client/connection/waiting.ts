// Waits that a signal can end, and retries that neither hammer a server nor go on for ever.
import { setTimeout as sleep } from 'node:timers/promises';
import { isPassing } from '../errors.ts';
import type { Stoppable } from './light-signal.ts';

export const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted());

/** `work`, unless the signal comes first. For work that may not heed the signal itself. */
export function unlessAborted<T>(signal: Stoppable | undefined, work: T | PromiseLike<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal?.reason);
    if (signal?.aborted) onAbort();
    signal?.addEventListener('abort', onAbort);
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener('abort', onAbort));
  });
}

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 5_000;

/** Waits that grow while they follow closely on one another. */
export class Backoff {
  #waitMs = FIRST_WAIT_MS;
  #lastAt = 0;
  #cutShort: (() => void) | undefined;

  async wait(signal: AbortSignal, leastMs = 0): Promise<void> {
    if (performance.now() - this.#lastAt > LONGEST_WAIT_MS) this.#waitMs = FIRST_WAIT_MS;
    // Jitter keeps the clients of a restarted server from all coming back at once.
    const ms = Math.max(leastMs, this.#waitMs * (0.5 + Math.random() / 2));
    await new Promise<void>((resolve, reject) => {
      this.#cutShort = resolve;
      pause(ms, signal).then(resolve, reject);
    });
    this.#waitMs = Math.min(2 * this.#waitMs, LONGEST_WAIT_MS);
    this.#lastAt = performance.now();
  }

  /** Ends the wait under way, if there is one. */
  cutShort(): void {
    this.#cutShort?.();
  }
}

/** Repeats `attempt` through an outage of up to `patienceMs`. */
export async function patiently<T>(
  attempt: () => Promise<T>,
  patienceMs: number,
  signal: AbortSignal,
  backoff = new Backoff(),
): Promise<T> {
  for (let giveUpAt: number | undefined; ; await backoff.wait(signal)) {
    try {
      return await attempt();
    } catch (error) {
      giveUpAt ??= performance.now() + patienceMs;
      if (!isPassing(error) || performance.now() > giveUpAt) throw error;
    }
  }
}
