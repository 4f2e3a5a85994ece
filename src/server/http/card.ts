// Serves the Server Card. Anyone may read it, so it has only an identity and an address. It is made at each request.
import { isLoopback } from '../../common/network.ts';
import { CARD_SCHEMA, CARD_TYPE, isCardVersion, isRegistryName, type ServerCard } from '../../protocol/server-card.ts';
import type { Implementation } from '../../protocol/shapes/base.ts';
import { digestOf } from '../../store/ids.ts';
import { type IncomingRequest, type OutgoingResponse, sendError } from '../../transport/http-adapter.ts';
import { PLACEHOLDER_NAMESPACE, type PublicPackage } from '../catalog/identity.ts';

/** What a card is made from. */
export interface CardSource {
  info: Implementation;
  revisions: readonly string[];
  /** For a server whose package has none. */
  description: string;
  package?: PublicPackage | undefined;
}

export interface CardPlace {
  publicUrl: URL | undefined;
  /** The endpoint's path, as this request shows it. */
  path: string;
  checksCallers: boolean;
}

const CORS = {
  'access-control-allow-origin': '*',
  'access-control-allow-methods': 'GET',
  'access-control-allow-headers': 'Content-Type, If-None-Match',
  'access-control-expose-headers': 'ETag',
};
const PROXY_HEADERS = ['forwarded', 'via', 'x-forwarded-for', 'x-forwarded-host', 'x-forwarded-proto', 'x-real-ip'];

/** The guard has allowed `Host`. Behind a proxy it may be an internal address, and the scheme is unknown. */
function endpointUrl({ headers, isHttps }: IncomingRequest, { publicUrl, path }: CardPlace): string | undefined {
  if (publicUrl) return publicUrl.origin + publicUrl.pathname;
  const url = Object.assign(new URL(`${isHttps ? 'https' : 'http'}://${headers.host}`), { pathname: path });
  const isDirect = PROXY_HEADERS.every((name) => headers[name] === undefined);
  return isDirect && (isHttps || isLoopback(url.hostname)) ? url.href : undefined;
}

function cardOf(source: CardSource, url: string | undefined, checksCallers: boolean): ServerCard {
  const { info, revisions } = source;
  const identity = source.package?.isListed || !checksCallers ? source.package?.identity : undefined;
  const placeholder = `${PLACEHOLDER_NAMESPACE}/${info.name.replace(/[^\w.-]+/g, '-').slice(0, 100) || 'server'}`;
  return {
    $schema: CARD_SCHEMA,
    name: [info.name, identity?.name].find((name) => name && isRegistryName(name)) ?? placeholder,
    version: isCardVersion(info.version) ? info.version : '0.0.0',
    description: identity?.description ?? source.description,
    ...(identity?.websiteUrl && { websiteUrl: identity.websiteUrl }),
    ...(identity?.repository && { repository: identity.repository }),
    ...(url && { remotes: [{ type: 'streamable-http', url, supportedProtocolVersions: [...revisions] }] }),
  };
}

export function sendCard(
  request: IncomingRequest,
  response: OutgoingResponse,
  source: () => CardSource,
  place: CardPlace,
): void {
  const { method, headers } = request;
  for (const [name, value] of Object.entries(CORS)) response.setHeader(name, value);
  if (method === 'OPTIONS') response.send(204);
  else if (method !== 'GET' && method !== 'HEAD') {
    response.setHeader('allow', 'GET, HEAD, OPTIONS');
    sendError(response, 405, 'This is the Server Card. Send messages to the path without /server-card.');
  } else {
    const json = JSON.stringify(cardOf(source(), endpointUrl(request, place), place.checksCallers));
    const tag = `"${digestOf(json)}"`;
    response.setHeader('cache-control', 'public, max-age=3600');
    response.setHeader('etag', tag);
    const known = String(headers['if-none-match'] ?? '').split(',');
    if (known.some((each) => ['*', tag, `W/${tag}`].includes(each.trim()))) response.send(304);
    else {
      response.startStream({ 'content-type': CARD_TYPE, 'content-length': String(Buffer.byteLength(json)) }, false);
      if (method === 'GET') response.write(json);
      response.end();
    }
  }
}
