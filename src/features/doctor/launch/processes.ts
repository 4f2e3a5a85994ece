// Starts a server as seldom as it can: a start takes longer than all the questions do, so a process that has had one
// conversation is offered the next. It is ended before another is started, since it may hold a port or a lock.
import { type ConnectOptions, connectOver } from '../../../client/connect.ts';
import type { Client } from '../../../client/index.ts';
import type { ToolkitError } from '../../../common/errors.ts';
import { connectTo, type ParsedTarget } from '../../../targets/target.ts';
import type { Command, StdioTransport } from '../../../transport/stdio.ts';
import type { Transport } from '../../../transport/transport.ts';
import { asFinding, type Witness } from '../witness.ts';
import { ServerProcess } from './server-process.ts';

/** By now both eras' openings have gone unanswered. */
const SILENCE_MS = 3_000;
/** For a process that has just answered. A no or a silence only costs a start. */
const PROMPTLY_MS = 500;

export class Processes {
  readonly all: ServerProcess[] = [];
  /** How many it took to get the first connection. */
  startsToConnect = 0;
  /** How a handshake was turned down by a process that had been sent nothing but `server/discover`. */
  refusalAfterDiscover: ToolkitError | undefined;
  readonly #target: ParsedTarget & Command;
  readonly #witness: Witness;
  #idle: ServerProcess | undefined;
  #isLeaving = false;

  constructor(target: ParsedTarget & Command, witness: Witness) {
    this.#target = target;
    this.#witness = witness;
  }

  readonly connect = (options: ConnectOptions): Promise<Client> => {
    if (this.all.length === 0) return this.#first(options, !options.era && !options.protocol && !this.#target.hosted);
    return options.protocol ? this.#start(options) : this.#legacyAfterModern(options);
  };

  /** Ends the conversation, and keeps its process. */
  readonly leave = async (client: Client): Promise<void> => {
    this.#isLeaving = true;
    await client.close();
    this.#isLeaving = false;
  };

  /** The process that was kept, for frames that no client would send. */
  handOver(): StdioTransport | undefined {
    return this.#idle?.handOver();
  }

  async end(): Promise<void> {
    await this.#idle?.link.close();
    this.#idle = undefined;
  }

  async #first(options: ConnectOptions, triesHeaders: boolean): Promise<Client> {
    const silence = triesHeaders ? setTimeout(() => this.all[0]?.tryLengthFraming(), SILENCE_MS) : undefined;
    const connecting = this.#witness.timed(this.#start(options));
    const client = await connecting.catch(() => undefined);
    clearTimeout(silence);
    if (this.all[0]?.diedAfterHeaders) {
      await client?.close();
      this.all.length = 0;
      this.#witness.forgetConnecting();
      return this.#first(options, false);
    }
    this.startsToConnect = this.all.length;
    if (!client || !this.all[0]?.isSpoilt) return connecting;
    await client.close();
    return this.#start(options);
  }

  /** A process may settle on the modern era at its first real request, but should not at the probe. */
  async #legacyAfterModern(options: ConnectOptions): Promise<Client> {
    // A timeout would also hold for every later request.
    const signal = AbortSignal.timeout(PROMPTLY_MS);
    const client = await this.#resume({ ...options, signal }).catch((error) => {
      if (error !== signal.reason) asFinding(error);
    });
    if (client) return client;
    await this.leave(await this.#start({ ...options, era: 'modern' }));
    return this.#resume(options).catch((error) => {
      this.refusalAfterDiscover = asFinding(error);
      return this.#start(options);
    });
  }

  #resume(options: ConnectOptions): Promise<Client> {
    const kept = this.#idle;
    if (!kept) return this.#start(options);
    return this.#connectOver(async () => this.#lend(kept), options);
  }

  #connectOver(newTransport: () => Promise<Transport>, options: ConnectOptions): Promise<Client> {
    return connectTo(this.#target, options, (_target, how = {}) => connectOver({ first: 'stdio', newTransport }, how));
  }

  async #start(options: ConnectOptions): Promise<Client> {
    await this.end();
    const stop = new AbortController();
    const newTransport = async (): Promise<Transport> => {
      const started = new ServerProcess(this.#target, options.onWire, (fault) => stop.abort(fault));
      this.all.push(started);
      return this.#lend(started);
    };
    return this.#connectOver(newTransport, { ...options, signal: stop.signal });
  }

  #lend(server: ServerProcess): Transport {
    return server.lend(this.#witness, async () => {
      if (this.#isLeaving) this.#idle = server;
      else await server.link.close();
    });
  }
}
