import type { Readable, Writable } from 'node:stream';
import { formatBytes, limits } from '../common/limits.ts';
import { Fault } from '../protocol/faults.ts';
import { idAtEdges } from '../protocol/jsonrpc.ts';
import { LineReader, LineWriter } from '../transport/lines.ts';
import { receive, refuse } from './dispatch.ts';
import { type Connection, type Exchange, LOCAL_USER } from './exchange.ts';
import type { Server } from './server.ts';

export interface StdioEndpoint {
  /** Resolves when the client has closed our input, or has stopped reading for good. */
  hungUp: Promise<void>;
  /** Resolves once everything written has been handed over. */
  drained(): Promise<void>;
}

export function serveStdio(server: Server, input: Readable, output: Writable): StdioEndpoint {
  const writer = new LineWriter(output);
  // All requests answer on the one channel, so it is their exchange as well.
  const channel: Connection & Exchange = {
    caller: LOCAL_USER,
    session: undefined,
    get connection() {
      return channel;
    },
    get stalled() {
      return output.writableLength > limits.replyBytes;
    },
    send: (frame) => writer.write(frame),
    end(reply) {
      if (typeof reply === 'object') writer.write(reply.frame);
    },
  };
  const tooLarge = new Fault('tooLarge', `The message is over the limit of ${formatBytes(limits.requestBytes)}.`);
  const reader = new LineReader(limits.requestBytes, {
    line: (bytes) => receive(server, bytes, channel),
    skipped: (start, end) => refuse(server, channel, tooLarge, idAtEdges(start, end)),
  });

  input.on('data', (chunk: Buffer) => {
    reader.push(chunk);
    if (!channel.stalled) return;
    input.pause();
    output.once('drain', () => input.resume());
  });
  const hungUp = new Promise<void>((resolve) => {
    input.on('error', () => resolve());
    input.on('end', () => {
      reader.endLine();
      resolve();
    });
    output.on('error', () => {
      for (const call of server.calls) call.cancel();
      resolve();
    });
  });
  return { hungUp, drained: () => writer.drained() };
}
