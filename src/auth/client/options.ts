/** A secret, or a way to read its present value, for one that is replaced from time to time. */
export type Assertion = string | (() => string | Promise<string>);

/** The ways to get a token with no person and no browser. */
export type Grant =
  | { type: 'client-credentials' }
  /** A JWT from a workload's own identity provider, such as a CI system's. */
  | { type: 'jwt-bearer'; assertion: Assertion }
  /** A user's ID token, which their company's identity provider exchanges for a grant to this server. */
  | { type: 'enterprise'; assertion: Assertion; idp: string; idpClientId?: string; idpClientSecret?: string };

/**
 * Takes a person to the issuer's page. The browser's return to the loopback callback ends the wait, and so does
 * resolving with the URL at which it ended up. `signal` aborts when the wait is over.
 */
export type Browser = (url: URL, signal: AbortSignal) => unknown;

export interface OAuthOptions {
  /** Sign in only at this issuer. It is reached even at a private address. */
  issuer?: string | undefined;
  /** Lets a secret, a key or an assertion be used at whichever issuer the server names. They need `issuer` otherwise. */
  anyIssuer?: boolean | undefined;
  /** In place of the scopes that the server suggests. */
  scopes?: readonly string[] | undefined;
  /** A client that the issuer already knows. */
  clientId?: string | undefined;
  clientSecret?: string | undefined;
  /** A private key, as PEM or a JWK, with which that client signs its requests. */
  clientKey?: string | undefined;
  /** The HTTPS URL of a client metadata document. */
  clientMetadataUrl?: string | undefined;
  /** The loopback URL that the browser is sent back to. By default it is on a free port. */
  callback?: string | undefined;
  grant?: Grant | undefined;
  /** Binds tokens to a key even if the server does not ask for that. */
  dpop?: boolean | undefined;
  /** Without one or a `grant`, only a stored sign-in is used. */
  browser?: Browser | undefined;
  /** How long a person has to sign in. */
  signInMs?: number | undefined;
  /** Told of each token and secret before it is used, so that output can leave it out. */
  onSecret?: ((name: string, value: string) => void) | undefined;
}
