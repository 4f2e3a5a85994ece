import type { Call } from '../dispatch/call.ts';
import type { Server } from '../server.ts';

const CHECK_EVERY_MS = 7_500;

/**
 * Proxies and clients time out on an idle response, some after 30 seconds. So a call that is running at two checks in
 * a row is switched to an event stream, which carries keep-alives. This costs a quick call nothing.
 */
export function streamSlowCalls(server: Server): void {
  const timesSeen = new WeakMap<Call, number>();
  const timer = setInterval(() => {
    for (const call of server.calls) {
      const count = (timesSeen.get(call) ?? 0) + 1;
      timesSeen.set(call, count);
      if (count === 2) call.exchange.outlet()?.keepAlive?.();
    }
    if (server.closing) clearInterval(timer);
  }, CHECK_EVERY_MS).unref();
}
