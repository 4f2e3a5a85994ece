// The rules of Streamable HTTP: it turns each request into an exchange for the dispatcher.
import { limits } from '../../common/limits.ts';
import { mediaTypeOf } from '../../common/network.ts';
import { Fault } from '../../protocol/faults.ts';
import { HEADER } from '../../protocol/headers.ts';
import { isRevisionOf, NEWEST_LEGACY } from '../../protocol/revisions.ts';
import { type IncomingRequest, type OutgoingResponse, sendError } from '../../transport/http-adapter.ts';
import { BODY_TOO_LARGE, readBody } from '../../transport/http-body.ts';
import type { Caller } from '../caller.ts';
import { receive, refuse, withSession } from '../dispatch/dispatch.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import { openGetStream } from '../sessions/get-stream.ts';
import { type Accepted, withAccepted } from './accept.ts';
import { HttpExchange } from './http-exchange.ts';
import type { Endpoint } from './router.ts';
import { streamIfSlow, streamSlowCalls } from './slow-calls.ts';
import { whenTokenExpires } from './token-expiry.ts';

export function mcpEndpoint(dispatcher: Dispatcher, more?: Pick<Endpoint, 'enableAuth' | 'card'>): Endpoint {
  if (!dispatcher.store.isAbsent) streamSlowCalls(dispatcher);
  return {
    ...more,
    get closing() {
      return dispatcher.closing;
    },
    handle: (request, response, caller) =>
      request.method === 'POST'
        ? withAccepted(request, response, (accepted) => post(dispatcher, caller, request, response, accepted))
        : otherMethod(dispatcher, caller, request, response),
  };
}

function post(
  dispatcher: Dispatcher,
  caller: Caller,
  request: IncomingRequest,
  response: OutgoingResponse,
  accepted: Accepted,
): void {
  const { headers } = request;
  const type = headers['content-type'];
  if (type !== 'application/json' && mediaTypeOf(type) !== 'application/json') {
    sendError(response, 415, 'Send the message with Content-Type: application/json.');
  } else if (!accepted.json && !accepted.events) {
    sendError(response, 406, 'Send Accept: application/json, text/event-stream.');
  } else {
    const onBody = (body: Buffer | undefined, memoryRefusal?: string): void => {
      const { store, eventStore } = dispatcher;
      const exchange = new HttpExchange(caller, headers, response, accepted, store.isAbsent ? undefined : eventStore);
      if (body) receive(dispatcher, body, exchange);
      else if (!memoryRefusal) refuse(dispatcher, exchange, new Fault('tooLarge', BODY_TOO_LARGE));
      else {
        response.setHeader('retry-after', '1');
        refuse(dispatcher, exchange, new Fault('unavailable', `${memoryRefusal} Try again.`));
      }
      if (store.isAbsent && !response.closed) streamIfSlow(exchange);
    };
    const isSmall = Number(headers['content-length']) <= limits.uncountedRequestBytes;
    readBody(request, limits.requestBytes, onBody, isSmall ? undefined : dispatcher.requestMemory.meter(caller));
  }
}

/** GET opens a legacy session's stream, and DELETE ends the session. */
function otherMethod(
  dispatcher: Dispatcher,
  caller: Caller,
  request: IncomingRequest,
  response: OutgoingResponse,
): void {
  const { method, headers } = request;
  const keepsSessions = dispatcher.era !== 'modern' && !dispatcher.store.isAbsent;
  const hasSession = keepsSessions && headers[HEADER.session] !== undefined;
  const hasLegacyVersion = keepsSessions && isRevisionOf('legacy', headers[HEADER.version]);
  if ((method !== 'GET' && method !== 'DELETE') || !(hasSession || hasLegacyVersion)) {
    response.setHeader('allow', hasSession ? 'GET, POST, DELETE' : 'POST');
    sendError(response, 405, 'This is a Streamable HTTP endpoint: POST each message to it.');
    return;
  }
  const sendFault = (fault: Fault): void => {
    const { status, frame } = dispatcher.encoder(NEWEST_LEGACY).refusal(undefined, fault);
    response.send(status, frame);
  };
  withAccepted(request, response, (accepted) =>
    withSession(dispatcher, { headers, caller }, (session) => {
      // A new stream replaces the session's previous one, so only its first counts against the limit.
      const overLimit = session instanceof Fault || session.stream ? undefined : dispatcher.streams.refusal(caller);
      if (session instanceof Fault) sendFault(session);
      else if (method === 'DELETE') {
        dispatcher.sessions.end(session).then(
          () => response.send(200),
          (error) => sendFault(dispatcher.faultFor('Ending a session', error, 'unavailable')),
        );
      } else if (!accepted.events) sendError(response, 406, 'Send Accept: text/event-stream.');
      else if (dispatcher.closing) sendError(response, 503, 'The server is shutting down. Try again.');
      else if (overLimit) sendFault(overLimit);
      else {
        openGetStream(dispatcher, session, caller, headers['last-event-id']?.toString(), response);
        whenTokenExpires(caller, response, () => response.end());
      }
    }),
  );
}
