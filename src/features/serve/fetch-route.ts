import { FetchRequest, FetchResponse } from '../../transport/fetch-http.ts';
import { isLoopbackAddress, type Route } from './handler-router.ts';

/** What a platform passes after the request. */
interface Platform {
  /** Bun's server. */
  requestIP?(request: Request): { address: string } | null;
  timeout?(request: Request, seconds: number): void;
  /** Deno. A Unix socket has no host name. */
  remoteAddr?: { hostname?: string };
  /** Hono's adapter for Node. */
  incoming?: { socket?: { localAddress?: string } };
  /** Hono's context has one of the above here. */
  env?: Platform;
}

/** Bun closes a connection that has been idle for 10 s, which is before a slow call's first keep-alive. */
const BUN_IDLE_SECONDS = 60;

/** Anyone can write `Host: localhost`, so the connection's address counts too where the platform gives it. */
function isLocal(request: Request, platform: Platform | undefined): boolean {
  if (!platform) return true;
  const { incoming, remoteAddr, env } = platform;
  const address = incoming?.socket?.localAddress ?? remoteAddr?.hostname ?? platform.requestIP?.(request)?.address;
  return address === undefined ? isLocal(request, env) : isLoopbackAddress(address);
}

export function fetchThrough(route: Route, request: Request, context: unknown): Promise<Response> {
  const platform = context as Platform | undefined;
  const server = platform?.env ?? platform;
  if (server?.requestIP) server.timeout?.(request, BUN_IDLE_SECONDS);
  return new Promise((respond) => {
    const response = new FetchResponse(request, respond);
    route(new FetchRequest(request, response, context), response, () => isLocal(request, platform));
  });
}
