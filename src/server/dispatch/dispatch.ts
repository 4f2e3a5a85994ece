// Classifies each frame once, by era, and passes each request to its handler.

import { andThen, type Eventually, isThenable } from '../../common/eventually.ts';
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
import { complete, type Outcome } from '../../protocol/outcome.ts';
import { hasTrait, MODERN, NEWEST_LEGACY } from '../../protocol/revisions.ts';
import type { RequestId } from '../../protocol/shapes/base.ts';
import { ownerOf } from '../caller.ts';
import { splitExchange } from '../sessions/batch.ts';
import { initialize, SESSION_HANDLERS } from '../sessions/handlers.ts';
import { Session } from '../sessions/sessions.ts';
import { sessionIn } from '../sessions/stateless.ts';
import { listen } from '../subscriptions/listen.ts';
import { Call } from './call.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Exchange } from './exchange.ts';
import { checkNameHeader, checkRequest, customMethod, findMethod } from './request-checks.ts';
import { observed } from './tracing.ts';

const NO_SESSION = new Fault(
  'invalidRequest',
  `There is no session. Send initialize first and, over HTTP, repeat its ${HEADER.session} header; or give each request the _meta of ${MODERN}.`,
);
const UNKNOWN_SESSION = new Fault('unknownSession', 'The session is unknown or has ended. Send initialize again.');

type ProtocolHandler = (params: never, call: Call, dispatcher: Dispatcher) => Eventually<Outcome | undefined>;

const discover: ProtocolHandler = (_params, call, { provider, revisions }) =>
  andThen(provider.describe(call), (description): Outcome => {
    if (description instanceof Fault) return description;
    const { capabilities, instructions, cacheScope = 'private' } = description;
    return complete({ supportedVersions: revisions, capabilities, instructions }, { ttlMs: 0, cacheScope });
  });

/** The methods that are the same for every provider. */
const PROTOCOL_HANDLERS = new Map<string, ProtocolHandler>([
  ['server/discover', discover],
  ['subscriptions/listen', listen],
  ...Object.entries(SESSION_HANDLERS),
]);

/** These keep something for later requests, or wait for what another request does. */
const NEEDS_STORE = /^(subscriptions\/listen|resources\/(un)?subscribe|logging\/setLevel|tasks\/.*)$/;

type Sender = Pick<Exchange, 'headers' | 'connection' | 'caller'>;

function knownSession(dispatcher: Dispatcher, { headers, connection, caller }: Sender): Session | Fault {
  const id = headers?.[HEADER.session];
  if (!headers || id === undefined) return connection?.session ?? NO_SESSION;
  const session = dispatcher.store.isAbsent ? sessionIn(String(id)) : dispatcher.sessions.known(String(id));
  return session?.owner === ownerOf(caller) ? (checkVersionHeader(headers) ?? session) : UNKNOWN_SESSION;
}

/** Calls `next` synchronously for a session that this instance has, and queries the store only for any other. */
export function withSession(dispatcher: Dispatcher, sender: Sender, next: (session: Session | Fault) => void): void {
  const session = knownSession(dispatcher, sender);
  if (session !== UNKNOWN_SESSION || dispatcher.store.isAbsent) next(session);
  else {
    dispatcher.sessions.load(String(sender.headers?.[HEADER.session]), sender.caller).then(
      () => next(knownSession(dispatcher, sender)),
      (error) => next(dispatcher.faultFor('Finding a session', error, 'unavailable')),
    );
  }
}

/** Sends an error that belongs to no call, in the revision of the sender's session if there is one. */
export function refuse(dispatcher: Dispatcher, exchange: Exchange, fault: Fault, id?: RequestId): void {
  const session = knownSession(dispatcher, exchange);
  exchange.end(dispatcher.encoder(session instanceof Session ? session.revision : NEWEST_LEGACY).refusal(id, fault));
}

const EDGE_BYTES = 256;

const idOfUnparsed = (frame: string | Uint8Array): RequestId | undefined =>
  idAtEdges(Buffer.from(frame.slice(0, EDGE_BYTES)), Buffer.from(frame.slice(-EDGE_BYTES)));

/** Handles one frame, and always ends its exchange. */
export function receive(dispatcher: Dispatcher, frame: string | Uint8Array, exchange: Exchange): void {
  const tooLarge = dispatcher.requestMemory.tooLarge(frame);
  const parsed: Message | Message[] = tooLarge
    ? { kind: 'malformed', id: idOfUnparsed(frame), fault: tooLarge, expectsAnswer: true }
    : parseFrame(frame);
  // A reload waits for running calls, and one of them may be waiting for this response.
  const isAnswer = 'result' in parsed || 'error' in parsed;
  if (dispatcher.paused && !isAnswer) return void dispatcher.paused.then(() => receive(dispatcher, frame, exchange));
  if (Array.isArray(parsed))
    withSession(dispatcher, exchange, (session) => receiveBatch(dispatcher, parsed, exchange, session));
  else receiveMessage(dispatcher, parsed, exchange);
}

function receiveBatch(dispatcher: Dispatcher, messages: Message[], exchange: Exchange, session: Session | Fault): void {
  if (session instanceof Fault && session !== NO_SESSION) refuse(dispatcher, exchange, session);
  else if (session instanceof Fault || !hasTrait(session.revision, 'batches')) {
    const fault = new Fault(
      'invalidRequest',
      'Only a 2025-03-26 session may send batches. Send one message at a time.',
    );
    refuse(dispatcher, exchange, fault);
  } else {
    const part = splitExchange(exchange, messages.length);
    for (const message of messages) {
      const opensAnEra = message.kind === 'request' && (message.method === 'initialize' || hasModernMeta(message));
      if (opensAnEra)
        refuse(dispatcher, part, new Fault('invalidRequest', 'This request may not be part of a batch.'), message.id);
      else receiveMessage(dispatcher, message, part);
    }
  }
}

function receiveMessage(dispatcher: Dispatcher, message: Message, given: Exchange): void {
  const exchange = observed(dispatcher, message, given);
  if (message.kind === 'request') {
    if (dispatcher.closing)
      refuse(dispatcher, exchange, new Fault('unavailable', 'The server is shutting down. Try again.'), message.id);
    else if (isModern(dispatcher, message, exchange)) receiveModern(dispatcher, message, exchange);
    else receiveLegacy(dispatcher, message, exchange);
  } else if (message.kind !== 'malformed') {
    receiveOneWay(dispatcher, message, exchange);
  } else if (message.expectsAnswer || exchange.headers) {
    // An HTTP request needs a response. On other transports, answering a malformed response could start a loop.
    refuse(dispatcher, exchange, message.fault, message.expectsAnswer ? message.id : undefined);
  } else {
    exchange.end('accepted');
  }
}

const isModern = (dispatcher: Dispatcher, message: Request | Notification | Response, exchange: Exchange): boolean => {
  const { headers, connection } = exchange;
  const hasSession = connection && connection.session !== undefined;
  return classifyEra(message, { served: dispatcher.era, headers, hasSession }) === 'modern';
};

function receiveModern(dispatcher: Dispatcher, request: Request, exchange: Exchange): void {
  const client = decodeModern(request, exchange.headers, dispatcher.revisions);
  if (client instanceof Fault) exchange.end(dispatcher.encoder(MODERN).refusal(request.id, client));
  else dispatch(dispatcher, request, client, exchange);
}

function receiveLegacy(dispatcher: Dispatcher, request: Request, exchange: Exchange): void {
  const { id, method, params } = request;
  if (method === 'initialize') {
    if (dispatcher.era !== 'modern') void initialize(dispatcher, request, exchange);
    else {
      const fault = unsupportedVersion(textOf(params.protocolVersion), dispatcher.revisions);
      exchange.end(dispatcher.encoder(MODERN).refusal(id, fault));
    }
    return;
  }
  withSession(dispatcher, exchange, (session) => {
    if (session instanceof Session) {
      exchange.setSession?.(session, id);
      dispatch(dispatcher, request, session, exchange, session);
    } else if (exchange.connection && (method === 'ping' || !findMethod(method, NEWEST_LEGACY))) {
      dispatch(dispatcher, request, { revision: NEWEST_LEGACY, capabilities: {} }, exchange);
    } else {
      refuse(dispatcher, exchange, session, id);
    }
  });
}

function dispatch(
  dispatcher: Dispatcher,
  request: Request,
  client: ClientProfile,
  exchange: Exchange,
  session?: Session,
): void {
  const method = findMethod(request.method, client.revision) ?? customMethod(request.method);
  const protocolHandler = PROTOCOL_HANDLERS.get(request.method);
  const { provider } = dispatcher;
  const handler =
    protocolHandler && !provider.overrides?.has(request.method) ? protocolHandler : provider.handlerFor(request.method);
  if (!method || !handler || (dispatcher.store.isAbsent && NEEDS_STORE.test(method.name))) {
    const fault = new Fault(
      'unknownMethod',
      `Method not found: ${quote(request.method)} is not served in ${client.revision}.`,
    );
    exchange.end(dispatcher.encoder(client.revision).refusal(request.id, fault));
    return;
  }
  const call = new Call(dispatcher, request, method, client, exchange, session);
  try {
    const invalid = protocolHandler || !provider.skipsValidation ? checkRequest(call) : undefined;
    const outcome = invalid ?? checkNameHeader(call) ?? handler(request.params as never, call, dispatcher);
    if (isThenable(outcome)) {
      outcome.then(
        (settled) => settled && call.finish(settled),
        (error) => call.finish(dispatcher.faultFor(method.name, error)),
      );
    } else if (outcome) call.finish(outcome);
  } catch (error) {
    call.finish(dispatcher.faultFor(method.name, error));
  }
  if (!call.ended) call.track();
}

/** A notification, or a response: neither is ever answered. */
function receiveOneWay(dispatcher: Dispatcher, message: Notification | Response, exchange: Exchange): void {
  const { connection } = exchange;
  const cancels = message.kind === 'notification' && message.method === 'notifications/cancelled';
  const requestId = cancels ? message.params.requestId : undefined;
  if (cancels && connection)
    dispatcher.cancel((call) => call.exchange.connection === connection && call.id === requestId);

  // Ids mean something only within a connection or a session. Anyone could guess a stateless HTTP request's.
  if (isModern(dispatcher, message, exchange) || (connection && !connection.session)) {
    exchange.end('accepted');
    return;
  }
  withSession(dispatcher, exchange, (session) => {
    if (session instanceof Fault) return refuse(dispatcher, exchange, session);
    if (dispatcher.store.isAbsent) return exchange.end('accepted');
    if (cancels && !connection) void dispatcher.changes.publish({ kind: 'cancel', session: session.id, requestId });
    const deliver = async (): Promise<void> => dispatcher.provider.receive?.(message, session, exchange.caller);
    return void deliver().then(
      () => exchange.end('accepted'),
      (error) =>
        refuse(dispatcher, exchange, dispatcher.faultFor("A client's response or notification", error, 'unavailable')),
    );
  });
}
