// mcprig's fetch handler, behind the adapter that the peers' fetch handlers have. It validates arguments.
import { createFetchHandler } from '../../dist/index.js';
import { echo } from '../catalog.js';
import { serveFetch, serverInfo, tools } from './setup.js';

const mcp = await createFetchHandler({
  ...serverInfo,
  tools: tools.map((tool) => ({ ...tool, run: async (args) => echo(args) })),
});
await serveFetch(mcp.fetch);
