// What is sent to every side, and what the answer must be. A request is { method, params, capabilities?, accepts(result) }.
import { isDeepStrictEqual } from 'node:util';
import { description, inputSchema, toolNames } from '../catalog.js';

const clientInfo = { name: 'bench', version: '1.0.0' };

// 2025-06-18 is the newest legacy revision that every peer speaks.
export const revisions = { modern: '2026-07-28', legacy: '2025-06-18' };

const modernMeta = {
  'io.modelcontextprotocol/protocolVersion': revisions.modern,
  'io.modelcontextprotocol/clientInfo': clientInfo,
  'io.modelcontextprotocol/clientCapabilities': {},
};

export const initialize = {
  method: 'initialize',
  params: { protocolVersion: revisions.legacy, capabilities: {}, clientInfo },
  accepts: (result) => result.protocolVersion === revisions.legacy,
};

export const initialized = '{"jsonrpc":"2.0","method":"notifications/initialized"}';

/** The text of a successful result with one text block. */
export function textOf({ content, isError }) {
  return !isError && content?.length === 1 && content[0].type === 'text' ? content[0].text : undefined;
}

/** Calls the last of the tools, so that a search through them all would show. */
export const callEcho = ({ toolCount = 1, text = 'Hello, world' } = {}) => ({
  method: 'tools/call',
  params: { name: toolNames(toolCount).at(-1), arguments: { text } },
  accepts: (result) => textOf(result) === text,
});

// Sides may add keywords of their own, such as `$schema`.
const isEchoTool = (tool) =>
  tool.description === description &&
  Object.entries(inputSchema).every(([keyword, value]) => isDeepStrictEqual(tool.inputSchema[keyword], value));

export const listTools = ({ toolCount = 1 } = {}) => ({
  method: 'tools/list',
  params: {},
  accepts: ({ tools }) =>
    isDeepStrictEqual(tools?.map((tool) => tool.name).sort(), toolNames(toolCount).sort()) && tools.every(isEchoTool),
});

// Ids never repeat, and have nine digits so that they stand out in an answer and a request keeps one length.
let lastId = 100_000_000;
export const nextId = () => ++lastId;

/** Serialises a request once, and returns a function that gives its JSON under an id. */
export function encoder({ method, params, capabilities }, era) {
  const _meta = capabilities
    ? { ...modernMeta, 'io.modelcontextprotocol/clientCapabilities': capabilities }
    : modernMeta;
  const rest = JSON.stringify({ method, params: era === 'modern' ? { ...params, _meta } : params }).slice(1);
  return (id) => `{"jsonrpc":"2.0","id":${id},${rest}`;
}

export const wrongAnswer = (request, text) => new Error(`wrong answer to ${request.method}\n${text.slice(0, 500)}`);

/** Returns the result in a response, or throws if it is not the right one. */
export function checkedResult(request, response, idMatches) {
  if (idMatches && response.result && request.accepts(response.result)) return response.result;
  throw wrongAnswer(request, JSON.stringify(response));
}
