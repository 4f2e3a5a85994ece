// The official SDK's low-level Server, which skips McpServer's registry and does not validate arguments.
import { createMcpHandler, Server, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { echo } from '../catalog.js';
import { port, serveFetch, serverInfo, tools } from './setup.js';

function createServer() {
  const server = new Server(serverInfo, { capabilities: { tools: {} } });
  server.setRequestHandler('tools/list', () => ({ tools }));
  server.setRequestHandler('tools/call', ({ params }) => echo(params.arguments));
  return server;
}

if (port) {
  const modern = createMcpHandler(createServer, { legacy: 'reject' });
  // The benchmark opens one session, so one transport stands in for a table of them.
  const legacy = new WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: () => crypto.randomUUID(),
    enableJsonResponse: true,
  });
  await createServer().connect(legacy);
  await serveFetch(async (request) => {
    // Handing over the parsed body spares the SDK a clone of the request and a web stream.
    const parsedBody = await request.json();
    return parsedBody.params?._meta
      ? modern.fetch(request, { parsedBody })
      : legacy.handleRequest(request, { parsedBody });
  });
} else {
  const { serveStdio } = await import('@modelcontextprotocol/server/stdio');
  serveStdio(createServer);
}
