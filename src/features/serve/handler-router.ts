// What every handler does with a request, whichever adapter brought it.

import { type AuthPolicy, TOKEN_VARIABLE } from '../../auth/resource-server/auth-policy.ts';
import { isLoopback } from '../../common/network.ts';
import { CARD_SUFFIX } from '../../protocol/server-card.ts';
import { createRouter, pathIn } from '../../server/http/router.ts';
import type { Server } from '../../server/server.ts';
import { type IncomingRequest, MCP_PATH, type OutgoingResponse, sendError } from '../../transport/http-adapter.ts';
import { HttpGuard } from '../../transport/http-guard.ts';
import { guardOptions, type HttpSettings } from './http-settings.ts';
import { serverEndpoint } from './server-endpoint.ts';

/** By where the settings come from: a handler's options, or the variables of a packed server. */
export const HOW_TO_ENABLE_AUTH = {
  options: `Give the handler an issuer or authenticate, or set ${TOKEN_VARIABLE}; or give it noAuth if something else checks callers.`,
  variables: `Set MCPRIG_ISSUER or ${TOKEN_VARIABLE}, or export authenticate from a module; or set MCPRIG_NO_AUTH=true if something else checks callers.`,
};

/** `isLocal` says whether the request came over loopback. It is asked only where that matters. */
export type Route = (request: IncomingRequest, response: OutgoingResponse, isLocal: () => boolean) => void;

/** Takes a socket's address. */
export const isLoopbackAddress = (address: string): boolean =>
  address === '::1' || isLoopback(address.replace(/^::ffff:/, ''));

/** The application's router has already matched the request, so every path but the metadata's and the card's is the endpoint. */
function mountedPath({ url }: IncomingRequest): string {
  if (url.startsWith('/.well-known/')) return pathIn(url);
  return url.includes(CARD_SUFFIX) && pathIn(url).endsWith(CARD_SUFFIX) ? MCP_PATH + CARD_SUFFIX : MCP_PATH;
}

export async function routeFor(
  server: Server,
  settings: HttpSettings,
  policy: AuthPolicy,
  wording: keyof typeof HOW_TO_ENABLE_AUTH,
): Promise<Route> {
  policy.checkAddress(HOW_TO_ENABLE_AUTH[wording]);
  const endpoint = serverEndpoint(server);
  const authenticatorAt = policy.isEnabled
    ? await (await import('./authentication.ts')).prepareAuthentication(endpoint, settings, policy, server.log)
    : undefined;
  const allowsRemote = !policy.isOpenByDefault;
  const route = createRouter(endpoint, {
    authenticator: authenticatorAt?.(settings.publicUrl ?? new URL(MCP_PATH, 'http://localhost')),
    guard: new HttpGuard({ ...guardOptions(settings), anyAddress: allowsRemote, wording }),
    publicUrl: settings.publicUrl,
    pathOf: wording === 'options' ? mountedPath : undefined,
  });
  const refusal = `This request came from another machine, but authentication is not enabled. ${HOW_TO_ENABLE_AUTH[wording]}`;
  return (request, response, isLocal) =>
    allowsRemote || isLocal() ? route(request, response) : sendError(response, 403, refusal);
}
