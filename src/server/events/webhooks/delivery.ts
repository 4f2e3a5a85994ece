// Delivers one webhook subscription's events, on the instance that holds it.
import { exactJson } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import type { Envelope } from '../../../protocol/events.ts';
import type { RpcError } from '../../../protocol/shapes/base.ts';
import { digestOf, unguessableId } from '../../../store/ids.ts';
import { KEEP } from '../../../store/table.ts';
import type { Caller } from '../../caller.ts';
import { cursorOf, type LoggedEvent, type Position, positionOf } from '../event.ts';
import type { EventHost } from '../host.ts';
import { Pump, type Sink } from '../pump.ts';
import { type Batch, Subscriber } from '../subscriber.ts';
import { callerOf, type Progress, secretsOf, type WebhookRecord, type WebhookRecords } from './records.ts';
import type { Sender } from './sender.ts';

export interface DeliveryServices {
  readonly host: EventHost;
  readonly records: WebhookRecords;
  readonly sender: Sender;
}

/** The waits between attempts are 1, 6, 36 and 216 seconds. */
const FIRST_RETRY_MS = 1_000;
const RETRY_FACTOR = 6;
const NOT_RETRIED = [410, 413];
const SAVE_MS = 1_000;
/** Changes are announced, so this only makes up for a lost announcement. */
const CHECK_MS = 30_000;

export const envelopeId = (type: Envelope['type']): string => `msg_${type}_${unguessableId()}`;

export class Delivery implements Sink {
  readonly caller: Caller;
  readonly #services: DeliveryServices;
  readonly #id: string;
  readonly #onStop: () => void;
  /** In the order of the log, so the first holds the cursor back. */
  readonly #pending = new Set<{ before: Position }>();
  readonly #waits = new Map<NodeJS.Timeout, () => void>();
  #record: WebhookRecord;
  #pump: Pump;
  #status: Omit<Progress, 'cursor'>;
  #isSendingGap = false;
  #hasUntoldGap = false;
  #isStopped = false;
  #saveTimer: NodeJS.Timeout | undefined;
  #checkTimer: NodeJS.Timeout | undefined;

  constructor(services: DeliveryServices, id: string, record: WebhookRecord, onStop: () => void) {
    const { cursor, ...status } = record.progress;
    this.#services = services;
    this.#id = id;
    this.#record = record;
    this.#status = status;
    this.#onStop = onStop;
    this.caller = callerOf(record);
    this.#pump = this.#pumpFrom(positionOf(cursor) ?? { epoch: '', segment: 0, index: 0 });
    this.#checkLater();
  }

  get nonce(): string {
    return this.#record.nonce;
  }

  get progress(): Progress {
    return { ...this.#status, cursor: cursorOf(this.#watermark) };
  }

  room(): number {
    return limits.pendingDeliveries - this.#pending.size;
  }

  deliver({ isTruncated, events, examined }: Batch): void {
    // The cursor must not pass these events before they are pending.
    const deliveries = events.map((event) => ({ before: event.before, event }));
    for (const each of deliveries) this.#pending.add(each);
    if (isTruncated) void this.#sendGap();
    for (const each of deliveries) void this.#sendEvent(each);
    if (examined > 0 || isTruncated) this.#saveLater();
  }

  /** It has been logged, and webhooks have no message for it. */
  failed(): void {}

  terminated(error: RpcError): void {
    const { records, sender, host } = this.#services;
    const message = this.#message(envelopeId('terminated'), exactJson({ type: 'terminated', error }));
    this.stop();
    host.server.store
      .persistently(() => records.update(this.#id, (current) => (this.#isOurs(current) ? undefined : KEEP)))
      .then(() => sender.send(this.caller, async () => message))
      .catch(() => {});
  }

  /** Reads the record again. Returns whether the subscription goes on, and on this instance. */
  async check(): Promise<boolean> {
    const record = this.#isStopped ? undefined : await this.#services.records.get(this.#id);
    if (this.#isStopped || !this.#isOurs(record)) {
      this.stop();
      return false;
    }
    const isRefreshed = exactJson(record.caller) !== exactJson(this.#record.caller);
    this.#record = record;
    // `match` and the access rules go by the token of the latest refresh.
    if (isRefreshed) {
      this.#pump.stop();
      this.#pump = this.#pumpFrom(this.#pump.position);
    }
    return true;
  }

  async save(): Promise<void> {
    clearTimeout(this.#saveTimer);
    this.#saveTimer = undefined;
    const { progress } = this;
    await this.#services.records.update(this.#id, (current) =>
      this.#isOurs(current) ? { ...current, progress } : KEEP,
    );
  }

  stop(): void {
    if (this.#isStopped) return;
    this.#isStopped = true;
    this.#pump.stop();
    clearTimeout(this.#saveTimer);
    clearTimeout(this.#checkTimer);
    for (const [timer, end] of this.#waits) {
      clearTimeout(timer);
      end();
    }
    this.#onStop();
  }

  get #watermark(): Position {
    const [first] = this.#pending;
    return first?.before ?? this.#pump.position;
  }

  #isOurs(record: WebhookRecord | undefined): record is WebhookRecord {
    return record?.nonce === this.#record.nonce && record.holder === this.#record.holder;
  }

  #pumpFrom(position: Position): Pump {
    const { host } = this.#services;
    const { name, argumentsJson } = this.#record;
    return new Pump(host, new Subscriber(host, callerOf(this.#record), name, argumentsJson, 'webhook'), position, this);
  }

  #message(id: string, body: string) {
    return { url: this.#record.url, subscriptionId: this.#id, id, body, secrets: secretsOf(this.#record) };
  }

  async #sendEvent(pending: { before: Position; event: LoggedEvent }): Promise<void> {
    const { event } = pending;
    // An instance that takes over gives the message the same id.
    const id = `msg_${digestOf([this.#record.nonce, cursorOf(event.after)])}`;
    const isOver = await this.#send(id, () =>
      event.toJson(this.#watermark === event.before ? event.after : this.#watermark),
    );
    if (this.#isStopped) return;
    this.#pending.delete(pending);
    if (!isOver) void this.#sendGap();
    this.#saveLater();
    this.#pump.wake();
  }

  async #sendGap(): Promise<void> {
    this.#hasUntoldGap = true;
    if (this.#isSendingGap) return;
    this.#isSendingGap = true;
    const body = (): string => {
      this.#hasUntoldGap = false;
      return exactJson({ type: 'gap', cursor: cursorOf(this.#watermark) });
    };
    // A message that is already on its way does not cover a later gap.
    while (this.#hasUntoldGap && !this.#isStopped) await this.#send(envelopeId('gap'), body);
    this.#isSendingGap = false;
  }

  /** Returns whether the endpoint took the message or refused it for good. */
  async #send(id: string, body: () => string): Promise<boolean> {
    const prepare = async () => ((await this.check()) ? this.#message(id, body()) : undefined);
    for (let attempts = 0; !this.#isStopped; ) {
      // An outage of the store is not the endpoint's failure, and uses up no attempt.
      const answer = await this.#services.sender.send(this.caller, prepare).catch(() => undefined);
      if (answer && !answer.error) {
        this.#status = { lastDeliveryAt: Date.now() };
        return true;
      }
      if (this.#isStopped) break;
      if (answer) {
        this.#status = { failedSince: Date.now(), ...this.#status, lastError: answer.error };
        this.#saveLater();
        if (NOT_RETRIED.includes(answer.status ?? 0)) return true;
        if (++attempts >= limits.webhookAttempts) break;
      }
      await this.#wait(answer ? FIRST_RETRY_MS * RETRY_FACTOR ** (attempts - 1) : FIRST_RETRY_MS);
    }
    return false;
  }

  #wait(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.#waits.delete(timer);
        resolve();
      }, ms).unref();
      this.#waits.set(timer, resolve);
    });
  }

  #saveLater(): void {
    if (!this.#isStopped)
      this.#saveTimer ??= setTimeout(() => this.save().catch(() => this.#saveLater()), SAVE_MS).unref();
  }

  #checkLater(): void {
    const ms = Math.min(Math.max(this.#record.expiresAt - Date.now(), SAVE_MS), CHECK_MS);
    this.#checkTimer = setTimeout(async () => {
      if (!(await this.check().catch(() => true)) || this.#isStopped) return;
      this.#pump.wake();
      this.#checkLater();
    }, ms).unref();
  }
}
