// The webhook subscriptions of one run. Each has its own path on our listener, which decides how that answers.
import { randomBytes } from 'node:crypto';
import { stop, untested } from '../../../checks/check.ts';
import type { CheckContext } from '../../../checks/harness/check-context.ts';
import { requestFor, rightfulRefusal, type Subscription, subscriptionsIn } from '../../../checks/harness/events.ts';
import type { RawConnection } from '../../../checks/harness/raw-connection.ts';
import type { Reply } from '../../../checks/harness/reply.ts';
import { type Delivery, WebhookListener } from '../../../checks/harness/webhook-listener.ts';
import type { JsonObject } from '../../../common/json.ts';

/** If we cannot unsubscribe, it is over soon. */
const TTL_MS = 5 * 60_000;

export const PATHS = {
  healthy: '/healthy',
  /** Answers a challenge with `PRIVATE_TEXT`. */
  silent: '/silent',
  moved: '/moved',
  /** Where `moved` redirects to. */
  target: '/target',
  /** These three pass verification, and then answer each event with their status. */
  gone: '/410',
  tooLarge: '/413',
  busy: '/503',
} as const;

export const PRIVATE_TEXT = 'mcprig-conformance-response';

export const secretOf = (bytes: number): string => `whsec_${randomBytes(bytes).toString('base64')}`;

export class WebhookSession {
  readonly secret = secretOf(32);
  readonly subscriptions: [Subscription, ...Subscription[]];
  readonly listener: WebhookListener;
  readonly #context: CheckContext;
  readonly #granted = new Map<string, [url: string, Subscription]>();

  constructor(context: CheckContext, subscriptions: [Subscription, ...Subscription[]]) {
    this.#context = context;
    this.subscriptions = subscriptions;
    this.listener = new WebhookListener((delivery) => this.#respond(delivery), context.server.settings.webhookCert);
  }

  /** An unauthenticated or forbidden request may get HTTP 401 or 403, so this judges no answer. */
  async subscribe(
    url: string,
    { secret = this.secret, subscription = this.subscriptions[0], connection }: SubscribeOptions = {},
  ): Promise<Reply> {
    const params = { delivery: { mode: 'webhook', url, secret: secret ?? undefined }, cursor: null, ttlMs: TTL_MS };
    const reply = await this.#ask('events/subscribe', subscription, params, connection);
    if (reply.result && connection) await this.unsubscribe(url, subscription, connection);
    else if (reply.result) this.#granted.set(`${url} ${subscription.name}`, [url, subscription]);
    return reply;
  }

  unsubscribe(url: string, subscription = this.subscriptions[0], connection?: RawConnection): Promise<Reply> {
    if (!connection) this.#granted.delete(`${url} ${subscription.name}`);
    return this.#ask('events/unsubscribe', subscription, { delivery: { url } }, connection);
  }

  /** Stops the check if the server will not let this caller subscribe at all. */
  requireAllowed(reply: Reply): Reply {
    const refusal = reply.code !== -32602 && rightfulRefusal(this.subscriptions[0], reply);
    return refusal ? stop(refusal) : reply;
  }

  async close(): Promise<void> {
    // The run may have ended because the server stopped answering.
    const all = this.#context.isConnected ? [...this.#granted.values()] : [];
    await Promise.allSettled(all.map(([url, subscription]) => this.unsubscribe(url, subscription)));
    this.listener.close();
  }

  async #ask(method: string, subscription: Subscription, more: JsonObject, other?: RawConnection): Promise<Reply> {
    const request = requestFor(subscription, more);
    const connection = other ?? (await this.#context.connection());
    const reply = await connection.ask(method, this.#context.timeoutMs, ...request);
    if (connection.lost) return this.#context.lose(connection, connection.lost, reply);
    return reply.isAnswered || (reply.status ?? 200) >= 300
      ? reply
      : stop(untested(`${method} got no response in time.`, 'Raise --timeout.'));
  }

  #respond({ method, path, body }: Delivery) {
    if (path === PATHS.moved) return { status: 307, headers: { location: this.listener.url(PATHS.target) } };
    if (path === PATHS.silent) return { status: 200, body: JSON.stringify({ challenge: PRIVATE_TEXT }) };
    // Such as for the well-known document, which would verify every path.
    if (method === 'GET') return { status: 404 };
    if (body.type === 'verification') return { status: 200, body: JSON.stringify({ challenge: body.challenge }) };
    return { status: /^\/\d{3}$/.test(path) ? Number(path.slice(1)) : 200 };
  }
}

interface SubscribeOptions {
  /** `null` sends none. */
  secret?: string | null;
  subscription?: Subscription;
  /** Of another caller. What it is granted is ended at once. */
  connection?: RawConnection;
}

async function openSession(context: CheckContext): Promise<WebhookSession> {
  const subscriptions = await subscriptionsIn(context, 'webhook');
  // On another machine, a loopback URL would name one of that machine's own services.
  if (!context.server.isLocal)
    stop(untested('A remote server cannot reach a listener on this machine.', 'Run the server on loopback.'));
  const session = new WebhookSession(context, subscriptions);
  await session.listener.listen();
  context.atEnd.push(() => session.close());
  return session;
}

export const webhookSession = (context: CheckContext): Promise<WebhookSession> => context.once(openSession);
