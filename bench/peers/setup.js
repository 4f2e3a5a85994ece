// Every server here starts as `node <file> [tool count] [port]`, and speaks stdio when given no port.
// Each imports its transport on use, so that start-up and memory pay for one transport only.
import { description, inputSchema, toolNames } from '../catalog.js';

const [toolCount = 1, givenPort] = process.argv.slice(2).map(Number);

export const port = givenPort;
export const hostname = '127.0.0.1';
export const serverInfo = { name: 'bench', version: '1.0.0' };
export const tools = toolNames(toolCount).map((name) => ({ name, description, inputSchema }));

/** Serves a fetch handler on Hono's Node adapter alone, with no router or middleware in front. */
export async function serveFetch(fetch) {
  const { serve } = await import('@hono/node-server');
  serve({ fetch, port, hostname });
}
