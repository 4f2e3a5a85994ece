// As much of undici as mcprig uses, on the platform's own `fetch`. A server that is packed for fetch has this in its place.
import { Readable } from 'node:stream';

interface RequestOptions {
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array | undefined;
  signal?: AbortSignal | undefined;
}

/** The platform keeps the connections, and chooses any proxy. */
export class Agent {
  async close(): Promise<void> {}
  async destroy(): Promise<void> {}
}

export { Agent as EnvHttpProxyAgent };

export async function request(url: URL, { method, headers, body, signal }: RequestOptions) {
  const response = await fetch(url, {
    method,
    headers,
    body: body ?? null,
    signal: signal ?? null,
    redirect: 'manual',
  });
  // `fetch` has decoded the body.
  const { 'content-encoding': _, ...received } = Object.fromEntries(response.headers);
  const stream = Readable.from(buffersOf(response), { objectMode: false });
  const dump = async (): Promise<void> => void stream.destroy();
  return { statusCode: response.status, headers: received, body: Object.assign(stream, { dump }) };
}

async function* buffersOf({ body }: Response): AsyncIterable<Uint8Array> {
  if (body) yield* body;
}
