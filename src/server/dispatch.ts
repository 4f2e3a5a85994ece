// The way in. Each frame is classified once, by era, and every request then takes the same path.
import { formatBytes, limits } from '../common/limits.ts';
import { quote } from '../common/text.ts';
import type { ClientProfile } from '../protocol/eras/adapter.ts';
import { checkVersionHeader, negotiate } from '../protocol/eras/legacy.ts';
import { decodeModern, hasModernMeta, unsupportedVersion } from '../protocol/eras/modern.ts';
import type { RegisteredMethod } from '../protocol/extensions.ts';
import { Fault } from '../protocol/faults.ts';
import { checkHeader, HEADER, type Headers } from '../protocol/headers.ts';
import { type Message, type Notification, parseFrame, type Request } from '../protocol/jsonrpc.ts';
import { METHODS, type ParamsOf } from '../protocol/methods.ts';
import { complete } from '../protocol/outcome.ts';
import { hasTrait, isRevisionOf, MODERN, NEWEST_LEGACY, type Revision } from '../protocol/revisions.ts';
import { describeIssue } from '../protocol/shape.ts';
import { type RequestId, requestMeta } from '../protocol/shapes/base.ts';
import { splitExchange } from './batch.ts';
import { Call } from './call.ts';
import type { Exchange } from './exchange.ts';
import type { Server } from './server.ts';
import { Session } from './sessions.ts';
import { streamToSession } from './subscriptions.ts';

/** Takes one frame and sees to it that its exchange is ended. */
export function receive(server: Server, frame: string | Uint8Array, exchange: Exchange): void {
  const parsed = parseFrame(frame);
  if (Array.isArray(parsed)) receiveBatch(server, parsed, exchange);
  else receiveMessage(server, parsed, exchange);
}

/** Refuses something that belongs to no call, in the terms of the sender's session if there is one. */
export function refuse(server: Server, exchange: Exchange, fault: Fault, id?: RequestId): void {
  const session = findSession(server, exchange);
  const revision = session instanceof Session ? session.revision : NEWEST_LEGACY;
  exchange.end(server.encoder(revision).refusal(id, fault));
}

const NO_SESSION = new Fault(
  'invalidRequest',
  `There is no session. Send initialize first and, over HTTP, repeat its ${HEADER.session} header; or give each request the _meta of ${MODERN}.`,
);

export function findSession(
  server: Server,
  { headers, connection }: Pick<Exchange, 'headers' | 'connection'>,
): Session | Fault {
  const id = headers?.[HEADER.session];
  if (!headers || id === undefined) return connection?.session ?? NO_SESSION;
  const session = server.sessions.find(String(id));
  if (!session) return new Fault('unknownSession', 'The session is unknown or has ended. Send initialize again.');
  return checkVersionHeader(headers) ?? session;
}

function receiveBatch(server: Server, messages: Message[], exchange: Exchange): void {
  const session = findSession(server, exchange);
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

function receiveMessage(server: Server, message: Message, exchange: Exchange): void {
  if (message.kind === 'request') {
    if (server.closing)
      refuse(server, exchange, new Fault('unavailable', 'The server is shutting down. Try again.'), message.id);
    else if (isModern(server, message, exchange)) receiveModern(server, message, exchange);
    else receiveLegacy(server, message, exchange);
  } else if (message.kind === 'malformed') {
    // HTTP has to say something. Elsewhere an answer to a broken answer could start a loop.
    if (message.expectsAnswer || exchange.headers)
      refuse(server, exchange, message.fault, message.expectsAnswer ? message.id : undefined);
    else exchange.end('accepted');
  } else {
    receiveOneWay(server, message.kind === 'notification' ? message : undefined, exchange);
  }
}

/** A version header that no session could carry means a modern client that forgot its `_meta`. */
function hasModernHeader(headers: Headers | undefined): boolean {
  const version = headers?.[HEADER.version];
  if (version === undefined || isRevisionOf('legacy', version)) return false;
  return isRevisionOf('modern', version) || headers?.[HEADER.session] === undefined;
}

function isModern(server: Server, request: Request, { headers, connection }: Exchange): boolean {
  if (server.era === 'legacy') return false;
  if (hasModernMeta(request)) return true;
  if (request.method === 'initialize') return false;
  if (server.era === 'modern' || request.method === 'server/discover') return true;
  // Before a handshake, only `ping` can be a legacy request on a connection.
  return connection ? !connection.session && request.method !== 'ping' : hasModernHeader(headers);
}

function receiveModern(server: Server, request: Request, exchange: Exchange): void {
  const client = decodeModern(request, exchange.headers, server.revisions);
  if (client instanceof Fault) exchange.end(server.encoder(MODERN).refusal(request.id, client));
  else dispatch(server, request, client, exchange);
}

function receiveLegacy(server: Server, request: Request, exchange: Exchange): void {
  if (request.method === 'initialize') {
    initialize(server, request, exchange);
    return;
  }
  const session = findSession(server, exchange);
  if (session instanceof Session) dispatch(server, request, session, exchange, session);
  else if (
    exchange.connection &&
    (request.method === 'ping' || !server.registry.find(request.method, NEWEST_LEGACY, 'client'))
  ) {
    dispatch(server, request, { revision: NEWEST_LEGACY, capabilities: {} }, exchange);
  } else refuse(server, exchange, session, request.id);
}

function initialize(server: Server, { id, params }: Request, exchange: Exchange): void {
  if (server.era === 'modern') {
    exchange.end(
      server.encoder(MODERN).refusal(id, unsupportedVersion(String(params.protocolVersion), server.revisions)),
    );
    return;
  }
  const revision = negotiate(params.protocolVersion);
  const encoder = server.encoder(revision);
  const { connection } = exchange;
  const session = new Session(revision, (params as ParamsOf<'initialize'>).capabilities);
  const refusal =
    checkParams(METHODS.initialize, params, revision) ??
    checkCapabilitySize(session) ??
    (connection ? undefined : server.sessions.admit(session));
  if (refusal) {
    exchange.end(encoder.refusal(id, refusal));
    return;
  }
  const result = { protocolVersion: revision, serverInfo: server.catalog.info, ...server.greeting };
  exchange.end(encoder.reply(id, METHODS.initialize, complete(result)), session);
  if (connection) {
    connection.session?.stream?.close();
    connection.session = session;
    streamToSession(server, session, connection);
  }
}

const checkCapabilitySize = ({ capabilities }: Session): Fault | undefined =>
  JSON.stringify(capabilities).length > limits.capabilityBytes
    ? new Fault('tooLarge', `The client's capabilities are over the limit of ${formatBytes(limits.capabilityBytes)}.`)
    : undefined;

function checkParams(
  method: Pick<RegisteredMethod, 'params'>,
  params: Request['params'],
  revision: Revision,
): Fault | undefined {
  const issue = method.params.at(revision).check(params);
  return issue && new Fault('badParams', `${describeIssue(issue, 'params')}.`);
}

/** What stands between a known method and its handler. */
function admit(
  { params }: Request,
  method: RegisteredMethod,
  client: ClientProfile,
  { headers }: Exchange,
  session?: Session,
): Fault | undefined {
  const metaIssue =
    session && params._meta !== undefined ? requestMeta.at(client.revision).check(params._meta) : undefined;
  if (metaIssue) return new Fault('badMeta', `${describeIssue(metaIssue, 'params/_meta')}.`);
  if (method.extension && !client.capabilities.extensions?.[method.extension]) {
    const requiredCapabilities = { extensions: { [method.extension]: {} } };
    return new Fault('missingCapability', `${method.name} needs the extension ${method.extension}.`, {
      requiredCapabilities,
    });
  }
  const badParams = checkParams(method, params, client.revision);
  if (badParams || !headers || !method.nameParam || !hasTrait(client.revision, 'mirroredHeaders')) return badParams;
  return checkHeader(headers, HEADER.name, String(params[method.nameParam]));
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
    const outcome = admit(request, method, client, exchange, session) ?? handler(request.params as never, call);
    if (outcome) call.finish(outcome);
  } catch (error) {
    call.finish(server.internalFault(request.method, error));
  }
  if (!call.ended && hasTrait(client.revision, 'disconnectCancels')) exchange.onDisconnect?.(() => call.cancel());
}

/** A notification, or a response: neither is ever answered. */
function receiveOneWay(server: Server, notification: Notification | undefined, exchange: Exchange): void {
  const { headers, connection } = exchange;
  const stateless =
    server.era === 'modern' ||
    (server.era !== 'legacy' && (hasModernHeader(headers) || (notification && hasModernMeta(notification))));
  const session = stateless || connection ? undefined : findSession(server, exchange);
  if (session instanceof Fault) {
    refuse(server, exchange, session);
    return;
  }
  // Ids mean something only within a connection or a session. Anyone could guess a stateless HTTP request's.
  if (notification?.method === 'notifications/cancelled' && (connection || session)) {
    for (const call of server.calls) {
      const isOwn = connection ? call.exchange.connection === connection : call.session === session;
      if (isOwn && call.id === notification.params.requestId) call.cancel();
    }
  }
  exchange.end('accepted');
}
