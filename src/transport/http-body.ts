import type { IncomingMessage, ServerResponse } from 'node:http';
import { finished } from 'node:stream';
import { limits } from '../common/limits.ts';
import { type Frame, LONG_TEXT, type LongFrame } from '../protocol/jsonrpc.ts';

/** The bodies of requests that a web framework read before we got them. */
export const bodiesAlreadyRead = new WeakMap<IncomingMessage, Buffer>();

/** Accounts for the memory of a body while it is read. */
export interface BodyMeter {
  /** Takes the size so far, and says why there is no room for it, if there is none. */
  grow(bytes: number): string | undefined;
  release(): void;
}

/** Hands over the whole body, or `undefined` as soon as it is known to be over `mostBytes` or the meter has no room. */
export function readBody(
  request: IncomingMessage,
  mostBytes: number,
  done: (body: Buffer | undefined, noRoom?: string) => void,
  meter?: BodyMeter,
): void {
  const known = request.readableEnded && bodiesAlreadyRead.get(request);
  if (known) {
    done(known.length > mostBytes || Number(request.headers['content-length']) > mostBytes ? undefined : known);
    return;
  }
  let chunks: Buffer[] | undefined = [];
  let bytes = 0;
  // After a refusal the rest is read and dropped: closing now would hide our answer from a client that is still sending.
  const finish = (body?: Buffer, noRoom?: string): void => {
    chunks = undefined;
    meter?.release();
    done(body, noRoom);
  };
  if (Number(request.headers['content-length']) > mostBytes) finish();
  if (meter) request.on('close', meter.release);
  request.on('data', (chunk: Buffer) => {
    if (!chunks) return;
    chunks.push(chunk);
    bytes += chunk.length;
    const noRoom = bytes > limits.uncountedRequestBytes ? meter?.grow(bytes) : undefined;
    if (bytes > mostBytes) finish();
    else if (noRoom) finish(undefined, noRoom);
  });
  request.on('end', () => {
    if (chunks) finish(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks, bytes));
  });
}

/** Call this with a response's last bytes. A client that stops reading would otherwise hold them in memory for ever. */
export function dropIfUnread(response: ServerResponse): void {
  if (response.writableLength > LONG_TEXT) response.setTimeout(limits.stalledReaderMs);
}

/** A short text goes out in one write with the head. A long one is cheaper encoded once than measured and then encoded. */
const sendable = (piece: Frame): Frame =>
  typeof piece === 'string' && piece.length > LONG_TEXT ? Buffer.from(piece) : piece;

export function sendJson(response: ServerResponse, status: number, frame: string | LongFrame): void {
  const pieces = typeof frame === 'string' ? [sendable(frame)] : frame.pieces.map(sendable);
  const bytes = pieces.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);
  response.writeHead(status, ['content-type', 'application/json', 'content-length', String(bytes)]);
  for (let index = 0; index < pieces.length - 1; index++) response.write(pieces[index]);
  const { req: request } = response;
  if (request.complete || response.shouldKeepAlive) response.end(pieces.at(-1));
  else {
    // Ending would close the connection under a client that is still sending, which then never reads this.
    response.write(pieces.at(-1));
    finished(request.resume(), () => response.end());
  }
  if (bytes > LONG_TEXT) dropIfUnread(response);
}

export function sendEmpty(response: ServerResponse, status: number): void {
  response.statusCode = status;
  response.end();
}
