import { mcpEndpoint } from '../../server/http/mcp-endpoint.ts';
import type { Endpoint } from '../../server/http/router.ts';
import type { Server } from '../../server/server.ts';
import { enableAuthOn } from './server-auth.ts';

/** The endpoint of a server of modules or definitions. Its card has no instructions, since those may need a token. */
export const serverEndpoint = (server: Server): Endpoint =>
  mcpEndpoint(server, {
    enableAuth: enableAuthOn(server),
    card: () => ({
      info: server.catalog.info,
      revisions: server.revisions,
      description: 'An MCP server.',
      package: server.catalog.publicPackage?.(),
    }),
  });
