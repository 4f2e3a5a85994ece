import { createLocalJWKSet, errors, type JSONWebKeySet, type JWTVerifyGetKey } from 'jose';
import { settlesWithin } from '../../common/eventually.ts';
import { isObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { displayUrl } from '../../common/network.ts';
import { signInError } from '../errors.ts';
import { fetchIssuerMetadata, type IssuerMetadata } from '../issuer-metadata.ts';
import type { OAuthHttpClient } from '../oauth-http-client.ts';
import { secureEndpointOf } from './issuer-client.ts';

/** Anyone can send a token that names an unknown key, and each would otherwise cost the issuer a request. */
const COOL_DOWN_MS = 1_000;
/** How long a request waits for a refresh of keys that have just gone stale. For much older keys it waits to the end. */
const STALE_KEYS_WAIT_MS = 1_000;
const RETRY_AFTER_FAILURE_MS = 30_000;

/** One issuer's signing keys. They are refreshed when stale, and when a token names an unknown key. */
export class IssuerKeys {
  readonly issuer: string;
  readonly #web: OAuthHttpClient;
  readonly #locate: () => Promise<URL>;
  #url: URL | undefined;
  #keys: JWTVerifyGetKey = createLocalJWKSet({ keys: [] });
  #staleAt = 0;
  #refreshing: Promise<void> | undefined;
  #refreshAgainAt = 0;

  static async fetch(web: OAuthHttpClient, metadata: IssuerMetadata): Promise<IssuerKeys> {
    const keys = new IssuerKeys(web, metadata.issuer, async () => secureEndpointOf(metadata, 'jwks_uri'));
    await keys.#fetch();
    return keys;
  }

  /** Nothing is fetched until a token needs it. `metadataAt` is the alias under which the issuer publishes its metadata. */
  static onDemand(web: OAuthHttpClient, issuer: string, metadataAt: string): IssuerKeys {
    return new IssuerKeys(web, issuer, async () =>
      secureEndpointOf(await fetchIssuerMetadata(web, metadataAt, true), 'jwks_uri'),
    );
  }

  private constructor(web: OAuthHttpClient, issuer: string, locate: () => Promise<URL>) {
    this.issuer = issuer;
    this.#web = web;
    this.#locate = locate;
  }

  readonly find: JWTVerifyGetKey = async (header, token) => {
    // While the issuer is down, its last known keys stay in use.
    const overdueMs = Date.now() - this.#staleAt;
    if (overdueMs > limits.issuerKeysMs) await this.#refresh().catch(() => {});
    else if (overdueMs > 0) await settlesWithin(STALE_KEYS_WAIT_MS, this.#refresh());
    try {
      return await this.#keys(header, token);
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
      await this.#refresh();
      return this.#keys(header, token);
    }
  };

  #refresh(): Promise<void> {
    if (this.#refreshing && Date.now() < this.#refreshAgainAt) return this.#refreshing;
    // By the clock, because on workerd a timer or a fetch ends with the request that started it.
    this.#refreshAgainAt = Date.now() + limits.oauthRequestMs;
    this.#refreshing = this.#fetch().finally(() => {
      this.#refreshAgainAt = Date.now() + COOL_DOWN_MS;
    });
    return this.#refreshing;
  }

  async #fetch(): Promise<void> {
    try {
      this.#url ??= await this.#locate();
      const { status, json } = await this.#web.document(this.#url);
      if (!isObject(json) || !Array.isArray(json.keys) || !json.keys.every(isObject)) {
        const message = `${displayUrl(this.#url)} answered with HTTP ${status} and no key set.`;
        throw signInError('no-keys', message, "Check the issuer's jwks_uri.");
      }
      this.#keys = createLocalJWKSet({ keys: json.keys } as JSONWebKeySet);
      this.#staleAt = Date.now() + limits.issuerKeysMs;
    } catch (error) {
      this.#staleAt = Date.now() + RETRY_AFTER_FAILURE_MS;
      throw error;
    }
  }
}
