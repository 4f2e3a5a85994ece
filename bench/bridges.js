// The bridges, each set up as its manual says for a server of that era, with logging and buffering off. A bridge has:
//   toHttp({ server, era, port })  the command that serves a stdio server, given as Node's arguments, on HTTP
//   toStdio({ url, era })          the command that serves an HTTP server on stdio
import { fileURLToPath } from 'node:url';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const peer = (script, ...args) => ({
  args: [here(`node_modules/${script}`), ...args],
  env: { NODE_ENV: 'production' },
});

const supergateway = (...args) => peer('supergateway/dist/index.js', ...args, '--logLevel', 'none');

export const peerBridges = [
  {
    id: 'mcp-proxy',
    label: 'mcp-proxy',
    toHttp: ({ server, era, port }) =>
      peer(
        'mcp-proxy/dist/bin/mcp-proxy.mjs',
        ...['--host', '127.0.0.1', '--port', String(port), '--server', 'stream', '--no-eventStore'],
        ...['--upstreamProtocol', era, '--', process.execPath, ...server],
      ),
  },
  {
    id: 'supergateway',
    label: 'supergateway',
    // Without --stateful it starts the server for each legacy request. It has no flag to listen only on loopback.
    toHttp: ({ server, port }) =>
      supergateway(
        ...['--stdio', [process.execPath, ...server].map((word) => JSON.stringify(word)).join(' ')],
        ...['--outputTransport', 'streamableHttp', '--stateful', '--port', String(port)],
      ),
    toStdio: ({ url }) => supergateway('--streamableHttp', url),
  },
  {
    id: 'mcp-remote',
    label: 'mcp-remote',
    toStdio: ({ url, era }) =>
      peer(
        'mcp-remote/dist/proxy.js',
        ...[url, '--silent', '--transport', 'http-only', '--protocol', era === 'modern' ? 'auto' : 'legacy'],
      ),
  },
];

const proxy = (...args) => ({ args: [here('../bin/mcprig.js'), 'proxy', ...args] });

/** With its defaults, so it finds the era by itself. */
export const mcprigBridge = {
  toHttp: ({ server, port }) => proxy('--http', `127.0.0.1:${port}`, '--', process.execPath, ...server),
  toStdio: ({ url }) => proxy(url),
};
