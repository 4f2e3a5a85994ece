import type { Reply } from '../protocol/encoder.ts';
import type { Headers } from '../protocol/headers.ts';
import type { Session } from './sessions.ts';

/** Who is calling. */
export interface Caller {
  /** The token's subject; `local` on stdio, and `anonymous` over HTTP without a token. */
  readonly id: string;
  readonly anonymous: boolean;
  readonly issuer?: string;
  readonly scope?: string;
  readonly claims?: Readonly<Record<string, unknown>>;
}

export const LOCAL_USER: Caller = Object.freeze({ id: 'local', anonymous: false });
export const ANONYMOUS: Caller = Object.freeze({ id: 'anonymous', anonymous: true });

/** Where messages that are not a reply go. */
export interface Outlet {
  send(frame: string): void;
  /** The reader has fallen too far behind to be sent more. */
  readonly stalled: boolean;
}

/** A channel, such as stdio, whose requests share one set of ids and at most one legacy session. */
export interface Connection extends Outlet {
  session: Session | undefined;
}

/** One incoming frame's surroundings, and the way back to its sender. */
export interface Exchange extends Outlet {
  readonly caller: Caller;
  /** Only over HTTP. */
  readonly headers?: Headers | undefined;
  /** Never over HTTP. */
  readonly connection?: Connection | undefined;
  /** Called once. `accepted` answers a frame that held no request, `cancelled` a request that gets no reply. */
  end(reply: Reply | 'accepted' | 'cancelled', newSession?: Session): void;
  /** For a transport on which the sender can leave this one exchange. */
  onDisconnect?(listener: () => void): void;
}
