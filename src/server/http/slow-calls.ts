import type { Call } from '../dispatch/call.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { Exchange } from '../dispatch/exchange.ts';

const CHECK_EVERY_MS = 7_500;

/**
 * Proxies and clients time out on an idle response, some after 30 seconds. So a call that is running at two checks in
 * a row is switched to an event stream, which carries keep-alives. This costs a quick call nothing.
 */
export function streamSlowCalls(dispatcher: Dispatcher): void {
  const timesSeen = new WeakMap<Call, number>();
  const timer = setInterval(() => {
    for (const call of dispatcher.calls) {
      const count = (timesSeen.get(call) ?? 0) + 1;
      timesSeen.set(call, count);
      if (count === 2) call.exchange.messageStream()?.keepAlive?.();
    }
    if (dispatcher.closing) clearInterval(timer);
  }, CHECK_EVERY_MS).unref();
}

/** The same for one request, on a platform where a timer ends with the request that started it. */
export function streamIfSlow(exchange: Exchange): void {
  const timer = setTimeout(() => exchange.messageStream()?.keepAlive?.(), 2 * CHECK_EVERY_MS).unref();
  exchange.onDisconnect?.(() => clearTimeout(timer));
}
