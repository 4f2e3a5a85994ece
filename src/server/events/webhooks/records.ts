// A webhook subscription as the store keeps it.
import { DELIVERY_ERRORS } from '../../../protocol/events.ts';
import * as s from '../../../protocol/shape.ts';
import { digestOf } from '../../../store/ids.ts';
import type { SharedStore } from '../../../store/shared.ts';
import { KEEP, Table } from '../../../store/table.ts';
import { type Caller, frozenCopy, LOCAL_USER, ownerOf, TOKEN_HOLDER } from '../../caller.ts';

const time = s.optional(s.safeInteger);

const progress = s.object({
  /** Every event before this has been acknowledged or abandoned. */
  cursor: s.string,
  lastDeliveryAt: time,
  lastError: s.optional(s.literal(...DELIVERY_ERRORS)),
  failedSince: time,
});

const webhookRecord = s.object({
  name: s.string,
  argumentsJson: s.string,
  url: s.string,
  caller: s.either(s.literal('local', 'token'), s.object({ id: s.string, anonymous: s.boolean })),
  secret: s.string,
  previous: s.optional(s.object({ secret: s.string, until: s.safeInteger })),
  expiresAt: s.safeInteger,
  /** Random, and new each time that the subscription is created. Message ids are derived from it. */
  nonce: s.string,
  /** The one instance that delivers it. */
  holder: s.string,
  progress,
});

export type Progress = s.Infer<typeof progress>;
export type WebhookRecord = s.Infer<typeof webhookRecord>;

export const idOf = (caller: Caller, url: string, name: string, args: unknown): string =>
  `sub_${digestOf([ownerOf(caller), url, name, args])}`;

/** These two are told from a token's subject of the same name by their identity, which JSON would lose. */
export const storedCaller = (caller: Caller): WebhookRecord['caller'] =>
  caller === LOCAL_USER ? 'local' : caller === TOKEN_HOLDER ? 'token' : caller;

export const callerOf = ({ caller }: WebhookRecord): Caller =>
  caller === 'local' ? LOCAL_USER : caller === 'token' ? TOKEN_HOLDER : frozenCopy(caller);

export const secretsOf = ({ secret, previous }: WebhookRecord): string[] =>
  previous && previous.until > Date.now() ? [secret, previous.secret] : [secret];

type Change = (current: WebhookRecord | undefined) => WebhookRecord | undefined | typeof KEEP;

export class WebhookRecords {
  readonly #records: Table<WebhookRecord>;
  readonly #holders: Table<string[]>;

  constructor(store: SharedStore) {
    this.#records = new Table(store, 'webhook', webhookRecord, { damagedLastsMs: 1_000 });
    this.#holders = new Table(store, 'webhook-holders', s.array(s.string), { damagedLastsMs: 1_000 });
  }

  get(id: string): Promise<WebhookRecord | undefined> {
    return this.#records.get(id);
  }

  update(id: string, change: Change): Promise<WebhookRecord | undefined> {
    return this.#records.update(id, change, ({ expiresAt }) => Math.max(1, expiresAt - Date.now()));
  }

  /** Returns whether there was one. */
  delete(id: string): Promise<boolean> {
    return this.#records.put(id, undefined);
  }

  /** Slow on Redis, so it is only for when one of the holders has gone. */
  ids(): Promise<string[]> {
    return this.#records.keys('');
  }

  async holders(): Promise<string[]> {
    return (await this.#holders.get('all')) ?? [];
  }

  async addHolder(id: string): Promise<void> {
    await this.#holders.update('all', (ids = []) => (ids.includes(id) ? KEEP : [...ids, id]));
  }

  async removeHolders(gone: string[]): Promise<void> {
    await this.#holders.update('all', (ids = []) => ids.filter((id) => !gone.includes(id)));
  }
}
