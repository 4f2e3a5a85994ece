// A host of one era that declares every capability. A transport is `(receive) => send(message, signal)`.
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { decode, encode, INPUT, NS, PAGE, REVISIONS } from './wire.js';

const clientInfo = { name: 'crossing', version: '1.0.0' };
const extensions = { [`${NS}/ui`]: { mimeTypes: [PAGE.mimeType] } };
const capabilities = { elicitation: {}, sampling: {}, roots: {}, extensions };
const MODERN_META = {
  [`${NS}/protocolVersion`]: REVISIONS.modern,
  [`${NS}/clientInfo`]: clientInfo,
  [`${NS}/clientCapabilities`]: { ...capabilities, extensions: { ...extensions, [`${NS}/tasks`]: {} } },
  [`${NS}/logLevel`]: 'debug',
};

export const overStdio =
  ({ stdin, stdout }) =>
  (receive) => {
    createInterface(stdout).on('line', (line) => receive(decode(line)));
    const send = async (message, signal) => {
      stdin.write(`${encode(message)}\n`);
      signal?.addEventListener('abort', () => send(cancellationOf(message)));
    };
    return send;
  };

const cancellationOf = ({ id }) => ({ method: 'notifications/cancelled', params: { requestId: id } });

export const overHttp = (url, era) => (receive) => {
  const headers = { accept: 'application/json, text/event-stream', 'mcp-protocol-version': REVISIONS[era] };
  async function read(response) {
    if (response.headers.get('content-type')?.includes('json')) return receive(decode(await response.text()));
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    for await (const line of createInterface(Readable.fromWeb(response.body)))
      if (/^data: ?\{/.test(line)) receive(decode(line.slice('data:'.length)));
  }
  async function send(message, signal) {
    const { method, params } = message;
    const name = params?.name ?? params?.uri ?? params?.taskId;
    const mirrored = era === 'modern' && { 'mcp-method': method, ...(name && { 'mcp-name': name }) };
    if (era === 'legacy') signal?.addEventListener('abort', () => send(cancellationOf(message)).catch(() => {}));
    const response = await fetch(url, {
      method: 'POST',
      headers: { ...headers, 'content-type': 'application/json', ...mirrored },
      body: encode(message),
      signal: era === 'modern' ? signal : undefined,
    });
    if (response.headers.has('mcp-session-id')) headers['mcp-session-id'] = response.headers.get('mcp-session-id');
    if (response.status !== 202) await read(response);
    if (method === 'notifications/initialized') read(await fetch(url, { headers })).catch(() => {});
  }
  return send;
};

const responseTo = ({ method }) => Object.values(INPUT).find((input) => input.method === method)?.response ?? {};

export async function connectHost(transport, era) {
  const isModern = era === 'modern';
  const waiting = new Map();
  const notifications = [];
  const send = transport((message) => {
    if (message.method === undefined) waiting.get(message.id)?.(message);
    else if (message.id === undefined) notifications.push(message);
    // A modern server may not send requests.
    else if (!isModern) send({ id: message.id, result: responseTo(message) }).catch(() => {});
  });

  /** Resolves with the result, after any rounds of input. An error response is thrown as the error's `cause`. */
  async function request(method, params = {}, signal = undefined) {
    const id = waiting.size + 1;
    const sent = isModern ? { ...params, _meta: { ...MODERN_META, ...params._meta } } : params;
    const { result, error } = await new Promise((resolve, reject) => {
      waiting.set(id, resolve);
      send({ id, method, params: sent }, signal).catch(reject);
    });
    if (error) throw new Error(`${error.code}: ${error.message}`, { cause: error });
    if (!isModern || result.resultType !== 'input_required') return result;
    const responses = Object.entries(result.inputRequests ?? {}).map(([key, input]) => [key, responseTo(input)]);
    return request(method, {
      ...params,
      inputResponses: Object.fromEntries(responses),
      requestState: result.requestState,
    });
  }

  const server = await (isModern
    ? request('server/discover')
    : request('initialize', { protocolVersion: REVISIONS.legacy, capabilities, clientInfo }));
  if (!isModern) await send({ method: 'notifications/initialized' });
  return { isModern, request, notifications, capabilities: server.capabilities };
}
