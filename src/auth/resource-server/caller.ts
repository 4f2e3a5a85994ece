/** Who is calling. */
export interface Caller {
  /**
   * The token's subject, or the id from `authenticate`. It is `local` on stdio, `token` with the fixed token, and
   * `anonymous` over HTTP without credentials.
   */
  readonly id: string;
  readonly anonymous: boolean;
  readonly issuer?: string;
  readonly scope?: string;
  readonly claims?: Readonly<Record<string, unknown>>;
}

export const LOCAL_USER: Caller = Object.freeze({ id: 'local', anonymous: false });
export const TOKEN_HOLDER: Caller = Object.freeze({ id: 'token', anonymous: false });
/** The caller of a `@scheduled` run. */
export const SCHEDULER: Caller = Object.freeze({ id: 'scheduler', anonymous: false });
export const ANONYMOUS: Caller = Object.freeze({ id: 'anonymous', anonymous: true });
/** An anonymous caller of a server that others sign in to. */
export const GUEST: Caller = Object.freeze({ ...ANONYMOUS });

/** One caller object serves many calls, so no call may change it for the next. */
export const frozenCopy = (caller: Caller): Caller =>
  JSON.parse(JSON.stringify(caller), (_key, item) => Object.freeze(item));

export const signedInCaller = (issuer: string, id: string, scopes: readonly string[], claims: object): Caller =>
  frozenCopy({ id, anonymous: false, issuer, scope: scopes.join(' '), claims: claims as Record<string, unknown> });
