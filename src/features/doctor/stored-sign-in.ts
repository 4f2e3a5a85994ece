import { CredentialFile } from '../../auth/client/credentials.ts';

/** Describes the stored sign-in without including a token. */
export function describeSignIn(url: URL): string {
  const [stored] = new CredentialFile(url).read();
  if (!stored) return 'none stored';
  const { expiresAt, refresh, scopes } = stored.tokens;
  const when =
    expiresAt === undefined
      ? 'does not expire'
      : `${expiresAt < Date.now() ? 'expired' : 'expires'} ${new Date(expiresAt).toISOString()}`;
  return [
    `at ${stored.issuer}`,
    when,
    refresh ? 'renewable' : 'not renewable',
    ...(scopes.length > 0 ? [`for ${scopes.join(' ')}`] : []),
  ].join(', ');
}
