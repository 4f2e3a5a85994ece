// What every listener does before its endpoint sees a request: health, Host and Origin, paths, the card and authentication.

import type { Authenticator, ProtectedResource, SignInHints } from '../../auth/resource-server/authenticator.ts';
import { ANONYMOUS, type Caller } from '../../auth/resource-server/caller.ts';
import { withoutFinalSlash } from '../../common/network.ts';
import { CARD_SUFFIX } from '../../protocol/server-card.ts';
import { type IncomingRequest, MCP_PATH, type OutgoingResponse, sendError } from '../../transport/http-adapter.ts';
import type { HttpGuard } from '../../transport/http-guard.ts';
import { type CardSource, sendCard } from './card.ts';

const HEALTH_PATH = '/health';

/** What is served at the MCP path. One that needs more than the adapter's interface names the adapter's own types. */
export interface Endpoint<Request = IncomingRequest, Response = OutgoingResponse> {
  readonly handle: (request: Request, response: Response, caller: Caller) => void;
  /** While true, the health check fails and connections are not reused. */
  readonly closing?: boolean;
  /** Whether it also serves this URL. */
  alsoServes?(url: string): boolean;
  /** Called once, before the first request, if callers are authenticated. Without it, any valid token will do. */
  readonly enableAuth?: ((hints: SignInHints) => ProtectedResource) | undefined;
  /** Asked at each request for its Server Card. Without it, there is none. */
  readonly card?: (() => CardSource) | undefined;
}

export interface RouterOptions<Request> {
  guard: HttpGuard;
  /** Every caller is anonymous without one. */
  authenticator?: Authenticator | undefined;
  /** Its path is a second one for the endpoint, for a reverse proxy that does not rewrite paths. */
  publicUrl?: URL | undefined;
  /** The path to route by, when an application's router has already matched the request. */
  pathOf?: ((request: Request) => string) | undefined;
}

export const pathIn = (url: string): string => (url === MCP_PATH ? url : withoutFinalSlash(url.split('?', 1)[0] ?? ''));

export function createRouter<Request extends IncomingRequest, Response extends OutgoingResponse>(
  endpoint: Endpoint<Request, Response>,
  { guard, authenticator, publicUrl, pathOf }: RouterOptions<Request>,
): (request: Request, response: Response) => void {
  const notFound = `Nothing is served at this path.${pathOf ? '' : ` The MCP endpoint is ${MCP_PATH}.`}`;
  const paths = [MCP_PATH, withoutFinalSlash(publicUrl?.pathname ?? MCP_PATH)];
  const cardPaths = paths.map((path) => path + CARD_SUFFIX);
  return (request, response) => {
    const path = pathOf ? pathOf(request) : pathIn(request.url);
    const { closing } = endpoint;
    if (closing) response.setHeader('connection', 'close');
    // Before the guard, since orchestrators probe with any Host, and the response reveals nothing.
    if (path === HEALTH_PATH) return response.send(closing ? 503 : 200, `{"ok":${!closing}}`);

    const card = path !== MCP_PATH && cardPaths.includes(path) ? endpoint.card : undefined;
    const forbidden = card ? guard.hostRefusal(request) : guard.refusal(request, response);
    if (forbidden) return sendError(response, 403, forbidden);
    if (card) {
      const endpointPath = pathIn(request.url).slice(0, -CARD_SUFFIX.length);
      return sendCard(request, response, card, { publicUrl, path: endpointPath, checksCallers: !!authenticator });
    }
    const metadata = authenticator?.metadataAt(path);
    if (!metadata && !paths.includes(path) && !endpoint.alsoServes?.(request.url))
      return sendError(response, 404, notFound);
    if (request.method === 'OPTIONS') return response.send(204);
    if (metadata) return response.send(200, metadata);
    if (!authenticator) return endpoint.handle(request, response, ANONYMOUS);
    return authenticator.authenticate(request, response, (caller) => endpoint.handle(request, response, caller));
  };
}
