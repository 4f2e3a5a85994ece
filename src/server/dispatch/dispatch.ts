// The way in. Each frame is classified once, by era, and every request then takes the same path.

import { isThenable } from '../../common/eventually.ts';
import { quote, textOf } from '../../common/text.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import { classifyEra } from '../../protocol/eras/classify.ts';
import { checkVersionHeader } from '../../protocol/eras/legacy.ts';
import { decodeModern, hasModernMeta, unsupportedVersion } from '../../protocol/eras/modern.ts';
import { Fault } from '../../protocol/faults.ts';
import { HEADER } from '../../protocol/headers.ts';
import {
  idAtEdges,
  type Message,
  type Notification,
  parseFrame,
  type Request,
  type Response,
} from '../../protocol/jsonrpc.ts';
import { hasTrait, MODERN, NEWEST_LEGACY } from '../../protocol/revisions.ts';
import type { RequestId } from '../../protocol/shapes/base.ts';
import { ownerOf } from '../caller.ts';
import type { Server } from '../server.ts';
import { splitExchange } from '../sessions/batch.ts';
import { initialize } from '../sessions/handlers.ts';
import { Session } from '../sessions/sessions.ts';
import { admit } from './admission.ts';
import { Call } from './call.ts';
import type { Exchange } from './exchange.ts';
import { observed } from './tracing.ts';

const NO_SESSION = new Fault(
  'invalidRequest',
  `There is no session. Send initialize first and, over HTTP, repeat its ${HEADER.session} header; or give each request the _meta of ${MODERN}.`,
);
const UNKNOWN_SESSION = new Fault('unknownSession', 'The session is unknown or has ended. Send initialize again.');

type Sender = Pick<Exchange, 'headers' | 'connection' | 'caller'>;

function knownSession(server: Server, { headers, connection, caller }: Sender): Session | Fault {
  const id = headers?.[HEADER.session];
  if (!headers || id === undefined) return connection?.session ?? NO_SESSION;
  const session = server.sessions.known(String(id));
  return session?.owner === ownerOf(caller) ? (checkVersionHeader(headers) ?? session) : UNKNOWN_SESSION;
}

/** Goes on at once with a session that this instance knows, and asks the store only about any other. */
export function withSession(server: Server, sender: Sender, next: (session: Session | Fault) => void): void {
  const session = knownSession(server, sender);
  if (session !== UNKNOWN_SESSION) next(session);
  else {
    server.sessions.load(String(sender.headers?.[HEADER.session]), sender.caller).then(
      () => next(knownSession(server, sender)),
      (error) => next(server.faultFor('Finding a session', error, 'unavailable')),
    );
  }
}

/** Refuses something that belongs to no call, in the terms of the sender's session if there is one. */
export function refuse(server: Server, exchange: Exchange, fault: Fault, id?: RequestId): void {
  const session = knownSession(server, exchange);
  exchange.end(server.encoder(session instanceof Session ? session.revision : NEWEST_LEGACY).refusal(id, fault));
}

const EDGE_BYTES = 256;

const idOfUnparsed = (frame: string | Uint8Array): RequestId | undefined =>
  idAtEdges(Buffer.from(frame.slice(0, EDGE_BYTES)), Buffer.from(frame.slice(-EDGE_BYTES)));

/** Takes one frame and sees to it that its exchange is ended. */
export function receive(server: Server, frame: string | Uint8Array, exchange: Exchange): void {
  const tooLarge = server.requestMemory.tooLarge(frame);
  const parsed: Message | Message[] = tooLarge
    ? { kind: 'malformed', id: idOfUnparsed(frame), fault: tooLarge, expectsAnswer: true }
    : parseFrame(frame);
  // A reload waits for running calls, and one of them may be waiting for this answer.
  const isAnswer = 'result' in parsed || 'error' in parsed;
  if (server.paused && !isAnswer) return void server.paused.then(() => receive(server, frame, exchange));
  if (Array.isArray(parsed))
    withSession(server, exchange, (session) => receiveBatch(server, parsed, exchange, session));
  else receiveMessage(server, parsed, exchange);
}

function receiveBatch(server: Server, messages: Message[], exchange: Exchange, session: Session | Fault): void {
  if (session instanceof Fault && session !== NO_SESSION) refuse(server, exchange, session);
  else if (session instanceof Fault || !hasTrait(session.revision, 'batches')) {
    refuse(
      server,
      exchange,
      new Fault('invalidRequest', 'Only a 2025-03-26 session may send batches. Send one message at a time.'),
    );
  } else {
    const part = splitExchange(exchange, messages.length);
    for (const message of messages) {
      const opensAnEra = message.kind === 'request' && (message.method === 'initialize' || hasModernMeta(message));
      if (opensAnEra)
        refuse(server, part, new Fault('invalidRequest', 'This request may not be part of a batch.'), message.id);
      else receiveMessage(server, message, part);
    }
  }
}

function receiveMessage(server: Server, message: Message, given: Exchange): void {
  const exchange = observed(server, message, given);
  if (message.kind === 'request') {
    if (server.closing)
      refuse(server, exchange, new Fault('unavailable', 'The server is shutting down. Try again.'), message.id);
    else if (isModern(server, message, exchange)) receiveModern(server, message, exchange);
    else receiveLegacy(server, message, exchange);
  } else if (message.kind !== 'malformed') {
    receiveOneWay(server, message, exchange);
  } else if (message.expectsAnswer || exchange.headers) {
    // HTTP has to say something. Elsewhere an answer to a broken answer could start a loop.
    refuse(server, exchange, message.fault, message.expectsAnswer ? message.id : undefined);
  } else {
    exchange.end('accepted');
  }
}

const isModern = (server: Server, message: Request | Notification | Response, exchange: Exchange): boolean => {
  const { headers, connection } = exchange;
  const hasSession = connection && connection.session !== undefined;
  return classifyEra(message, { served: server.era, headers, hasSession }) === 'modern';
};

function receiveModern(server: Server, request: Request, exchange: Exchange): void {
  const client = decodeModern(request, exchange.headers, server.revisions);
  if (client instanceof Fault) exchange.end(server.encoder(MODERN).refusal(request.id, client));
  else dispatch(server, request, client, exchange);
}

function receiveLegacy(server: Server, request: Request, exchange: Exchange): void {
  const { id, method, params } = request;
  if (method === 'initialize') {
    if (server.era !== 'modern') void initialize(server, request, exchange);
    else
      exchange.end(
        server.encoder(MODERN).refusal(id, unsupportedVersion(textOf(params.protocolVersion), server.revisions)),
      );
    return;
  }
  withSession(server, exchange, (session) => {
    if (session instanceof Session) {
      exchange.belongsTo?.(session, id);
      dispatch(server, request, session, exchange, session);
    } else if (exchange.connection && (method === 'ping' || !server.registry.find(method, NEWEST_LEGACY, 'client'))) {
      dispatch(server, request, { revision: NEWEST_LEGACY, capabilities: {} }, exchange);
    } else {
      refuse(server, exchange, session, id);
    }
  });
}

function dispatch(
  server: Server,
  request: Request,
  client: ClientProfile,
  exchange: Exchange,
  session?: Session,
): void {
  const method = server.registry.find(request.method, client.revision, 'client');
  const handler = server.handlers.get(request.method);
  if (!method || !handler) {
    const fault = new Fault(
      'unknownMethod',
      `Method not found: ${quote(request.method)} is not served in ${client.revision}.`,
    );
    exchange.end(server.encoder(client.revision).refusal(request.id, fault));
    return;
  }
  const call = new Call(server, request, method, client, exchange, session);
  try {
    const outcome = admit(call) ?? handler(request.params as never, call);
    if (isThenable(outcome)) {
      outcome.then(
        (settled) => settled && call.finish(settled),
        (error) => call.finish(server.faultFor(method.name, error)),
      );
    } else if (outcome) call.finish(outcome);
  } catch (error) {
    call.finish(server.faultFor(method.name, error));
  }
  if (!call.ended) call.track();
}

/** A notification, or a response: neither is ever answered. */
function receiveOneWay(server: Server, message: Notification | Response, exchange: Exchange): void {
  const { connection } = exchange;
  const cancels = message.kind === 'notification' && message.method === 'notifications/cancelled';
  const requestId = cancels ? message.params.requestId : undefined;
  if (cancels && connection) server.cancel((call) => call.exchange.connection === connection && call.id === requestId);

  // Ids mean something only within a connection or a session. Anyone could guess a stateless HTTP request's.
  if (isModern(server, message, exchange) || (connection && !connection.session)) {
    exchange.end('accepted');
    return;
  }
  withSession(server, exchange, (session) => {
    if (session instanceof Fault) refuse(server, exchange, session);
    else if (message.kind === 'notification') {
      if (cancels && !connection) void server.changes.announce({ kind: 'cancel', session: session.id, requestId });
      exchange.end('accepted');
    } else {
      server.liveQuestions.receive(message, session, exchange.caller).then(
        () => exchange.end('accepted'),
        (error) => refuse(server, exchange, server.faultFor('An answer', error, 'unavailable')),
      );
    }
  });
}
