import type { Exchange } from './exchange.ts';

/** An exchange that `count` messages each end once, and that then answers `whole` with their replies in one array. */
export function splitExchange(whole: Exchange, count: number): Exchange {
  const frames: string[] = [];
  let remaining = count;
  let anyCancelled = false;
  return {
    caller: whole.caller,
    headers: whole.headers,
    connection: whole.connection,
    send: (frame) => whole.send(frame),
    get stalled() {
      return whole.stalled;
    },
    end(reply) {
      if (typeof reply === 'object') frames.push(reply.frame.toString());
      anyCancelled ||= reply === 'cancelled';
      if (--remaining > 0) return;
      if (frames.length > 0) whole.end({ frame: `[${frames.join(',')}]`, status: 200 });
      else whole.end(anyCancelled ? 'cancelled' : 'accepted');
    },
  };
}
