// The side that faces a host on stdio.
import { once } from 'node:events';
import type { ToolkitError } from '../../../common/errors.ts';
import { limits } from '../../../common/limits.ts';
import { LineReader, LineWriter } from '../../../transport/lines.ts';
import type { Transport } from '../../../transport/transport.ts';
import { OpenRequests } from './open-requests.ts';

export interface Stay {
  stopped: Promise<void>;
  /** How long the server may stay quiet after the host has hung up. */
  timeoutMs?: number | undefined;
}

/** Hands over each line that the host writes. Resolves when it has hung up. */
export function readHost(onLine: (line: string) => void): Promise<unknown> {
  const reader = new LineReader(limits.replyBytes, { line: (bytes) => onLine(bytes.toString()) });
  process.stdin.on('data', (chunk: Buffer) => reader.push(chunk)).on('end', () => reader.endLine());
  return once(process.stdin, 'end').catch(() => {});
}

/** Waits until one side has gone, and closes the link. It throws if the server went first. */
export async function stayUntilOver(link: Transport, hostIsDone: Promise<unknown>, { stopped }: Stay): Promise<void> {
  const lost = new Promise<ToolkitError>((resolve) => {
    link.onLost = resolve;
  });
  const hostIsDeaf = once(process.stdout, 'error').then(() => undefined);
  const error = await Promise.race([stopped, lost, hostIsDeaf, hostIsDone.then(() => undefined)]);
  await link.close();
  if (error && !(process.stdin.readableEnded && error.details?.exitCode === 0)) throw error;
}

/** Puts a link on our own stdin and stdout, a frame a line. */
export async function serveLinkOnStdio(link: Transport, stay: Stay): Promise<void> {
  const writer = new LineWriter(process.stdout);
  const open = new OpenRequests();
  link.onFrame = (frame) => {
    // Outside its strings, a line break in JSON is only layout.
    writer.write(frame.replace(/[\r\n]+/g, ' ').trim());
    open.received(frame);
  };
  const hungUp = readHost((line) => {
    open.sent(line);
    void link.send(line);
  });
  await stayUntilOver(
    link,
    hungUp.then(() => open.answered(stay.timeoutMs)),
    stay,
  ).finally(writer.flush);
}
