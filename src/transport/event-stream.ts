import { limits } from '../common/limits.ts';
import type { Frame } from '../protocol/jsonrpc.ts';
import type { OutgoingResponse } from './http-adapter.ts';

const KEEP_ALIVE_MS = 15_000;
const RETRY_MS = 500;
const HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache, no-transform',
  'x-accel-buffering': 'no',
};

const open = new Set<EventStream>();
let sharedTimer: NodeJS.Timeout | undefined;

const keepAlive = (streams: Iterable<EventStream>): NodeJS.Timeout =>
  setInterval(() => {
    for (const stream of streams) if (!stream.congested) stream.keepAlive();
  }, KEEP_ALIVE_MS).unref();

/** The sending side of Server-Sent Events. */
export class EventStream {
  readonly #response: OutgoingResponse;

  constructor(response: OutgoingResponse, isLongLived = false) {
    this.#response = response;
    response.startStream(HEADERS, isLongLived);
    if (this.closed) return;
    if (response.hasOwnTimers) {
      const timer = keepAlive([this]);
      this.onClose(() => clearInterval(timer));
    } else {
      open.add(this);
      this.onClose(() => open.delete(this));
      if (!sharedTimer) sharedTimer = keepAlive(open);
    }
  }

  get closed(): boolean {
    return this.#response.closed;
  }

  get congested(): boolean {
    return !this.closed && this.#response.needsDrain;
  }

  get stalled(): boolean {
    return !this.closed && this.#response.bufferedBytes > limits.unreadBytes;
  }

  /** Proxies and clients drop an idle stream. */
  keepAlive(): void {
    this.#response.write(':\n\n');
  }

  /** Sends an event with no data, which gives the client an id to resume from. */
  prime(id: string): void {
    this.#response.write(`id: ${id}\nretry: ${RETRY_MS}\ndata: \n\n`);
  }

  send(frame: Frame, id?: string): void {
    this.#response.write(
      id === undefined ? `event: message\ndata: ${frame}\n\n` : `event: message\nid: ${id}\ndata: ${frame}\n\n`,
    );
  }

  end(): void {
    open.delete(this);
    this.#response.end();
  }

  drop(): void {
    this.#response.destroy();
  }

  onDrain(listener: () => void): void {
    this.#response.onDrain(listener);
  }

  onClose(listener: () => void): void {
    this.#response.onClose(listener);
  }
}
