// Calls that stay open at a legacy server while a modern host answers their input requests.
import { limits } from '../../../common/limits.ts';
import { Fault } from '../../../protocol/faults.ts';
import type { Caller } from '../../../server/caller.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import { Quota } from '../../../server/quota.ts';
import { unguessableId } from '../../../store/ids.ts';

interface Resumable {
  resume(call: Call): Fault | undefined;
  cancel(): void;
}

interface Held {
  held: Resumable;
  caller: Caller;
  /** Of the caller, method, name and arguments. */
  fingerprint: string;
  expiry: NodeJS.Timeout;
}

export class HeldCalls {
  readonly #byState = new Map<unknown, Held>();
  readonly #quota = new Quota('calls waiting for input', limits.waitingCalls, limits.waitingCallsPerCaller);
  readonly #answerMs: number;

  constructor(answerMs: number) {
    this.#answerMs = answerMs;
  }

  /** Returns the `requestState`, which works once, and only for the same caller and request. */
  hold({ caller, fingerprint }: Call, held: Resumable): string | Fault {
    const refusal = this.#quota.refusal(caller);
    if (refusal) return new Fault('unavailable', `${refusal} Try again later.`);
    const state = unguessableId();
    const expiry = setTimeout(() => this.#remove(state)?.cancel(), this.#answerMs).unref();
    this.#byState.set(state, { held, caller, fingerprint, expiry });
    this.#quota.add(caller, 1);
    return state;
  }

  /** Returns whether the request's state was that of a held call, which then answers it. */
  resume(call: Call): boolean {
    const { requestState } = call.params;
    const found = this.#byState.get(requestState);
    if (found?.fingerprint !== call.fingerprint) return false;
    const invalid = found.held.resume(call);
    if (invalid) call.finish(invalid);
    else this.#remove(requestState);
    return true;
  }

  #remove(state: unknown): Resumable | undefined {
    const found = this.#byState.get(state);
    if (!found) return undefined;
    clearTimeout(found.expiry);
    this.#byState.delete(state);
    this.#quota.add(found.caller, -1);
    return found.held;
  }
}
