import type { ServerResponse } from 'node:http';
import { mediaTypeOf } from '../common/network.ts';
import { HEADER, type Headers } from '../protocol/headers.ts';
import { EventStream } from '../transport/event-stream.ts';
import { sendEmpty, sendJson } from '../transport/http-body.ts';
import type { Caller, Exchange } from './exchange.ts';
import type { Session } from './sessions.ts';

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

/** One POST. It becomes an event stream only when there is something to stream, so that an error keeps its status. */
export class HttpExchange implements Exchange {
  readonly caller: Caller;
  readonly headers: Headers;
  readonly #response: ServerResponse;
  readonly #accepted: Accepted;
  #stream: EventStream | undefined;

  constructor(caller: Caller, headers: Headers, response: ServerResponse, accepted: Accepted) {
    this.caller = caller;
    this.headers = headers;
    this.#response = response;
    this.#accepted = accepted;
  }

  get stalled(): boolean {
    return this.#stream?.stalled ?? false;
  }

  send(frame: string): void {
    if (this.#accepted.events) this.#openStream().send(frame);
  }

  end(reply: Parameters<Exchange['end']>[0], newSession?: Session): void {
    if (newSession) this.#response.setHeader(HEADER.session, newSession.id);
    if (reply === 'accepted') sendEmpty(this.#response, 202);
    else if (reply === 'cancelled') this.#openStream().end();
    else if (!this.#stream && (this.#accepted.json || reply.status !== 200))
      sendJson(this.#response, reply.status, reply.frame);
    else {
      this.#openStream().send(reply.frame);
      this.#openStream().end();
    }
  }

  onDisconnect(listener: () => void): void {
    if (this.#response.destroyed) listener();
    else this.#response.on('close', listener);
  }

  #openStream(): EventStream {
    this.#stream ??= new EventStream(this.#response);
    return this.#stream;
  }
}
