import { unescape as percentDecode } from 'node:querystring';
import type { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { messageOf, systemCodeOf, ToolkitError, usageError } from '../common/errors.ts';
import { VERSION } from '../common/installation.ts';
import { displayUrl, isLoopback, parseWebUrl } from '../common/network.ts';
import type { Headers } from '../protocol/headers.ts';
import type { Frame } from '../protocol/jsonrpc.ts';
import { isSecretName } from '../secrets/names.ts';
import { ACCEPT_ENCODING, decodedBody } from './content-encoding.ts';
import { type Authorizer, CONNECTION_LOST, type Remedy, type Tap } from './transport.ts';
import { undici } from './undici.ts';

export interface Endpoint {
  url: string | URL;
  headers?: Readonly<Record<string, string>> | undefined;
  /** Bypasses any proxy. */
  direct?: boolean | undefined;
  authorizer?: Authorizer | undefined;
}

export interface HttpResponse {
  statusCode: number;
  headers: Headers;
  /** Decoded. `Content-Encoding` and `Content-Length` still describe the bytes that were sent. */
  body: Readable;
  url: URL;
  remedy?: Remedy | undefined;
}

export interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE' | 'OPTIONS';
  headers: Record<string, string>;
  body?: Frame;
  signal?: AbortSignal | undefined;
}

const REDIRECTS = [301, 302, 307, 308];
const MAX_REDIRECTS = 5;

const NETWORK_FIXES: [codes: RegExp, fix: string][] = [
  [/^ECONNREFUSED$/, 'Nothing is listening there. Start the server, or correct the host and port.'],
  [/^(ENOTFOUND|EAI_AGAIN)$/, 'The name does not resolve. Check its spelling and your DNS.'],
  [/CERT_ALTNAME/, "Use a host name that the server's certificate lists."],
  [/CERT_HAS_EXPIRED/, "Renew the server's certificate."],
  [
    /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/,
    "If the server uses a private certificate authority, set NODE_EXTRA_CA_CERTS to that authority's certificate file.",
  ],
  [/^ERR_SSL|^EPROTO$/, 'The TLS handshake failed. If the server speaks plain HTTP, use http://.'],
];

export function networkError(url: URL, thrown: unknown): ToolkitError {
  let cause = thrown;
  while (cause instanceof Error && (cause instanceof AggregateError || cause.cause))
    cause = cause instanceof AggregateError ? cause.errors[0] : cause.cause;
  const code = systemCodeOf(cause) ?? '';
  const wasLost = /^(ECONNRESET|EPIPE|UND_ERR_SOCKET|UND_ERR_RES_CONTENT_LENGTH_MISMATCH)$/.test(code);
  const proxy = ['https_proxy', 'HTTPS_PROXY', 'http_proxy', 'HTTP_PROXY'].find((name) => process.env[name]);
  const fix = NETWORK_FIXES.find(([codes]) => codes.test(code))?.[1] ?? "Check the URL and the server's own log.";
  return new ToolkitError({
    code: wasLost ? CONNECTION_LOST : 'http.unreachable',
    blame: 'unreachable',
    message: `${wasLost ? 'Lost the connection to' : 'Cannot reach'} ${displayUrl(url)}: ${messageOf(cause).trim() || code}`,
    fix: proxy ? `${fix} ${proxy} is set: check the proxy too, or list the host in NO_PROXY.` : fix,
    cause: thrown,
  });
}

/** As with curl, a proxy named without a scheme speaks HTTP. */
function proxyIn(variable: string): string | undefined {
  const value = process.env[variable.toLowerCase()] ?? process.env[variable];
  if (!value) return undefined;
  const url = value.includes('://') ? value : `http://${value}`;
  if (/^(https?|socks5?):/i.test(url) && URL.canParse(url)) return url;
  throw usageError('http.proxy', `${variable} does not hold the URL of a proxy.`, 'Write it like http://proxy:8080');
}

export const proxies = () => ({ httpProxy: proxyIn('HTTP_PROXY'), httpsProxy: proxyIn('HTTPS_PROXY') });

type Pools = {
  usual: Dispatcher;
  /** Sends credentials directly to a loopback URL. A proxy could read them from plain HTTP. */
  bypass?: Dispatcher;
};

/** A compressor that is never flushed, such as Express's, would hold back a stream's progress and input requests. */
const encodingFor = (headers: HttpRequest['headers']): string =>
  headers.accept?.includes('text/event-stream') ? 'identity' : ACCEPT_ENCODING;

/** HTTP to one origin, through the proxy that the environment names. Credentials never leave that origin. */
export class HttpClient {
  readonly url: URL;
  readonly #headers: Record<string, string>;
  readonly #authorizer: Authorizer | undefined;
  readonly #tap: Tap | undefined;
  readonly #isDirect: boolean | undefined;
  #pools: Pools;
  /** Those that were replaced, until their last response ends. */
  readonly #draining = new Set<Dispatcher>();
  #isClosed = false;

  constructor({ url, headers = {}, direct, authorizer }: Endpoint, tap?: Tap) {
    this.#authorizer = authorizer;
    this.url = new URL(url);
    this.#isDirect = direct;
    this.#pools = this.#newPools();
    this.#tap = tap;
    this.#headers = { 'user-agent': `mcprig/${VERSION}` };
    const { username, password } = this.url;
    if (username || password)
      this.#headers.authorization = `Basic ${Buffer.from(percentDecode(`${username}:${password}`)).toString('base64')}`;
    Object.assign(this.url, { username: '', password: '' });
    for (const [name, value] of Object.entries(headers)) this.#headers[name.toLowerCase()] = value;
  }

  async request(
    start: URL,
    { method, headers: own, body, signal }: HttpRequest,
    tap = this.#tap,
  ): Promise<HttpResponse> {
    const attempt = this.#authorizer?.begin();
    let url = start;
    for (let hops = 0; hops <= MAX_REDIRECTS; ) {
      if (url.origin !== this.url.origin) throw this.#otherOrigin(url);
      const headers = {
        'accept-encoding': encodingFor(own),
        ...own,
        ...this.#headers,
        ...(await attempt?.headers(method, url)),
      };
      tap?.({ kind: 'request', method, url: url.href, headers });
      if (body !== undefined) tap?.({ kind: 'sent', frame: body.toString() });
      const { usual, bypass } = this.#pools;
      const dispatcher = bypass && Object.keys(headers).some(isSecretName) ? bypass : usual;
      const response = await undici()
        .request(url, { method, headers, body, signal, dispatcher })
        .catch((error) => {
          throw signal?.aborted ? error : networkError(url, error);
        });
      tap?.({ kind: 'response', status: response.statusCode, headers: response.headers });
      const next =
        REDIRECTS.includes(response.statusCode) && parseWebUrl(String(response.headers.location ?? 'about:'), url);
      const remedy = next
        ? 'retry'
        : await attempt?.onResponse(response.statusCode, response.headers).catch((error) => {
            void response.body.dump();
            throw error;
          });
      if (remedy !== 'retry')
        return {
          statusCode: response.statusCode,
          headers: response.headers,
          body: decodedBody(url, response),
          url,
          remedy,
        };
      await response.body.dump();
      if (next) [url, hops] = [next, hops + 1];
    }
    throw new ToolkitError({
      code: 'http.redirect-loop',
      blame: 'unreachable',
      message: `${displayUrl(start)} redirects in a loop.`,
      fix: 'Have the server answer with and without a final slash.',
    });
  }

  /** Later requests get new connections. Responses under way go on. */
  dropIdleConnections(): void {
    if (this.#isClosed) return;
    for (const pool of Object.values(this.#pools)) {
      const forget = (): boolean => this.#draining.delete(pool);
      this.#draining.add(pool);
      pool.close().then(forget, forget);
    }
    this.#pools = this.#newPools();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...Object.values(this.#pools), ...this.#draining].map((pool) => pool.destroy()));
  }

  #newPools(): Pools {
    const { Agent, EnvHttpProxyAgent } = undici();
    const proxyUrls = proxies();
    // The client sets its own deadlines, and an idle stream is not an error.
    const noTimeouts = { headersTimeout: 0, bodyTimeout: 0 };
    const usual = this.#isDirect
      ? new Agent(noTimeouts)
      : new EnvHttpProxyAgent({ ...noTimeouts, ...proxyUrls, proxyTunnel: false });
    const isLocal = this.url.protocol === 'http:' && isLoopback(this.url.hostname);
    return isLocal && proxyUrls.httpProxy ? { usual, bypass: new Agent(noTimeouts) } : { usual };
  }

  #otherOrigin(url: URL): ToolkitError {
    return new ToolkitError({
      code: 'http.other-origin',
      blame: 'unreachable',
      message: `${displayUrl(this.url)} redirects to another origin, ${displayUrl(url)}.`,
      fix: 'mcprig does not send requests or credentials to another origin. If you trust it, use it as the target.',
      details: { location: displayUrl(url) },
    });
  }
}
