import type { EventSourceMessage } from 'eventsource-parser';
import { ToolkitError } from '../common/errors.ts';
import type { Frame } from '../protocol/jsonrpc.ts';
import { type Endpoint, HttpClient, type HttpRequest } from './http-client.ts';
import { isMessage, readResponse, received } from './read-response.ts';
import { type Delivery, OLD_TRANSPORT, type SendOptions, type Tap, type Transport } from './transport.ts';

const oldTransport = (): ToolkitError =>
  new ToolkitError({
    code: OLD_TRANSPORT,
    blame: 'unreachable',
    message: 'The server speaks the old HTTP+SSE transport at this URL.',
    fix: 'Leave out --era and --protocol, or use its Streamable HTTP endpoint, usually /mcp.',
  });

/** Streamable HTTP: each frame is a POST with a response of its own. */
export class StreamableHttpTransport implements Transport {
  readonly transport = 'http';
  onFrame: Transport['onFrame'] = () => {};
  onLost: Transport['onLost'] = () => {};
  readonly #http: HttpClient;
  readonly #tap: Tap | undefined;
  #exchanges = 0;
  #isClosed = false;

  constructor(endpoint: Endpoint, tap?: Tap) {
    this.#http = new HttpClient(endpoint, tap);
    this.#tap = tap;
  }

  send(body: Frame, options: SendOptions = {}): Promise<Delivery> {
    const headers = {
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      ...options.headers,
    };
    return this.#exchange({ method: 'POST', headers, body }, options);
  }

  fetch(method: 'GET' | 'DELETE', options: SendOptions): Promise<Delivery> {
    return this.#exchange({ method, headers: { accept: 'text/event-stream', ...options.headers } }, options);
  }

  dropIdleConnections(): void {
    this.#http.dropIdleConnections();
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#http.close();
  }

  async #exchange(request: HttpRequest, options: SendOptions): Promise<Delivery> {
    const exchange = ++this.#exchanges;
    try {
      return await this.#deliver(exchange, request, options);
    } finally {
      this.#tap?.onEnd?.({
        kind: 'end',
        by: options.signal?.aborted || this.#isClosed ? 'client' : 'server',
        exchange,
      });
    }
  }

  async #deliver(
    exchange: number,
    request: HttpRequest,
    { signal, onHead, onActivity, onFrame = (frame) => this.onFrame(frame) }: SendOptions,
  ): Promise<Delivery> {
    const tap: Tap | undefined = this.#tap && ((event) => this.#tap?.({ ...event, exchange }));
    const response = await this.#http.request(this.#http.url, { ...request, signal }, tap);
    onHead?.(response.statusCode, response.headers);
    const onEvent = (event: EventSourceMessage, notUtf8: boolean | undefined): void => {
      if (event.event === 'endpoint' && request.method === 'POST') throw oldTransport();
      if (!isMessage(event)) return;
      tap?.(received(event.data, notUtf8));
      onFrame(event.data);
    };
    const delivery = await readResponse(response, onEvent, onActivity);
    if (delivery.body) tap?.(received(delivery.body, delivery.notUtf8));
    return delivery;
  }
}
