// Signing in, refreshing and signing out. This file loads the OAuth libraries.
import { messageOf } from '../../common/errors.ts';
import { quote } from '../../common/text.ts';
import type { Challenge } from '../challenge.ts';
import { IssuerRefusal, signInError } from '../errors.ts';
import { findIssuerMetadata } from '../issuer-metadata.ts';
import { isScope } from '../scopes.ts';
import { signInWithBrowser } from './code-flow.ts';
import { CredentialFile, isSameGrant, needsRenewal, type SignIn } from './credentials.ts';
import { discover, oauthHttpFor } from './discovery.ts';
import { newDpopKey } from './dpop.ts';
import { signInWithGrant } from './grants.ts';
import type { OAuthOptions } from './options.ts';
import { TokenEndpoint } from './token-endpoint.ts';

export interface SignInContext {
  /** The server's challenge, if it refused a request. */
  challenge: Challenge | undefined;
  /** By default, those that the server suggests. */
  scopes: readonly string[] | undefined;
  /** Earlier sign-ins to this server, the latest first. */
  earlier: readonly SignIn[];
  signal: AbortSignal | undefined;
}

/** Signs in from the start. It stores nothing. */
export async function signIn(server: URL, options: OAuthOptions, context: SignInContext): Promise<SignIn> {
  const { challenge, earlier, signal } = context;
  const [latest] = earlier;
  const named = options.issuer;
  const trusted = named ?? (latest?.isNamed ? latest.issuer : undefined);
  const web = oauthHttpFor(server, trusted);
  const discovery = await discover(server, challenge, { named, preferred: latest?.issuer }, web);
  const { resource, resourceMetadata, issuerMetadata } = discovery;
  const { issuer } = issuerMetadata;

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
  const wantsDpop =
    options.dpop ||
    before?.tokens.dpopKey ||
    resourceMetadata?.dpop_bound_access_tokens_required ||
    (challenge?.schemes.includes('dpop') && !challenge.schemes.includes('bearer'));
  const request = {
    discovery,
    options,
    scopes,
    signal,
    dpopKey: wantsDpop ? newDpopKey() : undefined,
    // A client without a redirect URI cannot be used for a browser sign-in.
    earlier: before?.client.redirectUri ? before.client : undefined,
  };
  const obtained = await (options.grant ? signInWithGrant(options.grant, request) : signInWithBrowser(request));
  if (options.dpop && !obtained.tokens.dpopKey)
    throw signInError('no-dpop', `The issuer ${quote(issuer)} did not bind the token to our key.`, 'Leave out --dpop.');
  const isNamed = issuer === trusted;
  return { issuer, isNamed, resource, resourceMetadata: challenge?.resourceMetadata, scopes, ...obtained };
}

/**
 * A sign-in with newer tokens than `stale`, or undefined if the user must sign in again. An issuer that sees a rotated
 * refresh token twice revokes the whole grant, so the file is re-read and written under its lock.
 */
export async function refresh(server: URL, stale: SignIn, challenge: Challenge): Promise<SignIn | undefined> {
  const web = oauthHttpFor(server, stale.isNamed ? stale.issuer : undefined);
  const { issuerMetadata, resource } = await discover(server, challenge, { preferred: stale.issuer }, web);
  if (!isSameGrant(stale, { issuer: issuerMetadata.issuer, resource })) return undefined;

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
      const endpoint = new TokenEndpoint(web, issuerMetadata, kept.client, dpopKey);
      const parameters = { refresh_token: refresh, resource, scope: scopes.join(' ') };
      const tokens = await endpoint.grant('refresh_token', parameters, scopes);
      const renewed = { ...kept, tokens: { ...tokens, refresh: tokens.refresh ?? refresh } };
      file.put(renewed);
      return renewed;
    } catch (error) {
      if (!(error instanceof IssuerRefusal)) throw error;
      if (error.reason === 'invalid_grant') file.put({ ...kept, tokens: { ...kept.tokens, refresh: undefined } });
      // The issuer has forgotten the client, so the next sign-in must register again.
      if (error.reason === 'invalid_client') file.write(file.read().filter((each) => !isSameGrant(each, kept)));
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
    signIns.map(async ({ issuer, client, tokens }) => {
      try {
        // The issuer passed the SSRF guard when the user signed in.
        const web = oauthHttpFor(server, issuer);
        const metadata = await findIssuerMetadata(web, issuer);
        if (!metadata?.revocation_endpoint) return { issuer, revoked: false, problem: 'It offers no revocation.' };
        await new TokenEndpoint(web, metadata, client).revoke(tokens.refresh ?? tokens.access);
        return { issuer, revoked: true };
      } catch (error) {
        return { issuer, revoked: false, problem: messageOf(error) };
      }
    }),
  );
}
