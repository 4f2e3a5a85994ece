import { Agent, request as httpRequest, type IncomingMessage } from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest } from 'node:https';
import type { LookupFunction } from 'node:net';
import { readAtMost } from '../common/streams.ts';

export interface Post {
  headers: Record<string, string>;
  body: string;
  timeoutMs: number;
  /** A longer response counts as having no body. */
  maxBytes: number;
}

/** Under the five seconds after which Node's own servers close an idle connection. */
const IDLE_SOCKET_MS = 4_000;

/** Small POSTs to URLs that others choose. It follows no redirect and uses no proxy, so `lookup` decides every address. */
export class HttpPoster {
  readonly #plain: Agent;
  readonly #secure: HttpsAgent;

  constructor(lookup?: LookupFunction) {
    const options = { keepAlive: true, timeout: IDLE_SOCKET_MS, ...(lookup && { lookup }) };
    this.#plain = new Agent(options);
    this.#secure = new HttpsAgent(options);
  }

  /** It rejects with Node's own error, which past the deadline has the code `ETIMEDOUT`. */
  async post(url: URL, { headers, body, timeoutMs, maxBytes }: Post): Promise<{ status: number; body: string }> {
    const request =
      url.protocol === 'http:'
        ? httpRequest(url, { method: 'POST', headers, agent: this.#plain })
        : httpsRequest(url, { method: 'POST', headers, agent: this.#secure });
    const giveUp = () => request.destroy(Object.assign(new Error('It did not answer in time.'), { code: 'ETIMEDOUT' }));
    const deadline = setTimeout(giveUp, timeoutMs);
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) =>
        request.on('response', resolve).on('error', reject).end(body),
      );
      const bytes = await readAtMost(response, maxBytes).catch(() => undefined);
      return { status: response.statusCode ?? 0, body: bytes?.toString() ?? '' };
    } finally {
      clearTimeout(deadline);
    }
  }

  close(): void {
    this.#plain.destroy();
    this.#secure.destroy();
  }
}
