import type { Call } from '../dispatch/call.ts';
import type { Server } from '../server.ts';

const LOOK_EVERY_MS = 7_500;

/**
 * Proxies and clients give up on a response that stays silent, some after half a minute. So a call that is still
 * running at a second look gets its event stream, which carries keep-alives. A quick call pays nothing for this.
 */
export function streamSlowCalls(server: Server): void {
  const looks = new WeakMap<Call, number>();
  const timer = setInterval(() => {
    for (const call of server.calls) {
      const count = (looks.get(call) ?? 0) + 1;
      looks.set(call, count);
      if (count === 2) call.exchange.outlet()?.keepAlive?.();
    }
    if (server.closing) clearInterval(timer);
  }, LOOK_EVERY_MS).unref();
}
