// The only callback that a check gives a server: a listener of our own on loopback.
import { once } from 'node:events';
import { createServer as createHttpServer, type IncomingHttpHeaders, type RequestListener } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { type JsonObject, objectOr } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { readFrame } from '../frame.ts';

export interface Delivery {
  method: string | undefined;
  path: string;
  headers: IncomingHttpHeaders;
  bytes: Buffer;
  body: JsonObject;
  receivedAt: number;
}

export type Respond = (delivery: Delivery) => { status: number; headers?: Record<string, string>; body?: string };

export class WebhookListener {
  /** TCP connections, which show that the server tried even if no TLS handshake succeeds. */
  connections = 0;
  readonly deliveries: Delivery[] = [];
  readonly #server;

  /** `pem` has a key and its certificate. Without it the listener speaks plain HTTP. */
  constructor(respond: Respond, pem: string | undefined) {
    const handle: RequestListener = (request, response) => {
      const chunks: Buffer[] = [];
      let size = 0;
      request.on('data', (chunk: Buffer) => {
        size += chunk.length;
        if (size > limits.checkedWebhookBytes) request.destroy();
        else chunks.push(chunk);
      });
      request.on('end', () => {
        const { method, url: path = '', headers } = request;
        const bytes = Buffer.concat(chunks);
        const body = objectOr(readFrame(bytes.toString()));
        const delivery = { method, path, headers, bytes, body, receivedAt: Date.now() };
        if (this.deliveries.length < limits.followedEvents) this.deliveries.push(delivery);
        const answer = respond(delivery);
        response.writeHead(answer.status, { 'content-type': 'application/json', ...answer.headers }).end(answer.body);
      });
    };
    this.#server = pem ? createHttpsServer({ key: pem, cert: pem }, handle) : createHttpServer(handle);
    this.#server.on('connection', () => this.connections++);
  }

  async listen(): Promise<this> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return this;
  }

  url(path: string, scheme = 'https'): string {
    return `${scheme}://127.0.0.1:${(this.#server.address() as AddressInfo).port}${path}`;
  }

  at(path: string): Delivery[] {
    return this.deliveries.filter((each) => each.path === path);
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
