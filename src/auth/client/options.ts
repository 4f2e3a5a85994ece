import { usageError } from '../../common/errors.ts';
import { quote } from '../../common/text.ts';

/** A JWT, or a function that returns the current one if it is rotated. */
export type Assertion = string | (() => string | Promise<string>);

/** The grants that need no user interaction and no browser. */
export type Grant =
  | { type: 'client-credentials' }
  /** A JWT from a workload's own identity provider, such as a CI system's. */
  | { type: 'jwt-bearer'; assertion: Assertion }
  /** A user's ID token, which their company's identity provider exchanges for a grant to this server. */
  | { type: 'enterprise'; assertion: Assertion; idp: string; idpClientId?: string; idpClientSecret?: string };

/**
 * Opens the issuer's authorization page for the user. The wait ends when the browser is redirected to the loopback
 * callback, or when this resolves with the redirect URL. `signal` aborts when the wait is over.
 */
export type Browser = (url: URL, signal: AbortSignal) => unknown;

export interface OAuthOptions {
  /** Sign in only at this issuer. It is trusted even at a private address, and to support PKCE if it lists no methods. */
  issuer?: string | undefined;
  /** Accepts metadata whose issuer differs by a final slash, or by an Entra tenant such as `{tenantid}`. */
  allowIssuerAlias?: boolean | undefined;
  /** The `resource` parameter in place of the server's own, or `false` to send none. */
  resource?: string | false | undefined;
  /** More parameters for the authorization request, or for the token request of a `grant`. An empty one is not sent. */
  parameters?: Readonly<Record<string, string>> | undefined;
  /** Lets a secret, a key or an assertion be used at whichever issuer the server names. They need `issuer` otherwise. */
  anyIssuer?: boolean | undefined;
  /** In place of the scopes that the server suggests. */
  scopes?: readonly string[] | undefined;
  /** A pre-registered client. */
  clientId?: string | undefined;
  clientSecret?: string | undefined;
  /** A private key, as PEM or a JWK, with which that client signs its requests. */
  clientKey?: string | undefined;
  /** The HTTPS URL of a client metadata document. */
  clientMetadataUrl?: string | undefined;
  /** The loopback URL that the browser is sent back to. By default it is on a free port. */
  callback?: string | undefined;
  grant?: Grant | undefined;
  /** Use DPoP-bound tokens even if the server does not require them. */
  dpop?: boolean | undefined;
  /** Without one or a `grant`, only a stored sign-in is used. */
  browser?: Browser | undefined;
  /** How long the user has to sign in. */
  signInMs?: number | undefined;
  /** Called with each token and secret before it is used, so that it can be redacted from output. */
  onSecret?: ((name: string, value: string) => void) | undefined;
}

/** What the user typed that the options do not hold, for the commands that errors suggest. */
export interface CommandLine {
  target: string | undefined;
  flags: (readonly [flag: string, value: string | boolean | undefined])[];
}

export interface SessionOptions extends OAuthOptions {
  commandLine?: CommandLine | undefined;
  /** Shares a browser sign-in with other processes that set this. It is called with the page that another has opened. */
  onSharedSignIn?: ((page: URL) => void) | undefined;
}

/** `request` and `request_uri` would replace the others, and `response_mode` would keep the code from the callback. */
const RESERVED_PARAMETER =
  /^(response_(type|mode)|client_(id|secret|assertion(_type)?)|redirect_uri|state|code(_verifier|_challenge(_method)?)?|request(_uri)?|grant_type|assertion|refresh_token|dpop_jkt|scope|resource)$/i;

export function checkParameters(parameters: OAuthOptions['parameters'] = {}): void {
  const name = Object.keys(parameters).find((each) => !/^[\w.:-]+$/.test(each) || RESERVED_PARAMETER.test(each));
  if (name === undefined) return;
  throw usageError(
    'usage',
    `${quote(name)} cannot be given as an extra OAuth parameter.`,
    "The protocol's own are set by mcprig. To change one, use --scope, --oauth-resource, --client-id or --callback.",
  );
}
