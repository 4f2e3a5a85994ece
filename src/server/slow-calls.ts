import type { Call } from './call.ts';
import type { Server } from './server.ts';

const LOOK_EVERY_MS = 7_500;

/**
 * Proxies and clients give up on a response that stays silent, some after half a minute. So a call that is still
 * running at a second look gets its event stream, which carries keep-alives. A quick call pays nothing for this.
 */
export function streamSlowCalls(server: Server): void {
  let seen = new Set<Call>();
  const timer = setInterval(() => {
    const running = new Set(server.calls);
    for (const call of running) if (seen.has(call)) call.exchange.outlet();
    seen = running;
    if (server.closing) clearInterval(timer);
  }, LOOK_EVERY_MS).unref();
}
