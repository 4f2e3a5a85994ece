// Streamable HTTP in front of something that speaks as a stdio server does.

import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { messageOf } from '../../../common/errors.ts';
import { formatBytes, limits } from '../../../common/limits.ts';
import { mediaTypeOf } from '../../../common/network.ts';
import { textOf } from '../../../common/text.ts';
import { decodeModern, hasModernMeta } from '../../../protocol/eras/modern.ts';
import { Fault } from '../../../protocol/faults.ts';
import { checkHeader, HEADER } from '../../../protocol/headers.ts';
import { errorFrame, parseFrame, type Request } from '../../../protocol/jsonrpc.ts';
import { isRevisionOf, REVISIONS } from '../../../protocol/revisions.ts';
import type { RequestId } from '../../../protocol/shapes/base.ts';
import { readBody, sendEmpty, sendJson } from '../../../transport/http-body.ts';
import type { Transport } from '../../../transport/transport.ts';
import { methodNamed } from '../script/meaning.ts';
import type { Front } from './listener.ts';
import { refuseFault, Switchboard } from './switchboard.ts';

export function refuse(response: ServerResponse, status: number, message: string, id?: RequestId): void {
  sendJson(response, status, errorFrame(id, { code: status >= 500 ? -32603 : -32600, message }));
}

/** Hands over a body that is within the limit, and refuses any other. */
export function withBody(request: IncomingMessage, response: ServerResponse, next: (body: Buffer) => void): void {
  readBody(request, limits.requestBytes, (body) =>
    body ? next(body) : refuse(response, 413, `The request is over the limit of ${formatBytes(limits.requestBytes)}.`),
  );
}

/** The headers are for us, since what lies behind never sees them. */
function headerFault(request: Request, { headers }: IncomingMessage): Fault | undefined {
  const client = decodeModern(request, headers, REVISIONS);
  if (client instanceof Fault) return client.reason === 'unsupportedVersion' ? undefined : client;
  const name = request.params[methodNamed(request.method)?.nameParam ?? ''];
  return typeof name === 'string' ? checkHeader(headers, HEADER.name, name) : undefined;
}

/** Each legacy session gets a link of its own. Modern requests, which have no session, share one. */
export class HttpBridge implements Front {
  readonly #open: () => Transport;
  /** The least recently used first. */
  readonly #sessions = new Map<string, Switchboard>();
  #shared: Switchboard | undefined;

  constructor(open: () => Transport) {
    this.#open = open;
  }

  answer(request: IncomingMessage, response: ServerResponse): void {
    const { method, headers } = request;
    if (method === 'POST') {
      if (mediaTypeOf(headers['content-type']) === 'application/json')
        withBody(request, response, (body) => this.#post(request, response, body.toString()));
      else refuse(response, 415, 'Send the message with Content-Type: application/json.');
    } else if ((method !== 'GET' && method !== 'DELETE') || headers[HEADER.session] === undefined) {
      refuse(response.setHeader('allow', 'POST'), 405, 'This is a Streamable HTTP endpoint: POST each message to it.');
    } else {
      const session = this.#sessionOf(request, response);
      if (method === 'GET') session?.listen(response);
      else void session?.close().then(() => sendEmpty(response, 200));
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#shared, ...this.#sessions.values()].map((board) => board?.close()));
  }

  #post(request: IncomingMessage, response: ServerResponse, body: string): void {
    const message = parseFrame(body);
    const one = Array.isArray(message) ? undefined : message;
    try {
      if (one?.kind === 'request' && hasModernMeta(one)) {
        const fault = headerFault(one, request);
        if (fault) refuseFault(response, fault, one.id);
        else this.#sharedBoard().carry(body, response);
      } else if (one?.kind === 'request' && one.method === 'initialize') this.#begin(response).carry(body, response);
      else if (one?.kind === 'notification' && isRevisionOf('modern', request.headers[HEADER.version]))
        sendEmpty(response, 202);
      else
        this.#sessionOf(request, response)?.carry(
          body,
          response,
          one?.kind === 'malformed' && one.expectsAnswer ? one.fault : undefined,
        );
    } catch (error) {
      refuse(response, 502, messageOf(error));
    }
  }

  #sharedBoard(): Switchboard {
    this.#shared ??= new Switchboard(this.#open(), true, () => {
      this.#shared = undefined;
    });
    return this.#shared;
  }

  #begin(response: ServerResponse): Switchboard {
    const id = randomUUID();
    // Many clients never end their sessions.
    if (this.#sessions.size >= limits.bridgedSessions) void this.#sessions.values().next().value?.close();
    const session = new Switchboard(this.#open(), false, () => this.#sessions.delete(id));
    this.#sessions.set(id, session);
    response.setHeader(HEADER.session, id);
    return session;
  }

  #sessionOf({ headers }: IncomingMessage, response: ServerResponse): Switchboard | undefined {
    const id = headers[HEADER.session];
    const session = this.#sessions.get(textOf(id));
    if (id === undefined)
      refuse(response, 400, `There is no session. Send initialize first, and repeat its ${HEADER.session} header.`);
    else if (!session) refuse(response, 404, 'The session is unknown or has ended. Send initialize again.');
    else if (this.#sessions.delete(textOf(id))) this.#sessions.set(textOf(id), session);
    return session;
  }
}
