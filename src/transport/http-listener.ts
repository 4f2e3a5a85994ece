import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, systemCodeOf, usageError } from '../common/errors.ts';
import { settlesWithin } from '../common/eventually.ts';
import { limits } from '../common/limits.ts';

export interface Address {
  /** As `URL.hostname` gives it, so IPv6 has its brackets. */
  hostname: string;
  port: number;
}

export interface Listener {
  /** Such as `http://127.0.0.1:3000`, with the port that was really bound. */
  origin: string;
  /** Keeps listening until `drained` resolves, so that `/health` still responds, and then lets the last responses finish. */
  close(drained: Promise<void>): Promise<void>;
}

/** Longer than the idle timeout of common load balancers, so that they never reuse a socket that we just closed. */
const KEEP_ALIVE_MS = 76_000;
const LAST_WRITES_MS = 5_000;

const OPTIONS = {
  headersTimeout: limits.headersMs,
  requestTimeout: limits.bodyMs,
  keepAliveTimeout: KEEP_ALIVE_MS,
  connectionsCheckingInterval: 5_000,
  // Mcp-Param-* headers repeat arguments, in base64 if need be.
  maxHeaderSize: 64 * 1024,
};

function createSecureServer(pem: string, handler: RequestListener): Server {
  try {
    return process.getBuiltinModule('node:https').createServer({ ...OPTIONS, key: pem, cert: pem }, handler);
  } catch (error) {
    const fix = 'Give one PEM that holds a private key and its certificate.';
    throw usageError('listen.failed', `The certificate cannot be used: ${messageOf(error)}`, fix);
  }
}

/** With `pem`, a private key and its certificate, it speaks HTTPS. */
export async function listen({ hostname, port }: Address, handler: RequestListener, pem?: string): Promise<Listener> {
  const server = pem === undefined ? createServer(OPTIONS, handler) : createSecureServer(pem, handler);
  try {
    await once(server.listen({ host: hostname.replace(/^\[|\]$/g, ''), port, backlog: 4_096 }), 'listening');
  } catch (error) {
    throw systemCodeOf(error) === 'EADDRINUSE'
      ? usageError(
          'listen.in-use',
          `${hostname}:${port} is already in use.`,
          'Stop what is using it, or give --http another port (0 picks a free one).',
        )
      : usageError(
          'listen.failed',
          `Cannot listen on ${hostname}:${port}: ${messageOf(error)}`,
          'Give --http an address of this machine and a port above 1023.',
        );
  }
  return {
    origin: `${pem === undefined ? 'http' : 'https'}://${hostname}:${(server.address() as AddressInfo).port}`,
    async close(drained) {
      await drained;
      const closed = new Promise((resolve) => server.close(resolve));
      const sweep = setInterval(() => server.closeIdleConnections(), 10);
      if (!(await settlesWithin(LAST_WRITES_MS, closed))) server.closeAllConnections();
      clearInterval(sweep);
    },
  };
}
