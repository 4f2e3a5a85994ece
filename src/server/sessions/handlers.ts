// The methods that only a session has.

import { andThen, type Eventually } from '../../common/eventually.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { negotiate } from '../../protocol/eras/legacy.ts';
import { Fault } from '../../protocol/faults.ts';
import type { Request } from '../../protocol/jsonrpc.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import { fitHandshake, METHODS, type ParamsOf } from '../../protocol/methods.ts';
import { complete, type Outcome } from '../../protocol/outcome.ts';
import { normaliseUri } from '../../protocol/uri.ts';
import { ownerOf } from '../caller.ts';
import type { Call } from '../dispatch/call.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { Exchange } from '../dispatch/exchange.ts';
import { checkParams } from '../dispatch/request-checks.ts';
import { Refusal } from '../failures.ts';
import { tooManyUris } from '../subscriptions/streams.ts';
import { SessionStream } from './session-stream.ts';
import { Session, type Sessions } from './sessions.ts';
import { withStatelessId } from './stateless.ts';

type Handler<Params = never> = (params: Params, call: Call, dispatcher: Dispatcher) => Eventually<Outcome>;

const tooManyCapabilities = (capabilities: unknown): Fault | undefined =>
  JSON.stringify(capabilities).length > limits.capabilityBytes
    ? new Fault('tooLarge', `The client's capabilities are over the limit of ${formatBytes(limits.capabilityBytes)}.`)
    : undefined;

export async function initialize(dispatcher: Dispatcher, { id, params }: Request, exchange: Exchange): Promise<void> {
  const { provider, sessions, store } = dispatcher;
  const offered = negotiate(params.protocolVersion);
  const { revision, logLevel = 'info' } = provider.negotiate?.(offered) ?? { revision: offered };
  const encoder = dispatcher.encoder(revision);
  const { connection, caller } = exchange;
  const { capabilities, clientInfo } = params as ParamsOf<'initialize'>;
  // Nobody else can reach the session of a connection.
  const opened = new Session({ revision, capabilities, logLevel, owner: connection ? '' : ownerOf(caller) });
  // On a connection nothing is awaited, because the next line may already need the session.
  const session =
    checkParams(METHODS.initialize, params, revision) ??
    tooManyCapabilities(capabilities) ??
    (connection
      ? opened
      : store.isAbsent
        ? withStatelessId(opened)
        : ((await sessions.admit(opened, caller)) ?? opened));
  if (session instanceof Fault) {
    exchange.end(encoder.refusal(id, session));
    return;
  }
  if (connection) {
    connection.session?.stream?.close();
    if (connection.session) provider.sessionEnded?.(connection.session);
    connection.session = session;
  }
  const client = { revision, capabilities, info: clientInfo };
  const handshake = { slot: -1 };
  dispatcher.handshakes.add(handshake);
  await andThen(provider.describe({ caller, session, client }), (described) => {
    dispatcher.handshakes.delete(handshake);
    if (described instanceof Fault) {
      exchange.end(encoder.refusal(id, described));
      if (!connection) return sessions.end(session).catch(() => {});
      if (connection.session === session) connection.session = undefined;
      return provider.sessionEnded?.(session);
    }
    const { serverInfo = provider.info, cacheScope: _, ...description } = described;
    const result = fitHandshake(revision, 'server', { protocolVersion: revision, serverInfo, ...description });
    // Without its shape, so that the encoder does not fit it again.
    exchange.end(encoder.reply(id, { ...METHODS.initialize, result: undefined }, complete(result)), session);
    const messageStream = connection?.session === session && exchange.messageStream();
    if (!messageStream) return undefined;
    new SessionStream(dispatcher, session, caller, messageStream);
    return provider.streamOpened?.(session);
  });
}

const changing =
  <Params>(change: (params: Params) => Parameters<Sessions['change']>[1]): Handler<Params> =>
  async (params, { session }, { sessions }) => {
    if (session) await sessions.change(session, change(params));
    return complete({});
  };

const addUri = changing<{ uri: string; scope: string | undefined }>(({ uri, scope }) => (current) => {
  const uris = [...new Set([...current.uris, uri])];
  const fault = tooManyUris(uris);
  if (fault) throw new Refusal(fault);
  return { uris, scope };
});

export const SESSION_HANDLERS: Record<string, Handler> = {
  ping: () => complete({}),
  'logging/setLevel': changing<{ level: LogLevel }>(({ level }) => () => ({ logLevel: level })),
  'resources/unsubscribe': changing<{ uri: string }>(({ uri }) => ({ uris }) => ({
    uris: uris.filter((other) => (uris.includes(uri) ? other !== uri : normaliseUri(other) !== normaliseUri(uri))),
  })),
  async 'resources/subscribe'({ uri }: { uri: string }, call, dispatcher) {
    const { provider, changes } = dispatcher;
    const refused = tooManyUris([uri]) ?? provider.subscriptionRefusal?.(call, [uri]);
    if (refused) return refused;
    // Until now, a stdio server has had no reason to listen to its other instances.
    await Promise.all([addUri({ uri, scope: call.caller.scope }, call, dispatcher), changes.join().catch(() => {})]);
    provider.subscribed?.(call, { resourceSubscriptions: [uri] });
    return complete({});
  },
};
