// Abortable waits, and bounded retries with backoff.
import { setTimeout as sleep } from 'node:timers/promises';
import { isTransient } from '../errors.ts';
import type { AbortSignalLike } from './light-signal.ts';

export const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted());

/** `work`, unless the signal comes first. For work that may not heed the signal itself. */
export function unlessAborted<T>(signal: AbortSignalLike | undefined, work: T | PromiseLike<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal?.reason);
    if (signal?.aborted) onAbort();
    signal?.addEventListener('abort', onAbort);
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener('abort', onAbort));
  });
}

/** Aborts `controller` when `source` aborts. A signal from `AbortSignal.any` would be kept while it has a listener. */
export function abortWith(controller: AbortController, source: AbortSignal): void {
  const abort = (): void => controller.abort(source.reason);
  source.addEventListener('abort', abort);
  controller.signal.addEventListener('abort', () => source.removeEventListener('abort', abort));
  if (source.aborted) abort();
}

/** For a promise that may outlast the signal by far: after an abort, it no longer keeps `next` in memory. */
export function thenUnlessAborted<T>(work: Promise<T>, signal: AbortSignal, next: (value: T) => void): void {
  let pending: typeof next | undefined = next;
  signal.addEventListener('abort', () => {
    pending = undefined;
  });
  work.then((value) => pending?.(value));
}

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 5_000;

/** Exponential backoff, which resets after a pause. */
export class Backoff {
  #waitMs: number;
  #lastAt = 0;
  #skip: (() => void) | undefined;
  readonly #longestMs: number;
  readonly #firstMs: number;

  constructor(longestMs = LONGEST_WAIT_MS, firstMs = FIRST_WAIT_MS) {
    this.#waitMs = firstMs;
    this.#firstMs = firstMs;
    this.#longestMs = longestMs;
  }

  async wait(signal: AbortSignal, leastMs = 0): Promise<void> {
    if (performance.now() - this.#lastAt > this.#longestMs) this.#waitMs = this.#firstMs;
    // Jitter keeps the clients of a restarted server from all coming back at once.
    const ms = Math.max(leastMs, this.#waitMs * (0.5 + Math.random() / 2));
    await new Promise<void>((resolve, reject) => {
      this.#skip = resolve;
      pause(ms, signal).then(resolve, reject);
    });
    this.#waitMs = Math.min(2 * this.#waitMs, this.#longestMs);
    this.#lastAt = performance.now();
  }

  /** Ends the wait under way, if there is one. */
  skip(): void {
    this.#skip?.();
  }
}

/** Retries `attempt` after transient errors, for up to `retryForMs`. */
export async function retryTransient<T>(
  attempt: () => Promise<T>,
  retryForMs: number,
  signal: AbortSignal,
  backoff = new Backoff(),
): Promise<T> {
  for (let deadline: number | undefined; ; await backoff.wait(signal)) {
    try {
      return await attempt();
    } catch (error) {
      deadline ??= performance.now() + retryForMs;
      if (!isTransient(error) || performance.now() > deadline) throw error;
    }
  }
}
