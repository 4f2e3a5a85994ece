import { lookup } from 'node:dns';
import type { LookupFunction } from 'node:net';
import type { Dispatcher } from 'undici';
import { formatDuration } from '../common/duration.ts';
import { ToolkitError } from '../common/errors.ts';
import { VERSION } from '../common/installation.ts';
import { tryParseJson } from '../common/json.ts';
import { formatBytes, limits } from '../common/limits.ts';
import { displayUrl, isLoopback, parseUrl } from '../common/network.ts';
import { readAtMost } from '../common/streams.ts';
import { ACCEPT_ENCODING, decodedBody } from '../transport/content-encoding.ts';
import { networkError, proxies } from '../transport/http-client.ts';
import { undici } from '../transport/undici.ts';
import type { SsrfGuard } from './ssrf-guard.ts';

export interface OAuthRequest {
  method?: string | undefined;
  headers?: Record<string, string> | undefined;
  body?: string | URLSearchParams | undefined;
}

export interface Document {
  status: number;
  /** Absent unless the status is 200 and the body is JSON. */
  json: unknown;
}

const MAX_REDIRECTS = 3;
const BODILESS_STATUSES = [204, 205, 304];

const overLimit = (url: URL, limit: string): ToolkitError =>
  new ToolkitError({
    code: 'http.unreachable',
    blame: 'unreachable',
    message: `The answer from ${displayUrl(url)} passed the limit of ${limit}.`,
    fix: "Try again, and check that server's log.",
  });

function explain(url: URL, error: unknown): ToolkitError {
  if (error instanceof ToolkitError) return error;
  const isTimeout = error instanceof Error && error.name === 'TimeoutError';
  return isTimeout ? overLimit(url, formatDuration(limits.oauthRequestMs)) : networkError(url, error);
}

/** The HTTP client for OAuth's own requests, each limited in time and size. With a `guard`, every URL is checked first. */
export class OAuthHttpClient {
  readonly guard: SsrfGuard | undefined;
  readonly #direct: Dispatcher;
  readonly #proxied: Dispatcher;

  constructor(guard?: SsrfGuard) {
    this.guard = guard;
    // Requests are few and far between, so no connection is kept and there is nothing to close.
    const options = { pipelining: 0, connect: { lookup: this.#lookUp } };
    const { Agent, EnvHttpProxyAgent } = undici();
    this.#direct = new Agent(options);
    this.#proxied = new EnvHttpProxyAgent({ ...options, ...proxies() });
  }

  /** As much of `fetch` as the OAuth libraries use. It follows no redirect. */
  readonly fetch = async (address: string | URL, { method = 'GET', headers, body }: OAuthRequest = {}) => {
    const url = new URL(address);
    await this.guard?.check(url);
    try {
      const response = await undici().request(url, {
        method,
        headers: {
          accept: 'application/json',
          ...headers,
          'accept-encoding': ACCEPT_ENCODING,
          'user-agent': `mcprig/${VERSION}`,
        },
        body: body?.toString(),
        dispatcher: isLoopback(url.hostname) ? this.#direct : this.#proxied,
        signal: AbortSignal.timeout(limits.oauthRequestMs),
      });
      const bytes = await readAtMost(decodedBody(url, response), limits.oauthReplyBytes);
      if (!bytes) throw overLimit(url, formatBytes(limits.oauthReplyBytes));
      this.guard?.recordResponse(url);
      return new Response(BODILESS_STATUSES.includes(response.statusCode) ? null : new Uint8Array(bytes), {
        status: response.statusCode,
        headers: Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]),
      });
    } catch (error) {
      const { message, fix } = explain(url, error);
      // Never a lost connection, which would mean that the MCP request waiting on this may have run.
      throw new ToolkitError({ code: 'http.unreachable', blame: 'unreachable', message, fix, cause: error });
    }
  };

  async document(url: URL, redirectsLeft = MAX_REDIRECTS): Promise<Document> {
    const response = await this.fetch(url);
    const { status } = response;
    const next = status >= 300 && status < 400 && parseUrl(response.headers.get('location') ?? 'about:', url);
    // Never follow a redirect from HTTPS to HTTP.
    if (next && redirectsLeft > 0 && [url.protocol, 'https:'].includes(next.protocol))
      return this.document(next, redirectsLeft - 1);
    return { status, json: status === 200 ? tryParseJson(await response.text()) : undefined };
  }

  readonly #lookUp: LookupFunction = (hostname, options, done) => {
    const pinned = this.guard?.pinned(hostname);
    const [first] = pinned ?? [];
    if (!pinned) lookup(hostname, options, done);
    else if (!first) done(Object.assign(new Error(`${hostname} is not known`), { code: 'ENOTFOUND' }), []);
    else if (options.all) done(null, pinned);
    else done(null, first.address, first.family);
  };
}
