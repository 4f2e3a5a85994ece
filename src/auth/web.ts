import { lookup } from 'node:dns';
import type { LookupFunction } from 'node:net';
import type { Dispatcher } from 'undici';
import { formatDuration } from '../common/duration.ts';
import { systemCodeOf, ToolkitError } from '../common/errors.ts';
import { VERSION } from '../common/installation.ts';
import { tryParseJson } from '../common/json.ts';
import { formatBytes, limits } from '../common/limits.ts';
import { displayUrl, isLoopback, parseUrl } from '../common/network.ts';
import { networkError, proxies, undici } from '../transport/http-client.ts';
import type { SsrfGuard } from './ssrf-guard.ts';

export interface WebRequest {
  method?: string | undefined;
  headers?: Record<string, string> | undefined;
  body?: string | URLSearchParams | undefined;
}

export interface Document {
  status: number;
  /** Absent unless the status is 200 and the body is JSON. */
  json: unknown;
}

const MOST_REDIRECTS = 3;
const BODILESS_STATUSES = [204, 205, 304];

function explain(url: URL, error: unknown): { message: string; fix: string } {
  const isLate = error instanceof Error && error.name === 'TimeoutError';
  if (!isLate && systemCodeOf(error) !== 'UND_ERR_RES_EXCEEDED_MAX_SIZE') return networkError(url, error);
  const limit = isLate ? formatDuration(limits.oauthRequestMs) : formatBytes(limits.oauthReplyBytes);
  return {
    message: `The answer from ${displayUrl(url)} passed the limit of ${limit}.`,
    fix: "Try again, and check that server's log.",
  };
}

/** The requests of OAuth itself, each bounded in time and size. With a `reach`, they go only where it admits them. */
export class Web {
  readonly reach: SsrfGuard | undefined;
  readonly #direct: Dispatcher;
  readonly #proxied: Dispatcher;

  constructor(reach?: SsrfGuard) {
    this.reach = reach;
    // Requests are few and far between, so no connection is kept and there is nothing to close.
    const options = { pipelining: 0, maxResponseSize: limits.oauthReplyBytes, connect: { lookup: this.#lookUp } };
    const { Agent, EnvHttpProxyAgent } = undici();
    this.#direct = new Agent(options);
    this.#proxied = new EnvHttpProxyAgent({ ...options, ...proxies() });
  }

  /** As much of `fetch` as the OAuth libraries use. It follows no redirect. */
  readonly fetch = async (address: string | URL, { method = 'GET', headers, body }: WebRequest = {}) => {
    const url = new URL(address);
    await this.reach?.admit(url);
    try {
      const response = await undici().request(url, {
        method,
        headers: { accept: 'application/json', ...headers, 'user-agent': `mcprig/${VERSION}` },
        body: body?.toString(),
        dispatcher: isLoopback(url.hostname) ? this.#direct : this.#proxied,
        signal: AbortSignal.timeout(limits.oauthRequestMs),
      });
      const bytes = await response.body.arrayBuffer();
      this.reach?.answered(url);
      return new Response(BODILESS_STATUSES.includes(response.statusCode) ? null : bytes, {
        status: response.statusCode,
        headers: Object.entries(response.headers).map(([name, value]) => [name, String(value)]),
      });
    } catch (error) {
      const { message, fix } = explain(url, error);
      // Never a lost connection, which would mean that the MCP request waiting on this may have run.
      throw new ToolkitError({ code: 'http.unreachable', blame: 'unreachable', message, fix, cause: error });
    }
  };

  async document(url: URL, redirectsLeft = MOST_REDIRECTS): Promise<Document> {
    const response = await this.fetch(url);
    const { status } = response;
    const next = status >= 300 && status < 400 && parseUrl(response.headers.get('location') ?? 'about:', url);
    // Keys and metadata that began under TLS must stay under it.
    if (next && redirectsLeft > 0 && [url.protocol, 'https:'].includes(next.protocol))
      return this.document(next, redirectsLeft - 1);
    return { status, json: status === 200 ? tryParseJson(await response.text()) : undefined };
  }

  readonly #lookUp: LookupFunction = (hostname, options, done) => {
    const pinned = this.reach?.pinned(hostname);
    const [first] = pinned ?? [];
    if (!pinned) lookup(hostname, options, done);
    else if (!first) done(Object.assign(new Error(`${hostname} is not known`), { code: 'ENOTFOUND' }), []);
    else if (options.all) done(null, pinned);
    else done(null, first.address, first.family);
  };
}
