// An HTTP adapter with no socket and nothing of node:http.
import { createParser } from 'eventsource-parser';

class MemoryResponse {
  headers = {};
  text = '';
  /** The events of a stream, with `data` parsed. */
  events = [];
  closed = false;
  needsDrain = false;
  bufferedBytes = 0;
  #onDrain = [];
  #onClose = [];
  #parser = createParser({ onEvent: ({ id, data }) => this.events.push({ id, data: data && JSON.parse(data) }) });
  #onStart;
  /** Resolves when the status is known. */
  started = new Promise((resolve) => {
    this.#onStart = resolve;
  });

  get json() {
    return JSON.parse(this.text);
  }

  setHeader(name, value) {
    if (this.status === undefined) this.headers[name] = value;
  }

  send(status, json) {
    if (json !== undefined) this.setHeader('content-type', 'application/json');
    this.text = json?.toString() ?? '';
    this.#start(status);
    this.end();
  }

  startStream(headers) {
    Object.assign(this.headers, headers);
    this.#start(200);
  }

  write(text) {
    if (this.closed) return;
    this.text += text;
    this.#parser.feed(text);
  }

  end() {
    this.closed = true;
    queueMicrotask(() => {
      for (const listener of this.#onClose.splice(0)) listener();
    });
  }

  destroy() {
    this.end();
  }

  onDrain(listener) {
    this.#onDrain.push(listener);
  }

  onClose(listener) {
    if (this.closed) listener();
    else this.#onClose.push(listener);
  }

  /** The client catches up. */
  drain() {
    this.needsDrain = false;
    for (const listener of this.#onDrain.splice(0)) listener();
  }

  #start(status) {
    this.status = status;
    this.#onStart(this);
  }
}

/** Returns the response at once. With `aborts`, the client disconnects after the last of `chunks`. */
export function send(route, { method = 'POST', url = '/mcp', headers, chunks = [], aborts }) {
  const response = new MemoryResponse();
  const read = async (onChunk, onEnd, onAbort) => {
    for await (const chunk of chunks) onChunk(Buffer.from(chunk));
    if (!aborts) return onEnd();
    onAbort?.();
    response.destroy();
  };
  route({ method, url, headers: { host: 'localhost', ...headers }, read }, response);
  return response;
}
