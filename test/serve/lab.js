import { join } from 'node:path';
import { serveHttp } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { modernHeaders, open, postModern, serveStdio } from '../support/wire.js';

export const LAB = repoPath('test/serve/fixtures/lab.mcp.js');
export const SECRET = 'correct-horse-battery';
export const LEGACY = ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25'];

/** Servers of one module that shared a store would hear each other's changes. They do share the cache, to compile once. */
export const alone = () => ({ env: { LAB_API_KEY: SECRET, MCPRIG_STORE: join(project(), 'store.db') } });

export const labOnStdio = (args) => serveStdio(LAB, args, alone());

export async function labOnHttp(args) {
  const server = await serveHttp(LAB, args, alone());
  server.post = (method, params, options) => postModern(server.url, method, params, options);
  server.modern = async (method, params) => (await server.post(method, params)).body;
  server.call = async (name, args) => (await server.modern('tools/call', { name, arguments: args })).result;
  server.open = (body) => open(server.url, { body, headers: modernHeaders(body) });
  return server;
}

export const failureOf = (result) => result.isError && result._meta['mcprig/error'];
export const paramsOf = (messages, method) =>
  messages.filter((each) => each.method === method).map((each) => each.params);
