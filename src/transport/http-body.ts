import { formatBytes, limits } from '../common/limits.ts';
import type { IncomingRequest } from './http-adapter.ts';

export const BODY_TOO_LARGE = `The request is over the limit of ${formatBytes(limits.requestBytes)}.`;

/** Accounts for the memory of a body while it is read. */
export interface BodyMeter {
  /** Takes the size so far. Returns the reason if there is no memory for it. */
  grow(bytes: number): string | undefined;
  release(): void;
}

/** Passes on the whole body, or `undefined` as soon as it is known to exceed `maxBytes` or the meter refuses it. */
export function readBody(
  request: IncomingRequest,
  maxBytes: number,
  done: (body: Buffer | undefined, memoryRefusal?: string) => void,
  meter?: BodyMeter,
): void {
  const isDeclaredTooLarge = Number(request.headers['content-length']) > maxBytes;
  if (request.body) {
    done(isDeclaredTooLarge || request.body.length > maxBytes ? undefined : request.body);
    return;
  }
  let chunks: Buffer[] | undefined = [];
  let bytes = 0;
  // After a refusal the rest is read and discarded: a client that is still sending would miss our response if we closed.
  const finish = (body?: Buffer, memoryRefusal?: string): void => {
    chunks = undefined;
    meter?.release();
    done(body, memoryRefusal);
  };
  if (isDeclaredTooLarge) finish();
  request.read(
    (chunk) => {
      if (!chunks) return;
      chunks.push(chunk);
      bytes += chunk.length;
      const memoryRefusal = bytes > limits.uncountedRequestBytes ? meter?.grow(bytes) : undefined;
      if (bytes > maxBytes) finish();
      else if (memoryRefusal) finish(undefined, memoryRefusal);
    },
    () => chunks && finish(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks, bytes)),
    meter?.release,
  );
}
