import { HttpError } from '../errors.ts';
import type { AbortSignalLike } from './light-signal.ts';

/** The first, and two more for wider scopes. */
const MOST_SIGN_INS = 3;

/**
 * Tries again after a person has signed in. That happens between attempts, so no request's deadline runs meanwhile.
 * A refused request has not been carried out, so even a tool call is safe to repeat.
 */
export async function withSignIn<T>(
  attempt: () => Promise<T>,
  signal: AbortSignalLike | undefined,
  onSignIn?: () => void,
): Promise<T> {
  for (let signIns = 0; ; signIns++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof HttpError && error.signIn) || signIns === MOST_SIGN_INS) throw error;
      signal?.throwIfAborted();
      const stop = new AbortController();
      const abort = (): void => stop.abort(signal?.reason);
      signal?.addEventListener('abort', abort);
      await error.signIn(stop.signal).finally(() => signal?.removeEventListener('abort', abort));
      onSignIn?.();
    }
  }
}
