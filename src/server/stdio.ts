import type { Readable, Writable } from 'node:stream';
import { messageOf, systemCodeOf } from '../common/errors.ts';
import { formatBytes, limits } from '../common/limits.ts';
import { Fault } from '../protocol/faults.ts';
import { idAtEdges, type LongFrame } from '../protocol/jsonrpc.ts';
import { LineReader, LineWriter } from '../transport/lines.ts';
import type { Tap } from '../transport/transport.ts';
import { LOCAL_USER } from './caller.ts';
import { receive, refuse } from './dispatch/dispatch.ts';
import type { Dispatcher } from './dispatch/dispatcher.ts';
import type { Exchange, MessageStream } from './dispatch/exchange.ts';

export interface StdioEndpoint {
  /** Resolves when the client has closed our input, or our output can no longer be written. */
  disconnected: Promise<void>;
  /** Resolves once everything written has been handed over. */
  drained(): Promise<void>;
}

/** `tap` sees each frame as the client does. */
export function serveStdio(dispatcher: Dispatcher, input: Readable, output: Writable, tap?: Tap): StdioEndpoint {
  const writer = new LineWriter(output);
  const write = (frame: string | LongFrame): void => {
    writer.write(frame);
    tap?.({ kind: 'received', frame: frame.toString() });
  };
  const messageStream: MessageStream = {
    send: write,
    get congested() {
      return output.writableNeedDrain;
    },
    get stalled() {
      return output.writableLength > limits.unreadBytes;
    },
    onDrain: (listener) => output.once('drain', listener),
    drop() {},
  };
  output.setMaxListeners(0);
  // All requests answer on the one channel, so one exchange serves them all.
  const channel: Exchange = {
    caller: LOCAL_USER,
    connection: { session: undefined },
    messageStream: () => messageStream,
    end(ending) {
      if (typeof ending === 'object') write(ending.frame);
    },
  };
  const tooLarge = new Fault('tooLarge', `The message is over the limit of ${formatBytes(limits.requestBytes)}.`);
  const reader = new LineReader(limits.requestBytes, {
    line(bytes) {
      tap?.({ kind: 'sent', frame: bytes.toString() });
      receive(dispatcher, bytes, channel);
    },
    skipped: (start, end) => refuse(dispatcher, channel, tooLarge, idAtEdges(start, end)),
  });

  input.on('data', (chunk: Buffer) => {
    reader.push(chunk);
    if (output.writableLength <= limits.replyBytes) return;
    input.pause();
    output.once('drain', () => input.resume());
  });
  const disconnected = new Promise<void>((resolve) => {
    input.on('error', () => resolve());
    input.on('end', () => {
      reader.endLine();
      resolve();
    });
    output.on('error', (error) => {
      if (!/^(EPIPE|ECONNRESET)$/.test(systemCodeOf(error) ?? ''))
        dispatcher.log.error('Replies cannot be written to stdout', messageOf(error));
      dispatcher.cancel(() => true);
      resolve();
    });
  });
  return { disconnected, drained: () => writer.drained() };
}
