// An ordinary server on an official SDK, set up as its documentation shows: `node sdk.js 1|2 [http|sse]`.
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';

const [major, transport] = process.argv.slice(2);
const sdk = await import(major === '2' ? '@modelcontextprotocol/server' : '@modelcontextprotocol/sdk/server/mcp.js');
const schema = (shape) => (major === '2' ? z.object(shape) : shape);
const text = (value) => ({ type: 'text', text: String(value) });

function build() {
  const server = new sdk.McpServer({ name: `sdk${major}`, version: '1.0.0' });
  const adding = { inputSchema: schema({ a: z.number(), b: z.number() }), outputSchema: schema({ sum: z.number() }) };
  server.registerTool('add', { ...adding, annotations: { readOnlyHint: true } }, ({ a, b }) => ({
    content: [text(JSON.stringify({ sum: a + b }))],
    structuredContent: { sum: a + b },
  }));
  server.registerTool('wait', { inputSchema: schema({ label: z.string().optional() }) }, async () => ({
    content: [text(await sleep(150, 'Done'))],
  }));
  const contents = (uri) => ({ contents: [{ uri: uri.href, text: 'Hello' }] });
  server.registerResource('readme', 'docs://readme', {}, contents);
  server.registerResource('user', new sdk.ResourceTemplate('users://{id}', { list: undefined }), {}, contents);
  server.registerPrompt('greet', { argsSchema: schema({ name: z.string() }) }, ({ name }) => ({
    messages: [{ role: 'user', content: text(`Greet ${name}`) }],
  }));
  return server;
}

async function sdk1Handler() {
  const { StreamableHTTPServerTransport } = await import('@modelcontextprotocol/sdk/server/streamableHttp.js');
  const sessions = new Map();
  return async (request, response) => {
    const id = request.headers['mcp-session-id'];
    if (id) return sessions.has(id) ? sessions.get(id).handleRequest(request, response) : response.writeHead(404).end();
    const session = new StreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (made) => sessions.set(made, session),
      onsessionclosed: (ended) => sessions.delete(ended),
    });
    await build().connect(session);
    return session.handleRequest(request, response);
  };
}

async function sseHandler() {
  const { SSEServerTransport } = await import('@modelcontextprotocol/sdk/server/sse.js');
  const sessions = new Map();
  return async (request, response) => {
    const session = sessions.get(new URL(request.url, 'http://localhost').searchParams.get('sessionId'));
    if (session) return session.handlePostMessage(request, response);
    if (request.method !== 'GET') return response.writeHead(405).end();
    const opened = new SSEServerTransport('/messages', response);
    sessions.set(opened.sessionId, opened);
    return build().connect(opened);
  };
}

if (transport) {
  const sdk2Handler = async () =>
    (await import('@modelcontextprotocol/node')).toNodeHandler(sdk.createMcpHandler(build));
  const handle = await (major === '2' ? sdk2Handler() : transport === 'sse' ? sseHandler() : sdk1Handler());
  const listener = createServer((request, response) =>
    request.headers.origin ? response.writeHead(403).end() : handle(request, response),
  );
  listener.listen(0, '127.0.0.1', () => console.error(`Listening at http://127.0.0.1:${listener.address().port}/mcp`));
} else if (major === '2') {
  (await import('@modelcontextprotocol/server/stdio')).serveStdio(build);
} else {
  await build().connect(new (await import('@modelcontextprotocol/sdk/server/stdio.js')).StdioServerTransport());
}
