import { compose } from '../../../src/features/proxy/compose.ts';
import { ownRequester } from '../../../src/features/proxy/upstream.ts';
import { Fault } from '../../../src/protocol/faults.ts';
import { LISTS } from '../../../src/protocol/methods.ts';

export const LEGACY = { revision: '2025-11-25', capabilities: {} };
export const MODERN = { revision: '2026-07-28', capabilities: {} };

export const tool = (name, more) => ({ name, inputSchema: { type: 'object' }, ...more });

export const entry = (name, asWritten) => ({ name, filled: {}, asWritten: { exposes: () => true, ...asWritten } });

/** An upstream made of plain data, which a test may change at any time. Its lists have one item a page. */
export function fakeServer(data = {}) {
  const server = { requests: [], notifications: [], subscriptions: [], handlers: {}, ...data };
  const down = new Fault('unavailable', 'It exited.');
  server.description = () => ({
    serverInfo: { name: server.name ?? 'fake', version: '1' },
    instructions: server.instructions,
    capabilities: {
      ...(server.tools && { tools: {} }),
      ...(server.prompts && { prompts: {} }),
      ...((server.resources ?? server.resourceTemplates) && { resources: {} }),
      ...server.capabilities,
    },
  });
  const answer = (method, params, requester) => {
    if (server.isDown) return down;
    const list = Object.keys(LISTS).find((key) => LISTS[key] === method);
    if (!list) server.requests.push({ method, ...params });
    if (server.handlers[method]) return server.handlers[method](params, requester);
    if (!list) return { from: server };
    if (!server[list]) return new Fault('internal', 'Method not found', undefined, -32601);
    const at = Number(params.cursor ?? 0);
    const nextCursor = at + 1 < server[list].length ? String(at + 1) : undefined;
    return { [list]: server[list].slice(at, at + 1), nextCursor, ...server.hint };
  };
  server.upstream = {
    describe: () => Promise.resolve(server.started).then(() => (server.isDown ? down : server.description())),
    request(method, params, requester) {
      const result = answer(method, params, requester);
      requester.onServerResult?.(result);
      return result;
    },
    async subscribe(filter, requester) {
      server.subscriptions.push({ filter, requester });
      return filter;
    },
    notify: (method) => server.notifications.push(method),
    close: async () => {},
  };
  server.open = (events) => Object.assign(server, { events }).upstream;
  return server;
}

/** A host of these servers. The key '' is a single server that keeps its names. */
export async function hostOf(servers, policy = {}, client = LEGACY) {
  const host = { warnings: [], notifications: [] };
  const targets = Object.entries(servers).map(([name, server]) => ({
    name: name || undefined,
    target: { command: 'fake', entry: server.entry },
    commandLine: `mcp.json:${name}`,
    otherNames: Object.values(servers).flatMap((other) => (other !== server && other.entry?.name) || []),
  }));
  const warn = (message) => host.warnings.push(message);
  const open = await compose(targets, ({ name = '' }) => servers[name].open, policy, warn);
  const notify = (method, params) => host.notifications.push({ method, ...params });
  const upstream = open({ notify, ask: async () => ({}), onState() {} }, 'session');
  const requester = { ...ownRequester(client), notify };
  const request = async (method, params = {}) => upstream.request(method, params, requester);
  return Object.assign(host, {
    upstream,
    request,
    describe: () => upstream.describe(client),
    subscribe: (filter) => upstream.subscribe(filter, requester),
    call: (name) => request('tools/call', { name }),
    read: (uri) => request('resources/read', { uri }),
    names: async (list = 'tools') =>
      (await request(LISTS[list]))[list].map((item) => item.uriTemplate ?? item.uri ?? item.name),
  });
}
