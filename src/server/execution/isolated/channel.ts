// Function calls in both directions over a message port. Values cross as JSON, and a function as a callback.
import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import { exactJson, parseExact } from '../../../common/json.ts';
import { ErrorCodec, type SentError } from './errors.ts';
import type { ChannelEnd } from './protocol.ts';

export type Handler = (...args: never[]) => unknown;

type Value = string | undefined;
type Argument = Value | { callback: string } | { error: SentError };
type Request = { name: string; args: Argument[]; id?: number };
type Reply = { id: number; value: Value } | { id: number; error: SentError };

/** A loop that logs waits at this many, so that it cannot fill the main thread's memory. */
const MOST_UNREAD = 64;

const encode = (value: unknown): Value => (value === undefined ? undefined : exactJson(value));
const decode = (value: Value): unknown => (value === undefined ? undefined : parseExact(value));

export function channelEnds(): [ChannelEnd, ChannelEnd] {
  const { port1, port2 } = new MessageChannel();
  const unread = new Int32Array(new SharedArrayBuffer(4));
  return [
    { port: port1, unread },
    { port: port2, unread },
  ];
}

export class Channel {
  readonly errors = new ErrorCodec();
  readonly #end: ChannelEnd;
  readonly #handlers: Map<string, Handler>;
  readonly #pending = new Map<number, { resolve(value: unknown): void; reject(error: unknown): void }>();
  #unsent: Request[] = [];
  #lastId = 0;
  #closedWith: Error | undefined;

  /** The handler `fail` also gets the error of a notification, for which the sender does not wait. */
  constructor(end: ChannelEnd, handlers: Record<string, Handler>) {
    this.#end = end;
    this.#handlers = new Map(Object.entries(handlers));
    end.port.on('message', (messages) => this.#receive(messages)).unref();
  }

  /** Calls that are made together cross together, so that their input requests share a round. */
  async call(name: string, ...args: unknown[]): Promise<unknown> {
    if (this.#closedWith) throw this.#closedWith;
    const id = ++this.#lastId;
    const callback = `callback ${id}`;
    const encoded = args.map((arg) => {
      if (typeof arg !== 'function') return this.#encodeArgument(arg);
      this.#handlers.set(callback, arg as Handler);
      return { callback };
    });
    if (this.#unsent.push({ name, args: encoded, id }) === 1) setImmediate(() => this.#flush());
    return new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject })).finally(() => {
      this.#pending.delete(id);
      this.#handlers.delete(callback);
    });
  }

  /** Sends at once, even from a loop that never yields. It can block, so the main thread must not use it. */
  notify(name: string, ...args: unknown[]): void {
    if (this.#closedWith) return;
    const { port, unread } = this.#end;
    port.postMessage([{ name, args: args.map((arg) => this.#encodeArgument(arg)) }]);
    Atomics.add(unread, 0, 1);
    Atomics.wait(unread, 0, MOST_UNREAD);
  }

  /** Handles the messages that have arrived, without waiting for the event loop. */
  receiveNow(): void {
    const { port } = this.#end;
    for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) this.#receive(next.message);
  }

  /** Calls that are pending, and later ones, fail with `reason`. */
  close(reason: Error): void {
    this.#closedWith = reason;
    this.#end.port.close();
    for (const { reject } of this.#pending.values()) reject(reason);
  }

  #flush(): void {
    this.#end.port.postMessage(this.#unsent);
    this.#unsent = [];
  }

  #encodeArgument(arg: unknown): Argument {
    return arg instanceof Error ? { error: this.errors.encode(arg) } : encode(arg);
  }

  #decodeArgument(arg: Argument): unknown {
    if (typeof arg !== 'object') return decode(arg);
    return 'error' in arg ? this.errors.decode(arg.error) : (...args: unknown[]) => this.call(arg.callback, ...args);
  }

  #receive(messages: (Request | Reply)[]): void {
    for (const message of messages) {
      if ('name' in message) void this.#answer(message);
      else if ('error' in message) this.#pending.get(message.id)?.reject(this.errors.decode(message.error));
      else this.#pending.get(message.id)?.resolve(decode(message.value));
    }
  }

  async #answer({ name, args, id }: Request): Promise<void> {
    const { port, unread } = this.#end;
    const run = () => this.#handlers.get(name)?.(...(args.map((arg) => this.#decodeArgument(arg)) as never[]));
    if (id === undefined) {
      Atomics.sub(unread, 0, 1);
      Atomics.notify(unread, 0);
    }
    try {
      const value = encode(await run());
      if (id !== undefined) port.postMessage([{ id, value }]);
    } catch (error) {
      if (id === undefined) this.#handlers.get('fail')?.(error as never);
      else port.postMessage([{ id, error: this.errors.encode(error) }]);
    }
  }
}
