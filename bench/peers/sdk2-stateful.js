// The tools of modules/stateful.mcp.ts that the official SDK can serve, with its own helper to sign `requestState`.
import {
  acceptedContent,
  createMcpHandler,
  createRequestStateCodec,
  inputRequired,
  Server,
} from '@modelcontextprotocol/server';
import { echo } from '../catalog.js';
import { serveFetch, serverInfo } from './setup.js';

const codec = createRequestStateCodec({ key: crypto.getRandomValues(new Uint8Array(32)) });
const requestedSchema = { type: 'object', properties: { confirm: { type: 'boolean' } }, required: ['confirm'] };

async function ask(args, { mcpReq }) {
  if (mcpReq.requestState() && acceptedContent(mcpReq.inputResponses, 'confirm')?.confirm) return echo(args);
  const inputRequests = { confirm: inputRequired.elicit({ message: 'Go on?', requestedSchema }) };
  return inputRequired({ inputRequests, requestState: await codec.mint({ asked: 'confirm' }) });
}

const tools = {
  echo,
  ask,
  askAgain: ask,
  touch() {
    handler.notify.resourceUpdated('bench://watched');
    return echo({ text: 'Touched' });
  },
  heap() {
    globalThis.gc();
    return echo({ text: String(process.memoryUsage().heapUsed) });
  },
};

function createServer() {
  const capabilities = { tools: {}, resources: { subscribe: true } };
  const server = new Server(serverInfo, { capabilities, requestState: { verify: codec.verify } });
  server.setRequestHandler('tools/call', ({ params }, context) => tools[params.name](params.arguments, context));
  return server;
}

const handler = createMcpHandler(createServer, { legacy: 'reject', maxSubscriptions: 10_000 });
await serveFetch(async (request) => handler.fetch(request, { parsedBody: await request.json() }));
