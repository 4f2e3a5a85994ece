// The HTTP load generator: a fixed number of connections, each sending its next request on getting an answer.
import { connect } from 'node:net';
import { HttpConnection } from './http-connection.js';
import { checkedResult, encoder, initialize, initialized, nextId, revisions, wrongAnswer } from './requests.js';

const CONNECTIONS = 16;

/** The JSON-RPC response in a body, which a server may send as JSON or as the last event of a stream. */
function responseText(request, { status, head, body }) {
  if (status !== 200) throw wrongAnswer(request, `HTTP ${status}: ${body}`);
  if (!head.includes('text/event-stream')) return body;
  const start = body.lastIndexOf('data: {') + 'data: '.length;
  return body.slice(start, body.indexOf('\n', start));
}

/**
 * Parsing a long list costs far more than serving it. An answer that is the last checked one, byte for byte
 * but for its own id, is known to be right without that.
 */
function answerChecker(request) {
  let known;
  return (text, id) => {
    if (known && text === known.before + id + known.after) return known.result;
    const response = JSON.parse(text);
    const result = checkedResult(request, response, response.id === id);
    const [before, after] = text.split(id);
    known = { before, after, result };
    return result;
  };
}

export async function connectHttp(port, era, credentials = {}) {
  const connection = new HttpConnection(port);
  const headers = {
    Host: `127.0.0.1:${port}`,
    'Content-Type': 'application/json',
    Accept: 'application/json, text/event-stream',
    'MCP-Protocol-Version': revisions[era],
    ...credentials,
  };

  function postHead(body, extraHeaders) {
    const lines = Object.entries({ ...headers, ...extraHeaders, 'Content-Length': body.length })
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name}: ${value}\r\n`);
    return `POST /mcp HTTP/1.1\r\n${lines.join('')}\r\n`;
  }

  /** Returns a function that gives the whole text of the request under an id. */
  function writer(request) {
    const { method, params } = request;
    const encode = encoder(request, era);
    const mirrored = era === 'modern' ? { 'Mcp-Method': method, 'Mcp-Name': params.name ?? params.taskId } : {};
    const head = postHead(encode(nextId()), mirrored);
    return (id) => head + encode(id);
  }

  /** Returns a function that sends the request over a connection under a new id, and checks the answer. */
  function sender(request) {
    const write = writer(request);
    const check = answerChecker(request);
    return async (over) => {
      const id = nextId();
      const response = await over.exchange(write(id));
      return { head: response.head, result: check(responseText(request, response), id) };
    };
  }

  if (era === 'legacy') {
    const { head } = await sender(initialize)(connection);
    headers['Mcp-Session-Id'] = head.match(/^mcp-session-id: *(\S+)/im)?.[1];
    if (!headers['Mcp-Session-Id']) throw new Error('opened no session');
    await connection.exchange(postHead(initialized) + initialized);
  }

  /** Repeats `work(connection)` on several connections for a time, and returns how often it was done. */
  async function repeat(work, durationMs, connections = CONNECTIONS) {
    const end = performance.now() + durationMs;
    let done = 0;
    // New connections each time: an idle one may be closed by the server just as it is used again.
    async function keepWorking() {
      const own = new HttpConnection(port);
      do {
        await work(own);
        done++;
      } while (performance.now() < end);
      own.close();
    }
    await Promise.all(Array.from({ length: connections }, keepWorking));
    return done;
  }

  return {
    send: async (request) => (await sender(request)(connection)).result,
    load: (request, ...pace) => repeat(sender(request), ...pace),
    converse: (conversation, ...pace) =>
      repeat((own) => conversation(async (request) => (await sender(request)(own)).result), ...pace),

    /** Opens a stream, and once it is acknowledged calls `onEvent` each time that `word` arrives on it. */
    stream: (request, word, onEvent) =>
      new Promise((resolve, reject) => {
        const socket = connect(port, '127.0.0.1').on('error', reject).unref();
        socket.write(writer(request)(nextId()));
        socket.on('data', (data) => {
          if (data.includes('acknowledged') || data.includes('events/active')) resolve();
          if (data.includes(word)) onEvent();
        });
      }),
  };
}
