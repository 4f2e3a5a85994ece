// The first request of each era: `server/discover` and `initialize`.
import { ToolkitError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
import { dig, isObject, type JsonObject } from '../../common/json.ts';
import { quote, textOf } from '../../common/text.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import { modern, offeredVersions, serverInfoOf } from '../../protocol/eras/modern.ts';
import { HEADER, mirrorHeaders } from '../../protocol/headers.ts';
import { notificationFrame } from '../../protocol/jsonrpc.ts';
import { fitHandshake, METHODS } from '../../protocol/methods.ts';
import { hasTrait, isRevisionOf, MODERN, NEWEST_LEGACY, type Revision, revisionsOf } from '../../protocol/revisions.ts';
import type { Implementation, ServerCapabilities } from '../../protocol/shapes/base.ts';
import { badReply, HttpError, isGatewayStatus, RemoteError } from '../errors.ts';
import type { Channel } from './channel.ts';

export type ClientIdentity = Omit<ClientProfile, 'revision'> & {
  /** Its capabilities are not fitted to a revision. */
  isVerbatim?: boolean;
};

/** What a server said about itself. */
export interface ServerDescription {
  revision: Revision;
  server: Implementation | undefined;
  capabilities: ServerCapabilities;
  instructions: string | undefined;
}

/** The server answered, but supports none of the versions that we asked for. */
export class VersionMismatch extends ToolkitError {
  readonly offered: string[];

  constructor(wanted: string, offered: string[]) {
    super({
      code: 'era.version-mismatch',
      blame: 'unreachable',
      message: `The server does not speak ${wanted}. It offers ${offered.map(quote).join(', ') || 'no version'}.`,
      fix: `Leave out --era and --protocol, or update whichever side is older. This client speaks ${revisionsOf().join(', ')}.`,
    });
    this.offered = offered;
  }
}

function describeServer(revision: Revision, result: JsonObject, info: unknown): ServerDescription {
  const { capabilities, instructions } = result;
  return {
    revision,
    server: isObject(info) && typeof info.name === 'string' ? (info as Implementation) : undefined,
    capabilities: isObject(capabilities) ? capabilities : {},
    instructions: typeof instructions === 'string' ? instructions : undefined,
  };
}

export async function discover(
  channel: Channel,
  identity: ClientIdentity,
  timeoutMs: number,
): Promise<ServerDescription> {
  const method = 'server/discover';
  const params = { _meta: modern.requestMeta({ ...identity, revision: MODERN }) };
  const headers = { [HEADER.version]: MODERN, ...mirrorHeaders(method, METHODS[method], params, []) };
  const send = (mayRepeat: boolean): Promise<JsonObject> =>
    channel.request(method, params, { headers, timeoutMs }).catch((error) => {
      const offered = error instanceof RemoteError ? offeredVersions(error.rpc) : undefined;
      if (!offered) throw error;
      // During a rolling upgrade, a server can refuse the very version that it then offers.
      if (mayRepeat && offered.includes(MODERN)) return send(false);
      throw new VersionMismatch(MODERN, offered);
    });

  const began = performance.now();
  const result = await send(true);
  channel.openingMs = performance.now() - began;
  // Some legacy servers answer anything with {}.
  if (!Array.isArray(result.supportedVersions)) throw badReply(method, 'it has no supportedVersions');
  if (!result.supportedVersions.includes(MODERN))
    throw new VersionMismatch(MODERN, result.supportedVersions.map(textOf));
  return describeServer(MODERN, result, serverInfoOf(result) ?? result.serverInfo);
}

interface Handshake {
  timeoutMs: number;
  /** Without one, we offer our newest and take any that we speak. */
  revision?: Revision | undefined;
}

/** A server should answer with a version of its own, but some refuse ours and list theirs. */
export function initialize(
  channel: Channel,
  identity: ClientIdentity,
  handshake: Handshake,
): Promise<ServerDescription> {
  return sendInitialize(channel, identity, handshake).catch((error) => {
    const supported = error instanceof RemoteError && !handshake.revision && dig(error.rpc.data, 'supported');
    const revision = Array.isArray(supported) && newestLegacyOf(supported);
    if (!revision) throw error;
    return sendInitialize(channel, identity, { ...handshake, revision });
  });
}

export const newestLegacyOf = (offered: readonly unknown[]): Revision | undefined =>
  revisionsOf('legacy').find((revision) => offered.includes(revision));

async function sendInitialize(
  channel: Channel,
  identity: ClientIdentity,
  { timeoutMs, revision: pinned }: Handshake,
): Promise<ServerDescription> {
  const began = performance.now();
  const offer = pinned ?? NEWEST_LEGACY;
  const params = fitHandshake(offer, 'client', {
    protocolVersion: offer,
    capabilities: identity.capabilities,
    clientInfo: identity.info,
  });
  if (identity.isVerbatim) params.capabilities = identity.capabilities;
  const headers: Record<string, string> = {};
  channel.headers = {};
  const result = await channel.request('initialize', params, {
    timeoutMs,
    onHead(_status, { [HEADER.session]: session }) {
      if (typeof session === 'string') headers[HEADER.session] = session;
    },
  });

  const revision = result.protocolVersion;
  if (typeof revision !== 'string') throw badReply('initialize', 'it has no protocolVersion', result);
  if (!isRevisionOf('legacy', revision) || (pinned && revision !== pinned))
    throw new VersionMismatch(offer, [revision]);
  if (hasTrait(revision, 'versionHeader')) headers[HEADER.version] = revision;
  channel.headers = headers;
  channel.openingMs = performance.now() - began;

  // A server that mishandles this notification, or never ends its response, usually works all the same.
  const sent = channel
    .sendOneWay(notificationFrame('notifications/initialized'), AbortSignal.timeout(Math.ceil(timeoutMs)))
    .catch(() => undefined);
  const isDelivered = await settlesWithin(2 * channel.graceMs, sent);
  if (isDelivered) channel.openingMs = performance.now() - began;
  const delivery = isDelivered ? await sent : undefined;
  if (delivery && delivery.status < 500 && isGatewayStatus(delivery.status))
    throw new HttpError('notifications/initialized', delivery);
  return describeServer(revision, result, result.serverInfo);
}
