import type { Frame } from '../../protocol/jsonrpc.ts';
import type { Caller } from '../../server/caller.ts';
import { receive } from '../../server/dispatch/dispatch.ts';
import type { Connection, Exchange, MessageStream } from '../../server/dispatch/exchange.ts';
import type { Server } from '../../server/server.ts';
import type { Tap, Transport } from '../../transport/transport.ts';

/** Carries frames to a server in this process. Like stdio it is one ordered channel, so both ends follow stdio's rules. */
export class InMemoryTransport implements Transport {
  readonly transport = 'stdio';
  onFrame: Transport['onFrame'] = () => {};
  onLost: Transport['onLost'] = () => {};
  readonly #server: Server;
  readonly #tap: Tap | undefined;
  readonly #connection: Connection = { session: undefined };
  readonly #exchange: Exchange;
  #closed = false;

  constructor(server: Server, caller: Caller, tap?: Tap) {
    this.#server = server;
    this.#tap = tap;
    const messageStream: MessageStream = {
      send: (frame) => void this.#deliver(frame),
      congested: false,
      stalled: false,
      onDrain() {},
      drop() {},
    };
    this.#exchange = {
      caller,
      connection: this.#connection,
      messageStream: () => messageStream,
      end(ending) {
        if (typeof ending === 'object') messageStream.send(ending.frame.toString());
      },
    };
  }

  // Each direction waits a microtask, so that neither end is re-entered during its own send. It uses no timer, since
  // tests fake those.
  async send(frame: Frame): Promise<undefined> {
    this.#tap?.({ kind: 'sent', frame: frame.toString() });
    await undefined;
    if (!this.#closed) receive(this.#server, frame, this.#exchange);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#server.cancel((call) => call.exchange.connection === this.#connection);
    this.#connection.session?.stream?.close();
  }

  async #deliver(frame: string): Promise<void> {
    await undefined;
    if (this.#closed) return;
    this.#tap?.({ kind: 'received', frame });
    this.onFrame(frame);
  }
}
