// The HTTP adapter for `node:http`.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Socket } from 'node:net';
import { finished, type Writable } from 'node:stream';
import { limits } from '../common/limits.ts';
import type { Headers } from '../protocol/headers.ts';
import { type Frame, LONG_TEXT, type LongFrame } from '../protocol/jsonrpc.ts';
import type { IncomingRequest, OutgoingResponse } from './http-adapter.ts';

const MAX_BATCH_CHARACTERS = 16 * 1024;

export class NodeRequest implements IncomingRequest {
  readonly raw: IncomingMessage;
  readonly method: string;
  readonly url: string;
  readonly headers: Headers;
  readonly body: Buffer | undefined;
  readonly original: unknown;

  constructor(raw: IncomingMessage, body?: Buffer, original?: unknown, url = raw.url ?? '') {
    this.raw = raw;
    this.method = raw.method ?? 'GET';
    this.url = url;
    this.headers = raw.headers;
    this.body = body;
    this.original = original;
  }

  get isHttps(): boolean {
    return 'encrypted' in this.raw.socket;
  }

  read(onChunk: (chunk: Buffer) => void, onEnd: () => void, onAbort?: () => void): void {
    const raw = this.raw.on('data', onChunk).on('end', onEnd);
    if (onAbort) raw.on('close', () => raw.readableEnded || onAbort());
  }
}

/** Node sends a short string in one write with the headers. Encoding a long one first saves a pass to measure it. */
const encodeIfLong = (piece: Frame): Frame =>
  typeof piece === 'string' && piece.length > LONG_TEXT ? Buffer.from(piece) : piece;

export class NodeResponse implements OutgoingResponse {
  /** Each of these gets one write per turn of the event loop, however many events it was sent. */
  static #unflushed: NodeResponse[] = [];
  readonly raw: ServerResponse;
  #sink: Writable;
  #batch = '';

  constructor(raw: ServerResponse) {
    this.raw = raw;
    this.#sink = raw;
  }

  get closed(): boolean {
    return this.raw.writableEnded || this.raw.destroyed;
  }

  get needsDrain(): boolean {
    return this.#sink.writableNeedDrain;
  }

  get bufferedBytes(): number {
    return this.raw.writableLength;
  }

  setHeader(name: string, value: string): void {
    if (!this.raw.headersSent) this.raw.setHeader(name, value);
  }

  send(status: number, json?: string | LongFrame): void {
    const { raw } = this;
    if (json === undefined) {
      raw.statusCode = status;
      raw.end();
      return;
    }
    const pieces = typeof json === 'string' ? [encodeIfLong(json)] : json.pieces.map(encodeIfLong);
    const bytes = pieces.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);
    raw.writeHead(status, ['content-type', 'application/json', 'content-length', String(bytes)]);
    for (let index = 0; index < pieces.length - 1; index++) raw.write(pieces[index]);
    if (raw.req.complete || raw.shouldKeepAlive) raw.end(pieces.at(-1));
    else {
      // Ending now would close the connection while the client is still sending, and it would never read this.
      raw.write(pieces.at(-1));
      finished(raw.req.resume(), () => raw.end());
    }
    if (bytes > LONG_TEXT) this.#timeOutIfUnread();
  }

  /** A long-lived stream does not reuse its connection, so it skips chunked encoding and writes to the socket. */
  startStream(headers: Readonly<Record<string, string>>, isLongLived: boolean): void {
    const { raw } = this;
    if (isLongLived) raw.setHeader('connection', 'close').removeHeader('transfer-encoding');
    raw.writeHead(200, headers);
    if (!isLongLived || this.closed) return;
    if (raw.socket instanceof Socket) this.#sink = raw.socket;
    raw.flushHeaders();
  }

  write(text: string): void {
    if (this.closed) return;
    if (this.#batch === '' && NodeResponse.#unflushed.push(this) === 1) setImmediate(NodeResponse.#flushAll);
    this.#batch += text;
    if (this.#batch.length > MAX_BATCH_CHARACTERS) this.#flush();
  }

  end(): void {
    if (this.closed) return;
    this.raw.end(this.#batch);
    this.#batch = '';
    this.#timeOutIfUnread();
  }

  destroy(): void {
    this.raw.destroy();
  }

  onDrain(listener: () => void): void {
    this.#sink.once('drain', listener);
  }

  onClose(listener: () => void): void {
    if (this.raw.destroyed) listener();
    else this.raw.on('close', listener);
  }

  /** A client that stops reading would otherwise keep the rest of the response in memory for ever. */
  #timeOutIfUnread(): void {
    if (this.bufferedBytes > LONG_TEXT) this.raw.setTimeout(limits.stalledReaderMs);
  }

  #flush(): void {
    if (this.#batch !== '' && !this.closed) this.#sink.write(this.#batch);
    this.#batch = '';
  }

  static #flushAll(): void {
    for (const response of NodeResponse.#unflushed.splice(0)) response.#flush();
  }
}
