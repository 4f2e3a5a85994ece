// `serve --http` inside someone else's web server.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { pathOf } from '../../common/files.ts';
import { withLinksOfProgram } from '../../common/given-path.ts';
import { limits } from '../../common/limits.ts';
import { isLoopback } from '../../common/network.ts';
import { ProjectVariables } from '../../modules/settings/variables.ts';
import { httpHandler, MCP_PATH, pathIn, refuseHttp } from '../../server/http/http.ts';
import { Server } from '../../server/server.ts';
import { bodiesAlreadyRead } from '../../transport/http-body.ts';
import { HttpGuard } from '../../transport/http-guard.ts';
import { AuthPolicy, metadataPathOf, TOKEN_VARIABLE } from './auth-policy.ts';
import { type HandlerOptions, httpSettingsOf } from './handler-options.ts';
import { startHosted } from './hosted.ts';
import { guardOptions, type HttpSettings } from './serve-http.ts';
import { locateStore } from './store-location.ts';

/** Express adds these to Node's own request. */
type Request = IncomingMessage & { body?: unknown; originalUrl?: string };

/** Fastify wraps it instead. */
interface WrappedRequest {
  raw: IncomingMessage;
  body?: unknown;
}

interface WrappedReply {
  raw: ServerResponse;
  hijack(): unknown;
  getHeaders(): Record<string, string | number | string[] | undefined>;
}

/** A request listener for `node:http`, and a route handler for Express or Fastify. */
export interface McpHandler {
  (request: IncomingMessage | WrappedRequest, response: ServerResponse | WrappedReply): void;
  /** With an issuer, route this path to the handler too: clients read there where to sign in. */
  readonly metadataPath: string;
  /** Ends its streams, lets running calls finish, and runs each `onShutdown`. Call it before closing the web server. */
  close(): Promise<void>;
}

const WAYS_TO_CHECK = `Give createHandler an issuer, or set ${TOKEN_VARIABLE}; or give it noAuth if something else checks callers.`;

/** A Unix socket has no address. Neither has a socket that has closed, wherever it came from. */
const isLocal = ({ localAddress, destroyed }: Socket): boolean =>
  localAddress === undefined ? !destroyed : localAddress === '::1' || isLoopback(localAddress.replace(/^::ffff:/, ''));

function takeOver(reply: WrappedReply): ServerResponse {
  reply.hijack();
  // What the application's hooks have set, such as security headers, would be lost with the reply.
  for (const [name, value] of Object.entries(reply.getHeaders()))
    if (value !== undefined) reply.raw.setHeader(name, value);
  return reply.raw;
}

/** What a body parser left, as bytes again. Nothing if it left nothing, or something that JSON cannot hold. */
function bytesOf(body: unknown): Buffer | undefined {
  try {
    return Buffer.isBuffer(body) ? body : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  } catch {
    return undefined;
  }
}

async function listenerFor(server: Server, settings: HttpSettings, checking: AuthPolicy) {
  checking.vetAddress(WAYS_TO_CHECK);
  const protection = checking.isOn
    ? await (await import('./protection.ts')).protect(server, settings, checking.fixedToken)
    : undefined;
  const gate = protection?.guard(settings.publicUrl ?? new URL(MCP_PATH, 'http://localhost'));
  const takesRemoteCallers = checking.isOn || settings.open;
  const listener = httpHandler(server, {
    gate,
    guard: new HttpGuard({ ...guardOptions(settings), anyAddress: takesRemoteCallers, wording: 'options' }),
    pathOf({ url, originalUrl = url }: Request) {
      const path = pathIn(originalUrl);
      return path.startsWith('/.well-known/') ? path : MCP_PATH;
    },
  });
  return (request: IncomingMessage, response: ServerResponse, body: unknown): void => {
    if (!takesRemoteCallers && !isLocal(request.socket)) {
      const message = 'This request came from another machine, and nothing would check who calls.';
      refuseHttp(server, response, 403, `${message} ${WAYS_TO_CHECK}`);
      return;
    }
    if (request.readableEnded && request.method === 'POST') {
      const bytes = bytesOf(body);
      if (!bytes) {
        const message = 'The application has read the body, and left no usable JSON in request.body.';
        refuseHttp(server, response, 400, `${message} Send a JSON-RPC message, or mount the handler before that code.`);
        return;
      }
      bodiesAlreadyRead.set(request, bytes);
    }
    listener(request, response);
  };
}

export async function createHandler(target: string | URL, options: HandlerOptions = {}): Promise<McpHandler> {
  const settings = httpSettingsOf(options);
  const project = { ...options, path: pathOf(target) };
  const variables = new ProjectVariables(project.path);
  const { stateKeys } = variables;
  const checking = new AuthPolicy(settings, WAYS_TO_CHECK, () => variables.settings);
  const sessions = { most: options.maxSessions, idleMs: options.sessionTimeoutMs };
  const store = locateStore({ ...project, path: withLinksOfProgram(project.path) });
  const server = new Server({ ...options, sessions, store, stateKeys, vet: checking.vet });
  const hosted = await startHosted(server, project, variables);
  const listener = await listenerFor(server, settings, checking).catch(async (error) => {
    await hosted.close(0);
    throw error;
  });
  const handle = (request: Request | WrappedRequest, response: ServerResponse | WrappedReply): void =>
    listener(
      'raw' in request ? request.raw : request,
      'hijack' in response ? takeOver(response) : response,
      request.body,
    );
  return Object.assign(handle, {
    metadataPath: metadataPathOf(settings.publicUrl?.pathname ?? MCP_PATH),
    close: () => hosted.close(limits.drainMs),
  });
}
