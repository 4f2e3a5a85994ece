import type { ServerResponse } from 'node:http';
import { limits } from '../common/limits.ts';
import type { Frame } from '../protocol/jsonrpc.ts';

const KEEP_ALIVE_MS = 15_000;

const open = new Set<EventStream>();
let keepAliveTimer: NodeJS.Timeout | undefined;

function keepAllAlive(): void {
  for (const stream of open) stream.keepAlive();
}

/** The sending side of Server-Sent Events. */
export class EventStream {
  readonly #response: ServerResponse;

  constructor(response: ServerResponse) {
    this.#response = response;
    response.writeHead(200, {
      'content-type': 'text/event-stream',
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
    });
    if (response.destroyed) return;
    open.add(this);
    response.on('close', () => open.delete(this));
    if (!keepAliveTimer) keepAliveTimer = setInterval(keepAllAlive, KEEP_ALIVE_MS).unref();
  }

  /** Proxies and clients drop a stream that stays silent. */
  keepAlive(): void {
    this.#write(':\n\n');
  }

  send(frame: Frame): void {
    this.#write(`event: message\ndata: ${frame}\n\n`);
  }

  end(): void {
    open.delete(this);
    this.#response.end();
  }

  /** Whether the reader has fallen so far behind that more would only grow our memory. */
  get stalled(): boolean {
    return this.#response.writableLength > limits.unreadBytes;
  }

  #write(text: string): void {
    if (!this.#response.writableEnded) this.#response.write(text);
  }
}
