// Serves a stdio server, or any transport that behaves like one, over Streamable HTTP.

import { randomUUID } from 'node:crypto';
import { messageOf } from '../../../common/errors.ts';
import { limits } from '../../../common/limits.ts';
import { mediaTypeOf } from '../../../common/network.ts';
import { textOf } from '../../../common/text.ts';
import { classifyEra } from '../../../protocol/eras/classify.ts';
import { decodeModern } from '../../../protocol/eras/modern.ts';
import { Fault } from '../../../protocol/faults.ts';
import { checkHeader, HEADER } from '../../../protocol/headers.ts';
import { parseFrame, type Request } from '../../../protocol/jsonrpc.ts';
import { REVISIONS } from '../../../protocol/revisions.ts';
import type { Endpoint } from '../../../server/http/router.ts';
import { type IncomingRequest, type OutgoingResponse, sendError } from '../../../transport/http-adapter.ts';
import { BODY_TOO_LARGE, readBody } from '../../../transport/http-body.ts';
import type { Transport } from '../../../transport/transport.ts';
import { methodNamed } from '../script/normalize.ts';
import { RequestMultiplexer, sendFault } from './multiplexer.ts';

/** Passes on a body that is within the limit, and refuses any other. */
export function withBody(request: IncomingRequest, response: OutgoingResponse, next: (body: Buffer) => void): void {
  readBody(request, limits.requestBytes, (body) => (body ? next(body) : sendError(response, 413, BODY_TOO_LARGE)));
}

/** The bridge checks the headers, since the server never sees them. */
function headerFault(request: Request, { headers }: IncomingRequest): Fault | undefined {
  const client = decodeModern(request, headers, REVISIONS);
  if (client instanceof Fault) return client.reason === 'unsupportedVersion' ? undefined : client;
  const name = request.params[methodNamed(request.method)?.nameParam ?? ''];
  return typeof name === 'string' ? checkHeader(headers, HEADER.name, name) : undefined;
}

/** Each legacy session gets its own transport. Modern requests, which have no session, share one. */
export class HttpBridge implements Endpoint {
  readonly #open: () => Transport;
  /** The least recently used first. */
  readonly #sessions = new Map<string, RequestMultiplexer>();
  #shared: RequestMultiplexer | undefined;

  constructor(open: () => Transport) {
    this.#open = open;
  }

  handle(request: IncomingRequest, response: OutgoingResponse): void {
    const { method, headers } = request;
    if (method === 'POST') {
      if (mediaTypeOf(headers['content-type']) === 'application/json')
        withBody(request, response, (body) => this.#post(request, response, body.toString()));
      else sendError(response, 415, 'Send the message with Content-Type: application/json.');
    } else if ((method !== 'GET' && method !== 'DELETE') || headers[HEADER.session] === undefined) {
      response.setHeader('allow', 'POST');
      sendError(response, 405, 'This is a Streamable HTTP endpoint: POST each message to it.');
    } else {
      const session = this.#sessionOf(request, response);
      if (method === 'GET') session?.openGetStream(response);
      else void session?.close().then(() => response.send(200));
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#shared, ...this.#sessions.values()].map((each) => each?.close()));
  }

  #post(request: IncomingRequest, response: OutgoingResponse, body: string): void {
    const message = parseFrame(body);
    const one = Array.isArray(message) ? undefined : message;
    const isModern = one && one.kind !== 'malformed' && classifyEra(one, request) === 'modern';
    try {
      if (isModern && one.kind === 'request') {
        const fault = headerFault(one, request);
        if (fault) sendFault(response, fault, one.id);
        else this.#sharedMultiplexer().forward(body, response);
      } else if (isModern) response.send(202);
      else if (one?.kind === 'request' && one.method === 'initialize')
        this.#startSession(response).forward(body, response);
      else {
        const fault = one?.kind === 'malformed' && one.expectsAnswer ? one.fault : undefined;
        this.#sessionOf(request, response)?.forward(body, response, fault);
      }
    } catch (error) {
      sendError(response, 502, messageOf(error), -32603);
    }
  }

  #sharedMultiplexer(): RequestMultiplexer {
    this.#shared ??= new RequestMultiplexer(this.#open(), true, () => {
      this.#shared = undefined;
    });
    return this.#shared;
  }

  #startSession(response: OutgoingResponse): RequestMultiplexer {
    const id = randomUUID();
    // Many clients never end their sessions.
    if (this.#sessions.size >= limits.bridgedSessions) void this.#sessions.values().next().value?.close();
    const session = new RequestMultiplexer(this.#open(), false, () => this.#sessions.delete(id));
    this.#sessions.set(id, session);
    response.setHeader(HEADER.session, id);
    return session;
  }

  #sessionOf({ headers }: IncomingRequest, response: OutgoingResponse): RequestMultiplexer | undefined {
    const id = headers[HEADER.session];
    const session = this.#sessions.get(textOf(id));
    if (id === undefined)
      sendError(response, 400, `There is no session. Send initialize first, and repeat its ${HEADER.session} header.`);
    else if (!session) sendError(response, 404, 'The session is unknown or has ended. Send initialize again.');
    else if (this.#sessions.delete(textOf(id))) this.#sessions.set(textOf(id), session);
    return session;
  }
}
