// The methods that only a session has.
import { formatBytes, limits } from '../../common/limits.ts';
import { negotiate } from '../../protocol/eras/legacy.ts';
import { Fault } from '../../protocol/faults.ts';
import type { Request } from '../../protocol/jsonrpc.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import { METHODS, type ParamsOf } from '../../protocol/methods.ts';
import { complete } from '../../protocol/outcome.ts';
import { ownerOf } from '../caller.ts';
import { barredFromFollowing } from '../catalog/find-resource.ts';
import { checkParams } from '../dispatch/admission.ts';
import type { Exchange } from '../dispatch/exchange.ts';
import type { Handler } from '../dispatch/handlers.ts';
import { refusal } from '../failures.ts';
import type { Server } from '../server.ts';
import { tooManyUris } from '../subscriptions/streams.ts';
import { SessionStream } from './session-stream.ts';
import { Session, type Sessions } from './sessions.ts';

const tooManyCapabilities = (capabilities: unknown): Fault | undefined =>
  JSON.stringify(capabilities).length > limits.capabilityBytes
    ? new Fault('tooLarge', `The client's capabilities are over the limit of ${formatBytes(limits.capabilityBytes)}.`)
    : undefined;

export async function initialize(server: Server, { id, params }: Request, exchange: Exchange): Promise<void> {
  const revision = negotiate(params.protocolVersion);
  const encoder = server.encoder(revision);
  const { connection, caller } = exchange;
  const { capabilities } = params as ParamsOf<'initialize'>;
  // Nobody else can reach the session of a connection.
  const session = new Session({ revision, capabilities, owner: connection ? '' : ownerOf(caller) });
  // On a connection nothing is awaited, because the next line may already need the session.
  const fault =
    checkParams(METHODS.initialize, params, revision) ??
    tooManyCapabilities(capabilities) ??
    (connection ? undefined : await server.sessions.admit(session, caller));
  if (fault) {
    exchange.end(encoder.refusal(id, fault));
    return;
  }
  const result = { protocolVersion: revision, serverInfo: server.catalog.info, ...server.greeting(caller) };
  exchange.end(encoder.reply(id, METHODS.initialize, complete(result)), session);
  const outlet = connection && exchange.outlet();
  if (!connection || !outlet) return;
  connection.session?.stream?.close();
  connection.session = session;
  new SessionStream(server, session, caller, outlet);
}

const changing =
  <Params>(change: (params: Params) => Parameters<Sessions['change']>[1]): Handler<Params> =>
  async (params, { server, session }) => {
    if (session) await server.sessions.change(session, change(params));
    return complete({});
  };

const addUri = changing<{ uri: string; scope: string | undefined }>(({ uri, scope }) => (current) => {
  const uris = [...new Set([...current.uris, uri])];
  const fault = tooManyUris(uris);
  if (fault) throw refusal(fault.reason, fault.message);
  return { uris, scope };
});

export const LEGACY_HANDLERS: Record<string, Handler> = {
  ping: () => complete({}),
  'logging/setLevel': changing<{ level: LogLevel }>(({ level }) => () => ({ logLevel: level })),
  'resources/unsubscribe': changing<{ uri: string }>(({ uri }) => ({ uris }) => ({
    uris: uris.filter((other) => other !== uri),
  })),
  async 'resources/subscribe'(params: { uri: string }, call) {
    const barred = tooManyUris([params.uri]) ?? barredFromFollowing([params.uri], call);
    if (barred) return barred;
    const subscribed = addUri({ uri: params.uri, scope: call.caller.scope }, call);
    // A stdio server has had no reason until now to hear its other instances.
    return (await Promise.all([subscribed, call.server.changes.join().catch(() => {})]))[0];
  },
};
