import type { Reply } from '../../protocol/encoder.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import type { Headers } from '../../protocol/headers.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import type { Operation } from '../../telemetry/recorder.ts';
import type { TraceContext } from '../../telemetry/trace-context.ts';
import type { Caller } from '../caller.ts';
import type { Session } from '../sessions/sessions.ts';

/** Collects what the span of one message needs. */
export interface Observer {
  readonly operation: Operation;
  /** Absent if the message never reached a handler. */
  call: { client: ClientProfile; session: Session | undefined; earlierTrace: TraceContext | undefined } | undefined;
  outcome: Outcome | undefined;
}

/** Where messages that are not a reply go. */
export interface Outlet {
  send(frame: string): void;
  /** The reader is behind. What can wait should wait for `onDrain`. */
  readonly congested: boolean;
  /** The reader is so far behind that what can be dropped should be. */
  readonly stalled: boolean;
  onDrain(listener: () => void): void;
  /** Frees what the reader never took, where it can be cut off alone. */
  drop(): void;
  /** Only over HTTP, where it also sends the head of the response. */
  keepAlive?(): void;
}

/** A channel, such as stdio, whose requests share one set of ids and at most one legacy session. */
export interface Connection {
  session: Session | undefined;
}

/** `accepted` answers a frame that held no request, and `cancelled` a request that gets no reply. */
export type Ending = Reply | 'accepted' | 'cancelled';

/** One incoming frame's surroundings, and the way back to its sender. */
export interface Exchange {
  readonly caller: Caller;
  /** Only over HTTP. */
  readonly headers?: Headers | undefined;
  /** Never over HTTP. */
  readonly connection?: Connection | undefined;
  /** Only while telemetry is on. */
  readonly observer?: Observer;
  /** Opens the way for messages ahead of the reply. There is none to a client that takes only JSON. */
  outlet(isLasting?: boolean): Outlet | undefined;
  /** Called once. */
  end(ending: Ending, newSession?: Session): void;
  /** Says which session the frame belongs to, so that its stream can be resumed. */
  belongsTo?(session: Session, requestId: string | number): void;
  /** For a transport on which the sender can leave this one exchange. */
  onDisconnect?(listener: () => void): void;
  /** Tells a caller who is about to be refused how to get a token that will do. */
  challenge?(header: string): void;
  /** For an exchange with no end of its own, which must not outlast the caller's token. */
  endWithToken?(): void;
  /** Closes the connection but not the exchange, if the client can come back for the rest. */
  releaseConnection?(): void;
}
