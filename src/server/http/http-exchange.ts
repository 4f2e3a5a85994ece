import type { ServerResponse } from 'node:http';
import { mediaTypeOf } from '../../common/network.ts';
import { HEADER, type Headers } from '../../protocol/headers.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import type { RequestId } from '../../protocol/shapes/base.ts';
import { EventStream } from '../../transport/event-stream.ts';
import { sendEmpty, sendJson } from '../../transport/http-body.ts';
import type { Caller } from '../caller.ts';
import type { Ending, Exchange, Outlet } from '../dispatch/exchange.ts';
import type { Replay, Replays } from '../sessions/replays.ts';
import type { Session } from '../sessions/sessions.ts';
import { whenTokenExpires } from './token-expiry.ts';

export interface Accepted {
  json: boolean;
  events: boolean;
}

const BOTH: Accepted = { json: true, events: true };

/** Real clients send one type, a wildcard or nothing, although the specification asks for both types. */
export function acceptedBy(header: string | undefined): Accepted {
  if (!header || header === 'application/json, text/event-stream') return BOTH;
  const types = header
    .split(',')
    .filter((range) => !/;\s*q=0(\.0*)?\s*$/.test(range))
    .map(mediaTypeOf);
  const has = (...wanted: string[]): boolean => types.some((type) => type === '*/*' || wanted.includes(type));
  return { json: has('application/json', 'application/*'), events: has('text/event-stream', 'text/*') };
}

/** An event stream whose events are numbered and kept, so that its reader can come back for them. */
class ResumableStream extends EventStream {
  readonly #replay: Replay;

  constructor(response: ServerResponse, replay: Replay, isPrimed: boolean) {
    super(response);
    this.#replay = replay;
    if (isPrimed) this.prime(replay.lastEventId);
  }

  override send(frame: string): void {
    this.#replay.add(frame);
    super.send(frame, this.#replay.lastEventId);
  }

  override end(): void {
    this.#replay.end();
    super.end();
  }

  release(): void {
    super.end();
  }
}

/** One POST. It becomes an event stream only when there is something to stream, so that an error keeps its status. */
export class HttpExchange implements Exchange {
  readonly caller: Caller;
  readonly headers: Headers;
  readonly #response: ServerResponse;
  readonly #accepted: Accepted;
  readonly #replays: Replays;
  #session: Session | undefined;
  #requestId: RequestId = 0;
  #stream: EventStream | undefined;

  constructor(caller: Caller, headers: Headers, response: ServerResponse, accepted: Accepted, replays: Replays) {
    this.caller = caller;
    this.headers = headers;
    this.#response = response;
    this.#accepted = accepted;
    this.#replays = replays;
  }

  belongsTo(session: Session, requestId: RequestId): void {
    this.#session = session;
    this.#requestId = requestId;
  }

  outlet(isLasting?: boolean): Outlet | undefined {
    return this.#accepted.events ? this.#openStream(isLasting) : undefined;
  }

  end(ending: Ending, newSession?: Session): void {
    if (newSession) this.#response.setHeader(HEADER.session, newSession.id);
    if (ending === 'accepted') sendEmpty(this.#response, 202);
    else if (ending === 'cancelled') (this.#stream ?? new EventStream(this.#response)).end();
    else if (!this.#stream && (this.#accepted.json || ending.status !== 200))
      sendJson(this.#response, ending.status, ending.frame);
    else {
      this.#openStream().send(ending.frame.toString());
      this.#openStream().end();
    }
  }

  onDisconnect(listener: () => void): void {
    if (this.#response.destroyed) listener();
    else this.#response.on('close', listener);
  }

  challenge(header: string): void {
    if (!this.#response.headersSent) this.#response.setHeader('www-authenticate', header);
  }

  /** With no reply, which a client takes as a lost stream: it comes back, with a new token. */
  endWithToken(): void {
    whenTokenExpires(this.caller, this.#response, () => {
      if (this.#response.writableEnded) return;
      this.#stream ??= new EventStream(this.#response);
      this.#stream.end();
    });
  }

  releaseConnection(): void {
    const stream = this.#session && hasTrait(this.#session.revision, 'primedStreams') && this.outlet();
    if (stream instanceof ResumableStream) stream.release();
  }

  #openStream(isLasting = false): EventStream {
    const session = this.#session;
    this.#stream ??= session
      ? new ResumableStream(
          this.#response,
          this.#replays.open(session, this.#requestId),
          hasTrait(session.revision, 'primedStreams'),
        )
      : new EventStream(this.#response, isLasting);
    return this.#stream;
  }
}
