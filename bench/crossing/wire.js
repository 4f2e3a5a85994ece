// What the host and the server agree on. Both write their own frames, so that no SDK changes a value.
export const REVISIONS = { legacy: '2025-11-25', modern: '2026-07-28' };
export const NS = 'io.modelcontextprotocol';

export const NOTE = 'crossing://note';
export const PAGE = { uri: 'ui://crossing/page', mimeType: 'text/html;profile=mcp-app', text: '<!doctype html>' };
export const ERROR = { code: 4711, message: 'Out of paper', data: { tray: 2 } };
export const META = { 'example.com/trace': { hops: [1, 2] } };
export const SCHEMA = {
  type: 'object',
  $defs: { word: { type: 'string', 'x-vendor': true } },
  properties: { text: { $ref: '#/$defs/word' } },
};

/** For each kind of input request: its method and params, and the host's response. */
export const INPUT = {
  elicitation: {
    method: 'elicitation/create',
    params: { message: 'Name?', requestedSchema: { type: 'object', properties: { name: { type: 'string' } } } },
    response: { action: 'accept', content: { name: 'Ada' } },
  },
  sampling: {
    method: 'sampling/createMessage',
    params: { messages: [{ role: 'user', content: { type: 'text', text: 'Hello' } }], maxTokens: 5 },
    response: { role: 'assistant', content: { type: 'text', text: 'Hi' }, model: 'none' },
  },
  roots: { method: 'roots/list', params: {}, response: { roots: [{ uri: 'file:///project' }] } },
};

/** Stands for 2^53 + 1 in a message. It is a bare number on the wire, which `JSON.parse` would round. */
export const BIG = '<big integer>';
const DIGITS = '9007199254740993';

export const encode = (message) => JSON.stringify({ jsonrpc: '2.0', ...message }).replaceAll(`"${BIG}"`, DIGITS);
export const decode = (frame) => JSON.parse(frame.replaceAll(`:${DIGITS}`, `:"${BIG}"`));
