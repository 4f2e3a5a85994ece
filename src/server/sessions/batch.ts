import type { Exchange } from '../dispatch/exchange.ts';

/** An exchange that `count` messages each end once, and that then answers `whole` with their replies in one array. */
export function splitExchange(whole: Exchange, count: number): Exchange {
  const frames: string[] = [];
  let remaining = count;
  let anyCancelled = false;
  return {
    caller: whole.caller,
    headers: whole.headers,
    connection: whole.connection,
    outlet: () => whole.outlet(),
    end(ending) {
      if (typeof ending === 'object') frames.push(ending.frame.toString());
      anyCancelled ||= ending === 'cancelled';
      if (--remaining > 0) return;
      if (frames.length > 0) whole.end({ frame: `[${frames.join(',')}]`, status: 200 });
      else whole.end(anyCancelled ? 'cancelled' : 'accepted');
    },
  };
}
