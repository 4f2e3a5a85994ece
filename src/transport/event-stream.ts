import type { ServerResponse } from 'node:http';
import { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { limits } from '../common/limits.ts';
import type { Frame } from '../protocol/jsonrpc.ts';
import { dropIfUnread } from './http-body.ts';

const KEEP_ALIVE_MS = 15_000;
const RETRY_MS = 500;
const JOIN_CHARACTERS = 16 * 1024;

const open = new Set<EventStream>();
let keepAliveTimer: NodeJS.Timeout | undefined;

function keepAllAlive(): void {
  for (const stream of open) if (!stream.congested) stream.keepAlive();
}

/** The sending side of Server-Sent Events. */
export class EventStream {
  /** Streams with unwritten text. Each gets one write a turn of the event loop, however many events it was sent. */
  static #unflushed: EventStream[] = [];
  readonly #response: ServerResponse;
  readonly #sink: Writable;
  #pending = '';

  /** A lasting stream keeps its connection to itself, so it needs no chunks and writes straight to the socket. */
  constructor(response: ServerResponse, isLasting = false) {
    this.#response = response;
    if (isLasting) response.setHeader('connection', 'close').removeHeader('transfer-encoding');
    response.writeHead(200, {
      'content-type': 'text/event-stream',
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
    });
    this.#sink = isLasting && response.socket instanceof Socket ? response.socket : response;
    if (this.closed) return;
    if (isLasting) response.flushHeaders();
    open.add(this);
    this.onClose(() => open.delete(this));
    if (!keepAliveTimer) keepAliveTimer = setInterval(keepAllAlive, KEEP_ALIVE_MS).unref();
  }

  get closed(): boolean {
    return this.#response.writableEnded || this.#response.destroyed;
  }

  get congested(): boolean {
    return !this.closed && this.#sink.writableNeedDrain;
  }

  get stalled(): boolean {
    return !this.closed && this.#response.writableLength > limits.unreadBytes;
  }

  /** Proxies and clients drop a stream that stays silent. */
  keepAlive(): void {
    this.#write(':\n\n');
  }

  /** An event with no data, which gives the reader an id to resume from. */
  prime(id: string): void {
    this.#write(`id: ${id}\nretry: ${RETRY_MS}\ndata: \n\n`);
  }

  send(frame: Frame, id?: string): void {
    this.#write(
      id === undefined ? `event: message\ndata: ${frame}\n\n` : `event: message\nid: ${id}\ndata: ${frame}\n\n`,
    );
  }

  end(): void {
    open.delete(this);
    if (!this.closed) dropIfUnread(this.#response.end(this.#pending));
    this.#pending = '';
  }

  drop(): void {
    this.#response.destroy();
  }

  onDrain(listener: () => void): void {
    this.#sink.once('drain', listener);
  }

  onClose(listener: () => void): void {
    if (this.#response.destroyed) listener();
    else this.#response.on('close', listener);
  }

  #write(text: string): void {
    if (this.closed) return;
    if (this.#pending === '' && EventStream.#unflushed.push(this) === 1) setImmediate(EventStream.#flushAll);
    this.#pending += text;
    if (this.#pending.length > JOIN_CHARACTERS) this.#flush();
  }

  #flush(): void {
    if (this.#pending !== '' && !this.closed) this.#sink.write(this.#pending);
    this.#pending = '';
  }

  static #flushAll(): void {
    for (const stream of EventStream.#unflushed.splice(0)) stream.#flush();
  }
}
