import * as oauth from 'oauth4webapi';
import { messageOf, type ToolkitError } from '../../common/errors.ts';
import { isObject, type JsonObject, objectOr, tryParseJson } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { IssuerRefusal, outage, signInError } from '../errors.ts';
import { endpointOf, type IssuerMetadata } from '../issuer-metadata.ts';
import type { OAuthHttpClient, OAuthRequest } from '../oauth-http-client.ts';
import { scopesIn } from '../scopes.ts';
import { clientAuthOf } from './client-auth.ts';
import type { OAuthClient, Tokens } from './credentials.ts';
import { DpopSigner } from './dpop.ts';

const RENEW_EARLY_MS = 30_000;

/** One client's requests to one issuer. */
export class TokenEndpoint {
  readonly #web: OAuthHttpClient;
  readonly #issuer: IssuerMetadata;
  readonly #client: OAuthClient;
  readonly #dpopKey: JsonObject | undefined;
  readonly #dpopSigner: DpopSigner | undefined;

  constructor(web: OAuthHttpClient, issuer: IssuerMetadata, client: OAuthClient, dpopKey?: JsonObject) {
    this.#web = web;
    this.#issuer = issuer;
    this.#client = client;
    this.#dpopKey = dpopKey;
    this.#dpopSigner = dpopKey && new DpopSigner(dpopKey);
  }

  /** `requested` is taken as the granted scopes if the response has no `scope`. */
  async grant(type: string, parameters: Record<string, string | undefined>, requested: string[]): Promise<Tokens> {
    const { access_token, refresh_token, scope, expires_in, token_type } = await this.request(type, parameters);
    if (!/^[!-~]+$/.test(access_token)) throw this.#unusable('the token is not fit for a header');
    const lifeMs = expires_in ? Math.min(expires_in * 1_000, Number.MAX_SAFE_INTEGER) : undefined;
    return {
      access: access_token,
      refresh: refresh_token,
      scopes: scope === undefined ? requested : scopesIn(scope),
      expiresAt: lifeMs && Date.now() + lifeMs,
      renewAt: lifeMs && Date.now() + lifeMs - Math.min(RENEW_EARLY_MS, lifeMs / 2),
      dpopKey: token_type === 'dpop' ? this.#dpopKey : undefined,
    };
  }

  async request(type: string, parameters: Record<string, string | undefined>): Promise<oauth.TokenEndpointResponse> {
    endpointOf(this.#issuer, 'token_endpoint');
    const client = { client_id: this.#client.id };
    const clientAuth = await clientAuthOf(this.#client, this.#issuer);
    const form = Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, value]] : []));
    const send = async (): Promise<JsonObject> =>
      this.#accepted(
        await oauth.genericTokenEndpointRequest(this.#issuer, client, clientAuth, type, form, this.#options),
      );
    const answer = await send().catch((error) => {
      if (error instanceof IssuerRefusal && error.reason === 'use_dpop_nonce') return send();
      throw error;
    });
    // Issuers write null for absent fields. We do not use the ID token, so it is not validated.
    const fields = Object.entries(answer).filter(([name, value]) => name !== 'id_token' && value !== null);
    const response = Response.json(Object.fromEntries(fields));
    // A token exchange gives a grant, not an access token, and so has no type.
    const recognizedTokenTypes = type.endsWith(':token-exchange') ? { n_a: () => {} } : undefined;
    return oauth
      .processGenericTokenEndpointResponse(this.#issuer, client, response, { recognizedTokenTypes })
      .catch((error) => Promise.reject(this.#unusable(messageOf(error))));
  }

  async revoke(token: string): Promise<void> {
    endpointOf(this.#issuer, 'revocation_endpoint');
    const clientAuth = await clientAuthOf(this.#client, this.#issuer);
    const client = { client_id: this.#client.id };
    await this.#accepted(await oauth.revocationRequest(this.#issuer, client, clientAuth, token, this.#options));
  }

  /** The SSRF guard enforces HTTPS in place of the library, since it allows HTTP on loopback. */
  get #options() {
    const fetch = async (url: string, request: OAuthRequest): Promise<Response> => {
      const dpop = await this.#dpopSigner?.proof('POST', new URL(url));
      const headers = { ...request.headers, ...(dpop && { dpop }) };
      const response = await this.#web.fetch(url, { ...request, headers });
      if (this.#dpopSigner) this.#dpopSigner.nonce = response.headers.get('dpop-nonce') ?? this.#dpopSigner.nonce;
      return response;
    };
    return { [oauth.customFetch]: fetch, [oauth.allowInsecureRequests]: true };
  }

  /** Some issuers refuse with the status 200. */
  async #accepted(response: Response): Promise<JsonObject> {
    const failure = outage(`The issuer ${quote(this.#issuer.issuer)}`, response.status);
    if (failure) throw failure;
    const json = tryParseJson(await response.text());
    if (isObject(json) && typeof json.error === 'string')
      throw new IssuerRefusal(this.#issuer.issuer, json.error, json.error_description);
    if (!response.ok) throw this.#unusable(`its status is ${response.status}`);
    return objectOr(json);
  }

  #unusable(problem: string): ToolkitError {
    const message = `The answer from the issuer ${quote(this.#issuer.issuer)} cannot be used: ${problem}.`;
    return signInError('bad-answer', message, 'This is a fault in the issuer, or in a proxy in front of it.');
  }
}
