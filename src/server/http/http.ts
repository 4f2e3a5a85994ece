import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { formatBytes, limits } from '../../common/limits.ts';
import { mediaTypeOf, withoutFinalSlash } from '../../common/network.ts';
import { Fault } from '../../protocol/faults.ts';
import { HEADER } from '../../protocol/headers.ts';
import { isRevisionOf, NEWEST_LEGACY } from '../../protocol/revisions.ts';
import { readBody, sendEmpty, sendJson } from '../../transport/http-body.ts';
import type { HttpGuard } from '../../transport/http-guard.ts';
import { ANONYMOUS, type Caller } from '../caller.ts';
import { receive, refuse, withSession } from '../dispatch/dispatch.ts';
import type { Server } from '../server.ts';
import { openGetStream } from '../sessions/get-stream.ts';
import { acceptedBy, HttpExchange } from './http-exchange.ts';
import { streamSlowCalls } from './slow-calls.ts';
import { whenTokenExpires } from './token-expiry.ts';

export const MCP_PATH = '/mcp';
const HEALTH_PATH = '/health';

const TOO_LARGE = new Fault('tooLarge', `The request is over the limit of ${formatBytes(limits.requestBytes)}.`);

/** Finds out who is calling, before anything of the request's body is read. */
export interface Gate {
  /** The JSON that tells clients where to sign in, if it lives at this path. */
  documentAt(path: string): string | undefined;
  /** Either answers the request with a refusal, or goes on. */
  admit(request: IncomingMessage, response: ServerResponse, next: (caller: Caller) => void): void;
}

/** Answers the requests that were let in, in place of the server's own dispatcher. */
export interface Endpoint {
  answer(request: IncomingMessage, response: ServerResponse): void;
  /** Whether this URL, besides the usual path, is one of its own. */
  alsoServes?(url: string): boolean;
}

export interface HttpOptions {
  endpoint?: Endpoint | undefined;
  /** Every caller is anonymous without one. */
  gate?: Gate | undefined;
  guard: HttpGuard;
  /** Another path at which the endpoint answers, for a proxy that does not rewrite it. */
  publicPath?: string | undefined;
  /** The path to route a request by, when someone else's router has already chosen us. */
  pathOf?: ((request: IncomingMessage) => string) | undefined;
}

export const pathIn = (url = ''): string => (url === MCP_PATH ? url : withoutFinalSlash(url.split('?', 1)[0] ?? ''));

export function httpHandler(server: Server, options: HttpOptions): RequestListener {
  const { guard, gate, endpoint, publicPath = MCP_PATH, pathOf } = options;
  const notFound = `Nothing is served at this path.${pathOf ? '' : ` The MCP endpoint is ${MCP_PATH}.`}`;
  const paths = [MCP_PATH, withoutFinalSlash(publicPath)];
  streamSlowCalls(server);
  const admitted = (caller: Caller, request: IncomingMessage, response: ServerResponse): void =>
    endpoint ? endpoint.answer(request, response) : answer(server, caller, request, response);
  return (request, response) => {
    const { url, method } = request;
    const path = pathOf ? pathOf(request) : pathIn(url);
    if (server.closing) response.setHeader('connection', 'close');
    // Orchestrators probe this under whatever name they like, and it tells a web page nothing.
    if (path === HEALTH_PATH) return sendJson(response, server.closing ? 503 : 200, `{"ok":${!server.closing}}`);

    const forbidden = guard.refusal(request, response);
    if (forbidden) return refuseHttp(server, response, 403, forbidden);
    const document = gate?.documentAt(path);
    if (!document && !paths.includes(path) && !endpoint?.alsoServes?.(url ?? ''))
      return refuseHttp(server, response, 404, notFound);
    if (method === 'OPTIONS') return sendEmpty(response, 204);
    if (document) return sendJson(response, 200, document);
    if (gate) return gate.admit(request, response, (caller) => admitted(caller, request, response));
    return admitted(ANONYMOUS, request, response);
  };
}

function answer(server: Server, caller: Caller, request: IncomingMessage, response: ServerResponse): void {
  const { method } = request;
  if (method === 'POST') {
    post(server, caller, request, response);
    return;
  }
  const inSession = server.era !== 'modern' && request.headers[HEADER.session] !== undefined;
  const claimsLegacy = server.era !== 'modern' && isRevisionOf('legacy', request.headers[HEADER.version]);
  if ((method === 'GET' || method === 'DELETE') && (inSession || claimsLegacy))
    streamOrEndSession(server, caller, request, response);
  else {
    response.setHeader('allow', inSession ? 'GET, POST, DELETE' : 'POST');
    refuseHttp(server, response, 405, 'This is a Streamable HTTP endpoint: POST each message to it.');
  }
}

/** A failure of HTTP itself. The body is a JSON-RPC error only so that clients show its message. */
export function refuseHttp(server: Server, response: ServerResponse, status: number, message: string): void {
  sendJson(
    response,
    status,
    server.encoder(NEWEST_LEGACY).refusal(undefined, new Fault('invalidRequest', message)).frame,
  );
}

function post(server: Server, caller: Caller, request: IncomingMessage, response: ServerResponse): void {
  const { headers } = request;
  const type = headers['content-type'];
  const accepted = acceptedBy(headers.accept);
  if (type !== 'application/json' && mediaTypeOf(type) !== 'application/json') {
    refuseHttp(server, response, 415, 'Send the message with Content-Type: application/json.');
  } else if (!accepted.json && !accepted.events) {
    refuseHttp(server, response, 406, 'Send Accept: application/json, text/event-stream.');
  } else {
    const done = (body: Buffer | undefined, noRoom?: string): void => {
      const exchange = new HttpExchange(caller, headers, response, accepted, server.replays);
      if (body) receive(server, body, exchange);
      else if (!noRoom) refuse(server, exchange, TOO_LARGE);
      else {
        response.setHeader('retry-after', '1');
        refuse(server, exchange, new Fault('unavailable', `${noRoom} Try again.`));
      }
    };
    const isSmall = Number(headers['content-length']) <= limits.uncountedRequestBytes;
    readBody(request, limits.requestBytes, done, isSmall ? undefined : server.requestMemory.meter(caller));
  }
}

/** GET opens a legacy session's stream, and DELETE ends the session. */
function streamOrEndSession(
  server: Server,
  caller: Caller,
  { method, headers }: IncomingMessage,
  response: ServerResponse,
): void {
  const refuseWith = (fault: Fault): void => {
    const { status, frame } = server.encoder(NEWEST_LEGACY).refusal(undefined, fault);
    sendJson(response, status, frame);
  };
  withSession(server, { headers, caller }, (session) => {
    // A session's new stream takes the place of its last.
    const noRoom = session instanceof Fault || session.stream ? undefined : server.streams.refusal(caller);
    if (session instanceof Fault) refuseWith(session);
    else if (method === 'DELETE') {
      server.sessions.end(session).then(
        () => sendEmpty(response, 200),
        (error) => refuseWith(server.faultFor('Ending a session', error, 'unavailable')),
      );
    } else if (!acceptedBy(headers.accept).events) refuseHttp(server, response, 406, 'Send Accept: text/event-stream.');
    else if (server.closing) refuseHttp(server, response, 503, 'The server is shutting down. Try again.');
    else if (noRoom) refuseWith(noRoom);
    else {
      openGetStream(server, session, caller, headers['last-event-id']?.toString(), response);
      whenTokenExpires(caller, response, () => response.end());
    }
  });
}
