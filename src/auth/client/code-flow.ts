// The authorization code grant: the user signs in with a browser.
import { once } from 'node:events';
import * as oauth from 'oauth4webapi';
import { formatDuration } from '../../common/duration.ts';
import { messageOf } from '../../common/errors.ts';
import type { JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { parseWebUrl } from '../../common/network.ts';
import { quote } from '../../common/text.ts';
import { IssuerRefusal, signInError } from '../errors.ts';
import { checkPkce, endpointOf, type IssuerMetadata } from '../issuer-metadata.ts';
import { OFFLINE_ACCESS, union } from '../scopes.ts';
import { ANY_PORT, openCallback } from './callback.ts';
import type { OAuthClient, SignIn } from './credentials.ts';
import { type Discovery, resourceParameter } from './discovery.ts';
import type { OAuthOptions } from './options.ts';
import { givenClient, isReusable, register } from './registration.ts';
import type { Listening, SharedSignIn } from './shared-sign-in.ts';
import { TokenEndpoint } from './token-endpoint.ts';

export interface GrantRequest {
  discovery: Discovery;
  options: OAuthOptions;
  /** The user named the issuer, now or for an earlier sign-in. */
  isNamed: boolean;
  scopes: string[];
  dpopKey: JsonObject | undefined;
  /** The client of an earlier sign-in at this issuer. */
  earlier: OAuthClient | undefined;
  checksClient: boolean | undefined;
  signal: AbortSignal | undefined;
  shared: SharedSignIn | undefined;
}

/**
 * An issuer that has forgotten a client says so only on its own page, and never redirects. Its token endpoint checks the
 * client before the code, so refusing a made-up code shows that it knows the client.
 */
function isStillKnown({ discovery, dpopKey }: GrantRequest, client: OAuthClient): Promise<boolean> {
  const [code, code_verifier] = [oauth.generateRandomState(), oauth.generateRandomCodeVerifier()];
  return new TokenEndpoint(discovery.web, discovery.issuerMetadata, client, dpopKey)
    .grant('authorization_code', { code, code_verifier, redirect_uri: client.redirectUri }, [])
    .then(
      () => true,
      (error) => error instanceof IssuerRefusal && error.reason === 'invalid_grant',
    );
}

async function clientFor(request: GrantRequest, redirectUri: string, scopes: string[]): Promise<OAuthClient> {
  const { discovery, options, earlier, checksClient } = request;
  const given = givenClient(discovery.issuerMetadata, options, earlier);
  if (given) return given;
  if (!earlier || !isReusable(earlier, redirectUri, scopes)) return register(discovery, redirectUri, scopes);
  if (!checksClient || earlier.source !== 'dynamic' || (await isStillKnown(request, earlier))) return earlier;
  // The check can be wrong, so the earlier client is still worth a try.
  return register(discovery, redirectUri, scopes).catch(() => earlier);
}

/** Requested alone, `offline_access` would replace the issuer's default scopes. */
const isOffline = ({ scopes, discovery }: GrantRequest): boolean =>
  scopes.length > 0 && discovery.issuerMetadata.scopes_supported?.includes(OFFLINE_ACCESS) === true;

const scopesToRequest = (request: GrantRequest): string[] =>
  union(request.scopes, isOffline(request) ? [OFFLINE_ACCESS] : []);

/** Two processes share an authorization request only if these are the same. */
function termsOf({ discovery, options, scopes, earlier }: GrantRequest): string {
  const { clientId, clientMetadataUrl, callback, parameters, dpop } = options;
  const client = [clientId, clientMetadataUrl, earlier?.id];
  return JSON.stringify([
    discovery.issuer,
    resourceParameter(discovery, options),
    scopes,
    client,
    callback,
    parameters,
    dpop,
  ]);
}

/** Listens for the redirect, registers a client if need be, and builds the address of the issuer's page. */
async function startAuthorization(request: GrantRequest): Promise<Listening> {
  const { discovery, options, earlier } = request;
  const { web, issuerMetadata: issuer } = discovery;
  const resource = resourceParameter(discovery, options);
  checkPkce(issuer, request.isNamed);
  const page = endpointOf(issuer, 'authorization_endpoint');
  await web.guard?.check(page);
  const scopes = scopesToRequest(request);

  const [state, verifier] = [oauth.generateRandomState(), oauth.generateRandomCodeVerifier()];
  const callback = await openCallback(options.callback ?? earlier?.redirectUri ?? ANY_PORT, state).catch((error) => {
    if (options.callback || !earlier) throw error;
    return openCallback(ANY_PORT, state);
  });
  try {
    const client = { ...(await clientFor(request, callback.uri, scopes)), redirectUri: callback.uri };
    // OpenID Connect ignores `offline_access` without `prompt=consent`. Entra does not, and given that prompt it turns
    // away users for whom an administrator has consented.
    const needsConsent =
      isOffline(request) && issuer.scopes_supported?.includes('openid') && !issuer.cloud_instance_name;
    const query = {
      prompt: needsConsent ? 'consent' : '',
      ...options.parameters,
      response_type: 'code',
      client_id: client.id,
      redirect_uri: callback.uri,
      state,
      code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
      resource,
      scope: scopes.join(' '),
    };
    for (const [name, value] of Object.entries(query)) if (value) page.searchParams.set(name, value);
    return { authorization: { page: page.href, client, state, verifier }, callback, opensBrowser: true };
  } catch (error) {
    callback.close();
    throw error;
  }
}

export async function signInWithBrowser(request: GrantRequest): Promise<Pick<SignIn, 'client' | 'tokens'>> {
  const { discovery, options, shared } = request;
  const { web, issuerMetadata: issuer } = discovery;
  const start = () => startAuthorization(request);
  const listening = await (shared ? shared.takeTurn(termsOf(request), start) : start());
  const { authorization, callback } = listening;
  const { client, state, verifier } = authorization;
  try {
    const code = codeIn(await waitForRedirect(listening, request), issuer, client, state);
    const resource = resourceParameter(discovery, options);
    const parameters = { code, code_verifier: verifier, redirect_uri: callback.uri, resource };
    const endpoint = new TokenEndpoint(web, issuer, client, request.dpopKey);
    return { client, tokens: await endpoint.grant('authorization_code', parameters, scopesToRequest(request)) };
  } finally {
    callback.close();
  }
}

async function waitForRedirect(listening: Listening, { options, signal }: GrantRequest): Promise<URL> {
  const { authorization, callback, opensBrowser } = listening;
  const { browser, signInMs = limits.signInMs } = options;
  signal?.throwIfAborted();
  const wait = new AbortController();
  const timeout = signInError(
    'timed-out',
    `The browser did not come back to ${callback.uri} within ${formatDuration(signInMs)}.`,
    'If the issuer refused that redirect, give one that it allows with --callback. If it did not know the client, run mcprig logout first.',
  );
  const timer = setTimeout(() => wait.abort(timeout), signInMs);
  const stopped = signal ? AbortSignal.any([signal, wait.signal]) : wait.signal;
  const pastedUrl = async (): Promise<URL> => {
    const result = opensBrowser && (await browser?.(new URL(authorization.page), stopped));
    return ((typeof result === 'string' || result instanceof URL) && parseWebUrl(String(result))) || callback.visited;
  };
  try {
    return await Promise.race([
      once(stopped, 'abort').then(() => Promise.reject(stopped.reason)),
      callback.visited,
      pastedUrl(),
    ]);
  } finally {
    clearTimeout(timer);
    wait.abort();
  }
}

/** Until `iss` is verified, nothing else in the response may be trusted or shown. */
function codeIn({ searchParams }: URL, issuer: IssuerMetadata, client: OAuthClient, state: string): string {
  const iss = searchParams.get('iss');
  if (iss === null ? issuer.authorization_response_iss_parameter_supported : iss !== issuer.issuer)
    throw signInError(
      'iss-mismatch',
      `The browser was sent to ${quote(issuer.issuer)}, but its answer names ${iss === null ? 'no issuer' : quote(iss)}.`,
      "The answer was not used, since it may be someone else's. The issuer must send iss exactly as its metadata has it.",
    );
  try {
    const code = oauth.validateAuthResponse(issuer, { client_id: client.id }, searchParams, state).get('code');
    if (!code) throw new Error('it has no code');
    return code;
  } catch (error) {
    if (error instanceof oauth.AuthorizationResponseError)
      throw new IssuerRefusal(issuer.issuer, error.error, error.error_description);
    const message = `The browser's answer cannot be used: ${messageOf(error)}.`;
    throw signInError('bad-answer', message, 'Sign in again, and use only the link that is printed then.');
  }
}
