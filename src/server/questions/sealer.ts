import type { KeyObject } from 'node:crypto';
import { crypto } from '../../common/crypto.ts';
import { usageError } from '../../common/errors.ts';
import * as s from '../../protocol/shape.ts';
import { fewRandomBytes } from '../../store/ids.ts';
import type { SharedStore } from '../../store/shared.ts';
import { KEEP, Table } from '../../store/table.ts';

export const KEYS_VARIABLE = 'MCPRIG_STATE_KEYS';

const VERSION = 'v1';
const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const SHORTEST_SECRET = 32;
/** How long keys are used before we look whether they have changed. */
const TRUST_MS = 10_000;

interface Key {
  id: string;
  material: KeyObject;
}

/** Reads a ring of secrets, separated by commas. The first seals, and all of them open. */
export function parseKeyRing(text: string | undefined): string[] | undefined {
  const secrets = text
    ?.split(',')
    .map((secret) => secret.trim())
    .filter(Boolean);
  if (secrets?.some((secret) => secret.length < SHORTEST_SECRET)) {
    throw usageError(
      'serve.weak-key',
      `A key in ${KEYS_VARIABLE} is shorter than ${SHORTEST_SECRET} characters.`,
      'Make one with: openssl rand -base64 32',
    );
  }
  return secrets?.length ? secrets : undefined;
}

/** Encrypts and authenticates what a client carries between rounds. */
export class Sealer {
  readonly #project: string;
  readonly #stored: Table<string>;
  readonly #ring: () => readonly string[] | undefined;
  #keys: Promise<Key[]> | undefined;
  #secret: string | undefined;
  #readAt = 0;

  constructor(shared: SharedStore, ring: () => readonly string[] | undefined) {
    this.#project = shared.name;
    this.#stored = new Table(shared, 'sealing-key', s.string, { damagedLastsMs: 1 });
    this.#ring = ring;
  }

  /** The state opens only with the same `binding`, which is not part of it. */
  async seal(value: unknown, binding: string): Promise<string> {
    const [{ id, material }] = (await this.#currentKeys()) as [Key];
    const nonce = fewRandomBytes(NONCE_BYTES);
    const cipher = crypto()
      .createCipheriv(CIPHER, material, nonce)
      .setAAD(Buffer.from(VERSION + binding));
    const sealed = Buffer.concat([nonce, cipher.update(JSON.stringify(value)), cipher.final(), cipher.getAuthTag()]);
    return `${VERSION}.${id}.${sealed.toString('base64url')}`;
  }

  /** `undefined` for anything that we did not seal with this binding, under a key that still holds. */
  async open(state: string, binding: string): Promise<unknown> {
    const [version, id, body = '', ...rest] = state.split('.');
    const bytes = Buffer.from(body, 'base64url');
    if (
      version !== VERSION ||
      rest.length > 0 ||
      bytes.length < NONCE_BYTES + TAG_BYTES ||
      bytes.toString('base64url') !== body
    )
      return undefined;
    const find = (keys: Key[]): Key | undefined => keys.find((key) => key.id === id);
    const key = find(await this.#currentKeys()) ?? find(await this.#currentKeys(0));
    if (!key) return undefined;
    try {
      const decipher = crypto().createDecipheriv(CIPHER, key.material, bytes.subarray(0, NONCE_BYTES));
      decipher.setAAD(Buffer.from(VERSION + binding)).setAuthTag(bytes.subarray(-TAG_BYTES));
      return JSON.parse(
        Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString(),
      );
    } catch {
      return undefined;
    }
  }

  #currentKeys(trustMs = TRUST_MS): Promise<Key[]> {
    if (this.#keys && Date.now() - this.#readAt < trustMs) return this.#keys;
    const known = this.#keys;
    this.#readAt = Date.now();
    this.#keys = this.#readKeys().catch((error) => {
      this.#keys = known;
      // The key that we have stays good through an outage.
      if (known) return known;
      throw error;
    });
    return this.#keys;
  }

  async #readKeys(): Promise<Key[]> {
    const secrets = this.#ring() ?? [await this.#storedSecret()];
    return secrets.map((secret) => {
      const { createSecretKey, hash, hkdfSync } = crypto();
      const bytes = Buffer.from(hkdfSync('sha256', secret, '', `mcprig state ${hash('sha256', this.#project)}`, 32));
      return { id: hash('sha256', bytes).slice(0, 8), material: createSecretKey(bytes) };
    });
  }

  /** A store that lost its key gets ours back, so that states already handed out still open everywhere. */
  async #storedSecret(): Promise<string> {
    this.#secret = await this.#stored.update('current', (stored) =>
      stored === undefined ? (this.#secret ?? crypto().randomBytes(32).toString('base64')) : KEEP,
    );
    return this.#secret as string;
  }
}
