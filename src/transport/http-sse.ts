import { ToolkitError } from '../common/errors.ts';
import { displayUrl, parseWebUrl } from '../common/network.ts';
import type { Frame } from '../protocol/jsonrpc.ts';
import { type Endpoint, HttpClient } from './http-client.ts';
import { isMessage, readResponse, received } from './read-response.ts';
import type { Delivery, SendOptions, Tap, Transport } from './transport.ts';
import { CLOSED_BY_CLIENT } from './transport.ts';

const deadEndpoint = (url: URL, status: number): ToolkitError =>
  new ToolkitError({
    code: 'http.sse-endpoint',
    blame: 'unreachable',
    message: `The server's HTTP+SSE stream names ${displayUrl(url)} for messages, which answers HTTP ${status}.`,
    fix: "Behind a proxy, the server must put the proxy's path prefix in that URL, and one instance must get both requests.",
  });

/** The HTTP+SSE transport of 2024-11-05: one long GET stream carries every reply, and names the URL for POSTs. */
export class HttpSseTransport implements Transport {
  readonly transport = 'sse';
  onFrame: Transport['onFrame'] = () => {};
  onLost: Transport['onLost'] = () => {};
  readonly #http: HttpClient;
  readonly #tap: Tap | undefined;
  /** The URL for POSTs, or how the GET ended without naming one. */
  readonly #opened: Promise<URL | Delivery>;
  #hasPosted = false;
  #closed = false;

  constructor(endpoint: Endpoint, tap?: Tap) {
    this.#http = new HttpClient(endpoint, tap);
    this.#tap = tap;
    this.#opened = new Promise((resolve, reject) => this.#listen(resolve).then(resolve, reject));
    this.#opened.catch(() => {});
  }

  async send(body: Frame, { headers, signal }: SendOptions = {}): Promise<Delivery | undefined> {
    const opened = await this.#opened;
    if (!(opened instanceof URL)) return opened;
    const response = await this.#http.request(opened, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body,
      signal,
    });
    const delivery = await readResponse(response, () => {});
    if (!this.#hasPosted && [404, 405].includes(delivery.status)) throw deadEndpoint(opened, delivery.status);
    this.#hasPosted = true;
    return delivery.status < 300 ? undefined : delivery;
  }

  close(): Promise<void> {
    this.#closed = true;
    this.#tap?.onEnd?.(CLOSED_BY_CLIENT);
    return this.#http.close();
  }

  async #listen(onEndpoint: (url: URL) => void): Promise<Delivery> {
    const response = await this.#http.request(this.#http.url, {
      method: 'GET',
      headers: { accept: 'text/event-stream' },
    });
    let endpoint: URL | undefined;
    const reading = readResponse(response, ({ event, data }, notUtf8) => {
      endpoint ??= event === 'endpoint' ? parseWebUrl(data.trim(), response.url) : undefined;
      if (endpoint) onEndpoint(endpoint);
      if (!isMessage({ event, data })) return;
      this.#tap?.(received(data, notUtf8));
      this.onFrame(data);
    });
    return reading.finally(() => {
      if (!endpoint || this.#closed) return;
      const message = 'The server closed its event stream.';
      this.#tap?.onEnd?.({ kind: 'end', by: 'server', reason: message });
      this.onLost(
        new ToolkitError({
          code: 'server.stream-closed',
          blame: 'unreachable',
          message,
          fix: "Check the server's log, and the idle timeout of any proxy.",
        }),
      );
    });
  }
}
