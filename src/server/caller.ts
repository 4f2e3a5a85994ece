import { ANONYMOUS, type Caller, LOCAL_USER, TOKEN_HOLDER } from '../auth/resource-server/caller.ts';
import { digestOf } from '../store/ids.ts';

export * from '../auth/resource-server/caller.ts';

/** Whether the server may have other callers, who need their share of its limits. */
export const sharesServer = (caller: Caller): boolean =>
  caller !== LOCAL_USER && caller !== TOKEN_HOLDER && caller !== ANONYMOUS;

export const isSameCaller = (a: Caller, b: Caller): boolean =>
  a === b || (a.id === b.id && a.issuer === b.issuer && a.scope === b.scope && a.anonymous === b.anonymous);

const owners = new WeakMap<Caller, string>();

/**
 * The key under which a caller's state is stored. All anonymous callers have the same one,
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
