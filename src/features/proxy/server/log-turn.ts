import { type Deferred, deferred, settlesWithin } from '../../../common/eventually.ts';
import { limits } from '../../../common/limits.ts';
import type { Requester } from '../upstream.ts';

/**
 * A modern server logs only for requests that ask, but on stdio it does not say for which. So of the callers who share
 * it, one at a time may ask. A second process would not do: it would know neither the tasks nor the rounds of the first.
 */
export class LogTurn {
  holder: Requester | undefined;
  #ended: Deferred | undefined;

  /** Returns false if the turn did not come in time. The request then goes without logs. */
  async take(requester: Requester): Promise<boolean> {
    const giveUpAt = Date.now() + limits.upstreamTurnMs;
    while (this.#ended) if (!(await settlesWithin(giveUpAt - Date.now(), this.#ended.promise))) return false;
    this.holder = requester;
    this.#ended = deferred();
    return true;
  }

  release(): void {
    const end = (): void => {
      this.#ended?.resolve();
      this.#ended = undefined;
    };
    // The logs of a cancelled request may still be on their way.
    if (this.holder?.signal.aborted) setTimeout(end, limits.upstreamTurnMs).unref();
    else end();
    this.holder = undefined;
  }
}
