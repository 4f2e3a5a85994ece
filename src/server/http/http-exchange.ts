import { HEADER, type Headers } from '../../protocol/headers.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import type { RequestId } from '../../protocol/shapes/base.ts';
import { EventStream } from '../../transport/event-stream.ts';
import type { OutgoingResponse } from '../../transport/http-adapter.ts';
import type { Caller } from '../caller.ts';
import type { Ending, Exchange, MessageStream } from '../dispatch/exchange.ts';
import type { EventLog, EventStore } from '../sessions/event-store.ts';
import type { Session } from '../sessions/sessions.ts';
import type { Accepted } from './accept.ts';
import { whenTokenExpires } from './token-expiry.ts';

/** An event stream whose events are numbered and kept, so that the client can resume it with Last-Event-ID. */
class ResumableStream extends EventStream {
  readonly #eventLog: EventLog;

  constructor(response: OutgoingResponse, eventLog: EventLog, isPrimed: boolean) {
    super(response);
    this.#eventLog = eventLog;
    if (isPrimed) this.prime(eventLog.lastEventId);
  }

  override send(frame: string): void {
    this.#eventLog.add(frame);
    super.send(frame, this.#eventLog.lastEventId);
  }

  override end(): void {
    this.#eventLog.end();
    super.end();
  }

  /** Closes the connection, but keeps collecting events for the client to resume. */
  release(): void {
    super.end();
  }
}

/** One POST. It becomes an event stream only when there is something to stream, so that an error keeps its status. */
export class HttpExchange implements Exchange {
  readonly caller: Caller;
  readonly headers: Headers;
  readonly #response: OutgoingResponse;
  readonly #accepted: Accepted;
  /** Without one, no stream can be resumed. */
  readonly #eventStore: EventStore | undefined;
  #session: Session | undefined;
  #requestId: RequestId = 0;
  #stream: EventStream | undefined;

  constructor(
    caller: Caller,
    headers: Headers,
    response: OutgoingResponse,
    accepted: Accepted,
    eventStore: EventStore | undefined,
  ) {
    this.caller = caller;
    this.headers = headers;
    this.#response = response;
    this.#accepted = accepted;
    this.#eventStore = eventStore;
  }

  setSession(session: Session, requestId: RequestId): void {
    this.#session = session;
    this.#requestId = requestId;
  }

  messageStream(isLongLived?: boolean): MessageStream | undefined {
    return this.#accepted.events ? this.#openStream(isLongLived) : undefined;
  }

  end(ending: Ending, newSession?: Session): void {
    if (newSession) this.#response.setHeader(HEADER.session, newSession.id);
    if (ending === 'accepted') this.#response.send(202);
    else if (ending === 'cancelled') (this.#stream ?? new EventStream(this.#response)).end();
    else if (!this.#stream && (this.#accepted.json || ending.status !== 200))
      this.#response.send(ending.status, ending.frame);
    else {
      this.#openStream().send(ending.frame.toString());
      this.#openStream().end();
    }
  }

  onDisconnect(listener: () => void): void {
    this.#response.onClose(listener);
  }

  challenge(header: string): void {
    this.#response.setHeader('www-authenticate', header);
  }

  /** Ends without a reply. The client treats that as a lost stream, and reconnects with a new token. */
  endAtTokenExpiry(): void {
    whenTokenExpires(this.caller, this.#response, () => {
      if (this.#response.closed) return;
      this.#stream ??= new EventStream(this.#response);
      this.#stream.end();
    });
  }

  releaseConnection(): void {
    const stream = this.#session && hasTrait(this.#session.revision, 'primedStreams') && this.messageStream();
    if (stream instanceof ResumableStream) stream.release();
  }

  #openStream(isLongLived = false): EventStream {
    const session = this.#session;
    this.#stream ??=
      session && this.#eventStore
        ? new ResumableStream(
            this.#response,
            this.#eventStore.open(session, this.#requestId),
            hasTrait(session.revision, 'primedStreams'),
          )
        : new EventStream(this.#response, isLongLived);
    return this.#stream;
  }
}
