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

/** Where notifications and server-to-client requests go. */
export interface MessageStream {
  send(frame: string): void;
  /** The client is reading slowly. Messages that can wait should wait for `onDrain`. */
  readonly congested: boolean;
  /** The client is so far behind that optional messages should be dropped. */
  readonly stalled: boolean;
  onDrain(listener: () => void): void;
  /** Closes the stream and frees its unread data, unless other requests share it. */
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

/** The context of one incoming frame, and the way to answer it. */
export interface Exchange {
  readonly caller: Caller;
  /** Only over HTTP. */
  readonly headers?: Headers | undefined;
  /** Never over HTTP. */
  readonly connection?: Connection | undefined;
  /** Only while telemetry is on. */
  readonly observer?: Observer;
  /** Opens a stream for messages ahead of the reply. Undefined for a client that accepts only JSON. */
  messageStream(isLasting?: boolean): MessageStream | undefined;
  /** Called once. */
  end(ending: Ending, newSession?: Session): void;
  /** Says which session the frame belongs to, so that its stream can be resumed. */
  setSession?(session: Session, requestId: string | number): void;
  /** For a transport on which the client can disconnect from this one exchange. */
  onDisconnect?(listener: () => void): void;
  /** Sets `WWW-Authenticate` for a request that is about to be refused. */
  challenge?(header: string): void;
  /** Ends an open-ended exchange when the caller's token expires. */
  endAtTokenExpiry?(): void;
  /** Closes the connection but not the exchange, if the client can resume the stream. */
  releaseConnection?(): void;
}
