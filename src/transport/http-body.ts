import type { IncomingMessage, ServerResponse } from 'node:http';
import { finished } from 'node:stream';
import type { Frame } from '../protocol/jsonrpc.ts';

/** Hands over the whole body, or `undefined` as soon as it is known to be over `mostBytes`. */
export function readBody(request: IncomingMessage, mostBytes: number, done: (body: Buffer | undefined) => void): void {
  let chunks: Buffer[] | undefined = [];
  let bytes = 0;
  // The rest is read and dropped: closing now would hide our answer from a client that is still sending.
  const refuse = (): void => {
    chunks = undefined;
    done(undefined);
  };
  if (Number(request.headers['content-length']) > mostBytes) refuse();
  request.on('data', (chunk: Buffer) => {
    if (!chunks) return;
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > mostBytes) refuse();
  });
  request.on('end', () => {
    if (chunks) done(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks, bytes));
  });
}

/** A short text goes out in one write with the head. A long one is cheaper encoded once than measured and then encoded. */
const LONG_TEXT = 16 * 1024;

export function sendJson(response: ServerResponse, status: number, json: Frame): void {
  const frame = typeof json === 'string' && json.length > LONG_TEXT ? Buffer.from(json) : json;
  response.writeHead(status, ['content-type', 'application/json', 'content-length', String(Buffer.byteLength(frame))]);
  const { req: request } = response;
  if (request.complete || response.shouldKeepAlive) response.end(frame);
  else {
    // Ending would close the connection under a client that is still sending, which then never reads this.
    response.write(frame);
    finished(request.resume(), () => response.end());
  }
}

export function sendEmpty(response: ServerResponse, status: number): void {
  response.statusCode = status;
  response.end();
}
