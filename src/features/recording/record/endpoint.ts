// Records what clients send to one of our own HTTP endpoints, and what it answers.
import { createParser } from 'eventsource-parser';
import type { TranscriptEvent } from '../../../checks/transcript.ts';
import { limits } from '../../../common/limits.ts';
import { HEADER } from '../../../protocol/headers.ts';
import type { LongFrame } from '../../../protocol/jsonrpc.ts';
import type { Endpoint } from '../../../server/http/router.ts';
import type { IncomingRequest, OutgoingResponse } from '../../../transport/http-adapter.ts';
import { HttpConversations } from './http-conversations.ts';
import type { Recorder, Watcher } from './recorder.ts';

/** One request and its response. It passes everything on, and notes a copy. */
class RecordedExchange implements OutgoingResponse {
  readonly request: IncomingRequest;
  readonly #response: OutgoingResponse;
  readonly #conversations: HttpConversations;
  readonly #number: number;
  readonly #headers: Record<string, string> = {};
  readonly #events = createParser({
    onEvent: ({ data }) => data !== '' && this.#note({ kind: 'received', frame: data }),
  });
  #conversation: Watcher | undefined;
  #hasEnded = false;

  constructor(given: IncomingRequest, response: OutgoingResponse, conversations: HttpConversations, number: number) {
    this.#response = response;
    this.#conversations = conversations;
    this.#number = number;
    const { method, url, headers } = given;
    const chunks: Buffer[] = [];
    let bytes = 0;
    const read: IncomingRequest['read'] = (onChunk, onEnd, onAbort) =>
      given.read(
        (chunk) => {
          bytes += chunk.length;
          if (bytes <= limits.requestBytes) chunks.push(chunk);
          onChunk(chunk);
        },
        () => {
          if (bytes <= limits.requestBytes) this.#begin(Buffer.concat(chunks.splice(0)).toString());
          onEnd();
        },
        onAbort,
      );
    this.request = { method, url, headers, read };
    if (method !== 'POST') this.#begin('');
    response.onClose(() => this.#ended('client'));
  }

  get closed(): boolean {
    return this.#response.closed;
  }

  get needsDrain(): boolean {
    return this.#response.needsDrain;
  }

  get bufferedBytes(): number {
    return this.#response.bufferedBytes;
  }

  setHeader(name: string, value: string): void {
    this.#headers[name] = value;
    if (name === HEADER.session && this.#conversation) this.#conversations.sessionOpened(value, this.#conversation);
    this.#response.setHeader(name, value);
  }

  send(status: number, json?: string | LongFrame): void {
    const headers = json ? { ...this.#headers, 'content-type': 'application/json' } : this.#headers;
    this.#note({ kind: 'response', status, headers });
    if (json) this.#note({ kind: 'received', frame: json.toString() });
    this.#ended('server');
    this.#response.send(status, json);
  }

  startStream(headers: Readonly<Record<string, string>>, isLongLived: boolean): void {
    this.#note({ kind: 'response', status: 200, headers: { ...this.#headers, ...headers } });
    this.#response.startStream(headers, isLongLived);
  }

  write(text: string): void {
    this.#events.feed(text);
    this.#response.write(text);
  }

  end(): void {
    this.#ended('server');
    this.#response.end();
  }

  destroy(): void {
    this.#ended('server');
    this.#response.destroy();
  }

  onDrain(listener: () => void): void {
    this.#response.onDrain(listener);
  }

  onClose(listener: () => void): void {
    this.#response.onClose(listener);
  }

  /** A request that is refused before its body has been read belongs to no conversation. */
  #begin(frame: string): void {
    const { method, headers } = this.request;
    this.#conversation = this.#conversations.of(headers, frame);
    this.#note({ kind: 'request', method, url: '', headers });
    if (frame !== '') this.#note({ kind: 'sent', frame });
  }

  #note(event: TranscriptEvent): void {
    if (!this.#hasEnded) this.#conversation?.({ ...event, exchange: this.#number });
  }

  #ended(by: 'client' | 'server'): void {
    this.#note({ kind: 'end', by });
    this.#hasEnded = true;
  }
}

export function recordedEndpoint(endpoint: Endpoint, recorder: Recorder): Endpoint {
  const conversations = new HttpConversations(() => recorder.conversation('http'));
  let exchanges = 0;
  return {
    enableAuth: endpoint.enableAuth,
    card: endpoint.card,
    get closing() {
      return endpoint.closing;
    },
    handle(request, response, caller) {
      const exchange = new RecordedExchange(request, response, conversations, ++exchanges);
      endpoint.handle(exchange.request, exchange, caller);
    },
  };
}
