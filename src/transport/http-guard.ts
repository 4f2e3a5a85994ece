import type { IncomingMessage, ServerResponse } from 'node:http';
import { isLoopback, parseWebUrl } from '../common/network.ts';
import { quote } from '../common/text.ts';

export interface GuardOptions {
  /** Names, besides loopback, by which the listener may be reached. */
  hosts: readonly string[];
  /** Web origins whose pages may call it and read the answers. */
  origins: readonly string[];
  /** True when it listens beyond loopback, where clients dial it by address. */
  anyAddress: boolean;
  /** Whether a refusal names flags, as it does by default, or a handler's options. */
  wording?: keyof typeof REMEDIES;
}

const REMEDIES = {
  flags: { host: 'start the server with --allow-host or --public-url', origin: 'start the server with --allow-origin' },
  options: { host: 'give createHandler allowHost or publicUrl', origin: 'give createHandler allowOrigin' },
};

const isAddress = (hostname: string): boolean => /^(\d+\.){3}\d+$|^\[/.test(hostname);

/** Keeps web pages away from a listener, by DNS rebinding or otherwise, unless they were invited. */
export class HttpGuard {
  readonly #options: GuardOptions;
  #lastAllowedHost: string | undefined;

  constructor(options: GuardOptions) {
    this.#options = options;
  }

  /** Why the request is refused, if it is. An invited origin gets its CORS headers here. */
  refusal(request: IncomingMessage, response: ServerResponse): string | undefined {
    const { host = '', origin } = request.headers;
    if (host !== this.#lastAllowedHost) {
      const hostname = /[@/\\?#]/.test(host) ? undefined : parseWebUrl(`http://${host}`)?.hostname;
      if (!hostname || !this.#allowsHost(hostname)) {
        return `The host ${quote(host)} is not allowed. If it is yours, ${this.#remedies.host}.`;
      }
      this.#lastAllowedHost = host;
    }
    if (origin === undefined) return undefined;
    if (this.#options.origins.includes(origin)) {
      allowCrossOrigin(request, response, origin);
      return undefined;
    }
    if (isLoopback(parseWebUrl(origin)?.hostname ?? '')) return undefined;
    return `The origin ${quote(origin)} is not allowed. If it is yours, ${this.#remedies.origin}.`;
  }

  get #remedies(): typeof REMEDIES.flags {
    return REMEDIES[this.#options.wording ?? 'flags'];
  }

  #allowsHost(hostname: string): boolean {
    const { hosts, anyAddress } = this.#options;
    // Rebinding needs a name, so an address in Host is never the result of it.
    return isLoopback(hostname) || hosts.includes(hostname) || (anyAddress && isAddress(hostname));
  }
}

function allowCrossOrigin(request: IncomingMessage, response: ServerResponse, origin: string): void {
  response.setHeader('access-control-allow-origin', origin);
  response.setHeader(
    'access-control-expose-headers',
    'Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate, Retry-After',
  );
  response.setHeader('vary', 'Origin');
  if (request.method !== 'OPTIONS') return;
  response.setHeader('access-control-allow-methods', 'GET, POST, DELETE');
  // Mcp-Param-* names are chosen by tool authors, so no fixed list would do.
  response.setHeader('access-control-allow-headers', request.headers['access-control-request-headers'] ?? '');
  response.setHeader('access-control-max-age', '600');
}
