// A server for the bundled client. Its tool elicits a date and does not check it, so only the client can refuse one.
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

// `format` and `minLength` each make Ajv's validator import a package.
const requestedSchema = { type: 'object', properties: { day: { type: 'string', format: 'date', minLength: 10 } } };
const inputRequests = { when: { method: 'elicitation/create', params: { message: 'When?', requestedSchema } } };
const cacheable = { resultType: 'complete', ttlMs: 0, cacheScope: 'private' };

const results = {
  'server/discover': () =>
    JSON.stringify({ ...cacheable, supportedVersions: ['2026-07-28'], capabilities: { tools: {} } }),
  'tools/list': () => JSON.stringify({ ...cacheable, tools: [{ name: 'book', inputSchema: { type: 'object' } }] }),
  'tools/call': ({ inputResponses }) =>
    inputResponses
      ? `{"resultType":"complete","content":[],"structuredContent":{"day":"${inputResponses.when.content.day}","id":9007199254740993}}`
      : JSON.stringify({ resultType: 'input_required', inputRequests }),
};

function respond(request) {
  const { id, method, params } = JSON.parse(request);
  if (id === undefined) return '';
  const outcome = results[method] ? `"result":${results[method](params)}` : '"error":{"code":-32601,"message":"No"}';
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${outcome}}\n`;
}

export const httpServer = () =>
  createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const body = respond(await text(request));
    response.writeHead(body ? 200 : 202, { 'content-type': 'application/json' }).end(body);
  });

if (process.argv[1] === import.meta.filename)
  createInterface(process.stdin).on('line', (line) => process.stdout.write(respond(line)));
