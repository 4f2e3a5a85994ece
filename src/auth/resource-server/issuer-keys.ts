import { createLocalJWKSet, errors, type JSONWebKeySet, type JWTVerifyGetKey } from 'jose';
import { usageError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
import { isObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { displayUrl, isSecureUrl } from '../../common/network.ts';
import { signInError } from '../errors.ts';
import { endpointOf, fetchIssuerMetadata } from '../issuer-metadata.ts';
import type { OAuthHttpClient } from '../oauth-http-client.ts';

/** Anyone can send a token that names an unknown key, and each would otherwise cost the issuer a request. */
const COOL_DOWN_MS = 1_000;
/** How long a request waits for a refresh of keys that have just gone stale. For much older keys it waits to the end. */
const STALE_KEYS_WAIT_MS = 1_000;
const RETRY_AFTER_FAILURE_MS = 30_000;

/** One issuer's signing keys. They are refreshed when stale, and when a token names an unknown key. */
export class IssuerKeys {
  readonly issuer: string;
  readonly #web: OAuthHttpClient;
  readonly #url: URL;
  #keys: JWTVerifyGetKey = createLocalJWKSet({ keys: [] });
  #staleAt = 0;
  #refreshing: Promise<void> | undefined;

  static async discover(web: OAuthHttpClient, issuer: string): Promise<IssuerKeys> {
    const url = endpointOf(await fetchIssuerMetadata(web, issuer), 'jwks_uri');
    if (!isSecureUrl(url))
      throw usageError('auth.insecure', `The keys of ${issuer} are not served over HTTPS.`, 'Correct its jwks_uri.');
    const keys = new IssuerKeys(web, issuer, url);
    await keys.#fetch();
    return keys;
  }

  private constructor(web: OAuthHttpClient, issuer: string, url: URL) {
    this.issuer = issuer;
    this.#web = web;
    this.#url = url;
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
    this.#refreshing ??= this.#fetch().finally(() => {
      setTimeout(() => {
        this.#refreshing = undefined;
      }, COOL_DOWN_MS).unref();
    });
    return this.#refreshing;
  }

  async #fetch(): Promise<void> {
    try {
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
