// Checks an access token, as a resource server must.
import { decodeJwt, errors, type JWTPayload, type JWTVerifyOptions, jwtVerify } from 'jose';
import { ToolkitError, usageError } from '../../common/errors.ts';
import { OAuthHttpClient } from '../oauth-http-client.ts';
import { scopesIn } from '../scopes.ts';
import { IssuerKeys } from './issuer-keys.ts';

export interface VerifiedToken {
  issuer: string;
  subject: string;
  scopes: string[];
  expiresAt: number;
  claims: JWTPayload;
}

/** Why a token is refused. It is safe in a header, and quotes no part of the token. */
export type TokenFault = string;

export type Verify = (token: string) => Promise<VerifiedToken | TokenFault>;

/** Asymmetric only: with HMAC, anyone could sign by using the public key as the secret. */
const ALGORITHMS = [
  ...['RS', 'PS', 'ES'].flatMap((family) => [256, 384, 512].map((bits) => family + bits)),
  'EdDSA',
  'Ed25519',
];

/** For an issuer whose clock is ahead of ours. It does not apply to expiry. */
const CLOCK_SKEW_SECONDS = 30;

const EXPIRED = 'The token has expired.';

function faultOf(error: unknown): TokenFault {
  if (error instanceof errors.JWTExpired) return EXPIRED;
  if (error instanceof errors.JWTClaimValidationFailed) {
    if (error.claim === 'aud') return 'The token was not issued for this resource.';
    if (error.claim === 'nbf') return 'The token is not valid yet.';
    return `The token has no valid ${error.claim} claim.`;
  }
  if (error instanceof errors.JWTInvalid || error instanceof errors.JWSInvalid) return 'The token is not a signed JWT.';
  return 'The token is not signed by a key of its issuer.';
}

/** A token need not name its key, and during a rotation several may then match. */
async function claimsOf(token: string, keys: IssuerKeys, options: JWTVerifyOptions): Promise<JWTPayload> {
  try {
    return (await jwtVerify(token, keys.find, options)).payload;
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
    for await (const key of error) {
      try {
        return (await jwtVerify(token, key, options)).payload;
      } catch (failure) {
        if (!(failure instanceof errors.JWSSignatureVerificationFailed)) throw failure;
      }
    }
    throw error;
  }
}

/** Throws only if the issuer's keys cannot be read, which is no fault of the token. */
export async function verifyToken(
  token: string,
  issuers: readonly IssuerKeys[],
  audiences: string[],
): Promise<VerifiedToken | TokenFault> {
  try {
    const { iss } = decodeJwt(token);
    const keys = issuers.find(({ issuer }) => issuer === iss);
    if (!keys) return 'The token is not from an issuer that this server trusts.';
    const claims = await claimsOf(token, keys, {
      algorithms: ALGORITHMS,
      issuer: keys.issuer,
      audience: audiences,
      requiredClaims: ['exp'],
      clockTolerance: CLOCK_SKEW_SECONDS,
    });
    const { sub, exp = 0, cnf, scope = claims.scp } = claims;
    if (exp * 1_000 <= Date.now()) return EXPIRED;
    if (typeof sub !== 'string' || sub === '') return 'The token has no valid sub claim.';
    if (cnf !== undefined) return 'The token is bound to a key, and this server takes only bearer tokens.';
    const scopes = [scope].flat().flatMap((each) => (typeof each === 'string' ? scopesIn(each) : []));
    return { issuer: keys.issuer, subject: sub, scopes, expiresAt: exp * 1_000, claims };
  } catch (error) {
    if (error instanceof ToolkitError) throw error;
    return faultOf(error);
  }
}

/** Fetches each issuer's keys. The returned function makes a verifier for the given audiences. */
export async function trustIssuers(issuers: readonly string[]): Promise<(audiences: string[]) => Verify> {
  const web = new OAuthHttpClient();
  const keys = await Promise.all(issuers.map((issuer) => IssuerKeys.discover(web, issuer))).catch((error) => {
    // Nobody is signing in here, so the failure means that the issuer was given wrongly.
    throw error instanceof ToolkitError && error.blame === 'sign-in'
      ? usageError(error.code, error.message, error.fix)
      : error;
  });
  return (audiences) => (token) => verifyToken(token, keys, audiences);
}
