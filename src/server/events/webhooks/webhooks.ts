// `events/subscribe` and `events/unsubscribe`, and which instance delivers each subscription.
import { limits } from '../../../common/limits.ts';
import { type DeliveryStatus, eventFault, isWebhookSecret } from '../../../protocol/events.ts';
import { Fault } from '../../../protocol/faults.ts';
import type { ParamsOf } from '../../../protocol/methods.ts';
import { complete, type Outcome } from '../../../protocol/outcome.ts';
import { unguessableId } from '../../../store/ids.ts';
import { KEEP } from '../../../store/table.ts';
import { type Caller, sharesServer } from '../../caller.ts';
import type { Call } from '../../dispatch/call.ts';
import { Quota } from '../../quota.ts';
import { cursorOf } from '../event.ts';
import type { EventHost } from '../host.ts';
import { checkHeaders, Subscriber } from '../subscriber.ts';
import { Delivery, type DeliveryServices } from './delivery.ts';
import { idOf, type Progress, storedCaller, type WebhookRecord, WebhookRecords } from './records.ts';
import { Sender } from './sender.ts';
import { Verifier } from './verifier.ts';

const CHANNEL = 'webhooks';
/** How long deliveries are also signed with a secret that has been replaced. */
const ROTATION_MS = 5 * 60_000;

const NEEDS_CALLER = eventFault('forbidden', 'A webhook subscription needs an authenticated caller.');

const asTime = (ms: number | undefined): string | undefined => (ms === undefined ? ms : new Date(ms).toISOString());

const statusOf = ({ lastDeliveryAt, lastError, failedSince }: Progress): DeliveryStatus => ({
  active: true,
  lastDeliveryAt: asTime(lastDeliveryAt),
  lastError: lastError ?? null,
  failedSince: asTime(failedSince),
});

/** Only a refresh shows that a token is still good, so a subscription does not outlast its token. */
function lifetimeFor(caller: Caller, suggestedMs: number | null = limits.webhookMs): number {
  const { exp } = caller.claims ?? {};
  const tokenMs = typeof exp === 'number' ? exp * 1_000 - Date.now() : Infinity;
  const longestMs = sharesServer(caller) ? Math.min(limits.webhookMs, tokenMs) : limits.maxWebhookMs;
  return Math.floor(Math.max(limits.minWebhookMs, Math.min(Number(suggestedMs ?? Infinity), longestMs)));
}

export class Webhooks implements DeliveryServices {
  readonly host: EventHost;
  readonly records: WebhookRecords;
  readonly sender: Sender;
  readonly #verifier: Verifier;
  readonly #held = new Map<string, Delivery>();
  readonly #quota = new Quota('webhook subscriptions', limits.webhooks, limits.webhooksPerCaller, {
    isCapped: sharesServer,
  });
  /** Instances that have gone, and left only subscriptions whose URLs this one may not reach. */
  readonly #passedOver = new Set<string>();
  readonly #listen: () => Promise<void>;
  #isAdopting = false;

  constructor(host: EventHost, allowed: readonly string[]) {
    const { store } = host.server;
    this.host = host;
    this.records = new WebhookRecords(store);
    this.sender = new Sender(allowed);
    this.#verifier = new Verifier(this.sender);
    this.#listen = store.subscription(CHANNEL, {
      message: (text) => this.#check(JSON.parse(text)),
      gap: () => {
        for (const id of this.#held.keys()) this.#check(id);
      },
    });
  }

  async subscribe(params: ParamsOf<'events/subscribe'>, call: Call): Promise<Outcome> {
    const { caller } = call;
    const { name, arguments: args = {}, delivery } = params;
    const { url, secret, mode = 'webhook' } = delivery;
    if (caller.anonymous && !this.host.server.access) return NEEDS_CALLER;
    const subscriber = await Subscriber.of(this.host, call, params, 'webhook');
    if (caller.anonymous) return NEEDS_CALLER;
    if (mode !== 'webhook')
      return eventFault('unsupported', 'Only a webhook is subscribed to.', { feature: 'deliveryMode', value: mode });
    if (!isWebhookSecret(secret))
      return new Fault('badParams', 'params/delivery/secret must be whsec_ and then 24 to 64 bytes in base64.');
    const problem = this.sender.refusal(url);
    if (problem) return new Fault('badParams', `params/delivery/url ${problem}.`);

    const id = idOf(caller, url, name, args);
    const start = await subscriber.start(params);
    const isLive = (await this.records.get(id)) !== undefined;
    const noRoom = isLive ? undefined : this.#quota.refusal(caller);
    if (noRoom) return eventFault('resourceExhausted', noRoom, { limit: 'subscriptions' });
    // The place is kept during the verification, which many requests could otherwise pass together.
    const release = isLive ? undefined : this.#quota.take(caller);
    try {
      const unverified =
        !isLive && (await this.#verifier.refusal(caller, { url, subscriptionId: id, secrets: [secret] }));
      if (unverified) return unverified;
      const holder = await this.#join();
      const nonce = unguessableId();
      const granted = {
        secret,
        caller: storedCaller(caller),
        expiresAt: Date.now() + lifetimeFor(caller, params.ttlMs),
      };
      const record = (await this.records.update(id, (current) => {
        const { argumentsJson } = subscriber;
        if (!current)
          return {
            name,
            argumentsJson,
            url,
            nonce,
            holder,
            progress: { cursor: cursorOf(start.position) },
            ...granted,
          };
        const replaced = current.secret !== secret && { secret: current.secret, until: Date.now() + ROTATION_MS };
        return { ...current, ...granted, previous: replaced || current.previous };
      })) as WebhookRecord;
      const isNew = record.nonce === nonce;
      if (isNew) this.#hold(id, record);
      else await this.#announce(id);
      const held = this.#held.get(id);
      const progress = held?.nonce === record.nonce ? held.progress : record.progress;
      return complete({
        id,
        refreshBefore: asTime(record.expiresAt),
        cursor: progress.cursor,
        truncated: isNew && start.isTruncated,
        deliveryStatus: isNew ? undefined : statusOf(progress),
      });
    } finally {
      release?.();
    }
  }

  /** It needs no right to the type, which may be gone: a caller can always end what is theirs. */
  async unsubscribe(
    { name, arguments: args = {}, delivery }: ParamsOf<'events/unsubscribe'>,
    call: Call,
  ): Promise<Outcome> {
    if (call.caller.anonymous) return NEEDS_CALLER;
    checkHeaders(call, this.host.server.catalog.events.get(name), args);
    const id = idOf(call.caller, delivery.url, name, args);
    if (!(await this.records.delete(id)))
      return eventFault('notFound', 'There is no such subscription.', { kind: 'subscription' });
    await this.#announce(id);
    return complete({});
  }

  /** Takes over the subscriptions of instances that have ended. A failure is left to the next time. */
  async adopt(): Promise<void> {
    if (this.#isAdopting) return;
    this.#isAdopting = true;
    await this.#adopt().catch(() => {});
    this.#isAdopting = false;
  }

  /** Another instance goes on from what is saved here. */
  async close(): Promise<void> {
    const held = [...this.#held.values()];
    for (const delivery of held) delivery.stop();
    this.sender.close();
    await Promise.allSettled(held.map((delivery) => delivery.save()));
  }

  async #adopt(): Promise<void> {
    const { server } = this.host;
    const holders = await this.records.holders();
    const gone: string[] = [];
    for (const holder of holders)
      if (!this.#passedOver.has(holder) && (await server.cluster.liveness.isGone(holder))) gone.push(holder);
    // Another instance may have taken this one for gone, as after a long outage.
    if (this.#held.size > 0 && !holders.includes(server.cluster.id)) await this.#join();
    if (gone.length === 0) return;
    for (const id of await this.records.ids()) {
      const left = await this.records.get(id).catch((error) => (error.retryable ? Promise.reject(error) : undefined));
      if (server.closing) return;
      if (!left || !gone.includes(left.holder)) continue;
      if (this.sender.refusal(left.url)) this.#passedOver.add(left.holder);
      else {
        const holder = await this.#join();
        const record = await this.records.update(id, (now) =>
          now?.holder === left.holder ? { ...now, holder } : KEEP,
        );
        if (record?.holder === holder) this.#hold(id, record);
      }
    }
    await this.records.removeHolders(gone.filter((holder) => !this.#passedOver.has(holder)));
  }

  /** Lets the others see whether this instance is alive. Returns its id. */
  async #join(): Promise<string> {
    const { liveness } = this.host.server.cluster;
    await Promise.all([liveness.join(), this.#listen()]);
    await this.records.addHolder(liveness.id);
    return liveness.id;
  }

  #hold(id: string, record: WebhookRecord): void {
    this.#held.get(id)?.stop();
    const delivery = new Delivery(this, id, record, () => {
      this.#held.delete(id);
      this.#quota.add(delivery.caller, -1);
    });
    this.#held.set(id, delivery);
    this.#quota.add(delivery.caller, 1);
  }

  #check(id: string): Promise<unknown> | undefined {
    return this.#held
      .get(id)
      ?.check()
      .catch(() => {});
  }

  /** Tells the holder that the record has changed. */
  async #announce(id: string): Promise<void> {
    const isHeldHere = await this.#check(id);
    if (!isHeldHere) await this.host.server.store.publish(CHANNEL, id).catch(() => {});
  }
}
