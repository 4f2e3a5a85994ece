// Sends the state to each open page as a line of JSON, whenever it has changed.
import type { ServerResponse } from 'node:http';
import { exactJson } from '../../common/json.ts';

const LEAST_PAUSE_MS = 30;

export class StateStream {
  readonly #read: () => unknown;
  /** What each page was sent last. */
  readonly #pages = new Map<ServerResponse, string>();
  #timer: NodeJS.Timeout | undefined;
  #nextAt = 0;

  constructor(read: () => unknown) {
    this.#read = read;
  }

  readonly changed = (): void => {
    if (this.#pages.size > 0)
      this.#timer ??= setTimeout(() => this.#send(), Math.max(0, this.#nextAt - performance.now()));
  };

  add(response: ServerResponse): void {
    response.writeHead(200, { 'content-type': 'application/x-ndjson' });
    response.on('close', () => this.#pages.delete(response)).on('drain', this.changed);
    this.#pages.set(response, '');
    this.#send();
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const response of this.#pages.keys()) response.end();
    this.#pages.clear();
  }

  #send(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const line = `${exactJson(this.#read())}\n`;
    for (const [response, last] of this.#pages) {
      // A page that is behind gets only the latest state, once it has caught up.
      if (line === last || response.writableNeedDrain) continue;
      this.#pages.set(response, line);
      response.write(line);
    }
    this.#nextAt = performance.now() + LEAST_PAUSE_MS;
  }
}
