import { FetchRequest, FetchResponse } from '../../transport/fetch-http.ts';
import { isLoopbackAddress, type Route } from './handler-router.ts';

/** What a platform passes after the request. */
interface Platform {
  /** Bun's server. */
  requestIP?(request: Request): { address: string } | null;
  /** Deno. A Unix socket has no host name. */
  remoteAddr?: { hostname?: string };
  /** Hono's adapter for Node. */
  incoming?: { socket?: { localAddress?: string } };
  /** Hono's context has one of the above here. */
  env?: Platform;
}

function addressOf(request: Request, platform: Platform | undefined): string | undefined {
  if (!platform) return undefined;
  const { incoming, remoteAddr, env } = platform;
  const address = incoming?.socket?.localAddress ?? remoteAddr?.hostname ?? platform.requestIP?.(request)?.address;
  return address ?? addressOf(request, env);
}

/** Anyone can write `Host: localhost`, so the connection's address counts too where the platform gives it. */
function isLocal(request: Request, platform: unknown): boolean {
  const address = addressOf(request, platform as Platform | undefined);
  return address === undefined || isLoopbackAddress(address);
}

export const fetchThrough = (route: Route, request: Request, platform: unknown): Promise<Response> =>
  new Promise((respond) => {
    const response = new FetchResponse(request, respond);
    route(new FetchRequest(request, response, platform), response, () => isLocal(request, platform));
  });
