// Starts a server as few times as possible: a start takes longer than all the requests, so a process is reused for the
// next connection. It is ended before another starts, because it may hold a port or a lock.
import { bothTaps, type ConnectOptions, connectOver } from '../../../client/connect.ts';
import type { Client } from '../../../client/index.ts';
import type { ToolkitError } from '../../../common/errors.ts';
import { connectTo, type ParsedTarget } from '../../../targets/target.ts';
import type { Command } from '../../../transport/start-command.ts';
import type { StdioTransport } from '../../../transport/stdio.ts';
import type { Transport } from '../../../transport/transport.ts';
import { asFinding, type TrafficLog } from '../traffic-log.ts';
import { ServerProcess } from './server-process.ts';

/** By this time, both `server/discover` and `initialize` have gone unanswered. */
const SILENCE_MS = 3_000;
/** The timeout for reconnecting to a process that has just responded. A failure only costs one more start. */
const RECONNECT_MS = 500;

type State =
  /** No process is kept, and closing a connection ends its process. */
  | { name: 'none' }
  /** `release()` is closing a connection, whose process will be kept. */
  | { name: 'releasing' }
  /** This process is kept for the next connection, until `end()`. */
  | { name: 'kept'; server: ServerProcess };

export class Processes {
  readonly all: ServerProcess[] = [];
  /** How many starts the first connection took. */
  startsToConnect = 0;
  /** The error for `initialize` from a process that had received only `server/discover`. */
  refusalAfterDiscover: ToolkitError | undefined;
  readonly #target: ParsedTarget & Command;
  readonly #traffic: TrafficLog;
  readonly #signal: AbortSignal | undefined;
  #state: State = { name: 'none' };

  constructor(target: ParsedTarget & Command, traffic: TrafficLog, signal?: AbortSignal) {
    this.#signal = signal;
    signal?.addEventListener('abort', () => void this.all.at(-1)?.transport.close());
    this.#target = target;
    this.#traffic = traffic;
  }

  readonly connect = (options: ConnectOptions): Promise<Client> => {
    if (this.all.length === 0) return this.#first(options, !options.era && !options.protocol && !this.#target.hosted);
    return options.protocol ? this.#start(options) : this.#legacyAfterModern(options);
  };

  /** Closes the client, and keeps its process for reuse. */
  readonly release = async (client: Client): Promise<void> => {
    const before = this.#state;
    this.#state = { name: 'releasing' };
    await client.close();
    // A connection that was already closed leaves no process to keep.
    if (this.#state.name === 'releasing') this.#state = before;
  };

  /** The transport of the kept process, for the protocol checks to send raw frames on. */
  takeTransport(): StdioTransport | undefined {
    return this.#state.name === 'kept' ? this.#state.server.takeTransport() : undefined;
  }

  async end(): Promise<void> {
    if (this.#state.name === 'kept') await this.#state.server.transport.close();
    this.#state = { name: 'none' };
  }

  /** Starts the server once more with only `initialize`, and returns what it wrote to stderr before its response. */
  async stderrBytesOfLegacyStart(timeoutMs: number): Promise<number> {
    await (await this.#start({ era: 'legacy', timeoutMs })).close();
    return this.all.at(-1)?.stderrBytes ?? 0;
  }

  async #first(options: ConnectOptions, triesHeaders: boolean): Promise<Client> {
    const silence = triesHeaders ? setTimeout(() => this.all[0]?.tryLengthFraming(), SILENCE_MS) : undefined;
    const connecting = this.#traffic.timed(this.#start(options));
    const client = await connecting.catch(() => undefined);
    clearTimeout(silence);
    if (this.all[0]?.diedAfterHeaders) {
      await client?.close();
      this.all.length = 0;
      this.#traffic.forgetConnecting();
      return this.#first(options, false);
    }
    this.startsToConnect = this.all.length;
    if (!client || !this.all[0]?.isTainted) return connecting;
    await client.close();
    return this.#start(options);
  }

  /** A process may commit to the modern era on its first real request, but should not on `server/discover`. */
  async #legacyAfterModern(options: ConnectOptions): Promise<Client> {
    // A signal, because `timeoutMs` would also apply to every later request.
    const signal = AbortSignal.timeout(RECONNECT_MS);
    const client = await this.#resume({ ...options, signal }).catch((error) => {
      if (error !== signal.reason) asFinding(error);
    });
    if (client) return client;
    await this.release(await this.#start({ ...options, era: 'modern' }));
    return this.#resume(options).catch((error) => {
      this.refusalAfterDiscover = asFinding(error);
      return this.#start(options);
    });
  }

  #resume(options: ConnectOptions): Promise<Client> {
    const state = this.#state;
    if (state.name !== 'kept') return this.#start(options);
    return this.#connectOver(async () => this.#newConnection(state.server), options);
  }

  #connectOver(newTransport: () => Promise<Transport>, options: ConnectOptions): Promise<Client> {
    return connectTo(this.#target, options, (_target, how = {}) => connectOver({ first: 'stdio', newTransport }, how));
  }

  async #start(options: ConnectOptions): Promise<Client> {
    await this.end();
    const stop = new AbortController();
    const newTransport = async (): Promise<Transport> => {
      this.#signal?.throwIfAborted();
      const tap = bothTaps(options.onWire, options.onTransport?.('stdio'));
      const started = new ServerProcess(this.#target, tap, (fault) => stop.abort(fault));
      this.all.push(started);
      return this.#newConnection(started);
    };
    return this.#connectOver(newTransport, { ...options, signal: stop.signal });
  }

  #newConnection(server: ServerProcess): Transport {
    return server.newConnection(this.#traffic, async () => {
      if (this.#state.name === 'releasing') this.#state = { name: 'kept', server };
      else await server.transport.close();
    });
  }
}
