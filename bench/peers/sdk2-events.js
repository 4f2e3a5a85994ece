// modules/events.mcp.ts on the official SDK's extension, which keeps its events in memory.
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { EventsExtension } from '@modelcontextprotocol/server/ext/events';
import { z } from 'zod';
import { echo } from '../catalog.js';
import { serveFetch, serverInfo } from './setup.js';

const room = z.object({ room: z.string() });
const events = new EventsExtension({ maxSubscriptions: 10_000 });
const touched = events.registerEvent('touched', {
  emitOnly: true,
  inputSchema: room,
  payloadSchema: room,
  match: (_context, { data }, args) => data.room === args.room,
});

async function touch() {
  await touched.emit({ data: { room: 'bench' } });
  return echo({ text: 'Touched' });
}

function createServer() {
  const server = new McpServer(serverInfo, { extensions: [events] });
  server.registerTool('touch', {}, touch);
  return server;
}

const handler = createMcpHandler(createServer, { legacy: 'reject' });
await serveFetch(async (request) => handler.fetch(request, { parsedBody: await request.json() }));
