import type { Exchange } from '../dispatch/exchange.ts';

/** An exchange for the `count` messages of a batch. When all have ended, it answers `whole` with one array of replies. */
export function splitExchange(whole: Exchange, count: number): Exchange {
  const frames: string[] = [];
  let remaining = count;
  let anyCancelled = false;
  return {
    caller: whole.caller,
    headers: whole.headers,
    connection: whole.connection,
    messageStream: () => whole.messageStream(),
    end(ending) {
      if (typeof ending === 'object') frames.push(ending.frame.toString());
      anyCancelled ||= ending === 'cancelled';
      if (--remaining > 0) return;
      if (frames.length > 0) whole.end({ frame: `[${frames.join(',')}]`, status: 200 });
      else whole.end(anyCancelled ? 'cancelled' : 'accepted');
    },
  };
}
