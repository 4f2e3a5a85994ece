import { limits } from '../../common/limits.ts';
import type { MessageStream } from '../dispatch/exchange.ts';

/**
 * Sends change notifications to one client, with backpressure. While the client is behind, only the latest for
 * each key is kept, which bounds the memory by its filter. A client that stays behind is disconnected.
 */
export class NotificationQueue {
  readonly #stream: MessageStream;
  readonly #onDrop: () => void;
  #backlog: Map<string, string> | undefined;
  #dropTimer: NodeJS.Timeout | undefined;

  constructor(messageStream: MessageStream, onDrop: () => void) {
    this.#stream = messageStream;
    this.#onDrop = onDrop;
  }

  push(key: string, frame: string): void {
    if (!this.#backlog && !this.#stream.congested) {
      this.#stream.send(frame);
      return;
    }
    if (!this.#backlog) this.#startBacklog();
    this.#backlog?.set(key, frame);
  }

  close(): void {
    clearTimeout(this.#dropTimer);
    this.#backlog = undefined;
  }

  #startBacklog(): void {
    this.#backlog = new Map();
    this.#dropTimer = setTimeout(() => {
      this.#onDrop();
      this.#stream.drop();
    }, limits.stalledReaderMs).unref();
    this.#stream.onDrain(() => {
      const backlog = this.#backlog ?? [];
      this.close();
      for (const [key, frame] of backlog) this.push(key, frame);
    });
  }
}
