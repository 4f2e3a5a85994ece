import { digestOf } from '../store/ids.ts';

/** Who is calling. */
export interface Caller {
  /** The token's subject; `local` on stdio, `token` with the fixed token, and `anonymous` over HTTP without a token. */
  readonly id: string;
  readonly anonymous: boolean;
  readonly issuer?: string;
  readonly scope?: string;
  readonly claims?: Readonly<Record<string, unknown>>;
}

export const LOCAL_USER: Caller = Object.freeze({ id: 'local', anonymous: false });
export const TOKEN_HOLDER: Caller = Object.freeze({ id: 'token', anonymous: false });
export const ANONYMOUS: Caller = Object.freeze({ id: 'anonymous', anonymous: true });
/** An anonymous caller of a server that others sign in to. */
export const GUEST: Caller = Object.freeze({ ...ANONYMOUS });

/** Whether the server may have other callers, who need their share of its limits. */
export const sharesServer = (caller: Caller): boolean =>
  caller !== LOCAL_USER && caller !== TOKEN_HOLDER && caller !== ANONYMOUS;

export const isSameCaller = (a: Caller, b: Caller): boolean =>
  a === b || (a.id === b.id && a.issuer === b.issuer && a.scope === b.scope && a.anonymous === b.anonymous);

const owners = new WeakMap<Caller, string>();

/**
 * What a caller's state is kept under. All anonymous callers have the same one,
 * so for them it must be joined with an unguessable id.
 */
export function ownerOf(caller: Caller): string {
  let owner = owners.get(caller);
  if (owner === undefined) {
    owner = digestOf([caller.anonymous, caller.issuer ?? '', caller.id]);
    owners.set(caller, owner);
  }
  return owner;
}
