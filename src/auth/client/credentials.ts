// Stored sign-ins: one file for each endpoint, with an entry for each issuer and resource.
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { crypto } from '../../common/crypto.ts';
import { messageOf, systemCodeOf, type ToolkitError, usageError } from '../../common/errors.ts';
import { FileLock, STAYS_LOCKED } from '../../common/file-lock.ts';
import { readTextFile, writeAtomically } from '../../common/files.ts';
import { dataFolder } from '../../common/home.ts';
import { isObject, tryParseJson } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { displayUrl, withoutFinalSlash } from '../../common/network.ts';
import { MODERN } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import type { OAuthOptions } from './options.ts';

const VERSION = 1;

const text = s.optional(s.string);
const time = s.optional(s.number);

export const oauthClient = s.object({
  id: s.string,
  source: s.literal('pre-registered', 'metadata-document', 'dynamic'),
  secret: text,
  secretExpiresAt: time,
  key: text,
  /** Its registered `token_endpoint_auth_method`. */
  method: text,
  redirectUri: text,
  /** The scopes that its registration allows. */
  scopes: s.optional(s.array(s.string)),
});

const tokens = s.object({
  access: s.string,
  refresh: text,
  /** The granted scopes. */
  scopes: s.array(s.string),
  expiresAt: time,
  renewAt: time,
  /** The private JWK that the tokens are bound to. */
  dpopKey: s.optional(s.anyObject),
});

/** The user's options that a refresh or a later sign-in at the same issuer needs again. */
const choices = s.object({
  allowIssuerAlias: s.optional(s.boolean),
  /** Empty if none is sent. */
  resource: text,
  parameters: s.optional(s.record(s.string)),
});

const signIn = s.object({
  issuer: s.string,
  /** The user named the issuer, so it is trusted even at a private address. */
  isNamed: s.boolean,
  choices: s.optional(choices),
  resource: s.string,
  resourceMetadata: text,
  /** The requested scopes. */
  scopes: s.array(s.string),
  client: oauthClient,
  tokens,
});

const contents = s.object({ signIns: s.array(signIn) });

export type OAuthClient = s.Infer<typeof oauthClient>;
export type Tokens = s.Infer<typeof tokens>;
export type SignIn = s.Infer<typeof signIn>;

export const isSameGrant = (a: Pick<SignIn, 'issuer' | 'resource'>, b: Pick<SignIn, 'issuer' | 'resource'>): boolean =>
  a.issuer === b.issuer && a.resource === b.resource;

type Choices = Pick<OAuthOptions, 'allowIssuerAlias' | 'resource' | 'parameters'>;

export const choicesToStore = ({ allowIssuerAlias, resource, parameters }: Choices): SignIn['choices'] => ({
  allowIssuerAlias,
  resource: resource === false ? '' : resource,
  parameters,
});

/** The options, with what the user chose for a stored sign-in in place of any that are not given. */
export function withChoicesOf<T extends Choices>(stored: SignIn | undefined, options: T): T & Choices {
  const { allowIssuerAlias, resource, parameters } = stored?.choices ?? {};
  return {
    ...options,
    allowIssuerAlias: options.allowIssuerAlias ?? allowIssuerAlias,
    resource: options.resource ?? (resource === '' ? false : resource),
    parameters: options.parameters ?? parameters,
  };
}

export const needsRenewal = ({ tokens: { renewAt } }: SignIn): boolean =>
  renewAt !== undefined && Date.now() >= renewAt;

/** The holder of the lock may have two OAuth requests to make. */
const LOCK_TIMEOUT_MS = 20_000 + 2 * limits.oauthRequestMs;

export class CredentialFile {
  readonly path: string;
  readonly #endpoint: string;

  constructor(url: URL) {
    this.#endpoint = withoutFinalSlash(displayUrl(url));
    const { hash } = crypto();
    const name = `${url.hostname.replace(/[^\w.-]/g, '_').slice(0, 100)}-${hash('sha256', this.#endpoint).slice(0, 32)}`;
    this.path = join(dataFolder(), 'credentials', `${name}.json`);
  }

  /** The latest first. */
  read(): SignIn[] {
    if (!existsSync(this.path)) return [];
    const json = tryParseJson(readTextFile(this.path));
    if (isObject(json) && Number(json.version) > VERSION)
      throw usageError(
        'credentials.newer',
        `${this.path} has format version ${Number(json.version)}, and this mcprig knows only ${VERSION}.`,
        'Use the newer mcprig, or delete the file and sign in again.',
      );
    if (contents.at(MODERN).check(json))
      throw usageError('credentials.damaged', `${this.path} is damaged.`, 'Delete it and sign in again.');
    return (json as s.Infer<typeof contents>).signIns;
  }

  /** Call this only while `locked`. A token that is already rotated is written even if the lock was taken over. */
  write(signIns: readonly SignIn[]): void {
    try {
      if (signIns.length === 0) rmSync(this.path, { force: true });
      else writeAtomically(this.path, JSON.stringify({ version: VERSION, endpoint: this.#endpoint, signIns }, null, 2));
    } catch (error) {
      throw this.#unwritable(error);
    }
  }

  /** Call this only while `locked`. */
  put(latest: SignIn): void {
    this.write([latest, ...this.read().filter((other) => !isSameGrant(other, latest))]);
  }

  /** Runs `work` while no other process does. */
  async locked<T>(work: () => T | Promise<T>): Promise<T> {
    const lock = await this.#lock();
    try {
      return await work();
    } finally {
      lock.release();
    }
  }

  async #lock(): Promise<FileLock> {
    try {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      return await FileLock.acquire(this.path, { suffix: '.lock', timeoutMs: LOCK_TIMEOUT_MS });
    } catch (error) {
      if (systemCodeOf(error) !== STAYS_LOCKED) throw this.#unwritable(error);
      throw usageError('credentials.locked', `${this.path} stays locked.`, 'Wait for any other mcprig to finish.');
    }
  }

  #unwritable(error: unknown): ToolkitError {
    const fix = 'Free some space, or set MCPRIG_HOME to a folder that you can write to.';
    return usageError('credentials.unwritable', `Cannot write ${this.path}: ${messageOf(error)}`, fix);
  }
}
