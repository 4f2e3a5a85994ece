// HTTP on both sides: bodies pass unchanged apart from decompression, and a copy is parsed for the recording.

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { createParser } from 'eventsource-parser';
import type { TranscriptEvent } from '../../../checks/transcript.ts';
import { messageOf } from '../../../common/errors.ts';
import { limits } from '../../../common/limits.ts';
import { parseWebUrl } from '../../../common/network.ts';
import { HEADER, type Headers } from '../../../protocol/headers.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import { sendError } from '../../../transport/http-adapter.ts';
import { type Endpoint, HttpClient, type HttpRequest, type HttpResponse } from '../../../transport/http-client.ts';
import type { NodeRequest, NodeResponse } from '../../../transport/node-http.ts';
import { CLOSED_BY_CLIENT, isEventStream } from '../../../transport/transport.ts';
import type { NodeEndpoint } from '../../serve/listener.ts';
import { withBody } from '../bridge/http-bridge.ts';
import { HttpConversations } from './http-conversations.ts';
import { type ListerOptions, listerOf } from './lister.ts';
import type { Lister } from './listing.ts';
import type { Recorder, Watcher } from './recorder.ts';

const HOP_BY_HOP = [
  'connection',
  'keep-alive',
  'transfer-encoding',
  'te',
  'trailer',
  'upgrade',
  'proxy-authorization',
  'proxy-authenticate',
];
/** The listener has checked Host and Origin, and we ask only for the encodings that we can decode. */
const NOT_FORWARDED = new Set([...HOP_BY_HOP, 'host', 'origin', 'expect', 'content-length', 'accept-encoding']);
const isNotReturned = (name: string): boolean => HOP_BY_HOP.includes(name) || name.startsWith('access-control-');

/** These describe one request, not the client. */
const PER_REQUEST_HEADER = /^(mcp-.*|accept|content-type|last-event-id|traceparent|tracestate)$/;

interface ProxyOptions extends ListerOptions {
  recorder: Recorder;
  secrets: Redactor;
  /** The caller's token was issued for this listener, and must not be forwarded. */
  stripsToken: boolean;
  warn(message: string): void;
}

export class HttpProxy implements NodeEndpoint {
  readonly #endpoint: Endpoint;
  readonly #http: HttpClient;
  readonly #options: ProxyOptions;
  readonly #conversations = new HttpConversations(() => this.#start('http'));
  /** The POST URLs that HTTP+SSE streams have announced in their `endpoint` event. */
  readonly #sseEndpoints = new Map<string, Watcher>();
  /** One per connection: a client aborts a request by closing it, and an AbortController is slow to create. */
  readonly #aborters = new WeakMap<Socket, AbortController>();
  #exchanges = 0;

  constructor(endpoint: Endpoint, options: ProxyOptions) {
    this.#endpoint = endpoint;
    this.#http = new HttpClient(endpoint);
    this.#options = options;
  }

  alsoServes(url: string): boolean {
    return this.#sseEndpoints.has(url);
  }

  handle(request: NodeRequest, response: NodeResponse): void {
    withBody(request, response, (body) => {
      this.#forward(request.raw, response.raw, body).catch((error) => {
        if (response.raw.destroyed) return;
        const message = this.#options.secrets.text(messageOf(error));
        this.#options.warn(message);
        if (response.raw.headersSent) response.destroy();
        else sendError(response, 502, message, -32603);
      });
    });
  }

  close(): Promise<void> {
    return this.#http.close();
  }

  async #forward(request: IncomingMessage, response: ServerResponse, body: Buffer): Promise<void> {
    const { method = 'GET', url = '' } = request;
    const headers = this.#forwardedHeaders(request.headers);
    const stop = this.#aborters.get(request.socket) ?? new AbortController();
    this.#aborters.set(request.socket, stop);
    const target = this.#sseEndpoints.has(url) ? new URL(url, this.#http.url) : this.#http.url;
    const sending = this.#http.request(target, {
      method,
      headers,
      body: body.length > 0 ? body : undefined,
      signal: stop.signal,
    } as HttpRequest);

    const frame = body.toString();
    const isSseTransport =
      method === 'GET' && headers[HEADER.session] === undefined && headers[HEADER.version] === undefined;
    const watcher =
      this.#sseEndpoints.get(url) ?? (isSseTransport ? this.#start('sse') : this.#conversations.of(headers, frame));
    const exchange = isSseTransport || this.#sseEndpoints.has(url) ? undefined : ++this.#exchanges;
    const note = (event: TranscriptEvent): void => watcher({ ...event, exchange });
    note({ kind: 'request', method, url: '', headers: request.headers });
    if (frame !== '') note({ kind: 'sent', frame });
    response.on('close', () => {
      if (response.writableFinished) return;
      stop.abort();
      note(isSseTransport ? CLOSED_BY_CLIENT : { kind: 'end', by: 'client' });
    });

    const upstream = await sending.catch((error) => {
      if (!stop.signal.aborted) note({ kind: 'response', status: 502, headers: {} });
      throw error;
    });
    const { statusCode: status } = upstream;
    const session = upstream.headers[HEADER.session];
    if (typeof session === 'string') this.#conversations.sessionOpened(session, watcher);
    note({ kind: 'response', status, headers: upstream.headers });
    const { 'content-encoding': encoding, ...returned } = upstream.headers;
    for (const [name, value] of Object.entries(encoding ? { ...returned, 'content-length': undefined } : returned))
      if (value !== undefined && !isNotReturned(name)) response.setHeader(name, value);
    response.writeHead(status);
    await this.#relay(upstream, response, note, isSseTransport ? watcher : undefined);
    note({ kind: 'end', by: 'server', reason: isSseTransport ? 'The server closed its event stream.' : undefined });
  }

  #forwardedHeaders(given: Headers): Record<string, string> {
    const headers: Record<string, string> = {};
    for (const [name, value] of Object.entries(given))
      if (!NOT_FORWARDED.has(name) && !(name === 'authorization' && this.#options.stripsToken))
        headers[name] = String(value);
    return headers;
  }

  #start(transport: 'http' | 'sse'): Watcher {
    const lister: Lister = (host, onMessage) => {
      const hostHeaders = Object.entries(this.#forwardedHeaders(host.headers)).filter(
        ([name]) => !PER_REQUEST_HEADER.test(name),
      );
      const headers = { ...Object.fromEntries(hostHeaders), ...this.#endpoint.headers };
      return listerOf({ ...this.#endpoint, transport, headers }, this.#options)(host, onMessage);
    };
    return this.#options.recorder.conversation(transport, { lister });
  }

  /** `sseConversation` is the conversation of a GET that may turn out to be the HTTP+SSE transport. */
  async #relay(
    upstream: HttpResponse,
    response: ServerResponse,
    note: Watcher,
    sseConversation: Watcher | undefined,
  ): Promise<void> {
    const decoder = new TextDecoder();
    const chunks: Buffer[] = [];
    let unfinishedBytes = 0;
    const parser = isEventStream(upstream.headers)
      ? createParser({
          onEvent: ({ event = 'message', data }) => {
            unfinishedBytes = 0;
            const endpoint = event === 'endpoint' && sseConversation && parseWebUrl(data.trim(), upstream.url);
            if (endpoint) {
              const path = endpoint.pathname + endpoint.search;
              this.#sseEndpoints.set(path, sseConversation);
              response.on('close', () => this.#sseEndpoints.delete(path));
            } else if (event === 'message' && data.trim() !== '') note({ kind: 'received', frame: data });
          },
        })
      : undefined;
    if (parser) response.flushHeaders();
    await new Promise((resolve, reject) => {
      upstream.body.on('end', resolve).on('error', reject).pipe(response);
      upstream.body.on('data', (chunk: Buffer) => {
        unfinishedBytes += chunk.length;
        if (unfinishedBytes > limits.replyBytes)
          upstream.body.destroy(new Error('The server sent a message over the limit.'));
        else if (parser) parser.feed(decoder.decode(chunk, { stream: true }));
        else chunks.push(chunk);
      });
    });
    parser?.feed('\n\n');
    // Decoded in one go, because streaming mode is slow to start.
    const text = decoder.decode(Buffer.concat(chunks));
    if (text.trim() !== '') note({ kind: 'received', frame: text });
  }
}
