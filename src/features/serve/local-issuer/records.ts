import type { Adapter, AdapterPayload } from 'oidc-provider';
import { BoundedMap } from '../../../common/bounded-map.ts';

const MAX_RECORDS = 10_000;

/** One kind of the issuer's records, such as its clients or its refresh tokens. They last as long as the process. */
export class Records implements Adapter {
  /** Least recently written first. The issuer itself refuses one that has expired. */
  readonly #records = new BoundedMap<string, AdapterPayload>(MAX_RECORDS);

  async upsert(id: string, payload: AdapterPayload): Promise<void> {
    this.#records.delete(id);
    this.#records.set(id, payload);
  }

  async find(id: string): Promise<AdapterPayload | undefined> {
    return this.#records.get(id);
  }

  async findByUid(uid: string): Promise<AdapterPayload | undefined> {
    return [...this.#records.values()].find((record) => record.uid === uid);
  }

  async findByUserCode(userCode: string): Promise<AdapterPayload | undefined> {
    return [...this.#records.values()].find((record) => record.userCode === userCode);
  }

  async consume(id: string): Promise<void> {
    const record = this.#records.get(id);
    if (record) record.consumed = Math.floor(Date.now() / 1_000);
  }

  async destroy(id: string): Promise<void> {
    this.#records.delete(id);
  }

  async revokeByGrantId(grantId: string): Promise<void> {
    for (const [id, record] of this.#records) if (record.grantId === grantId) this.#records.delete(id);
  }
}
