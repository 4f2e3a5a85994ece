// Raw clients, written against the specification and not with our own protocol code.
import { request } from 'node:http';
import { expect } from 'vitest';
import { cleanUp } from './cleanup.js';
import { startCli, untilOutput } from './cli.js';

export const MODERN = '2026-07-28';

let lastId = 0;

export const legacyRequest = (method, params) => ({ jsonrpc: '2.0', id: ++lastId, method, params });

export const modernRequest = (method, { _meta, ...params } = {}, capabilities = {}) =>
  legacyRequest(method, {
    ...params,
    _meta: {
      'io.modelcontextprotocol/protocolVersion': MODERN,
      'io.modelcontextprotocol/clientCapabilities': capabilities,
      ..._meta,
    },
  });

export const initializeRequest = (protocolVersion, capabilities = {}) =>
  legacyRequest('initialize', { protocolVersion, capabilities, clientInfo: { name: 'test', version: '1' } });

export const notification = (method, params) => ({ jsonrpc: '2.0', method, params });

export const textOf = (result) => result.content.map((block) => block.text).join('\n');

/** `mcprig serve` on stdio. `messages()` is every line that it has written, parsed. */
export function serveStdio(path, args = [], options = {}) {
  const server = startCli(['serve', path, ...args], options);
  server.messages = () =>
    server.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  server.send = (message) =>
    server.child.stdin.write(`${typeof message === 'string' ? message : JSON.stringify(message)}\n`);
  server.next = async (test) => {
    await untilOutput(server.child.stdout, () => server.messages().some(test));
    return server.messages().find(test) ?? expect.fail(`The server ended: ${server.stderr}`);
  };
  server.ask = (message) => {
    server.send(message);
    return server.next((reply) => reply.id === message.id && !reply.method);
  };
  server.modern = (method, params, capabilities) => server.ask(modernRequest(method, params, capabilities));
  server.call = async (name, args) => (await server.modern('tools/call', { name, arguments: args })).result;
  return server;
}

const eventData = (text) => [...text.matchAll(/^data: ?(\S.*)\n/gm)].map(([, data]) => JSON.parse(data));

/** Resolves at the response's head. `messages()` grows with an event stream, and `ended` resolves with the whole. */
export function open(url, { method = 'POST', headers = {}, body, agent = false } = {}) {
  const all = { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...headers };
  const sent = request(url, {
    method,
    agent,
    headers: Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined)),
  });
  cleanUp(() => sent.destroy());
  sent.end(typeof body === 'object' && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  return new Promise((resolve, reject) => {
    sent.on('error', reject).on('response', (incoming) => {
      const response = {
        status: incoming.statusCode,
        headers: incoming.headers,
        text: '',
        incoming,
        close: () => sent.destroy(),
      };
      const isStream = incoming.headers['content-type'] === 'text/event-stream';
      response.messages = () =>
        isStream ? eventData(response.text) : response.text ? [JSON.parse(response.text)] : [];
      incoming
        .setEncoding('utf8')
        .on('error', () => {})
        .on('data', (text) => {
          response.text += text;
        });
      response.ended = new Promise((done) => incoming.on('close', done)).then(() => ({
        ...response,
        body: response.messages().at(-1),
      }));
      resolve(response);
    });
  });
}

/** `body` is the last message of the response. */
export const http = async (url, options) => (await open(url, options)).ended;

export const modernHeaders = ({ method, params }) => ({
  'mcp-protocol-version': MODERN,
  'mcp-method': method,
  'mcp-name': params.name ?? params.uri ?? params.taskId,
});

export function postModern(url, method, params, { headers, capabilities, agent } = {}) {
  const body = modernRequest(method, params, capabilities);
  return http(url, { body, agent, headers: { ...modernHeaders(body), ...headers } });
}

/** A legacy session over HTTP. */
export async function openSession(url, revision = '2025-11-25', capabilities = {}) {
  const greeting = await http(url, { body: initializeRequest(revision, capabilities) });
  const headers = { 'mcp-session-id': greeting.headers['mcp-session-id'] };
  const post = (body) => http(url, { body, headers });
  await post(notification('notifications/initialized'));
  return { greeting, headers, post, ask: async (method, params) => (await post(legacyRequest(method, params))).body };
}
