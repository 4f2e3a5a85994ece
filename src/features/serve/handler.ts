// `serve --http` as a handler in an application's own web server.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { sendError } from '../../transport/http-adapter.ts';
import { NodeRequest, NodeResponse } from '../../transport/node-http.ts';
import type { HandlerOptions } from './handler-options.ts';
import { isLoopbackAddress } from './handler-router.ts';
import { type HandlerControls, type HandlerSource, startHandler } from './handler-start.ts';

/** Express adds these to Node's own request. */
type ExpressRequest = IncomingMessage & { body?: unknown; originalUrl?: string };

/** Fastify wraps it instead. */
interface FastifyRequest {
  raw: IncomingMessage;
  body?: unknown;
}

interface FastifyReply {
  raw: ServerResponse;
  hijack(): unknown;
  getHeaders(): Record<string, string | number | string[] | undefined>;
}

/** A request listener for `node:http`, and a route handler for Express or Fastify. */
export interface McpHandler extends HandlerControls {
  (request: IncomingMessage | FastifyRequest, response: ServerResponse | FastifyReply): void;
}

/** A Unix socket has no address. A closed socket has none either, and may have been remote. */
const isLocal = ({ localAddress, destroyed }: Socket): boolean =>
  localAddress === undefined ? !destroyed : isLoopbackAddress(localAddress);

function hijack(reply: FastifyReply): ServerResponse {
  reply.hijack();
  // What the application's hooks have set, such as security headers, would be lost with the reply.
  for (const [name, value] of Object.entries(reply.getHeaders()))
    if (value !== undefined) reply.raw.setHeader(name, value);
  return reply.raw;
}

/** Turns a body parser's result back into bytes. `undefined` if there is none, or it cannot be written as JSON. */
function bytesOf(body: unknown): Buffer | undefined {
  try {
    return Buffer.isBuffer(body) ? body : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  } catch {
    return undefined;
  }
}

export async function createHandler<Original>(
  source: HandlerSource,
  options: HandlerOptions<Original> = {},
): Promise<McpHandler> {
  const { route, ...controls } = await startHandler('createHandler', source, options);
  const handle = (original: ExpressRequest | FastifyRequest, reply: ServerResponse | FastifyReply): void => {
    const request: ExpressRequest = 'raw' in original ? original.raw : original;
    const response = new NodeResponse('hijack' in reply ? hijack(reply) : reply);
    const isBodyRead = request.readableEnded && request.method === 'POST';
    const body = isBodyRead ? bytesOf(original.body) : undefined;
    if (isBodyRead && !body) {
      const message = 'The application has read the body, and left no usable JSON in request.body.';
      sendError(response, 400, `${message} Send a JSON-RPC message, or mount the handler before that code.`);
    } else
      route(new NodeRequest(request, body, original, request.originalUrl), response, () => isLocal(request.socket));
  };
  return Object.assign(handle, controls);
}
