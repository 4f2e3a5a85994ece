// A keep-alive HTTP/1.1 connection with one request in flight. Node's own client costs more a call than the
// faster servers do, so it would starve them. All traffic is ASCII, so a character is a byte.
import { connect } from 'node:net';

const LAST_CHUNK = '0\r\n\r\n';

function joinChunks(framed) {
  let body = '';
  for (let at = 0; ; ) {
    const size = Number.parseInt(framed.slice(at, at + 8), 16);
    if (!size) return body;
    const start = framed.indexOf('\r\n', at) + 2;
    body += framed.slice(start, start + size);
    at = start + size + 2;
  }
}

/** Returns a function that is fed the bytes of one response, and gives `{ status, head, body }` at the last. */
function responseReader() {
  let received = '';
  let tail = '';
  let head;
  let length;
  return (data) => {
    received += data;
    if (head === undefined) {
      const headEnd = received.indexOf('\r\n\r\n');
      if (headEnd < 0) return;
      head = received.slice(0, headEnd);
      received = received.slice(headEnd + 4);
      length = head.match(/^content-length: *(\d+)/im)?.[1];
    }
    const chunked = length === undefined;
    // Looking at the end of `received` itself would copy a large body once for each piece of it.
    if (chunked) tail = (tail + data.slice(-LAST_CHUNK.length)).slice(-LAST_CHUNK.length);
    if (chunked ? !received || tail !== LAST_CHUNK : received.length < Number(length)) return;
    return { status: Number(head.slice(9, 12)), head, body: chunked ? joinChunks(received) : received };
  };
}

/** Connects on first use, and again after the server has closed the connection. */
export class HttpConnection {
  #port;
  #socket;
  #waiting;

  constructor(port) {
    this.#port = port;
  }

  exchange(requestText) {
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject, read: responseReader() };
      this.#socket ??= this.#connect();
      this.#socket.write(requestText, 'latin1');
    });
  }

  close() {
    this.#socket?.removeAllListeners('close').destroy();
    this.#socket = undefined;
  }

  #connect() {
    let failure;
    return connect({ host: '127.0.0.1', port: this.#port, noDelay: true })
      .on('data', (data) => {
        const response = this.#waiting.read(data.toString('latin1'));
        if (response) this.#waiting.resolve(response);
      })
      .on('error', (error) => {
        failure = error;
      })
      .on('close', () => {
        this.#socket = undefined;
        this.#waiting.reject(failure ?? new Error('the server closed the connection'));
      });
  }
}
