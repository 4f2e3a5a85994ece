import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { formatBytes, limits } from '../common/limits.ts';
import { mediaTypeOf } from '../common/network.ts';
import { Fault } from '../protocol/faults.ts';
import { HEADER } from '../protocol/headers.ts';
import { isRevisionOf, NEWEST_LEGACY } from '../protocol/revisions.ts';
import { readBody, sendEmpty, sendJson } from '../transport/http-body.ts';
import type { HttpGuard } from '../transport/http-guard.ts';
import { ANONYMOUS } from './caller.ts';
import { receive, refuse, withSession } from './dispatch.ts';
import { acceptedBy, HttpExchange } from './http-exchange.ts';
import { openGetStream } from './legacy/get-stream.ts';
import type { Server } from './server.ts';

export const MCP_PATH = '/mcp';
const HEALTH_PATH = '/health';

export interface HttpOptions {
  guard: HttpGuard;
  /** Another path at which the endpoint answers, for a proxy that does not rewrite it. */
  publicPath?: string | undefined;
}

const withoutFinalSlash = (path: string): string => (path.endsWith('/') ? path.slice(0, -1) : path);

export function httpHandler(server: Server, { guard, publicPath = MCP_PATH }: HttpOptions): RequestListener {
  const paths = [MCP_PATH, withoutFinalSlash(publicPath)];
  return (request, response) => {
    const { url = '', method } = request;
    const path = url === MCP_PATH ? url : withoutFinalSlash(url.split('?', 1)[0] ?? '');
    if (server.closing) response.setHeader('connection', 'close');
    // Orchestrators probe this under whatever name they like, and it tells a web page nothing.
    if (path === HEALTH_PATH) return sendJson(response, server.closing ? 503 : 200, `{"ok":${!server.closing}}`);

    const forbidden = guard.refusal(request, response);
    if (forbidden) return refuseHttp(server, response, 403, forbidden);
    if (!paths.includes(path))
      return refuseHttp(server, response, 404, `Nothing is served at this path. The MCP endpoint is ${MCP_PATH}.`);
    if (method === 'POST') return post(server, request, response);
    if (method === 'OPTIONS') return sendEmpty(response, 204);

    const inSession = server.era !== 'modern' && request.headers[HEADER.session] !== undefined;
    const claimsLegacy = server.era !== 'modern' && isRevisionOf('legacy', request.headers[HEADER.version]);
    if ((method === 'GET' || method === 'DELETE') && (inSession || claimsLegacy))
      return streamOrEndSession(server, request, response);
    response.setHeader('allow', inSession ? 'GET, POST, DELETE' : 'POST');
    return refuseHttp(server, response, 405, 'This is a Streamable HTTP endpoint: POST each message to it.');
  };
}

/** A failure of HTTP itself. The body is a JSON-RPC error only so that clients show its message. */
function refuseHttp(server: Server, response: ServerResponse, status: number, message: string): void {
  sendJson(
    response,
    status,
    server.encoder(NEWEST_LEGACY).refusal(undefined, new Fault('invalidRequest', message)).frame,
  );
}

function post(server: Server, request: IncomingMessage, response: ServerResponse): void {
  const { headers } = request;
  const type = headers['content-type'];
  const accepted = acceptedBy(headers.accept);
  if (type !== 'application/json' && mediaTypeOf(type) !== 'application/json') {
    refuseHttp(server, response, 415, 'Send the message with Content-Type: application/json.');
  } else if (!accepted.json && !accepted.events) {
    refuseHttp(server, response, 406, 'Send Accept: application/json, text/event-stream.');
  } else {
    readBody(request, limits.requestBytes, (body) => {
      const exchange = new HttpExchange(ANONYMOUS, headers, response, accepted, server.replays);
      if (body) receive(server, body, exchange);
      else
        refuse(
          server,
          exchange,
          new Fault('tooLarge', `The request is over the limit of ${formatBytes(limits.requestBytes)}.`),
        );
    });
  }
}

/** GET opens a legacy session's stream, and DELETE ends the session. */
function streamOrEndSession(server: Server, { method, headers }: IncomingMessage, response: ServerResponse): void {
  const refuseWith = (fault: Fault): void => {
    const { status, frame } = server.encoder(NEWEST_LEGACY).refusal(undefined, fault);
    sendJson(response, status, frame);
  };
  withSession(server, { headers, caller: ANONYMOUS }, (session) => {
    if (session instanceof Fault) refuseWith(session);
    else if (method === 'DELETE') {
      server.sessions.end(session).then(
        () => sendEmpty(response, 200),
        (error) => refuseWith(server.faultFor('Ending a session', error, 'unavailable')),
      );
    } else if (!acceptedBy(headers.accept).events) refuseHttp(server, response, 406, 'Send Accept: text/event-stream.');
    else if (server.closing) refuseHttp(server, response, 503, 'The server is shutting down. Try again.');
    else if (server.streams.exhausted) refuseWith(server.streams.exhausted);
    else openGetStream(server, session, headers['last-event-id']?.toString(), response);
  });
}
