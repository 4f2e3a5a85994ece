// The least that Node can do and still give the right answers: nothing is checked and the list is serialised once.
import { echo } from '../catalog.js';
import { hostname, port, serverInfo, tools } from './setup.js';

const capabilities = { tools: {} };
const cacheable = { resultType: 'complete', ttlMs: 0, cacheScope: 'private' };
const toolList = JSON.stringify({ tools, ...cacheable });

const results = {
  initialize: ({ protocolVersion }) => JSON.stringify({ protocolVersion, capabilities, serverInfo }),
  'server/discover': () =>
    JSON.stringify({
      supportedVersions: ['2026-07-28'],
      capabilities,
      ...cacheable,
      _meta: { 'io.modelcontextprotocol/serverInfo': serverInfo },
    }),
  'tools/list': () => toolList,
  'tools/call': (params) => JSON.stringify({ content: echo(params.arguments).content, resultType: 'complete' }),
};

// Behind a bridge it speaks one era, which follows the port among its arguments.
delete results[{ modern: 'initialize', legacy: 'server/discover' }[process.argv[4]]];

const opening = (id) => `{"jsonrpc":"2.0","id":${JSON.stringify(id)},`;

function answer({ id, method, params }) {
  const result = results[method]?.(params);
  return opening(id) + (result ? `"result":${result}}` : '"error":{"code":-32601,"message":"Method not found"}}');
}

async function serveHttp() {
  const { createServer } = await import('node:http');
  const listEnding = Buffer.from(`"result":${toolList}}`);

  function respond(message, response) {
    if (message.id === undefined) return response.writeHead(202).end();
    response.setHeader('content-type', 'application/json');
    if (message.method === 'initialize') response.setHeader('mcp-session-id', 'floor');
    if (message.method !== 'tools/list') return response.end(Buffer.from(answer(message)));
    // Encoding the list again would cost more than all the rest of the call.
    const start = opening(message.id);
    response.setHeader('content-length', start.length + listEnding.length);
    response.write(start);
    response.end(listEnding);
  }

  createServer((request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => respond(JSON.parse(Buffer.concat(chunks).toString()), response));
  }).listen(port, hostname);
}

function serveStdio() {
  let unfinished = '';
  process.stdin.setEncoding('utf8').on('data', (chunk) => {
    const lines = (unfinished + chunk).split('\n');
    unfinished = lines.pop();
    let answers = '';
    for (const line of lines) {
      const message = JSON.parse(line);
      if (message.id !== undefined) answers += `${answer(message)}\n`;
    }
    if (answers) process.stdout.write(answers);
  });
}

if (port) await serveHttp();
else serveStdio();
