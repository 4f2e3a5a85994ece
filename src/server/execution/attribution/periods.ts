import { type Caller, isSameCaller } from '../../caller.ts';

/** A stretch of time in which one client's calls start. */
export interface Period {
  /** No other client's call has run during it or since, so code of unknown origin can only work for this client. */
  isExclusive: boolean;
}

interface Client {
  readonly caller: Caller;
  readonly session: object | undefined;
}

/** Follows whose calls run on a server, to know when a guess about the caller cannot be wrong. */
export class Periods {
  /** Whether every call so far has had the same caller, as on stdio or without authorization. */
  hasOneCaller = true;
  #caller: Caller | undefined;
  #session: object | undefined;
  #period: Period = { isExclusive: false };
  #running = 0;

  runStarted({ caller, session }: Client): Period {
    const isSame = isSameCaller(this.#caller ?? caller, caller);
    // Anonymous clients can be told apart only by their sessions.
    const isSameClient = isSame && (!caller.anonymous || (session !== undefined && session === this.#session));
    if (!isSameClient || !this.#period.isExclusive) {
      this.#period.isExclusive = false;
      this.#period = { isExclusive: this.#running === 0 };
    }
    this.hasOneCaller &&= isSame;
    this.#caller = caller;
    this.#session = session;
    this.#running++;
    return this.#period;
  }

  runEnded(): void {
    this.#running--;
  }
}
