// Connects a transport to the host on this process's stdin and stdout.
import { once } from 'node:events';
import type { ToolkitError } from '../../../common/errors.ts';
import { deferred } from '../../../common/eventually.ts';
import { limits } from '../../../common/limits.ts';
import { LineReader, LineWriter } from '../../../transport/lines.ts';
import type { Transport } from '../../../transport/transport.ts';
import { PendingRequests } from './pending-requests.ts';

export interface StdioOptions {
  stopped: Promise<void>;
  /** How long the server may send nothing after the host has closed stdin. */
  timeoutMs?: number | undefined;
}

/** Passes on each line that the host writes. Resolves when stdin closes. */
export function readStdin(onLine: (line: string) => void): Promise<unknown> {
  const reader = new LineReader(limits.replyBytes, { line: (bytes) => onLine(bytes.toString()) });
  process.stdin.on('data', (chunk: Buffer) => reader.push(chunk)).on('end', () => reader.endLine());
  return once(process.stdin, 'end').catch(() => {});
}

/** Waits until one side has closed, and closes the transport. It throws if the server closed first. */
export async function runUntilClosed(
  transport: Transport,
  hostIsDone: Promise<unknown>,
  { stopped }: StdioOptions,
): Promise<void> {
  const lost = deferred<ToolkitError>();
  transport.onLost = lost.resolve;
  const stdoutFailed = once(process.stdout, 'error').then(() => undefined);
  const error = await Promise.race([stopped, lost.promise, stdoutFailed, hostIsDone.then(() => undefined)]);
  await transport.close();
  if (error && !(process.stdin.readableEnded && error.details?.exitCode === 0)) throw error;
}

/** Relays frames between the transport and stdio, one frame a line. */
export async function bridgeToStdio(transport: Transport, options: StdioOptions): Promise<void> {
  const writer = new LineWriter(process.stdout);
  const pending = new PendingRequests();
  transport.onFrame = (frame) => {
    // Outside its strings, a line break in JSON is only whitespace.
    writer.write(frame.replace(/[\r\n]+/g, ' ').trim());
    pending.received(frame);
  };
  const stdinClosed = readStdin((line) => {
    pending.sent(line);
    void transport.send(line);
  });
  const hostIsDone = stdinClosed.then(() => pending.answered(options.timeoutMs));
  await runUntilClosed(transport, hostIsDone, options).finally(writer.flush);
}
