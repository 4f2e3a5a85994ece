// mcp-lite (legacy HTTP only) with plain JSON Schema, against which it does not validate arguments.
import { InMemorySessionAdapter, McpServer, StreamableHttpTransport } from 'mcp-lite';
import { echo } from '../catalog.js';
import { serveFetch, serverInfo, tools } from './setup.js';

const server = new McpServer(serverInfo);
for (const { name, ...definition } of tools) server.tool(name, { ...definition, handler: echo });

const sessionAdapter = new InMemorySessionAdapter({ maxEventBufferSize: 1024 });
const handle = new StreamableHttpTransport({ sessionAdapter }).bind(server);

await serveFetch((request) => handle(request));
