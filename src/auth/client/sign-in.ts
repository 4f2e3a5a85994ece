// Signing in, refreshing and signing out. This file loads the OAuth libraries.
import { messageOf } from '../../common/errors.ts';
import { quote } from '../../common/text.ts';
import type { Challenge } from '../challenge.ts';
import { IssuerRefusal, signInError } from '../errors.ts';
import { findIssuerMetadata } from '../issuer-metadata.ts';
import { isScope } from '../scopes.ts';
import { signInWithBrowser } from './code-flow.ts';
import {
  CredentialFile,
  choicesToStore,
  isSameGrant,
  needsRenewal,
  type SignIn,
  withChoicesOf,
} from './credentials.ts';
import { type Discovery, discover, issuerChoiceOf, oauthHttpFor, resourceParameter } from './discovery.ts';
import { newDpopKey } from './dpop.ts';
import { withNextCommand } from './fixes.ts';
import { signInWithGrant } from './grants.ts';
import type { OAuthOptions, SessionOptions } from './options.ts';
import type { SharedSignIn } from './shared-sign-in.ts';
import { TokenEndpoint } from './token-endpoint.ts';

export interface SignInContext {
  /** The server's challenge, if it refused a request. */
  challenge: Challenge | undefined;
  /** By default, those that the server suggests. */
  scopes: readonly string[] | undefined;
  /** Earlier sign-ins to this server, the latest first. */
  earlier: readonly SignIn[];
  signal?: AbortSignal | undefined;
  /** Asks the issuer whether it still knows a registered client before that is used again. */
  checksClient?: boolean | undefined;
  shared?: SharedSignIn | undefined;
}

/** Signs in from the start. It stores nothing. */
export async function signIn(server: URL, given: SessionOptions, context: SignInContext): Promise<SignIn> {
  const { challenge, earlier } = context;
  const latest = earlier.find(({ issuer }) => issuer === (given.issuer ?? issuer));
  const web = oauthHttpFor(server, given.issuer ?? (latest?.isNamed ? latest.issuer : undefined));
  const discovery = await discover(server, challenge, issuerChoiceOf(given, latest), web).catch((error) => {
    throw withNextCommand({ server, options: given }, error);
  });
  // A grant has all its options on each run, and must not depend on a user's sign-in.
  const options = withChoicesOf(!given.grant && latest?.issuer === discovery.issuer ? latest : undefined, given);
  return signInAt(discovery, options, context).catch((error) => {
    throw withNextCommand({ server, options: { ...options, scopes: context.scopes }, ...discovery }, error);
  });
}

async function signInAt(discovery: Discovery, options: OAuthOptions, context: SignInContext): Promise<SignIn> {
  const { challenge, earlier, signal, checksClient, shared } = context;
  const { issuer, resource, resourceMetadata } = discovery;
  const named = options.issuer;

  const clientIssuer = earlier.find(({ client }) => client.id === options.clientId)?.issuer;
  if (named === undefined && clientIssuer !== undefined && clientIssuer !== issuer)
    throw signInError(
      'other-issuer',
      `The client ${quote(options.clientId ?? '')} belongs to ${quote(clientIssuer)}, and the server now names ${quote(issuer)}.`,
      'Register a client with the new issuer, and name that issuer with --issuer.',
    );

  const suggested = challenge?.scopes.length ? challenge.scopes : resourceMetadata?.scopes_supported?.filter(isScope);
  const scopes = [...(context.scopes ?? suggested ?? [])];
  const before = earlier.find((each) => each.issuer === issuer);
  const isNamed = named !== undefined || before?.isNamed === true;
  const wantsDpop =
    options.dpop ||
    before?.tokens.dpopKey ||
    resourceMetadata?.dpop_bound_access_tokens_required ||
    (challenge?.schemes.includes('dpop') && !challenge.schemes.includes('bearer'));
  const request = {
    discovery,
    options,
    isNamed,
    scopes,
    signal,
    checksClient,
    shared,
    dpopKey: wantsDpop ? newDpopKey() : undefined,
    // A client without a redirect URI cannot be used for a browser sign-in.
    earlier: before?.client.redirectUri ? before.client : undefined,
  };
  const obtained = await (options.grant ? signInWithGrant(options.grant, request) : signInWithBrowser(request));
  if (options.dpop && !obtained.tokens.dpopKey)
    throw signInError('no-dpop', `The issuer ${quote(issuer)} did not bind the token to our key.`, 'Leave out --dpop.');
  const choices = choicesToStore(options);
  return { issuer, isNamed, choices, resource, resourceMetadata: challenge?.resourceMetadata, scopes, ...obtained };
}

/** Entra lists what `.default` stood for among the granted scopes, and refuses a request that has both. */
const scopesToRefresh = ({ scopes, tokens }: SignIn): string[] =>
  scopes.some((scope) => scope.endsWith('/.default')) ? scopes : tokens.scopes;

/**
 * A sign-in with newer tokens than `stale`, or undefined if the user must sign in again. An issuer that sees a rotated
 * refresh token twice revokes the whole grant, so the file is re-read and written under its lock.
 */
export async function refresh(
  server: URL,
  options: SessionOptions,
  stale: SignIn,
  challenge: Challenge,
): Promise<SignIn | undefined> {
  const web = oauthHttpFor(server, stale.isNamed ? stale.issuer : undefined);
  const discovery = await discover(server, challenge, issuerChoiceOf({}, stale), web).catch((error) => {
    throw withNextCommand({ server, options }, error);
  });
  if (!isSameGrant(stale, discovery)) return undefined;

  const file = new CredentialFile(server);
  return file.locked(async () => {
    const kept = file.read().find((each) => isSameGrant(each, stale));
    if (!kept) return undefined;
    const { access, refresh, scopes, dpopKey } = kept.tokens;
    if (access !== stale.tokens.access && !needsRenewal(kept)) return kept;
    if (!refresh) return undefined;
    // Find a full disk now: once the token is rotated, failing to store the next would end the sign-in.
    file.write(file.read());
    try {
      const endpoint = new TokenEndpoint(web, discovery.issuerMetadata, kept.client, dpopKey);
      const resource = resourceParameter(discovery, withChoicesOf(kept, {}));
      const parameters = { refresh_token: refresh, resource, scope: scopesToRefresh(kept).join(' ') };
      const tokens = await endpoint.grant('refresh_token', parameters, scopes);
      const renewed = { ...kept, tokens: { ...tokens, refresh: tokens.refresh ?? refresh } };
      file.put(renewed);
      return renewed;
    } catch (error) {
      if (!(error instanceof IssuerRefusal)) throw error;
      const ended = { ...kept, tokens: { ...kept.tokens, refresh: undefined } };
      if (error.reason === 'invalid_grant') file.put(ended);
      // The issuer has forgotten the client, so the next sign-in needs another. The user's choices still hold.
      if (error.reason === 'invalid_client') file.put({ ...ended, client: { ...kept.client, secretExpiresAt: 0 } });
      return undefined;
    }
  });
}

export interface SignedOut {
  issuer: string;
  revoked: boolean;
  /** Why it was not revoked. */
  problem?: string;
}

/** Deletes every stored sign-in to a server, and then asks each issuer to revoke it. */
export async function signOut(server: URL): Promise<SignedOut[]> {
  const file = new CredentialFile(server);
  if (file.read().length === 0) return [];
  const signIns = await file.locked(() => {
    const all = file.read();
    file.write([]);
    return all;
  });
  return Promise.all(
    signIns.map(async ({ issuer, choices, client, tokens }) => {
      try {
        // The issuer passed the SSRF guard when the user signed in.
        const web = oauthHttpFor(server, issuer);
        const metadata = await findIssuerMetadata(web, issuer, choices?.allowIssuerAlias);
        if (!metadata?.revocation_endpoint) return { issuer, revoked: false, problem: 'It offers no revocation.' };
        await new TokenEndpoint(web, metadata, client).revoke(tokens.refresh ?? tokens.access);
        return { issuer, revoked: true };
      } catch (error) {
        return { issuer, revoked: false, problem: messageOf(error) };
      }
    }),
  );
}
