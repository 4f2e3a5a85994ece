// The HTTP adapter for a Web `Request` and `Response`.
import { limits } from '../common/limits.ts';
import type { Headers as HeaderRecord } from '../protocol/headers.ts';
import type { LongFrame } from '../protocol/jsonrpc.ts';
import { type IncomingRequest, type OutgoingResponse, sendError } from './http-adapter.ts';

const HIGH_WATER_MARK = 64 * 1024;
/** What nginx logs for a client that left. Nobody receives it. */
const CLIENT_CLOSED = 499;

const encoder = new TextEncoder();

/** HTTP/2 and a `Request` that was made in code have no Host header. */
const headerOf = (request: Request, name: string): string | undefined =>
  request.headers.get(name) ?? (name === 'host' ? new URL(request.url).host : undefined);

/** Looks each header up as it is read. Copying them all would cost more than the rest of a call. */
const AS_HEADERS: ProxyHandler<Request> = {
  get: (request, name) => (typeof name === 'string' ? headerOf(request, name) : undefined),
  ownKeys: (request) => [...new Set(request.headers.keys())],
  getOwnPropertyDescriptor: () => ({ enumerable: true, configurable: true }),
};

export class FetchRequest implements IncomingRequest {
  readonly method: string;
  readonly url: string;
  readonly headers: HeaderRecord;
  readonly original: unknown;
  readonly #raw: Request;
  readonly #response: OutgoingResponse;

  constructor(raw: Request, response: OutgoingResponse, original: unknown) {
    const { url } = raw;
    this.method = raw.method;
    this.url = url.slice(url.indexOf('/', 'https://'.length));
    this.headers = new Proxy(raw, AS_HEADERS) as unknown as HeaderRecord;
    this.original = original;
    this.#raw = raw;
    this.#response = response;
  }

  get isHttps(): boolean {
    return this.#raw.url.startsWith('https:');
  }

  read(onChunk: (chunk: Buffer) => void, onEnd: () => void, onAbort?: () => void): void {
    if (this.#response.closed) return;
    const failed = (): void => {
      onAbort?.();
      sendError(this.#response, 400, 'The body did not arrive whole, or the application has already read it.');
    };
    // Servers read a whole body without making a stream for it, which in Node costs several calls' time.
    if (Number(this.headers['content-length']) <= limits.uncountedRequestBytes) {
      this.#raw.arrayBuffer().then((body) => {
        onChunk(Buffer.from(body));
        onEnd();
      }, failed);
    } else this.#stream(onChunk).then(() => (this.#response.closed ? onAbort?.() : onEnd()), failed);
  }

  /** After a refusal the rest is left to the server. To cancel it could close the connection before the response. */
  async #stream(onChunk: (chunk: Buffer) => void): Promise<void> {
    for await (const { buffer, byteOffset, byteLength } of this.#raw.body?.values({ preventCancel: true }) ?? []) {
      onChunk(Buffer.from(buffer, byteOffset, byteLength));
      if (this.#response.closed) return;
    }
  }
}

export class FetchResponse implements OutgoingResponse {
  closed = false;
  readonly hasOwnTimers = true;
  readonly #request: Request;
  readonly #respond: (response: Response) => void;
  readonly #headers: Record<string, string> = {};
  #stream: ReadableStreamDefaultController<Uint8Array> | undefined;
  #drainListeners: (() => void)[] | undefined;
  #closeListeners: (() => void)[] | undefined;

  /** `respond` gets the `Response` as soon as its headers are known. */
  constructor(request: Request, respond: (response: Response) => void) {
    this.#request = request;
    this.#respond = respond;
  }

  get needsDrain(): boolean {
    return this.bufferedBytes >= HIGH_WATER_MARK;
  }

  get bufferedBytes(): number {
    return HIGH_WATER_MARK - (this.#stream?.desiredSize ?? HIGH_WATER_MARK);
  }

  setHeader(name: string, value: string): void {
    // The connection is the server's own, and HTTP/2 forbids this header.
    if (name !== 'connection') this.#headers[name] = value;
  }

  send(status: number, json?: string | LongFrame): void {
    if (this.closed) return;
    if (json !== undefined) this.#headers['content-type'] = 'application/json';
    const body = typeof json === 'object' ? Buffer.concat(json.pieces.map((piece) => Buffer.from(piece))) : json;
    this.#respond(new Response(body, { status, headers: this.#headers }));
    this.#close();
  }

  startStream(headers: Readonly<Record<string, string>>): void {
    if (this.closed) return;
    const body = new ReadableStream<Uint8Array>(
      {
        start: (controller) => {
          this.#stream = controller;
        },
        pull: () => {
          for (const listener of this.#drainListeners?.splice(0) ?? []) listener();
        },
        cancel: () => this.#close(),
      },
      { highWaterMark: HIGH_WATER_MARK, size: (chunk) => chunk.byteLength },
    );
    this.#respond(new Response(body, { headers: { ...this.#headers, ...headers } }));
  }

  write(text: string): void {
    if (!this.closed) this.#stream?.enqueue(encoder.encode(text));
  }

  end(): void {
    if (this.closed) return;
    this.#stream?.close();
    this.#close();
  }

  destroy(): void {
    this.#stream?.error(new Error('The client has stopped reading.'));
    this.#close();
  }

  onDrain(listener: () => void): void {
    this.#drainListeners ??= [];
    this.#drainListeners.push(listener);
  }

  onClose(listener: () => void): void {
    if (this.closed) listener();
    else if (this.#closeListeners) this.#closeListeners.push(listener);
    else {
      this.#closeListeners = [listener];
      // A request's signal is made at first use and is costly. A call that waits for nothing has ended by then.
      void Promise.resolve().then(() => this.closed || this.#watchSignal());
    }
  }

  #watchSignal(): void {
    const { signal } = this.#request;
    const disconnected = (): void => (this.#stream ? this.end() : this.send(CLIENT_CLOSED));
    if (signal.aborted) disconnected();
    else signal.addEventListener('abort', disconnected);
    this.onClose(() => signal.removeEventListener('abort', disconnected));
  }

  #close(): void {
    if (this.closed) return;
    this.closed = true;
    // Later, as in Node: the code that ends a response does not expect to be called back from inside that.
    const listeners = this.#closeListeners;
    if (listeners)
      void Promise.resolve().then(() => {
        for (const listener of listeners) listener();
      });
  }
}
