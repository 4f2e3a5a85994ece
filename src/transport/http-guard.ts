import { isLoopback, parseWebUrl } from '../common/network.ts';
import { quote } from '../common/text.ts';
import type { IncomingRequest, OutgoingResponse } from './http-adapter.ts';

// Narrow enough that Node's own request and response fit too.
type Request = Pick<IncomingRequest, 'headers'> & { method?: string | undefined };
type Response = Pick<OutgoingResponse, 'setHeader'>;

export interface GuardOptions {
  /** Names, besides loopback, by which the listener may be reached. */
  hosts: readonly string[];
  /** Web origins whose pages may call it and read the responses. */
  origins: readonly string[];
  /** True when it listens beyond loopback, where clients connect by IP address. */
  anyAddress: boolean;
  /** Whether a refusal names flags, as it does by default, a handler's options or variables. */
  wording?: keyof typeof FIXES;
}

const FIXES = {
  flags: { host: 'start the server with --allow-host or --public-url', origin: 'start the server with --allow-origin' },
  options: { host: 'give the handler allowHost or publicUrl', origin: 'give the handler allowOrigin' },
  variables: { host: 'set MCPRIG_PUBLIC_URL or MCPRIG_ALLOW_HOST', origin: 'set MCPRIG_ALLOW_ORIGIN' },
};

const isAddress = (hostname: string): boolean => /^(\d+\.){3}\d+$|^\[/.test(hostname);

/** Checks Host and Origin, so that a web page cannot reach a listener, by DNS rebinding or otherwise, unless allowed. */
export class HttpGuard {
  readonly #options: GuardOptions;
  readonly #fixes: typeof FIXES.flags;
  #lastAllowedHost: string | undefined;

  constructor(options: GuardOptions) {
    this.#options = options;
    this.#fixes = FIXES[options.wording ?? 'flags'];
  }

  /** The check of Host alone, for what pages of any origin may read. */
  hostRefusal(request: Request): string | undefined {
    const host = String(request.headers.host ?? '');
    if (host !== this.#lastAllowedHost) {
      const hostname = /[@/\\?#]/.test(host) ? undefined : parseWebUrl(`http://${host}`)?.hostname;
      if (!hostname || !this.#allowsHost(hostname)) {
        return `The host ${quote(host)} is not allowed. If it is yours, ${this.#fixes.host}.`;
      }
      this.#lastAllowedHost = host;
    }
    return undefined;
  }

  /** Why the request is refused, if it is. An allowed origin gets its CORS headers here. */
  refusal(request: Request, response: Response): string | undefined {
    const forbidden = this.hostRefusal(request);
    const origin = request.headers.origin?.toString();
    if (forbidden || origin === undefined) return forbidden;
    if (this.#options.origins.includes(origin)) {
      allowCrossOrigin(request, response, origin);
      return undefined;
    }
    if (isLoopback(parseWebUrl(origin)?.hostname ?? '')) return undefined;
    return `The origin ${quote(origin)} is not allowed. If it is yours, ${this.#fixes.origin}.`;
  }

  #allowsHost(hostname: string): boolean {
    const { hosts, anyAddress } = this.#options;
    // DNS rebinding needs a host name, so an IP address in Host is safe.
    return isLoopback(hostname) || hosts.includes(hostname) || (anyAddress && isAddress(hostname));
  }
}

function allowCrossOrigin(request: Request, response: Response, origin: string): void {
  response.setHeader('access-control-allow-origin', origin);
  response.setHeader(
    'access-control-expose-headers',
    'Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate, Retry-After',
  );
  response.setHeader('vary', 'Origin');
  if (request.method !== 'OPTIONS') return;
  response.setHeader('access-control-allow-methods', 'GET, POST, DELETE');
  // Mcp-Param-* names are chosen by tool authors, so no fixed list would do.
  response.setHeader('access-control-allow-headers', String(request.headers['access-control-request-headers'] ?? ''));
  response.setHeader('access-control-max-age', '600');
}
