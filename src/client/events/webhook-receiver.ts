// An endpoint on loopback for webhook deliveries. It passes on only what is signed with a subscription's secret.
import { randomBytes } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Webhook } from 'standardwebhooks';
import { usageError } from '../../common/errors.ts';
import { isObject, tryParseExact } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { parseWebUrl, withoutFinalSlash } from '../../common/network.ts';
import { readAtMost } from '../../common/streams.ts';
import { quote } from '../../common/text.ts';
import { type Envelope, type EventOccurrence, envelope, occurrence } from '../../protocol/events.ts';
import { MODERN } from '../../protocol/revisions.ts';
import { listen } from '../../transport/http-listener.ts';

export interface ReceiverOptions {
  /** The default is a free one. */
  port?: number | undefined;
  /** A private key and its certificate, in PEM. Without it the receiver speaks plain HTTP, which most servers refuse. */
  certificate?: string | undefined;
  /** The URL at which servers reach the port, such as a tunnel's. */
  publicUrl?: string | undefined;
}

/** Returns false if it cannot take the delivery now. The server then tries again. */
type OnDelivery = (body: EventOccurrence | Exclude<Envelope, { type: 'verification' }>) => boolean;

export interface WebhookReceiver extends AsyncDisposable {
  readonly url: string;
  /** An endpoint for one subscription, with a new secret. It answers the server's verification itself. */
  open(onDelivery: OnDelivery): { url: string; secret: string; close(): void };
  close(): Promise<void>;
}

interface Endpoint {
  verifier: Webhook;
  onDelivery: OnDelivery;
}

async function answer(request: IncomingMessage, endpoint: Endpoint | undefined): Promise<[number, object?]> {
  if (!endpoint) return [410];
  if (request.method !== 'POST') return [405];
  const bytes = await readAtMost(request.iterator({ destroyOnReturn: false }), limits.receivedWebhookBytes);
  if (!bytes) return [413];
  try {
    endpoint.verifier.verify(bytes, request.headers as Record<string, string>, { jsonParse: false });
  } catch {
    return [401];
  }
  const parsed = tryParseExact(bytes.toString());
  if (!isObject(parsed) || ('type' in parsed ? envelope : occurrence).at(MODERN).check(parsed)) return [400];
  const body = parsed as EventOccurrence | Envelope;
  if ('type' in body && body.type === 'verification') return [200, { challenge: body.challenge }];
  return [endpoint.onDelivery(body) ? 204 : 503];
}

export async function startReceiver({ port = 0, certificate, publicUrl }: ReceiverOptions): Promise<WebhookReceiver> {
  if (publicUrl !== undefined && !parseWebUrl(publicUrl))
    throw usageError('usage', `${quote(publicUrl)} is not a URL.`, 'Write it like https://hooks.example.com');
  const endpoints = new Map<string, Endpoint>();
  const handle = (request: IncomingMessage, response: ServerResponse): void => {
    // A tunnel may keep or strip the path of its own URL.
    answer(request, endpoints.get(request.url?.split('/').at(-1) ?? '')).then(
      ([status, body]) => {
        request.resume();
        response.writeHead(status, body && { 'content-type': 'application/json' }).end(body && JSON.stringify(body));
      },
      () => response.destroy(),
    );
  };
  const listener = await listen({ hostname: '127.0.0.1', port }, handle, certificate);
  const url = withoutFinalSlash(publicUrl ?? listener.origin);
  const close = (): Promise<void> => listener.close(Promise.resolve());
  return {
    url,
    open(onDelivery) {
      const path = randomBytes(12).toString('hex');
      const secret = `whsec_${randomBytes(32).toString('base64')}`;
      endpoints.set(path, { verifier: new Webhook(secret), onDelivery });
      return { url: `${url}/${path}`, secret, close: () => void endpoints.delete(path) };
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
