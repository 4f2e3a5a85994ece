import type { KeyObject } from 'node:crypto';
import { crypto } from '../../common/crypto.ts';
import { usageError } from '../../common/errors.ts';
import { andThen, type Eventually } from '../../common/eventually.ts';
import * as s from '../../protocol/shape.ts';
import { fewRandomBytes } from '../../store/ids.ts';
import { type SharedStore, StoreError } from '../../store/shared.ts';
import { KEEP, Table } from '../../store/table.ts';

export const KEYS_VARIABLE = 'MCPRIG_STATE_KEYS';

const VERSION = 'v1';
const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const SHORTEST_SECRET = 32;
/** How long keys are cached before they are read again. */
const KEY_CACHE_MS = 10_000;

export type KeyRing = () => readonly string[] | undefined;

interface Key {
  id: string;
  material: KeyObject;
}

/** Reads a comma-separated list of secrets. The first encrypts, and any of them decrypts. */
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

function encrypt({ id, material }: Key, text: string, binding: string): string {
  const nonce = fewRandomBytes(NONCE_BYTES);
  const cipher = crypto()
    .createCipheriv(CIPHER, material, nonce)
    .setAAD(Buffer.from(VERSION + binding));
  const sealed = Buffer.concat([nonce, cipher.update(text, 'utf8'), cipher.final(), cipher.getAuthTag()]);
  return `${VERSION}.${id}.${sealed.toString('base64url')}`;
}

function decrypt({ material }: Key, sealed: Buffer, binding: string): string | undefined {
  try {
    const decipher = crypto().createDecipheriv(CIPHER, material, sealed.subarray(0, NONCE_BYTES));
    decipher.setAAD(Buffer.from(VERSION + binding)).setAuthTag(sealed.subarray(-TAG_BYTES));
    const text = decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)).toString();
    // In this mode it adds no bytes. It throws if the tag is wrong.
    decipher.final();
    return text;
  } catch {
    return undefined;
  }
}

/** Encrypts and authenticates the `requestState` that a client carries between rounds. */
export class Sealer<State> {
  readonly #shared: SharedStore;
  readonly #stored: Table<string>;
  readonly #ring: KeyRing;
  #keys: Eventually<Key[]> | undefined;
  #secret: string | undefined;
  #readAt = 0;

  constructor(shared: SharedStore, ring: KeyRing = () => undefined) {
    this.#shared = shared;
    this.#stored = new Table(shared, 'sealing-key', s.string, { mayBeLocal: true, damagedLastsMs: 1 });
    this.#ring = ring;
  }

  /** `binding` is authenticated but not included. The state opens only with the same one. */
  seal(state: State, binding: string): Eventually<string> {
    return andThen(this.#currentKeys(), ([key]) => encrypt(key as Key, JSON.stringify(state), binding));
  }

  /** Undefined unless we sealed it with this binding, under a key that is still valid. */
  open(text: string, binding: string): Eventually<State | undefined> {
    const [version, id, body = '', surplus] = text.split('.', 4);
    const sealed = Buffer.from(body, 'base64url');
    const isWhole = sealed.length >= NONCE_BYTES + TAG_BYTES && sealed.toString('base64url') === body;
    if (version !== VERSION || surplus !== undefined || !isWhole) return undefined;
    return andThen(this.#keyWith(id), (key) => {
      const json = key && decrypt(key, sealed, binding);
      return json && JSON.parse(json);
    });
  }

  /** An unknown id may belong to a key that is newer than our cache. */
  #keyWith(id: string | undefined): Eventually<Key | undefined> {
    const find = (keys: Key[]): Key | undefined => keys.find((key) => key.id === id);
    return andThen(this.#currentKeys(), (keys) => find(keys) ?? andThen(this.#currentKeys(0), find));
  }

  #currentKeys(maxAgeMs = KEY_CACHE_MS): Eventually<Key[]> {
    const known = this.#keys;
    if (known && Date.now() - this.#readAt < maxAgeMs) return known;
    this.#readAt = Date.now();
    this.#keys = this.#readKeys().then(
      (keys) => {
        this.#keys = keys;
        return keys;
      },
      (error) => {
        this.#keys = known;
        // The cached keys stay valid during an outage.
        if (known) return known;
        throw error;
      },
    );
    return this.#keys;
  }

  async #readKeys(): Promise<Key[]> {
    const secrets = this.#ring() ?? [await this.#storedSecret()];
    const project = await this.#project();
    const { createSecretKey, hash, hkdfSync } = crypto();
    return secrets.map((secret) => {
      const bytes = Buffer.from(hkdfSync('sha256', secret, '', `mcprig state ${hash('sha256', project)}`, 32));
      return { id: hash('sha256', bytes).slice(0, 8), material: createSecretKey(bytes) };
    });
  }

  /** Keys from the environment work while the store is down, too. */
  async #project(): Promise<string> {
    const { name, register } = this.#shared.location;
    if (!register) return name;
    return this.#shared
      .namespace()
      .catch((error) => (error instanceof StoreError && error.retryable ? name : Promise.reject(error)));
  }

  /** If the store has lost its key, ours is written back, so that issued states still open on every instance. */
  async #storedSecret(): Promise<string> {
    if (this.#shared.isAbsent)
      throw new StoreError(
        `This server cannot send an input request, because ${KEYS_VARIABLE} is not set. Set it on the server to the output of: openssl rand -base64 32`,
        undefined,
        false,
      );
    this.#secret = await this.#stored.update('current', (stored) =>
      stored === undefined ? (this.#secret ?? crypto().randomBytes(32).toString('base64')) : KEEP,
    );
    return this.#secret as string;
  }
}
