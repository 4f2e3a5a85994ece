import { setImmediate as nextTurn } from 'node:timers/promises';
import type { RpcError } from '../../protocol/shapes/base.ts';
import type { Position } from './event.ts';
import type { EventHost } from './host.ts';
import { type Batch, endsSubscription, rpcErrorOf, type Subscriber } from './subscriber.ts';

export interface Sink {
  /** How many events it can take now. After none, it wakes the pump when it has room. */
  room(): number;
  deliver(batch: Batch): void;
  /** The pump will try again. */
  failed(error: RpcError): void;
  /** The pump has stopped. */
  terminated(error: RpcError): void;
}

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 30_000;

/** Moves a subscriber's events from the log to a stream or a webhook, as they come and as fast as that takes them. */
export class Pump {
  /** Every event before this has been handed to the sink or does not match. */
  position: Position;
  readonly #host: EventHost;
  readonly #subscriber: Subscriber;
  readonly #sink: Sink;
  readonly #stopListening: () => void;
  #isRunning = false;
  #isWanted = false;
  #isStopped = false;
  #retry: NodeJS.Timeout | undefined;
  #retryMs = FIRST_RETRY_MS;

  constructor(host: EventHost, subscriber: Subscriber, position: Position, sink: Sink) {
    this.#host = host;
    this.#subscriber = subscriber;
    this.position = position;
    this.#sink = sink;
    this.#stopListening = subscriber.topic.listen(this.wake);
    // Nothing looked for events while the topic had no listener.
    void subscriber.topic.refresh();
    queueMicrotask(this.wake);
  }

  readonly wake = (): void => {
    this.#isWanted = true;
    if (!this.#isRunning && !this.#retry) void this.#run();
  };

  stop(): void {
    this.#isStopped = true;
    this.#stopListening();
    clearTimeout(this.#retry);
  }

  async #run(): Promise<void> {
    const { server } = this.#host;
    this.#isRunning = true;
    try {
      while (this.#isWanted && !this.#isStopped && !server.closing) {
        this.#isWanted = false;
        const room = this.#sink.room();
        if (room <= 0) return;
        const batch = await this.#subscriber.read(this.position, room);
        if (this.#isStopped) return;
        this.position = batch.position;
        this.#sink.deliver(batch);
        if (batch.failure) return this.#retryLater(batch.failure);
        this.#retryMs = FIRST_RETRY_MS;
        if (!batch.hasMore) continue;
        // A long replay must not keep the event loop from other requests.
        await nextTurn();
        this.#isWanted = true;
      }
    } catch (error) {
      if (this.#isStopped) return;
      const rpcError = rpcErrorOf(server, server.faultFor(`Reading ${this.#subscriber.name} events`, error));
      if (!endsSubscription(error)) return this.#retryLater(rpcError);
      this.stop();
      this.#sink.terminated(rpcError);
    } finally {
      this.#isRunning = false;
    }
  }

  #retryLater(error: RpcError): void {
    this.#sink.failed(error);
    this.#retry = setTimeout(() => {
      this.#retry = undefined;
      this.wake();
    }, this.#retryMs).unref();
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS);
  }
}
