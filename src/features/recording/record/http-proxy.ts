// HTTP on both sides: bodies pass byte for byte, and are only read alongside.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { createParser } from 'eventsource-parser';
import type { TranscriptEvent } from '../../../checks/transcript.ts';
import { messageOf } from '../../../common/errors.ts';
import { dig } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { parseWebUrl } from '../../../common/network.ts';
import { Recent } from '../../../common/recent.ts';
import { HEADER, type Headers } from '../../../protocol/headers.ts';
import { isRevisionOf } from '../../../protocol/revisions.ts';
import { META } from '../../../protocol/shapes/base.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import { type Endpoint, HttpClient, type HttpRequest, type HttpResponse } from '../../../transport/http-client.ts';
import { isEventStream } from '../../../transport/transport.ts';
import { refuse, withBody } from '../front/http-bridge.ts';
import type { Front } from '../front/listener.ts';
import { messagesIn } from '../front/open-requests.ts';
import { listerOf, type Patience } from './lister.ts';
import type { Lister } from './listing.ts';
import type { Recorder, Watcher } from './recorder.ts';

const ONE_HOP = [
  'connection',
  'keep-alive',
  'transfer-encoding',
  'te',
  'trailer',
  'upgrade',
  'proxy-authorization',
  'proxy-authenticate',
];
/** Host and Origin were ours to check, and a compressed body could not be read. */
const NOT_SENT_ON = new Set([...ONE_HOP, 'host', 'origin', 'expect', 'content-length', 'accept-encoding']);
const isNotSentBack = (name: string): boolean => ONE_HOP.includes(name) || name.startsWith('access-control-');

/** These are about one request, and not about who makes it. */
const OF_ONE_REQUEST = /^(mcp-.*|accept|content-type|last-event-id|traceparent|tracestate)$/;

export interface ProxyOptions extends Patience {
  recorder: Recorder;
  secrets: Redactor;
  /** A caller's token is for our own door, and must go no further. */
  keepsToken: boolean;
  warn(message: string): void;
}

export class HttpProxy implements Front {
  readonly #endpoint: Endpoint;
  readonly #http: HttpClient;
  readonly #options: ProxyOptions;
  readonly #sessions = new Recent<string, Watcher>(limits.sessions);
  /** The places to which HTTP+SSE streams have told their clients to POST. */
  readonly #announced = new Map<string, Watcher>();
  /** A client gives up a request by closing its connection, so one signal, which is slow to make, serves them all. */
  readonly #stops = new WeakMap<Socket, AbortController>();
  #modern: Watcher | undefined;
  /** A legacy server need not give a session an id. */
  #sessionless: Watcher | undefined;
  #exchanges = 0;

  constructor(endpoint: Endpoint, options: ProxyOptions) {
    this.#endpoint = endpoint;
    this.#http = new HttpClient(endpoint);
    this.#options = options;
  }

  alsoServes(url: string): boolean {
    return this.#announced.has(url);
  }

  answer(request: IncomingMessage, response: ServerResponse): void {
    withBody(request, response, (body) => {
      this.#forward(request, response, body).catch((error) => {
        if (response.destroyed) return;
        const message = this.#options.secrets.text(messageOf(error));
        this.#options.warn(message);
        if (response.headersSent) response.destroy();
        else refuse(response, 502, message);
      });
    });
  }

  close(): Promise<void> {
    return this.#http.close();
  }

  async #forward(request: IncomingMessage, response: ServerResponse, body: Buffer): Promise<void> {
    const { method = 'GET', url = '' } = request;
    const headers = this.#sentOn(request.headers);
    const stop = this.#stops.get(request.socket) ?? new AbortController();
    this.#stops.set(request.socket, stop);
    const target = this.#announced.has(url) ? new URL(url, this.#http.url) : this.#http.url;
    const sending = this.#http.request(target, {
      method,
      headers,
      body: body.length > 0 ? body : undefined,
      signal: stop.signal,
    } as HttpRequest);

    const frame = body.toString();
    const isOldStream =
      method === 'GET' && headers[HEADER.session] === undefined && headers[HEADER.version] === undefined;
    const watcher =
      this.#announced.get(url) ?? (isOldStream ? this.#start('sse') : this.#conversationOf(headers, frame));
    const exchange = isOldStream || this.#announced.has(url) ? undefined : ++this.#exchanges;
    const note = (event: TranscriptEvent): void => watcher({ ...event, exchange });
    note({ kind: 'request', method, url: '', headers: request.headers });
    if (frame !== '') note({ kind: 'sent', frame });
    response.on('close', () => {
      if (response.writableFinished) return;
      stop.abort();
      note({ kind: 'end', by: 'client' });
    });

    const upstream = await sending.catch((error) => {
      if (!stop.signal.aborted) note({ kind: 'response', status: 502, headers: {} });
      throw error;
    });
    const { statusCode: status } = upstream;
    const session = upstream.headers[HEADER.session];
    if (typeof session === 'string') this.#sessions.set(session, watcher);
    note({ kind: 'response', status, headers: upstream.headers });
    for (const [name, value] of Object.entries(upstream.headers))
      if (value !== undefined && !isNotSentBack(name)) response.setHeader(name, value);
    response.writeHead(status);
    await this.#relay(upstream, response, note, isOldStream ? watcher : undefined);
    note({ kind: 'end', by: 'server' });
  }

  #sentOn(given: Headers): Record<string, string> {
    const headers: Record<string, string> = {};
    for (const [name, value] of Object.entries(given))
      if (!NOT_SENT_ON.has(name) && !(name === 'authorization' && this.#options.keepsToken))
        headers[name] = String(value);
    return headers;
  }

  #start(transport: 'http' | 'sse'): Watcher {
    const lister: Lister = (host, onMessage) => {
      const ofHost = Object.entries(this.#sentOn(host.headers)).filter(([name]) => !OF_ONE_REQUEST.test(name));
      const headers = { ...Object.fromEntries(ofHost), ...this.#endpoint.headers };
      return listerOf({ ...this.#endpoint, transport, headers }, this.#options)(host, onMessage);
    };
    return this.#options.recorder.conversation(transport, { lister });
  }

  #conversationOf(headers: Headers, frame: string): Watcher {
    const session = headers[HEADER.session];
    const known = this.#sessions.get(String(session));
    const isModern = isRevisionOf('modern', headers[HEADER.version]);
    if (known && !isModern) return known;
    const [message] = isModern ? [] : messagesIn(frame);
    if (isModern || dig(message, 'params', '_meta', META.protocolVersion)) {
      this.#modern ??= this.#start('http');
      return this.#modern;
    }
    if (typeof session === 'string' && message?.method !== 'initialize')
      return this.#sessions.set(session, this.#start('http')).get(session) as Watcher;
    if (message?.method === 'initialize' || !this.#sessionless) this.#sessionless = this.#start('http');
    return this.#sessionless;
  }

  /** `oldStream` is the conversation of a GET that may turn out to be the HTTP+SSE transport. */
  async #relay(
    upstream: HttpResponse,
    response: ServerResponse,
    note: Watcher,
    oldStream: Watcher | undefined,
  ): Promise<void> {
    const decoder = new TextDecoder();
    const chunks: Buffer[] = [];
    let unfinishedBytes = 0;
    const parser = isEventStream(upstream.headers)
      ? createParser({
          onEvent: ({ event = 'message', data }) => {
            unfinishedBytes = 0;
            const endpoint = event === 'endpoint' && oldStream && parseWebUrl(data.trim(), upstream.url);
            if (endpoint) {
              const path = endpoint.pathname + endpoint.search;
              this.#announced.set(path, oldStream);
              response.on('close', () => this.#announced.delete(path));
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
    // A decoder that streams is slow to start.
    const text = decoder.decode(Buffer.concat(chunks));
    if (text.trim() !== '') note({ kind: 'received', frame: text });
  }
}
