// tmcp takes arguments only through a schema adapter. Valibot is the one that it already loads for itself.
import { ValibotJsonSchemaAdapter } from '@tmcp/adapter-valibot';
import { McpServer } from 'tmcp';
import * as v from 'valibot';
import { echo } from '../catalog.js';
import { port, serveFetch, serverInfo, tools } from './setup.js';

const server = new McpServer(serverInfo, { adapter: new ValibotJsonSchemaAdapter(), capabilities: { tools: {} } });
const schema = v.object({ text: v.string() });
for (const { name, description } of tools) server.tool({ name, description, schema }, echo);

if (port) {
  const { HttpTransport } = await import('@tmcp/transport-http');
  const transport = new HttpTransport(server, { path: null });
  await serveFetch((request) => transport.respond(request));
} else {
  const { StdioTransport } = await import('@tmcp/transport-stdio');
  new StdioTransport(server).listen();
}
